"""Benchmark datasets. Each is a directory with `train.csv.gz` and `test.csv.gz`."""

import csv
import gzip
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self


class Split(NamedTuple):
    """The texts and labels of one part of a dataset."""

    texts: list[str]
    labels: list[str]

    def select_rows(self, indices: Sequence[int]) -> Self:
        """Return the rows at `indices`, in that order."""
        return type(self)(*([column[index] for index in indices] for column in self))

    def select_warm_up_rows(self) -> Self:
        """Return about 600 evenly spaced rows."""
        return self.select_rows(range(0, len(self.texts), max(1, len(self.texts) // 599)))


@dataclass(frozen=True)
class SuiteOptions:
    """The command-line options of `python -m benchmarks`."""

    data_directory: Path
    run_count: int
    dataset_names: list[str] | None

    def select_datasets(self, default_names: Iterable[str]) -> list[Path]:
        """Return the requested datasets, else those of `default_names` that exist, else all that exist."""
        available_names = sorted(path.parent.name for path in self.data_directory.glob("*/train.csv.gz"))
        names = self.dataset_names or [name for name in default_names if name in available_names]
        return [self.data_directory / name for name in names or available_names]


def read_split(dataset: Path, split_name: str) -> Split:
    """Read the split `train` or `test` from the directory `dataset`."""
    with gzip.open(dataset / f"{split_name}.csv.gz", "rt", encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    return Split([row["text"] for row in rows], [row["label"] for row in rows])


def read_splits(dataset: Path) -> tuple[Split, Split]:
    """Read the training split and the test split from the directory `dataset`."""
    return read_split(dataset, "train"), read_split(dataset, "test")


def sample_training_rows(dataset: Path, row_count: int, offset: int = 0) -> Split:
    """Return `row_count` rows from `offset` in a fixed shuffle of the training split."""
    import numpy as np

    train = read_split(dataset, "train")
    if offset + row_count > len(train.texts):
        sys.exit(f"{dataset} has {len(train.texts):,} training rows, but {offset + row_count:,} are required.")
    return train.select_rows(np.random.default_rng(0).permutation(len(train.texts))[offset : offset + row_count])


def split_into_batches(texts: list[str], batch_size: int) -> list[list[str]]:
    """Return consecutive batches of exactly `batch_size` texts, dropping the remainder."""
    return [texts[start : start + batch_size] for start in range(0, len(texts) - batch_size + 1, batch_size)]
