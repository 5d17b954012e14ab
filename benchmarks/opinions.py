"""Accuracy and speed of opinion extraction."""

import argparse
import gzip
import json
import statistics
from pathlib import Path
from typing import Any

import baobian
from benchmarks.datasets import read_split
from benchmarks.measurement import time_call
from benchmarks.reporting import parse_arguments, print_table

type Triplet = tuple[int, int, int, int, str]  # Aspect span, opinion span and polarity.

_SPEED_DATASETS = ["waimai_10k", "jd_balanced", "dynasent_r1", "clothing"]


def compute_triplet_f1(predicted: list[list[baobian.Opinion]], expected: list[list[Any]]) -> tuple[float, float]:
    """Return the F1 in percent of (aspect, opinion, polarity) with exact spans, and with overlapping spans.

    Args:
        predicted: The result of `extract_opinions`.
        expected: Each text's annotated triplets, with -1 for an implicit aspect. Implicit opinions are ignored.
    """
    predicted_sets = [
        {(*(-1 if offset is None else offset for offset in opinion[4:]), opinion.sentiment) for opinion in opinions}
        for opinions in predicted
    ]
    expected_sets = [{tuple(triplet) for triplet in triplets if triplet[2] >= 0} for triplets in expected]
    pairs = list(zip(predicted_sets, expected_sets, strict=True))
    predicted_count, expected_count = (max(sum(map(len, sets)), 1) for sets in (predicted_sets, expected_sets))
    exact_count = sum(len(first & second) for first, second in pairs)
    precision = sum(_count_overlapping(first, second) for first, second in pairs) / predicted_count
    recall = sum(_count_overlapping(second, first) for first, second in pairs) / expected_count
    return 200 * exact_count / (predicted_count + expected_count), 100 * statistics.harmonic_mean([precision, recall])


def _count_overlapping(triplets: set[Triplet], others: set[Triplet]) -> int:
    def is_match(first: Any, second: Any) -> bool:
        return first[4] == second[4] and all(
            first[start] == second[start] or (first[start] < second[start + 1] and second[start] < first[start + 1])
            for start in (0, 2)
        )

    return sum(any(is_match(triplet, other) for other in others) for triplet in triplets)


def measure_accuracy(path: Path) -> list[Any]:
    with gzip.open(path, "rt", encoding="utf-8") as stream:
        rows = list(map(json.loads, stream))
    predicted = baobian.extract_opinions([row["text"] for row in rows])
    scores = compute_triplet_f1(predicted, [json.loads(row["opinions"]) for row in rows])
    return [path.name.removesuffix(".jsonl.gz"), len(rows), *scores]


def measure_speed(dataset: Path) -> list[Any]:
    texts = read_split(dataset, "train").texts
    seconds = statistics.median(time_call(baobian.extract_opinions, texts)[1] for _ in range(5))
    return [dataset.name, round(statistics.mean(map(len, texts))), f"{len(texts) / seconds:,.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.opinions", description=__doc__)
    parser.add_argument("data", type=Path)
    data_directory = parse_arguments(parser).data
    test_paths = sorted((data_directory / "opinions").glob("*.jsonl.gz"))
    print_table("Triplet F1", ["Set", "Texts", "Exact", "Overlap"], map(measure_accuracy, test_paths), "opinions-f1")
    speeds = (measure_speed(data_directory / name) for name in _SPEED_DATASETS)
    print_table("Speed", ["Set", "Characters per text", "Texts/s"], speeds, "opinions-speed")
