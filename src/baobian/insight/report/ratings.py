"""Conversion of a rating column to polarities."""

from collections import Counter
from functools import lru_cache

import numpy as np

from baobian.tables.detection.column_names import LABEL_NAMES, is_blank, normalize_column_name
from baobian.tables.polarity import POLARITIES, infer_polarities
from baobian.tables.rating_notation import parse_rating
from baobian.tables.ratings import FIVE_STAR_MAPPING, RatingMapping, detect_rating_mapping
from baobian.tables.table import Table, get_column_strings
from baobian.utils.array_types import Int8Array
from baobian.utils.errors import BaobianError

_MISSING, _INVALID = -1, -2
_MAX_INVALID_RATIO = 0.05
_MAX_DISTINCT_CELLS = 1000


class RatingParser:
    """A parser of star ratings and polarity words, such as 好评, that also validates the scale.

    Args:
        table: The input table.
        column_index: Index of the rating column.
        ratings: The rating mapping. With None or "keep", the scale is detected from the table's sample.
    """

    def __init__(self, table: Table, column_index: int, ratings: str | None) -> None:
        self._is_detected = ratings in (None, "keep")
        self._cell_counts: Counter[str] = Counter()
        self._column_name = table.fields[column_index]
        sample_counts = Counter(get_column_strings(table.sample_rows, column_index))
        if set(sample_counts) == {"1"} and normalize_column_name(self._column_name) in LABEL_NAMES:
            # Among class labels, 1 is positive. The sample of a sorted file may contain only that value.
            sample_counts["0"] = self._cell_counts["0"] = 1
        detected_mapping = detect_rating_mapping(sample_counts, self._column_name) if self._is_detected else None
        self._mapping = detected_mapping or RatingMapping.from_string(
            FIVE_STAR_MAPPING if self._is_detected else str(ratings)
        )
        labels = list({*POLARITIES, *(label for _, _, label in self._mapping.intervals if label)})
        self._polarity_by_label = dict(zip(labels, infer_polarities(labels), strict=True))
        self._parse_cell_cached = lru_cache(maxsize=_MAX_DISTINCT_CELLS)(self._parse_cell)
        self._valid_count = self._invalid_count = 0

    @property
    def fitting_mapping(self) -> RatingMapping | None:
        """The mapping in use if nearly all cells are within it, even if they do not identify its scale."""
        return self._mapping if self._invalid_count <= _MAX_INVALID_RATIO * self._valid_count else None

    @property
    def is_scale_valid(self) -> bool:
        """Whether the parsed cells match the mapping and, if it was detected, identify its scale."""
        if self._is_detected and detect_rating_mapping(self._cell_counts, self._column_name) != self._mapping:
            return False
        return self.fitting_mapping is not None

    def parse_batch(self, cells: list[str]) -> Int8Array:
        """Return the index in `POLARITIES` of each of `cells`, or -1 for a missing or invalid rating."""
        indices = np.array(list(map(self._parse_cell_cached, cells)), np.int8)
        self._valid_count += int((indices >= 0).sum())
        self._invalid_count += int((indices == _INVALID).sum())
        if len(self._cell_counts) < _MAX_DISTINCT_CELLS:
            self._cell_counts.update(cells)
        return np.maximum(indices, _MISSING)

    def _parse_cell(self, cell: str) -> int:
        if is_blank(cell):
            return _MISSING
        polarity = None if parse_rating(cell) else infer_polarities([cell])[0]
        if polarity is None:
            try:
                polarity = self._polarity_by_label.get(self._mapping.get_label(cell, "A row") or "")
            except BaobianError:
                return _INVALID
        return POLARITIES.index(polarity) if polarity else _MISSING
