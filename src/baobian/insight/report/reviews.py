"""The rows of a report's input: numeric columns in memory, and texts in a temporary file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from baobian.insight.report.schema import ClassProportions, Source
from baobian.insight.report.storage import TextStore
from baobian.stats.proportions import Proportion
from baobian.tables.polarity import NEGATIVE
from baobian.tables.reviews import Role
from baobian.utils.array_types import AnyArray, BoolArray, Int8Array, Int32Array, Int64Array, IntegerArray

STATUS_NAMES = ("counted", "empty", "placeholder", "repeated", "unsure")
COUNTED, EMPTY, PLACEHOLDER, REPEATED, UNSURE = range(len(STATUS_NAMES))
# Bits of `Reviews.flags`.
OUT_OF_DOMAIN, CONTRADICTS_RATING, ANSWERED, UNANSWERED, FOLLOW_UP_TURNED = (1 << bit for bit in range(5))

_BLOCK_SIZE = 1 << 17  # Bounds the temporary arrays of `cross_tabulate`.


@dataclass(eq=False)
class Reviews:
    """Every data row of the input. Each array has one element per row, and -1 means no value.

    Attributes:
        texts: The review texts, with contact details masked unless the user disabled that.
        role_texts: The pros and the cons within `texts`, if the input has such columns.
        sources: The files or sheets, in row order.
        class_names: The names that `classes` indexes.
        group_names: The names that `groups` indexes.
        rating_cells: The cells that `rating_indices` indexes.
        classes: The class of the label that `predict` gives.
        confidences: The probability of that label.
        probabilities: One column for each of the model's labels.
        statuses: Indices in `STATUS_NAMES`.
        flags: A bit mask of `OUT_OF_DOMAIN` and the other flags.
        groups: The group of each row.
        days: The date ordinal, or 0 if the date is missing or implausible.
        rating_indices: The rating cell of each row.
        rating_polarities: Indices in `POLARITIES`.
    """

    texts: TextStore
    role_texts: dict[Role, TextStore]
    sources: list[Source]
    class_names: list[str]
    group_names: list[str]
    rating_cells: list[str]
    classes: Int8Array
    confidences: AnyArray
    probabilities: AnyArray
    statuses: Int8Array
    flags: Int8Array
    groups: Int32Array
    days: Int32Array
    rating_indices: Int32Array
    rating_polarities: Int8Array

    @cached_property
    def is_counted(self) -> BoolArray:
        """The rows that the class shares include."""
        return self.statuses == COUNTED

    @cached_property
    def is_analyzed(self) -> BoolArray:
        """The rows that themes include. A mixed review is often unsure, although its clauses are not."""
        return self.is_counted | (self.statuses == UNSURE)

    @cached_property
    def is_negative(self) -> BoolArray:
        """The rows with a negative label, whatever their status."""
        return self.has_class(NEGATIVE)

    def has_class(self, name: str) -> BoolArray:
        """Return a mask of the rows whose class is `name`."""
        return self.classes == (self.class_names.index(name) if name in self.class_names else -2)

    def has_flag(self, flag: int) -> BoolArray:
        """Return a mask of the rows with the bit `flag`."""
        return self.flags & flag != 0

    def count_classes(self, mask: BoolArray) -> Int64Array:
        """Return the number of rows in `mask` with each class."""
        return np.bincount(self.classes[mask & (self.classes >= 0)], minlength=len(self.class_names))

    def compute_shares(self, class_counts: Int64Array) -> ClassProportions:
        """Return each of `class_counts` as a proportion of their sum, keyed by class name."""
        total = int(class_counts.sum())
        return {
            name: Proportion.from_counts(count, total)
            for name, count in zip(self.class_names, class_counts.tolist(), strict=True)
        }

    def compute_negative_rate(self, mask: BoolArray) -> Proportion:
        """Return the proportion of negative reviews among the counted rows in `mask`."""
        mask = mask & self.is_counted
        return Proportion.from_counts(int((mask & self.is_negative).sum()), int(mask.sum()))

    def sort_latest_first(self, rows: IntegerArray) -> IntegerArray:
        """Return `rows` by descending date. Equal dates keep their order, and missing dates come last."""
        return rows[np.argsort(-self.days[rows], kind="stable")]


def cross_tabulate(first: IntegerArray, second: IntegerArray, shape: tuple[int, int]) -> Int64Array:
    """Return a table of `shape` that counts each pair of `first` and `second`, skipping negative indices."""
    counts = np.zeros(shape[0] * shape[1], np.int64)
    for start in range(0, len(first), _BLOCK_SIZE):
        rows, columns = first[start : start + _BLOCK_SIZE], second[start : start + _BLOCK_SIZE]
        np.add.at(counts, (rows.astype(np.int64) * shape[1] + columns)[(rows >= 0) & (columns >= 0)], 1)
    return counts.reshape(shape)


def sample_rows(mask: BoolArray, max_count: int) -> Int64Array:
    """Return a seeded uniform sample of up to `max_count` indices of `mask`, in ascending order."""
    rows = np.flatnonzero(mask)
    if len(rows) <= max_count:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, max_count, replace=False))


def rank_within_keys(keys: IntegerArray) -> Int32Array:
    """Return, for each element of `keys`, the number of equal elements before it.

    >>> rank_within_keys(np.array([7, 3, 7, 7])).tolist()
    [0, 0, 1, 2]
    """
    order = np.argsort(keys, kind="stable")
    positions = np.arange(len(keys), dtype=np.int32)
    is_first = np.ones(len(keys), np.bool_)
    is_first[1:] = np.diff(keys[order]) != 0
    ranks = np.empty_like(positions)
    ranks[order] = positions - np.maximum.accumulate(positions * is_first)
    return ranks
