"""`audit` compared with cleanlab at finding randomly flipped labels, and its time and memory on a large file."""

import argparse
import csv
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.datasets import Split, read_split
from benchmarks.measurement import (
    BAOBIAN_COMMAND,
    PEER_CORE_COUNT,
    Metrics,
    PairedMeasurements,
    measure_command,
    run_in_subprocess,
    time_call,
)
from benchmarks.peers.sklearn_peer import create_vectorizer
from benchmarks.reporting import DATA_HELP, Row, parse_arguments, print_table
from benchmarks.scale import generate_reviews

FLIPPED_FRACTION = 0.05
SAMPLE_ROW_COUNT = 2000


def _flip_labels(dataset: Path, seed: int) -> tuple[Split, np.ndarray]:
    """Return a sample of the test split with some labels changed, and the indices of those rows.

    The bundled model, which `audit` uses, was trained on the training splits.
    """
    split, generator = read_split(dataset, "test"), np.random.default_rng(seed)
    texts, labels = split.select_rows(generator.permutation(len(split.texts))[:SAMPLE_ROW_COUNT])
    class_names, classes = np.unique(labels, return_inverse=True)
    indices = generator.choice(len(texts), round(FLIPPED_FRACTION * len(texts)), replace=False)
    classes[indices] = (classes[indices] + generator.integers(1, len(class_names), len(indices))) % len(class_names)
    return Split(texts, class_names[classes].tolist()), indices


def _rank_with_baobian(split: Split) -> list[int]:
    from baobian.insight.audit import audit

    return [issue.row for issue in audit(*split).doubts]


def _rank_with_cleanlab(split: Split, inverse_regularization: float) -> np.ndarray:
    """Rank every row. The shorter list from `find_label_issues` could only contain fewer flipped rows."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    classes = np.unique(split.labels, return_inverse=True)[1]
    probabilities = cross_val_predict(
        LogisticRegression(C=inverse_regularization, max_iter=1000),
        create_vectorizer().fit_transform(split.texts),
        classes,
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
        method="predict_proba",
        n_jobs=PEER_CORE_COUNT,
    )
    return np.argsort(get_label_quality_scores(classes, probabilities))


def _measure_ranking(dataset: Path, seed: int, peer_c: float | None = None) -> Metrics:
    """Measure cleanlab with logistic regression's C set to `peer_c`, or baobian if that is None."""
    from joblib.externals.loky import get_reusable_executor

    split, flipped_indices = _flip_labels(dataset, seed)
    rank_rows = _rank_with_baobian if peer_c is None else partial(_rank_with_cleanlab, inverse_regularization=peer_c)
    rank_rows(split.select_warm_up_rows())
    ranking, seconds = time_call(rank_rows, split)
    get_reusable_executor().shutdown()  # Idle scikit-learn workers would delay this process's exit.
    recall = 100 * np.isin(flipped_indices, ranking[: len(flipped_indices)]).mean()
    return {"seconds": seconds, "recall": recall, "flipped_count": len(flipped_indices)}


def _measure_row(dataset: Path, run_count: int, c_values: list[float]) -> Row:
    measure = partial(run_in_subprocess, _measure_ranking, dataset)
    best_c = max(c_values, key=lambda value: measure(0, value)["recall"]) if len(c_values) > 1 else c_values[0]
    seeds = range(run_count)
    measurements = PairedMeasurements([measure(seed) for seed in seeds], [measure(seed, best_c) for seed in seeds])
    return [
        dataset.name,
        f"{measurements.get_baobian_median('flipped_count'):,.0f}",
        measurements.get_baobian_median("recall"),
        measurements.get_peer_median("recall"),
        f"{best_c:g}",
        measurements.format_times("seconds"),
    ]


def _measure_large_file(dataset: Path, row_count: int) -> Row:
    with tempfile.TemporaryDirectory() as directory:
        input_path = Path(directory, "in.csv")
        with input_path.open("w", encoding="utf-8", newline="") as stream:
            reviews = islice(generate_reviews(read_split(dataset, "train")), row_count)
            csv.writer(stream).writerows([("text", "label"), *reviews])
        run = measure_command(*BAOBIAN_COMMAND, "audit", input_path, "-o", Path(directory, "out.csv"))
    return [dataset.name, f"{row_count:,}", run["cpu_seconds"], f"{run['megabytes']:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("sets", nargs="*", default=["waimai_10k", "clothing", "online_shopping"])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--scale", type=int, metavar="ROWS", help="instead, measure a generated file of this size")
    parser.add_argument(
        "--strengths", type=float, nargs="+", default=[1, 3, 10], help="values of C; cleanlab gets its best"
    )
    arguments = parse_arguments(parser)
    if arguments.scale:
        rows = (_measure_large_file(arguments.data / name, arguments.scale) for name in arguments.sets)
        print_table("Large files", ["Source", "Rows", "CPU s", "Peak MB"], rows, "audit-scale")
        return
    print_table(
        "Flipped labels among the first N suspects",
        ["Set", "N", "baobian %", "cleanlab %", "cleanlab's C", "baobian / cleanlab"],
        (_measure_row(arguments.data / name, arguments.runs, arguments.strengths) for name in arguments.sets),
        "audit",
    )


if __name__ == "__main__":
    main()
