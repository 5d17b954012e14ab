"""`encoder`, alone and in a cascade after `linear`, compared with a transformers pipeline."""

import argparse
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import baobian
from baobian.methods.encoder import select_pretrained_model
from baobian.text.batch import TextBatch
from benchmarks.datasets import read_split, read_splits
from benchmarks.measurement import compute_scores, time_call
from benchmarks.reporting import DATA_HELP, Row, parse_arguments, print_table

DATASETS = ["jd_balanced", "chnsenticorp", "sst2", "imdb"]
SETTINGS = {"encoder": {}, "ensemble": {"members": "linear,encoder"}}


def _measure_accuracy_row(dataset: Path, model_directory: Path) -> Row:
    train, test = read_splits(dataset)
    row = [dataset.name]
    # The ensemble resumes from the encoder's last checkpoint, so both contain the same network.
    with tempfile.TemporaryDirectory() as checkpoint_directory:
        for method, settings in SETTINGS.items():
            model = baobian.train(*train, method, checkpoints=checkpoint_directory, **settings)
            model.save(model_directory / f"{dataset.name}-{method}.baobian")
            row += compute_scores(test.labels, model.predict(test.texts)).values()
    return row


def _measure_speed_row(dataset: Path, model_directory: Path, max_text_count: int) -> Row:
    import transformers

    texts = read_split(dataset, "test").texts
    texts = random.Random(0).sample(texts, min(max_text_count, len(texts)))
    encoder, cascade = (baobian.load(model_directory / f"{dataset.name}-{method}.baobian") for method in SETTINGS)
    network: Any = encoder.method.network
    tokenizer = transformers.AutoTokenizer.from_pretrained(select_pretrained_model(TextBatch(texts)))
    pipeline = transformers.pipeline("text-classification", network, tokenizer=tokenizer, device=network.device)
    options = {
        "batch_size": 32 if network.device.type == "cpu" else 128,
        "truncation": True,
        "max_length": 256,
    }

    def measure_throughput(predict: Callable[[list[str]], Any]) -> float:
        predict(texts[:32])
        return len(texts) / time_call(predict, texts)[1]

    peer_rates = [
        measure_throughput(lambda batch: pipeline(batch, **options)),
        measure_throughput(lambda batch: pipeline(sorted(batch, key=len), **options)),
    ]
    cascade_rate = measure_throughput(cascade.predict)
    speedups = (cascade_rate / rate for rate in peer_rates)
    return [dataset.name, *peer_rates, measure_throughput(encoder.predict), cascade_rate, *speedups]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["accuracy", "speed"], help="speed uses the models that accuracy saved")
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("models", type=Path, help="a directory for the models")
    parser.add_argument("--sets", nargs="+", default=DATASETS)
    parser.add_argument("--texts", type=int, default=500, help="number of test texts to time")
    arguments = parse_arguments(parser)
    datasets = [arguments.data / name for name in arguments.sets]
    if arguments.stage == "accuracy":
        header = ["Set", "encoder: macro-F1", "accuracy", "With linear: macro-F1", "accuracy"]
        rows = (_measure_accuracy_row(dataset, arguments.models) for dataset in datasets)
        print_table("Accuracy", header, rows, "encoder-accuracy")
    else:
        header = ["Set", "Pipeline", "Pipeline, sorted", "encoder", "With linear", "× pipeline", "× sorted"]
        rows = (_measure_speed_row(dataset, arguments.models, arguments.texts) for dataset in datasets)
        print_table("Texts per second", header, rows, "encoder-speed")


if __name__ == "__main__":
    main()
