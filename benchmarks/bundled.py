"""The bundled model on sources that it never saw, beside SnowNLP and VADER, and `auto` on top of it."""

import argparse
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import baobian
from benchmarks.datasets import read_splits
from benchmarks.measurement import (
    Metrics,
    PairedMeasurements,
    compute_scores,
    measure_command,
    run_in_peer_environment,
    run_in_subprocess,
    time_call,
)
from benchmarks.peers.fasttext_peer import measure_fasttext
from benchmarks.peers.pretrained import create_pretrained_predictor, is_chinese
from benchmarks.peers.sklearn_peer import create_classifier, create_vectorizer, measure_sklearn
from benchmarks.reporting import parse_arguments, print_table

LABELS = np.array(["negative", "neutral", "positive"])
_SPEED_DATASETS = ["waimai_10k", "attractions_zh", "jd_switch", "clothing", "dynasent_r1", "vader_amazon"]
_NEGATIVE_SHARES = (0.05, 0.2, 0.5)
_FEW_ROWS, _SEED_COUNT, _RESAMPLED_ROWS = 200, 5, 2000


def read_unseen_sets(data_directory: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the `text`, `label` and `stars` of each test set in `data_directory/unseen`."""
    for path in sorted((data_directory / "unseen").glob("*.csv.gz")):
        yield path.name.removesuffix(".csv.gz"), pd.read_csv(path).reindex(columns=["text", "label", "stars"])


def print_table_with_means(title: str, header: list[str], rows: list[list[Any]], result_name: str) -> None:
    means = [statistics.mean(column) for column in list(zip(*rows, strict=True))[1:]]
    print_table(title, header, [*rows, ["mean", *means]], result_name)


def measure_accuracy(data_directory: Path) -> None:
    """Print macro-F1 without training, from the rating head where a set has stars."""
    model, rows = baobian.load(), {True: [], False: []}
    for name, table in read_unseen_sets(data_directory):
        texts, is_present = table.text.tolist(), np.isin(LABELS, table.label)
        probabilities = model.predict_proba(texts)
        if table.stars.notna().all():
            probabilities = np.add.reduceat(model.predict_rating_proba(texts), [0, 2, 3], axis=1)
        score = compute_scores(table.label, LABELS[(probabilities * is_present).argmax(axis=1)])["macro_f1"]
        peer_labels = create_pretrained_predictor(is_chinese(texts), bool(is_present[1]))(texts)
        peer_score = compute_scores(table.label, peer_labels)["macro_f1"]
        recall = 100 * np.mean(model.predict(table.text[table.label == "negative"]) == "negative")
        rows[is_chinese(texts)].append([name, score, peer_score, score - peer_score, float(recall)])
    for own_rows, peer, language in ((rows[True], "SnowNLP", "zh"), (rows[False], "VADER", "en")):
        header = ["Set", "Bundled model", peer, "Gain", "Negatives found, %"]
        print_table_with_means(f"Macro-F1, {language}", header, own_rows, f"bundled-unseen-{language}")


def measure_behaviour(data_directory: Path) -> None:
    """Print the accuracy on everyday sentences by kind, and the labels that a final full stop changes."""
    model, table = baobian.load(), pd.read_csv(Path(__file__).with_name("everyday_sentences.csv"))
    table["baobian"] = model.predict(table.text) == table.label
    for language, rows in table.groupby("language"):
        peer_labels = create_pretrained_predictor(language == "zh", True)(rows.text.tolist())
        table.loc[rows.index, "peer"] = (peer_labels == rows.label).astype(int)
    groups = [*table.groupby("kind", sort=False), ("all", table)]
    counts = [[kind, len(rows), int(rows.baobian.sum()), int(rows.peer.sum())] for kind, rows in groups]
    header = ["Kind", "Sentences", "Bundled model right", "SnowNLP or VADER right"]
    print_table("Everyday sentences", header, counts, "bundled-behaviour")
    texts = pd.concat(table.text for _, table in read_unseen_sets(data_directory)).str.rstrip(".。 ")
    with_stops = texts + np.where(texts.str.contains("[一-鿿]"), "。", ".")
    print(f"\nA final full stop changes {np.mean(model.predict(texts) != model.predict(with_stops)):.2%} of labels.")


def measure_shares(data_directory: Path) -> None:
    """Print the mean absolute error of the negative share, in points, after resampling each set."""
    model, rows = baobian.load(), []
    for name, table in read_unseen_sets(data_directory):
        table = table[table.stars != 3]  # Three stars do not say which polarity is right.
        probabilities, is_negative = model.predict_proba(table.text), (table.label == "negative").to_numpy()
        errors = np.zeros((_SEED_COUNT, len(_NEGATIVE_SHARES), 2))
        for seed, index in np.ndindex(errors.shape[:2]):
            share, generator = _NEGATIVE_SHARES[index], np.random.default_rng(seed)
            negatives = generator.choice(probabilities[is_negative], round(share * _RESAMPLED_ROWS))
            sample = np.vstack(
                [negatives, generator.choice(probabilities[~is_negative], _RESAMPLED_ROWS - len(negatives))]
            )
            errors[seed, index] = (
                np.mean(sample.argmax(axis=1) == 0) - share,
                model.estimate_shares(sample)[0] - share,
            )
        rows.append([name, *(100 * np.abs(errors).mean(axis=0)).ravel().tolist()])
    header = [
        "Set",
        *(f"{share:.0%}: {kind}" for share in _NEGATIVE_SHARES for kind in ("counted", "estimated")),
    ]
    print_table_with_means("Error of the negative share", header, rows, "bundled-shares")


def measure_auto(data_directory: Path) -> None:
    """Print macro-F1 on half of each unseen set, after training on 200 rows or all of the other half."""
    from sklearn.pipeline import make_pipeline

    def compute_mean_score(table: pd.DataFrame, row_count: int | None, train: Callable[..., Any]) -> float:
        scores = []
        for seed in range(_SEED_COUNT):
            shuffled = table.sample(frac=1, random_state=seed)
            training, test = shuffled[::2][:row_count], shuffled[1::2]
            predicted = train(training.text.tolist(), training.label.tolist()).predict(test.text.tolist())
            scores.append(compute_scores(test.label, predicted)["macro_f1"])
        return statistics.mean(scores)

    trainers = {
        "scikit-learn": lambda *rows: make_pipeline(create_vectorizer(), create_classifier("balanced")).fit(*rows),
        "linear": lambda *rows: baobian.train(*rows, "linear"),
        "auto": baobian.train,
    }
    rows = [
        [
            name,
            *(compute_mean_score(table, count, train) for count in (_FEW_ROWS, None) for train in trainers.values()),
        ]
        for name, table in read_unseen_sets(data_directory)
    ]
    header = ["Set", *(f"{size}: {name}" for size in (f"{_FEW_ROWS} rows", "half") for name in trainers)]
    print_table_with_means("auto", header, rows, "bundled-auto")


def time_untrained_prediction(dataset: Path, is_peer: bool) -> Metrics:
    """Return the seconds per test text. A peer scores only a sample."""
    train, test = read_splits(dataset)
    predict, texts = baobian.load().predict, test.texts
    if is_peer:
        predict = create_pretrained_predictor(is_chinese(texts), True)
        texts = texts[:: -(-len(texts) // (400 if is_chinese(texts) else 2000))]
    predict(train.texts[:20] if is_peer else train.texts)  # Rare texts load further kernels, once.
    return {"seconds": time_call(predict, texts)[1] / len(texts)}


def time_auto(dataset: Path) -> Metrics:
    train, test = read_splits(dataset)
    baobian.train(*train.select_warm_up_rows())
    model, training_seconds = time_call(baobian.train, *train)
    model.predict(train.texts[:5000])
    return {"train": training_seconds, "predict": time_call(model.predict, test.texts)[1]}


def measure_speed(data_directory: Path) -> None:
    """Print the speed of prediction, of training and of the first answer, as medians of three runs."""

    def measure_dataset(dataset: Path) -> list[str]:
        untrained = PairedMeasurements.measure(
            3,
            lambda: run_in_subprocess(time_untrained_prediction, dataset, False),
            lambda: run_in_subprocess(time_untrained_prediction, dataset, True),
        )
        trained = PairedMeasurements.measure(
            3,
            lambda: run_in_subprocess(time_auto, dataset),
            lambda: (
                run_in_peer_environment(measure_fasttext, dataset)
                | {"train": run_in_subprocess(measure_sklearn, dataset)["train"]}
            ),
        )
        rates = f"{1 / untrained.get_baobian_median('seconds'):,.0f} / {1 / untrained.get_peer_median('seconds'):,.0f}"
        speedup = f"{rates} = **{untrained.compute_speedup('seconds'):,.1f}×**"
        return [dataset.name, speedup, trained.format_times("predict"), trained.format_times("train")]

    header = [
        "Set",
        "Texts/s, bundled / SnowNLP or VADER",
        "Predict, auto / fastText",
        "Train, auto / scikit-learn",
    ]
    print_table("Speed", header, (measure_dataset(data_directory / name) for name in _SPEED_DATASETS), "bundled-speed")
    first = PairedMeasurements.measure(
        5,
        lambda: measure_command(sys.executable, "-m", "baobian", "predict", "-t", "很好"),
        lambda: measure_command(sys.executable, "-c", "import snownlp; snownlp.SnowNLP('很好').sentiments"),
    )
    cells = [[first.format_times("seconds"), first.format_memory()]]
    print_table("First answer, bundled / SnowNLP", ["Time", "Peak MB"], cells, "bundled-first-answer")


if __name__ == "__main__":
    functions = (measure_accuracy, measure_behaviour, measure_shares, measure_auto, measure_speed)
    suites = {function.__name__.removeprefix("measure_"): function for function in functions}
    parser = argparse.ArgumentParser("python -m benchmarks.bundled", description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("data", type=Path)
    arguments = parse_arguments(parser)
    suites[arguments.suite](arguments.data)
