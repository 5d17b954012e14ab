"""`lstm` and `gru` compared with per-class language models in plain PyTorch."""

import os
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import baobian
from benchmarks.datasets import SuiteOptions, read_split, read_splits
from benchmarks.measurement import Metrics, compute_scores, measure_mean_seconds, run_in_subprocess, time_call
from benchmarks.peers.sklearn_peer import measure_sklearn
from benchmarks.reporting import Row, print_table

PAPER_SETTINGS = {
    "form": "paper",
    "tokens": "words",
    "objective": "raw",
    "num_steps": 10,
    "hidden_size": 200,
    "keep_prob": 0.7,
}
SMALL_ROW_COUNT = 3000


def _measure_language_model(
    dataset: Path, method: str, settings: dict[str, Any], row_indices: list[int] | None = None
) -> Metrics:
    from baobian.insight.evaluation import evaluate
    from baobian.model.training import prepare_examples

    train, test = read_splits(dataset)
    train = train.select_rows(row_indices) if row_indices else train
    baobian.train(["warm up", "get warm"], [0, 1], method, **(settings | {"epochs": 1})).predict("warm")
    cpu_start = time.process_time()
    model, train_seconds = time_call(baobian.train, *train, method, **settings)
    cpu_trained = time.process_time()
    predictions, predict_seconds = time_call(model.predict, test.texts)
    cpu_predicted = time.process_time()
    # The token count excludes validation rows, and is not doubled for a second direction.
    training_set = prepare_examples(*train).training_set
    lengths = training_set.texts.get_tokens(model.settings["tokens"]).lengths + 1
    token_count = lengths[~training_set.get_validation_mask(model.settings["validation"])].sum()
    return compute_scores(test.labels, predictions) | {
        "train": train_seconds,
        "epochs": len(model.history),
        "tokens_per_second": token_count * len(model.history) / train_seconds,
        "texts_per_second": len(predictions) / predict_seconds,
        "train_cpu": cpu_trained - cpu_start,
        "texts_per_cpu_second": len(predictions) / (cpu_predicted - cpu_trained),
        "one_text_cpu": measure_mean_seconds(model.predict, test.texts[::10], time.process_time),
        "confusion": evaluate(model, *test).normalized_confusion,
    }


def run_pytorch_suite(options: SuiteOptions) -> None:
    """Compare `lstm` with plain PyTorch at the same hidden size, in one run of several minutes."""
    from benchmarks.peers.pytorch_peer import EPOCHS, HIDDEN_SIZE, measure_pytorch

    dataset = options.select_datasets(["jd_balanced"])[0]
    calls = {f"plain PyTorch, {EPOCHS} epochs": (measure_pytorch, dataset)}
    for epochs in (3, 1):
        settings = {"hidden_size": HIDDEN_SIZE, "directions": 1, "epochs": epochs}
        name = "lstm, " + " ".join(f"{key}={value}" for key, value in settings.items())
        calls[name] = (_measure_language_model, dataset, "lstm", settings)

    def measure_row(name: str) -> Row:
        run = run_in_subprocess(*calls[name])
        return [
            name,
            run["accuracy"],
            run["train"],
            f"{run['tokens_per_second']:,.0f}",
            f"{run['texts_per_second']:,.0f}",
        ]

    header = ["Model", "Accuracy", "Training seconds", "Training tokens/s", "Texts/s"]
    print_table(f"Language models on {dataset.name}", header, map(measure_row, calls), "recurrent-pytorch")


def run_forms_suite(options: SuiteOptions) -> None:
    """Measure LSTM and GRU in the default form and in the paper's form, in CPU time on one thread."""
    dataset = options.select_datasets(["jd_balanced"])[0]

    def measure_row(method: str, form: str) -> Row:
        run = run_in_subprocess(_measure_language_model, dataset, method, PAPER_SETTINGS if form == "paper" else {})
        matrix = "<br>".join(" ".join(f"{fraction:.2f}" for fraction in row) for row in run["confusion"])
        mean_recall = 100 * np.diagonal(run["confusion"]).mean()
        times = run["train_cpu"], f"{run['texts_per_cpu_second']:,.0f}", f"{1000 * run['one_text_cpu']:.2f}"
        return [method, form, matrix, mean_recall, run["accuracy"], run["epochs"], *times]

    header = [
        "Cell",
        "Form",
        "True class by row",
        "Mean recall",
        "Accuracy",
        "Epochs",
        "Training seconds",
        "Texts/s",
        "One text, ms",
    ]
    rows = (measure_row(method, form) for form in ("default", "paper") for method in ("lstm", "gru"))
    with mock.patch.dict(os.environ, BAOBIAN_THREADS="1"):
        print_table(f"Both forms on {dataset.name}", header, rows, "recurrent-forms")


def run_few_rows_suite(options: SuiteOptions) -> None:
    """Compare `lstm` with scikit-learn on the same 3,000 training rows."""

    def measure_row(dataset: Path) -> Row:
        row_count = len(read_split(dataset, "train").texts)
        row_indices = np.random.default_rng(0).permutation(row_count)[:SMALL_ROW_COUNT].tolist()
        return [
            dataset.name,
            run_in_subprocess(_measure_language_model, dataset, "lstm", {}, row_indices)["macro_f1"],
            run_in_subprocess(measure_sklearn, dataset, row_indices)["macro_f1"],
        ]

    rows = map(measure_row, options.select_datasets(["jd_balanced", "waimai_10k", "mr", "clothing"]))
    print_table(f"Macro-F1 from {SMALL_ROW_COUNT:,} rows", ["Set", "lstm", "scikit-learn"], rows, "recurrent-few-rows")
