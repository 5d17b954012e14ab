"""Detection of repeated reviews, within a file and in the overlap of several files."""

from itertools import pairwise

import numpy as np

from baobian.insight.report.reviews import rank_within_keys
from baobian.insight.report.storage import ArrayBuilder
from baobian.tables.detection.column_names import is_blank
from baobian.text.hashing import HASH_MULTIPLIER
from baobian.utils.array_types import AnyArray, BoolArray, Int32Array, Int64Array

MIN_REPEAT_TOKEN_COUNT = 10  # Different users can write the same short text on one day.

_MIN_COUNTER_FRACTION = _MIN_OVERLAP_FRACTION = 0.9
_MAX_NUMERIC_ID_LENGTH = 18


class IdColumn:
    """The values of an order or user id column: a number plus 1, a negative hash, or 0 if blank."""

    def __init__(self) -> None:
        self._values = ArrayBuilder()
        self._is_zero_padded = False

    def add_cells(self, cells: list[str]) -> None:
        """Encode and append the next `cells`."""
        cells = list(map(str.strip, cells))
        self._is_zero_padded |= bool(cells) and cells[0].startswith("00")
        self._values.extend(np.fromiter(map(_encode_id, cells), np.int64, len(cells)))

    def get_values(self) -> Int64Array:
        """Return the encoded ids, or zeros if the column only numbers the rows, in any order."""
        values = self._values.get_array()
        if values.min() > 0:
            min_count = _MIN_COUNTER_FRACTION * (len(values) - 1)
            is_consecutive = np.count_nonzero(np.diff(values) == 1) >= min_count
            if (is_consecutive and (values.min() <= 2 or self._is_zero_padded)) or (
                values.max() <= len(values) + 2 and len(np.unique(values)) > min_count
            ):
                return np.zeros_like(values)
        return values


def combine_hashes(first: AnyArray, *others: AnyArray) -> Int64Array:
    """Return an element-wise hash of integer arrays. It is 0 where all of them are 0."""
    hashes = first.astype(np.uint64)
    for values in others:
        hashes = (hashes ^ hashes >> np.uint64(29)) * np.uint64(HASH_MULTIPLIER) + values.astype(np.uint64)
    return hashes.view(np.int64)


def find_repeats(keys: Int64Array, ids: Int64Array, is_long: BoolArray, days: Int32Array) -> BoolArray:
    """Find the long reviews that equal an earlier row and have no different id.

    Args:
        keys: A hash of each row's text, group and date cell.
        ids: A hash of each row's order and user ids, or 0 if it has none.
        is_long: The rows with a review of `MIN_REPEAT_TOKEN_COUNT` tokens or more.
        days: The date ordinals. A row with neither a date nor an id is never a repeat.

    Returns:
        A mask of the repeats.
    """
    rows = np.flatnonzero(is_long & ((days > 0) | (ids != 0)))
    keys, ids = keys[rows], ids[rows]
    is_repeat = np.zeros(len(is_long), np.bool_)
    is_repeat[rows] = np.where(ids == 0, rank_within_keys(keys), rank_within_keys(combine_hashes(keys, ids))) > 0
    return is_repeat


def find_overlap(
    keys: Int64Array, ids: Int64Array, is_long: BoolArray, days: Int32Array, file_starts: list[int]
) -> BoolArray:
    """Find the rows that an earlier file also has. Each earlier row matches at most one row per file.

    Two users can write the same short text on one day. A short text without an id therefore matches only if
    the files also share most other rows of that day.

    Args:
        keys: A hash of each row's text and group. Files can format a date differently, so its cell is not used.
        ids: As for `find_repeats`. They are used only if every file has some.
        is_long: As for `find_repeats`.
        days: The date ordinals, with 0 for a missing date.
        file_starts: The index of each file's first row.

    Returns:
        A mask of the rows in the overlap.
    """
    is_overlap = np.zeros(len(keys), np.bool_)
    if len(file_starts) == 1:
        return is_overlap
    day_indices = np.unique(days, return_inverse=True)[1]
    day_count = int(day_indices.max()) + 1
    file_slices = [slice(*bounds) for bounds in pairwise([*file_starts, len(keys)])]
    if not all(ids[rows].any() for rows in file_slices):
        ids = np.zeros_like(ids)
    keys = combine_hashes(keys, ids, days)
    for rows in file_slices:
        keys[rows] = combine_hashes(keys[rows], rank_within_keys(keys[rows]))
    has_match, earlier_counts = rank_within_keys(keys) > 0, np.zeros(day_count, np.int64)
    for rows in file_slices:
        counts = np.bincount(day_indices[rows], minlength=day_count)
        match_counts = np.bincount(day_indices[rows][has_match[rows]], minlength=day_count)
        is_shared_day = match_counts >= _MIN_OVERLAP_FRACTION * np.minimum(counts, earlier_counts)
        is_identified = is_long[rows] | (ids[rows] != 0) | (is_shared_day[day_indices[rows]] & (days[rows] > 0))
        is_overlap[rows] = has_match[rows] & is_identified
        earlier_counts += counts - np.bincount(day_indices[rows][is_overlap[rows]], minlength=day_count)
    return is_overlap


def _encode_id(cell: str) -> int:
    if cell.isdecimal() and len(cell) <= _MAX_NUMERIC_ID_LENGTH:
        return int(cell) + 1
    return 0 if is_blank(cell) else hash(cell) | -(1 << 63)
