"""Detection of a rating scale, and conversion of ratings to class labels."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from baobian.tables.polarity import NEGATIVE, NEUTRAL, POSITIVE, infer_polarities
from baobian.tables.rating_notation import Rating, is_unrated, parse_rating, parse_stated_scale
from baobian.tables.table import quote_value
from baobian.utils.errors import BaobianError

FIVE_STAR_MAPPING = "1-2=negative,3=neutral,4-5=positive"
_TEN_POINT_MAPPING = "1-4=negative,5-6=neutral,7-10=positive"
_SCALE_MAPPINGS = {
    3: "1=negative,2=neutral,3=positive",
    5: FIVE_STAR_MAPPING,
    7: "1-3=negative,4=neutral,5-7=positive",
    10: _TEN_POINT_MAPPING,
}
_INTERVAL_PATTERN = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:[-–~]\s*(-?\d+(?:\.\d+)?))?\s*=\s*(\S.*?)\s*")
_MAX_OUTLIER_FRACTION = 0.05  # Fewer ratings than this above a scale are treated as invalid cells.
# Minimum row counts at which the absence of five stars indicates another scale, by highest rating.
_MIN_ROWS_FOR_THREE_POINTS, _MIN_ROWS_FOR_FOUR_POINTS = 6, 20


@dataclass(frozen=True)
class RatingMapping:
    """A mapping from intervals of ratings to labels.

    Attributes:
        intervals: Sorted, disjoint, inclusive `(low, high, label)` triples. A label of None skips the
            interval. If there are no intervals, each rating is its own class.
    """

    intervals: tuple[tuple[float, float, str | None], ...]

    @classmethod
    def from_string(cls, ratings: str) -> Self:
        """Parse a mapping.

        Args:
            ratings: "keep", or intervals such as "1-2=negative,3=skip,4-5=positive".

        Raises:
            BaobianError: If `ratings` is malformed or its intervals overlap.
        """
        if ratings.strip().lower() == "keep":
            return cls(())
        intervals = []
        for item in re.split("[,，]", ratings):
            if not (match := _INTERVAL_PATTERN.fullmatch(item)):
                hint = f"Pass keep, or a mapping such as {FIVE_STAR_MAPPING}."
                raise BaobianError(f"Cannot parse {item!r} in {{parameter}}. {hint}", "ratings")
            low, high = sorted([float(match[1]), float(match[2] or match[1])])
            intervals.append((low, high, None if match[3] == "skip" else match[3]))
        intervals.sort(key=lambda interval: interval[0])
        if any(lower[1] >= upper[0] for lower, upper in pairwise(intervals)):
            message = f"The intervals of {{parameter}} {ratings} overlap. Map each rating to one label."
            raise BaobianError(message, "ratings")
        return cls(tuple(intervals))

    def __str__(self) -> str:
        return ", ".join(
            f"{low:g}{f'-{high:g}' if high > low else ''} {label or 'skipped'}" for low, high, label in self.intervals
        )

    def get_label(self, cell: str, location: str) -> str | None:
        """Return the label of a rating, or None if it means "unrated" or its interval is skipped.

        A fractional rating outside every interval is rounded, a half downwards. 0 is unrated unless an
        interval contains it. A word such as 好评 or "Poor" gives its polarity.

        Args:
            cell: A non-blank cell, such as "4", "四星", "4/5" or "★★★★☆".
            location: Description of the cell's row, which starts an error message.

        Raises:
            BaobianError: If `cell` cannot be parsed or is outside every interval.
        """
        if is_unrated(cell):
            return None
        if (rating := parse_rating(cell)) is None:
            if polarity := infer_polarities([cell])[0]:
                return polarity
            raise BaobianError(
                f"{location} has the rating {quote_value(cell)}, which is not a number of stars. "
                "Fix or clear that cell, or select another column with {parameter}.",
                "label_column",
            )
        if not self.intervals:
            return f"{rating.value:g}"
        if (rating.scale or 0) <= max(5, self.intervals[-1][1]):
            rounded = math.ceil(rating.value - 0.5)
            for value in (rating.value, max(rounded, 1) if rating.value > 0 else rounded):
                for low, high, label in self.intervals:
                    if low <= value <= high:
                        return label
        if rating.value == 0:
            return None
        raise BaobianError(
            f"{location} has the rating {quote_value(cell)}, which is outside the mapping ({self}). Set "
            f"{{parameter}} to keep, or to a mapping such as {_TEN_POINT_MAPPING}.",
            "ratings",
        )


def detect_rating_mapping(cell_counts: Counter[str], column_name: str = "") -> RatingMapping | None:
    """Infer the scale of a rating column.

    >>> print(detect_rating_mapping(Counter(["2.5", "7.1", "10"])))
    1-4 negative, 5-6 neutral, 7-10 positive
    >>> print(detect_rating_mapping(Counter(["1", "2", "3"])))
    None

    Args:
        cell_counts: The number of rows with each cell value. Cells that are not ratings are ignored.
        column_name: A scale that it states, as in "Rating (1-10)", overrides the range of the ratings.

    Returns:
        The mapping of the scale to polarities, or None if the ratings do not identify a scale.
    """
    if stated_scale := parse_stated_scale(column_name):
        low, high = stated_scale
        if high not in _SCALE_MAPPINGS:
            return None
        return RatingMapping.from_string(("" if low else "0=negative,") + _SCALE_MAPPINGS[high])
    rating_counts: Counter[Rating] = Counter()
    for cell, count in cell_counts.items():
        if rating := parse_rating(cell):
            rating_counts[rating] += count
    mapping = _select_mapping(rating_counts) if rating_counts else FIVE_STAR_MAPPING
    return RatingMapping.from_string(mapping) if mapping else None


def create_scale_error(source: str, cell_counts: Counter[str]) -> BaobianError:
    """Return the error for the `cell_counts` of the table `source`, for which no scale was detected."""
    values = [rating.value for rating in map(parse_rating, cell_counts) if rating]
    low, high = min(values), max(values)
    hint = f"For five stars, pass {{parameter}} {FIVE_STAR_MAPPING}." if high <= 5 else "Pass {parameter}."
    if high - low >= 2:
        start = min(math.floor(low), 1)
        neutral = math.ceil((start + high) / 2 - 0.5)
        intervals = (start, neutral - 1, NEGATIVE), (neutral, neutral, NEUTRAL), (neutral + 1, high, POSITIVE)
        example = str(RatingMapping(intervals)).replace(", ", ",").replace(" ", "=")
        hint += f" For a scale of {start} to {high:g}, the mapping can be {example}."
    problem = f"The ratings in {source} range from {low:g} to {high:g}, which does not identify their scale."
    return BaobianError(f"{problem} {hint}", "ratings")


def _select_mapping(rating_counts: Counter[Rating]) -> str | None:
    row_count = rating_counts.total()
    values = {rating.value for rating in rating_counts}

    def exceeds_scale(scale: int) -> bool:
        outlier_count = sum(count for rating, count in rating_counts.items() if rating.value > scale)
        return outlier_count > max(1, _MAX_OUTLIER_FRACTION * row_count)

    scales = {rating.scale for rating in rating_counts}
    if scales == {10} or (scales <= {10, None} and exceeds_scale(5) and not exceeds_scale(10) and max(values) >= 9):
        return _TEN_POINT_MAPPING
    if scales != {None}:  # `get_label` rejects each rating that states a larger scale.
        return FIVE_STAR_MAPPING if scales & {5, None} else None
    if exceeds_scale(5):
        is_tenfold = max(values) == 50 and all(value % 5 == 0 for value in values)
        return "5-25=negative,30-35=neutral,40-50=positive" if is_tenfold else None
    if values in ({-1, 1}, {-1, 0, 1}):
        return "-1=negative,0=neutral,1=positive"
    if values == {0, 1}:
        return "0=negative,1=positive"
    if max(values) > 4 or any(rating.has_unit for rating in rating_counts):
        return FIVE_STAR_MAPPING
    if max(values) > 3:
        return FIVE_STAR_MAPPING if row_count < _MIN_ROWS_FOR_FOUR_POINTS else None
    return FIVE_STAR_MAPPING if row_count < _MIN_ROWS_FOR_THREE_POINTS and len(values) < 3 else None
