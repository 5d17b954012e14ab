"""Time and peak memory of `train` and `predict` as the input grows to millions of reviews."""

import argparse
import csv
import random
import re
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import baobian
from benchmarks.datasets import Split, read_splits
from benchmarks.measurement import BAOBIAN_COMMAND, compute_scores, measure_command
from benchmarks.reporting import DATA_HELP, Row, parse_arguments, print_table

_CLAUSE = re.compile(r"[^，。！？,.!?]+[，。！？,.!?]*")
_MIN_TEXT_LENGTH = 42  # The last clause extends a review to about 55 characters.


def generate_reviews(train: Split) -> Iterator[tuple[str, str]]:
    """Yield distinct reviews indefinitely, each made of clauses from the reviews of one class."""
    clauses_by_label: dict[str, list[str]] = {}
    for text, label in zip(*train, strict=True):
        clauses_by_label.setdefault(label, []).extend(_CLAUSE.findall(text))
    generator, text_hashes = random.Random(0), set()
    while True:
        text, label = "", generator.choice(train.labels)
        while len(text) < _MIN_TEXT_LENGTH:
            text += generator.choice(clauses_by_label[label])
        if hash(text) not in text_hashes:
            text_hashes.add(hash(text))
            yield text, label


def _measure_cells(*args: Any) -> Row:
    run = measure_command(*BAOBIAN_COMMAND, *args)
    return [run["seconds"], run["cpu_seconds"], f"{run['megabytes']:,.0f}"]


def _measure_rows(dataset: Path, row_counts: list[int], methods: list[str], work_directory: Path) -> Iterator[Row]:
    input_path, model_path, output_path = (work_directory / name for name in ("in.csv", "m.baobian", "out.csv"))
    train, test = read_splits(dataset)
    reviews, written_count = generate_reviews(train), 0
    input_path.write_text("text,label\n")
    for row_count in sorted(row_counts):
        with input_path.open("a", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(islice(reviews, row_count - written_count))
        written_count = row_count
        for method in methods:
            train_cells = _measure_cells("train", input_path, "-o", model_path, "--method", method)
            predict_cells = _measure_cells("predict", input_path, "-m", model_path, "-o", output_path)
            output_path.unlink()  # Otherwise the next run's time would include checking it for edits.
            scores = compute_scores(test.labels, baobian.load(model_path).predict(test.texts))
            yield [f"{row_count:,}", method, *train_cells, *predict_cells, scores["macro_f1"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--set", default="online_shopping")
    parser.add_argument("--rows", type=int, nargs="+", default=[200_000, 500_000, 1_000_000, 2_000_000])
    parser.add_argument("--methods", nargs="+", default=["linear", "auto"])
    arguments = parse_arguments(parser)
    metric_columns = [f"{job} {unit}" for job in ("Train", "Predict") for unit in ("s", "CPU s", "peak MB")]
    with tempfile.TemporaryDirectory() as directory:
        rows = _measure_rows(arguments.data / arguments.set, arguments.rows, arguments.methods, Path(directory))
        print_table("Growing files", ["Rows", "Method", *metric_columns, "Macro-F1"], rows, "scale")


if __name__ == "__main__":
    main()
