"""Measuring one of baobian's methods through the public API."""

from pathlib import Path
from typing import Any

import baobian
from benchmarks.datasets import read_splits
from benchmarks.measurement import WARM_UP_TEXT_COUNT, Metrics, compute_scores, time_call


def measure_method(dataset: Path, method: str, seed: int = 0) -> Metrics:
    """Return the test scores of `method` with its defaults, and its warm training and prediction seconds."""
    from baobian.insight.evaluation import evaluate

    train, test = read_splits(dataset)
    baobian.train(*train.select_warm_up_rows(), method, epochs=1)
    model, train_seconds = time_call(baobian.train, *train, method, seed)
    model.predict(train.texts[:WARM_UP_TEXT_COUNT])
    predictions, predict_seconds = time_call(model.predict, test.texts)
    metrics: dict[str, Any] = {
        "train": train_seconds,
        "predict": predict_seconds,
        "row_count": len(test.texts),
    }
    if method == "linear":
        metrics["ece"] = evaluate(model, *test).ece
    return metrics | compute_scores(test.labels, predictions)
