"""The accuracy and cost of aspect predictions, and the faithfulness of explanations."""

import argparse
import csv
import gc
import random
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import baobian
from benchmarks.datasets import read_split
from benchmarks.measurement import time_call
from benchmarks.reporting import DATA_HELP, Row, parse_arguments, print_table

type AnnotatedReviews = list[tuple[str, dict[str, str]]]

ASPECT_FILES = {"English": "restaurants_en.csv", "Chinese": "restaurants_zh.csv"}
PACK_BY_TIMED_DATASET = {"jd_balanced": "product", "online_shopping": "product", "waimai_10k": "restaurant"}
EXPLANATION_DATASETS = ("jd_balanced", "waimai_10k", "sst2", "clothing")
REMOVED_PART_COUNT = 3


def _read_halves(path: Path) -> dict[str, AnnotatedReviews]:
    """Split the annotated reviews in two. Packs and clause rules use only the `development` half."""
    with path.open(encoding="utf-8", newline="") as stream:
        reviews = [
            (row.pop("text"), {aspect: label for aspect, label in row.items() if label})
            for row in csv.DictReader(stream)
        ]
    random.Random(0).shuffle(reviews)
    return {"development": reviews[: len(reviews) // 2], "test": reviews[len(reviews) // 2 :]}


def _compute_f1(expected: set[Any], predicted: set[Any]) -> float:
    return 200 * len(expected & predicted) / (len(expected) + len(predicted))


def _collect_triples(annotations: Sequence[dict[str, Any]]) -> set[tuple[int, str, str]]:
    return {(index, aspect, label) for index, labels in enumerate(annotations) for aspect, label in labels.items()}


def _measure_aspect_f1(model: baobian.Model, reviews: AnnotatedReviews) -> Row:
    """Score aspects alone and with labels. `conflict` is never predicted, so it always counts as an error."""
    texts, annotations = zip(*reviews, strict=True)
    expected, predicted = _collect_triples(annotations), _collect_triples(model.aspects(texts, "restaurant"))
    text_labels = model.predict(texts)
    return [
        len(reviews),
        _compute_f1({triple[:2] for triple in expected}, {triple[:2] for triple in predicted}),
        _compute_f1(expected, predicted),
        _compute_f1(expected, {(index, aspect, text_labels[index]) for index, aspect, _ in predicted}),
    ]


def _measure_mixed_accuracy(model: baobian.Model, reviews: AnnotatedReviews) -> Row:
    """Score reviews with both polarities. A missed aspect counts against the clause method only."""
    mixed_reviews = [(text, labels) for text, labels in reviews if {"positive", "negative"} <= {*labels.values()}]
    texts, annotations = zip(*mixed_reviews, strict=True)
    expected = {triple for triple in _collect_triples(annotations) if triple[2] != "conflict"}
    text_labels = model.predict(texts)
    clause_accuracy = 100 * len(expected & _collect_triples(model.aspects(texts, "restaurant"))) / len(expected)
    text_accuracy = 100 * sum(text_labels[index] == label for index, _, label in expected) / len(expected)
    return [len(texts), len(expected), clause_accuracy, text_accuracy, clause_accuracy - text_accuracy]


def _measure_aspect_cost(model: baobian.Model, texts: list[str], pack: str) -> Row:
    """Compare the median times of interleaved calls, after one warm-up round."""

    def time_prediction(predict: Callable[[list[str]], Any]) -> float:
        gc.collect()  # Otherwise a call would pay for collecting the previous call's objects.
        return time_call(predict, texts)[1]

    functions = (model.predict, partial(model.aspects, aspects=pack), partial(model.mentions, aspects=pack))
    rounds = [list(map(time_prediction, functions)) for _ in range(8)][1:]
    predict_seconds, *aspect_seconds = map(statistics.median, zip(*rounds, strict=True))
    ratios = (f"{seconds / predict_seconds:.2f}×" for seconds in aspect_seconds)
    return [pack, f"{len(texts) / predict_seconds:,.0f}", *ratios]


def _remove_parts(text: str, parts: Sequence[Any]) -> str:
    for part in sorted(parts, key=lambda part: -part.start):
        text = f"{text[: part.start]} {text[part.end :]}"
    return text


def _measure_faithfulness(model: baobian.Model, texts: list[str]) -> Row:
    """Compare the drop in the label's probability without the strongest parts and without random parts."""
    generator, drops = random.Random(0), []
    explanations, seconds = time_call(lambda: [model.explain(text) for text in texts])
    for explanation in explanations:
        if len(explanation.parts) > REMOVED_PART_COUNT:
            random_parts = (generator.sample(explanation.parts, REMOVED_PART_COUNT) for _ in range(10))
            removals = [explanation.strongest(REMOVED_PART_COUNT), *random_parts]
            probabilities = model.predict_proba([_remove_parts(explanation.text, parts) for parts in removals])
            drop = explanation.confidence - probabilities[:, model.labels.index(explanation.sentiment)]
            drops.append((drop[0], drop[1:].mean()))
    strongest_drop, random_drop = np.mean(drops, axis=0)
    ratio = f"{strongest_drop / random_drop:.1f}×"
    return [len(drops), f"{strongest_drop:.3f}", f"{random_drop:.3f}", ratio, 1e3 * seconds / len(texts)]


def _measure_explanations(default_model: baobian.Model, data_directory: Path, methods: list[str]) -> Iterator[Row]:
    for name in EXPLANATION_DATASETS:
        texts = random.Random(0).sample(read_split(data_directory / name, "test").texts, 200)
        for method in [None, *methods]:
            model = baobian.train(*read_split(data_directory / name, "train"), method) if method else default_model
            model.explain(texts[0])
            yield [name, method or f"the model ({model.method_name})", *_measure_faithfulness(model, texts)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--model", type=Path, help="a model with negative and positive labels; default: bundled")
    parser.add_argument("--half", choices=("test", "development"), default="test")
    parser.add_argument("--only", choices=("accuracy", "cost", "explain"))
    parser.add_argument("--methods", nargs="*", default=["linear"], help="methods to train and explain")
    arguments = parse_arguments(parser)
    model = baobian.load(arguments.model)
    reviews_by_language = {
        language: _read_halves(arguments.data / "aspects" / file_name)[arguments.half]
        for language, file_name in ASPECT_FILES.items()
    }
    if arguments.only in (None, "accuracy"):
        print_table(
            "Aspects of restaurant reviews",
            [
                "Language",
                "Reviews",
                "F1, aspect",
                "F1, aspect and label",
                "The same with the whole text's label",
            ],
            ([language, *_measure_aspect_f1(model, reviews)] for language, reviews in reviews_by_language.items()),
            "aspects-f1",
        )
        print_table(
            "Accuracy on mixed reviews",
            ["Language", "Reviews", "Aspects", "By clause", "By whole text", "Gain"],
            ([language, *_measure_mixed_accuracy(model, reviews)] for language, reviews in reviews_by_language.items()),
            "aspects-mixed",
        )
    if arguments.only in (None, "cost"):
        batches = {
            name: (read_split(arguments.data / name, "train").texts, pack)
            for name, pack in PACK_BY_TIMED_DATASET.items()
        }
        batches["restaurants_en, 20 times"] = (
            [text for text, _ in reviews_by_language["English"]] * 20,
            "restaurant",
        )
        print_table(
            "Time relative to `predict`",
            ["Texts", "Pack", "`predict`, texts/s", "`aspects`", "`mentions`"],
            ([name, *_measure_aspect_cost(model, *batch)] for name, batch in batches.items()),
            "aspects-speed",
        )
    if arguments.only in (None, "explain"):
        print_table(
            "Drop in probability without three parts",
            ["Set", "Model", "Texts", "Strongest", "Random", "Ratio", "ms per text"],
            _measure_explanations(model, arguments.data, arguments.methods),
            "explain",
        )


if __name__ == "__main__":
    main()
