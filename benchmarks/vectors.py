"""TF-IDF and doc2vec compared with scikit-learn and gensim."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import baobian
from benchmarks.datasets import SuiteOptions, read_split, read_splits
from benchmarks.measurement import (
    Metrics,
    PairedMeasurements,
    compute_scores,
    run_in_peer_environment,
    run_in_subprocess,
    time_call,
)
from benchmarks.methods import measure_method
from benchmarks.peers.gensim_peer import GensimDoc2Vec, measure_doc2vec
from benchmarks.peers.sklearn_peer import create_vectorizer
from benchmarks.reporting import Row, print_table

DATASETS = ["cs221", "jd_balanced", "imdb"]
_UNIGRAMS = {"letters_only": True, "ngrams": 1, "objective": "raw"}
_TUTORIAL_TFIDF = _UNIGRAMS | {"sublinear": False}
_TUTORIAL_DOC2VEC = _UNIGRAMS | {
    "dimensions": 500,
    "epochs": 300,
    "negatives": 5,
    "subsample": 1e-3,
    "vector_rate": 0.025,
}
TUTORIAL_FEATURES = {
    "TF-IDF": ("tfidf", _TUTORIAL_TFIDF),
    "TF-IDF with PCA": ("tfidf", _TUTORIAL_TFIDF | {"components": 500}),
    "PV-DM": ("doc2vec", _TUTORIAL_DOC2VEC | {"mode": "dm"}),
    "PV-DBOW": ("doc2vec", _TUTORIAL_DOC2VEC | {"mode": "dbow"}),
}
OPTIMIZERS = ("sgd", "momentum")


def _time_vectorizer(create_transformer: Callable[[], Any], dataset: Path) -> Metrics:
    train, test = read_splits(dataset)
    transformer = create_transformer()
    transformer.fit(train.texts[:100]).transform(train.texts[:100])
    return {
        "fit": time_call(transformer.fit_transform, train.texts)[1],
        "transform": time_call(transformer.transform, test.texts)[1],
    }


def run_tfidf_suite(options: SuiteOptions) -> None:
    """Compare `Tfidf` with scikit-learn's `TfidfVectorizer`."""

    def measure_row(dataset: Path) -> Row:
        measurements = PairedMeasurements.measure(
            options.run_count,
            partial(run_in_subprocess, _time_vectorizer, baobian.Tfidf, dataset),
            partial(run_in_subprocess, _time_vectorizer, create_vectorizer, dataset),
        )
        return [
            dataset.name,
            *map(measurements.format_times, ("fit", "transform")),
            measurements.format_memory(),
        ]

    rows = map(measure_row, options.select_datasets(DATASETS))
    print_table("Tfidf / TfidfVectorizer", ["Set", "fit_transform", "transform", "Peak MB"], rows, "tfidf")


def _time_pca(dataset: Path) -> Metrics:
    return {"seconds": time_call(baobian.Tfidf(components=500).fit_transform, read_split(dataset, "train").texts)[1]}


def run_pca_suite(options: SuiteOptions) -> None:
    """Measure the time and memory of TF-IDF with PCA to 500 components."""
    datasets = options.select_datasets(["imdb"])
    rows = ([dataset.name, *run_in_subprocess(_time_pca, dataset).values()] for dataset in datasets)
    print_table("Tfidf(components=500)", ["Set", "Seconds", "Peak MB"], rows, "tfidf-pca")


def run_gensim_suite(options: SuiteOptions) -> None:
    """Compare `Doc2Vec` with gensim at equal settings, each followed by the same LinearSVC."""

    def measure_row(dataset: Path, mode: str) -> Row:
        measurements = PairedMeasurements([], [])
        for seed in range(options.run_count):
            measurements.baobian_runs.append(run_in_subprocess(measure_doc2vec, baobian.Doc2Vec, dataset, mode, seed))
            measurements.peer_runs.append(run_in_peer_environment(measure_doc2vec, GensimDoc2Vec, dataset, mode, seed))
        return [
            dataset.name,
            mode,
            f"{measurements.get_baobian_median('epochs'):.0f}",
            *map(measurements.format_times, ("train", "infer")),
            f"{measurements.get_baobian_median('accuracy'):.1f} / {measurements.get_peer_median('accuracy'):.1f}",
            measurements.format_memory(),
        ]

    header = ["Set", "Mode", "Epochs", "Train", "Infer", "Accuracy", "Peak MB"]
    rows = (measure_row(dataset, mode) for dataset in options.select_datasets(DATASETS) for mode in ("dbow", "dm"))
    print_table("Doc2Vec / gensim", header, rows, "doc2vec-gensim")


def run_doc2vec_suite(options: SuiteOptions) -> None:
    """Measure the `doc2vec` method with its default settings."""

    def measure_row(dataset: Path) -> Row:
        run = run_in_subprocess(measure_method, dataset, "doc2vec")
        throughput = f"{run['row_count'] / run['predict']:,.0f}"
        return [
            dataset.name,
            run["accuracy"],
            run["macro_f1"],
            run["train"],
            throughput,
            round(run["megabytes"]),
        ]

    header = ["Set", "Accuracy", "Macro-F1", "Training seconds", "Texts/s", "Peak MB"]
    print_table("doc2vec, defaults", header, map(measure_row, options.select_datasets(DATASETS)), "doc2vec-method")


def run_tutorial_suite(options: SuiteOptions) -> None:
    """Measure the tutorial's four feature types with both optimizers."""
    dataset = options.select_datasets(["cs221"])[0]
    train, test = read_splits(dataset)

    def measure_row(features: str, optimizer: str) -> Row:
        method, settings = TUTORIAL_FEATURES[features]
        model, seconds = time_call(baobian.train, *train, method, optimizer=optimizer, **settings)
        accuracies = (compute_scores(split.labels, model.predict(split.texts))["accuracy"] for split in (train, test))
        return [features, optimizer, *accuracies, f"{seconds:.3g}"]

    for optimizer in OPTIMIZERS:  # Excludes compilation and imports from the times.
        baobian.train(*train, "tfidf", components=2, optimizer=optimizer)
    print_table(
        f"The tutorial's settings on {dataset.name}",
        ["Features", "Optimiser", "Training accuracy", "Test accuracy", "Seconds"],
        (measure_row(features, optimizer) for features in TUTORIAL_FEATURES for optimizer in OPTIMIZERS),
        "tutorial",
    )
