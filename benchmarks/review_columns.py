"""Macro-F1 against the stars of two exports, with all review columns and with each single one."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

import baobian
from baobian.model.scoring import score_polarities
from baobian.tables.datasets import read_labelled_texts
from baobian.tables.options import ReadOptions
from baobian.tables.polarity import POLARITIES
from benchmarks.reporting import Row, parse_arguments, print_table

_REVIEW_COLUMNS = {
    "app_store_printer.csv": ["title", "content"],
    "booking_hotels.csv": ["Positive_Review", "Negative_Review"],
}
_POLARITY_START_INDICES = [0, 2, 3]  # Of the columns of `predict_rating_proba`: 1-2, 3 and 4-5 stars.


def _measure_export(path: Path) -> Iterator[Row]:
    model = baobian.load()
    for column in [None, *_REVIEW_COLUMNS[path.name]]:
        dataset = read_labelled_texts([path], ReadOptions(column), scorer=score_polarities)
        probabilities = np.add.reduceat(model.predict_rating_proba(dataset.texts), _POLARITY_START_INDICES, 1)
        predictions = np.take(POLARITIES, probabilities.argmax(axis=1)), model.predict(dataset.texts)
        scores = (f1_score(dataset.labels, predicted, average="macro") for predicted in predictions)
        yield [path.name, column or "all, as detected", *(f"{score:.3f}" for score in scores)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains exports/")
    directory = parse_arguments(parser).data / "exports"
    rows = (row for name in _REVIEW_COLUMNS for row in _measure_export(directory / name))
    print_table("Review columns", ["Export", "Columns", "Rating head", "Sentiment"], rows, "review-columns")


if __name__ == "__main__":
    main()
