"""`ensemble` compared with its members."""

import tempfile
from pathlib import Path

import baobian
from benchmarks.datasets import SuiteOptions, read_splits
from benchmarks.measurement import compute_scores, time_call
from benchmarks.reporting import Row, print_table

METHODS = ("linear", "doc2vec", "lstm", "ensemble")


def _measure_row(dataset: Path, method: str, checkpoint_directory: str) -> Row:
    train, test = read_splits(dataset)
    # The ensemble resumes from the lstm's last checkpoint, so its training time is not reported.
    model, train_seconds = time_call(baobian.train, *train, method, checkpoints=checkpoint_directory)
    predictions, predict_seconds = time_call(model.predict, test.texts)
    scores = compute_scores(test.labels, predictions)
    return [
        dataset.name,
        method,
        scores["accuracy"],
        scores["macro_f1"],
        "" if method == "ensemble" else train_seconds,
        f"{len(predictions) / predict_seconds:,.0f}",
    ]


def run_ensemble_suite(options: SuiteOptions) -> None:
    """Measure the default ensemble and each of its members."""
    header = ["Set", "Method", "Accuracy", "Macro-F1", "Training seconds", "Texts/s"]
    datasets = options.select_datasets(["jd_balanced", "imdb"])
    with tempfile.TemporaryDirectory() as directory:
        rows = (_measure_row(dataset, method, directory) for dataset in datasets for method in METHODS)
        print_table("The ensemble and its members", header, rows, "ensemble")
