"""Binning of review dates into periods. Days are Gregorian ordinals, as from `date.toordinal`."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Self

import numpy as np

from baobian.utils.array_types import BoolArray, Int32Array, Int64Array
from baobian.utils.errors import BaobianError

PERIOD_UNITS = ("day", "week", "month", "quarter", "year")

_MONTHS_PER_UNIT = {"month": 1, "quarter": 3, "year": 12}
_MAX_CORE_PERIOD_COUNT, _MAX_PERIOD_COUNT = 31, 48
_MIN_REVIEWS_PER_PERIOD = 20
_TAIL_FRACTION = 0.01  # The core date range excludes this fraction of the reviews at each end.
_MIN_IMPLAUSIBLE_GAP_DAYS, _MIN_FUTURE_GAP_DAYS = 5 * 365, 31
# The recent periods have this fraction of the reviews, or else this many periods and reviews.
_MIN_RECENT_FRACTION, _MIN_RECENT_PERIOD_COUNT, _MIN_RECENT_REVIEW_COUNT = 0.25, 3, 100


@dataclass(frozen=True)
class PeriodBins:
    """Calendar periods in ascending order. Empty ones are omitted outside the core date range.

    Attributes:
        unit: One of `PERIOD_UNITS`.
        start_days: The first day of each period.
        end_days: The last day of each period.
        first_day: The earliest review date.
        last_day: The latest review date.
        first_recent_index: Index of the first recent period. It is 0 only if there is one period.
    """

    unit: str
    start_days: list[int]
    end_days: list[int]
    first_day: int
    last_day: int
    first_recent_index: int

    @classmethod
    def from_days(cls, review_days: Int32Array, unit: str | None = None) -> Self:
        """Bin dates, and select the recent periods.

        Args:
            review_days: The date of each dated review. It must not be empty.
            unit: One of `PERIOD_UNITS`, or None to select it from the dates.

        Returns:
            The periods that cover `review_days`.
        """
        days = np.sort(review_days)
        tail_count = _compute_tail_count(len(days))
        core_days = days[tail_count : len(days) - tail_count]
        unit = unit or _select_unit(days, core_days)
        start_days, end_days = _compute_bounds(unit, days, core_days)
        counts_from = len(days) - days.searchsorted(start_days)
        index = len(start_days) - 1
        while index > 1 and not _has_enough_recent_reviews(counts_from[index], len(days), len(start_days) - index):
            index -= 1
        return cls(unit, start_days, end_days, int(days[0]), int(days[-1]), index)

    def get_indices(self, days: Int32Array) -> Int64Array:
        """Return the period index of each of `days`, or -1 if it is in no period."""
        indices = np.searchsorted(self.start_days, days, "right") - 1
        return np.where(days <= np.array(self.end_days)[indices], indices, -1)

    def format_bounds(self, index: int) -> tuple[str, str]:
        """Return the first and last day of period `index` as ISO dates, within the dates of the reviews."""
        start, end = max(self.start_days[index], self.first_day), min(self.end_days[index], self.last_day)
        return format_iso_date(start), format_iso_date(end)

    def format_name(self, index: int) -> str:
        """Return the name of period `index`, such as "2024-06" or "2024 Q2"."""
        start = date.fromordinal(self.start_days[index])
        names = {
            "month": f"{start:%Y-%m}",
            "quarter": f"{start.year} Q{(start.month + 2) // 3}",
            "year": f"{start:%Y}",
        }
        return names.get(self.unit, start.isoformat())


def validate_period_unit(unit: str | None) -> None:
    """Raise `BaobianError` unless `unit` is None or in `PERIOD_UNITS`."""
    if unit not in (None, *PERIOD_UNITS):
        raise BaobianError(f"{{parameter}} is {unit!r}. Pass one of: {', '.join(PERIOD_UNITS)}.", "period")


def find_implausible_dates(days: Int32Array, today: int) -> BoolArray:
    """Find the few dates that are five years from all others, or in the future and a month after all others.

    Args:
        days: The date of each row, or 0.
        today: The current date.

    Returns:
        A mask of `days`.
    """
    sorted_days = np.sort(days[days > 0])
    is_implausible, tail_count = np.zeros(len(days), np.bool_), _compute_tail_count(len(sorted_days))
    for index in np.flatnonzero(np.diff(sorted_days) > _MIN_FUTURE_GAP_DAYS).tolist():
        before, after = sorted_days[index : index + 2]
        earlier_count, later_count = index + 1, len(sorted_days) - index - 1
        is_distant = after - before > _MIN_IMPLAUSIBLE_GAP_DAYS
        if is_distant and earlier_count <= tail_count:
            is_implausible |= (days > 0) & (days <= before)
        elif (is_distant and later_count <= tail_count) or (
            before <= today < after - 1 and later_count < earlier_count
        ):
            is_implausible |= days >= after
    return is_implausible


def format_iso_date(day: int) -> str:
    """Format the ordinal `day` as YYYY-MM-DD."""
    return date.fromordinal(day).isoformat()


def _has_enough_recent_reviews(recent_count: int, total: int, period_count: int) -> bool:
    return recent_count >= _MIN_RECENT_FRACTION * total or (
        period_count >= _MIN_RECENT_PERIOD_COUNT and recent_count >= _MIN_RECENT_REVIEW_COUNT
    )


def _compute_start_days(unit: str, first_day: int, last_day: int) -> list[int]:
    if unit == "day":
        return list(range(first_day, last_day + 1))
    if unit == "week":
        return list(range(first_day - date.fromordinal(first_day).weekday(), last_day + 1, 7))
    step = _MONTHS_PER_UNIT[unit]
    first_month, last_month = (12 * day.year + day.month - 1 for day in map(date.fromordinal, (first_day, last_day)))
    months = range(first_month - first_month % step, last_month + 1, step)
    return [date(month // 12, month % 12 + 1, 1).toordinal() for month in months]


def _compute_tail_count(review_count: int) -> int:
    return max(int(_TAIL_FRACTION * review_count), review_count >= _MIN_REVIEWS_PER_PERIOD)


def _compute_bounds(unit: str, days: Int32Array, core_days: Int32Array) -> tuple[list[int], list[int]]:
    """Return the first and last days of the periods that have one of the sorted `days` or are in the core."""
    boundaries = np.array(_compute_start_days(unit, int(days[0]), int(days[-1]) + 366))
    starts, ends = boundaries[:-1], boundaries[1:] - 1
    is_kept = (np.diff(days.searchsorted(boundaries)) > 0) | ((ends >= core_days[0]) & (starts <= core_days[-1]))
    return starts[is_kept].tolist(), ends[is_kept].tolist()


def _select_unit(days: Int32Array, core_days: Int32Array) -> str:
    """Return the finest unit that has enough reviews per period, or whose successor has under 3 periods."""
    is_monthly = all(date.fromordinal(day).day == 1 for day in np.unique(days).tolist())
    core_counts = {
        unit: len(_compute_start_days(unit, int(core_days[0]), int(core_days[-1])))
        for unit in (_MONTHS_PER_UNIT if is_monthly else PERIOD_UNITS)
    }
    units = [
        unit
        for unit, count in core_counts.items()
        if count <= _MAX_CORE_PERIOD_COUNT and len(_compute_bounds(unit, days, core_days)[0]) <= _MAX_PERIOD_COUNT
    ]
    suitable_units = (
        unit
        for unit, coarser_unit in pairwise(units)
        if len(days) >= _MIN_REVIEWS_PER_PERIOD * core_counts[unit] or core_counts[coarser_unit] < 3
    )
    return next(suitable_units, "year")
