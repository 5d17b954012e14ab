"""The per-row results that every section and output format of a report is computed from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from baobian.insight.report.periods import PeriodBins
from baobian.insight.report.quotes import select_review_quotes
from baobian.insight.report.reviews import Reviews, cross_tabulate
from baobian.insight.report.schema import Quote, Spike, ThemeShare
from baobian.insight.report.topics import Topics
from baobian.utils.array_types import BoolArray, Int8Array, Int32Array, Int64Array


@dataclass(eq=False)
class Analysis:
    """The reviews with their periods, themes and aspects.

    Attributes:
        bins: None if no review has a date.
        aspects: One topic per pair of an aspect and a class.
    """

    reviews: Reviews
    bins: PeriodBins | None
    themes: Topics
    aspects: Topics

    @cached_property
    def periods(self) -> Int32Array:
        """The period index of each row, or -1."""
        days = self.reviews.days
        return (self.bins.get_indices(days) if self.bins else np.full(len(days), -1)).astype(np.int32)

    @cached_property
    def windows(self) -> Int8Array:
        """`EARLIER` or `RECENT` for each row, or -1 without a date."""
        is_recent = self.periods >= (self.bins.first_recent_index if self.bins else 0)
        return np.where(self.periods < 0, -1, is_recent).astype(np.int8)

    @cached_property
    def strata(self) -> Int32Array:
        """The group index of each row. Rows without a group form one further stratum."""
        return np.where(self.reviews.groups < 0, len(self.reviews.group_names), self.reviews.groups)

    def count_by_stratum_and_window(self, rows: BoolArray | Int32Array) -> Int64Array:
        """Return the number of `rows` in a table of shape (strata, windows)."""
        return cross_tabulate(self.strata[rows], self.windows[rows], (len(self.reviews.group_names) + 1, 2))

    def select_complaint_quotes(self, mask: BoolArray, themes: Sequence[ThemeShare]) -> list[Quote]:
        """Quote the rows in `mask` about the first of `themes` or, without one, its negative reviews."""
        if themes:
            return self.themes.select_quotes(themes[0].theme, 2, mask)
        return select_review_quotes(self.reviews, mask & self.reviews.is_counted & self.reviews.is_negative, 2)

    def get_spike_mask(self, spike: Spike) -> BoolArray:
        """Return a mask of the rows in the group and the dates of `spike`."""
        reviews = self.reviews
        start, end = (date.fromisoformat(day).toordinal() for day in (spike.start, spike.end))
        mask = (reviews.days >= start) & (reviews.days <= end)
        return mask if spike.group is None else mask & (reviews.groups == reviews.group_names.index(spike.group))
