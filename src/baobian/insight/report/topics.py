"""The themes or aspects of each review, and the counts that are derived from them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from baobian.insight.report.quotes import select_clause_quotes
from baobian.insight.report.reviews import Reviews, cross_tabulate
from baobian.insight.report.schema import Quote, ThemeRise, ThemeShare
from baobian.insight.report.significance import compute_excess_count
from baobian.stats.proportions import Proportion, compute_fisher_p_value
from baobian.tables.polarity import NEGATIVE
from baobian.utils.array_types import AnyArray, BoolArray, Int64Array, IntegerArray

# One element per (row, topic) pair, with the character span and the score of its best clause.
MATCH_DTYPE = np.dtype([("row", "i4"), ("topic", "i2"), ("start", "i4"), ("end", "i4"), ("score", "f2")])

_MAX_RISE_COUNT = 3
_MIN_EXCESS_COUNT = 2
_MIN_RELATIVE_EXCESS = 0.25  # Of the largest excess count.
_MAX_RISE_P_VALUE = 0.05  # The rise itself is already significant; this only attributes it.


@dataclass(eq=False)
class Topics:
    """Named complaints and strengths, with the rows that have them.

    Attributes:
        reviews: The rows that `matches` refer to.
        is_included: The rows that were searched, which are the denominator of every share.
        names: The name of each topic.
        sentiments: The class of each topic.
        matches: A structured array of `MATCH_DTYPE`, ordered by row.
    """

    reviews: Reviews
    is_included: BoolArray
    names: list[str] = field(default_factory=list)
    sentiments: list[str] = field(default_factory=list)
    matches: AnyArray = field(default_factory=lambda: np.zeros(0, MATCH_DTYPE))

    @cached_property
    def is_complaint(self) -> BoolArray:
        """Whether each topic is negative."""
        return np.array([sentiment == NEGATIVE for sentiment in self.sentiments], np.bool_)

    @cached_property
    def has_complaint(self) -> BoolArray:
        """Whether each row has a negative topic."""
        mask = np.zeros(len(self.is_included), np.bool_)
        mask[self.matches["row"][self.is_complaint[self.matches["topic"]]]] = True
        return mask

    def get_matches(self, topic: int) -> AnyArray:
        """Return the elements of `matches` for `topic`."""
        return self.matches[np.flatnonzero(self.matches["topic"] == topic)]

    def count_by(self, keys: IntegerArray, key_count: int) -> tuple[Int64Array, Int64Array]:
        """Return the row counts of shape (keys, topics), and the totals per key. `keys` has one element per row."""
        counts = cross_tabulate(keys[self.matches["row"]], self.matches["topic"], (key_count, len(self.names)))
        return counts, np.bincount(keys[self.is_included & (keys >= 0)], minlength=key_count)

    def build_shares(self, counts: Int64Array, total: int, max_count: int | None = None) -> list[ThemeShare]:
        """Return the topics with nonzero `counts`, by descending count. `max_count` keeps only top complaints."""
        if max_count:
            counts = counts * self.is_complaint
        indices = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:max_count]
        return [
            ThemeShare(index, self.names[index], Proportion.from_counts(counts[index], total))
            for index in indices.tolist()
        ]

    def find_rises(self, mask: BoolArray, baseline_mask: BoolArray) -> list[ThemeRise]:
        """Return the complaints with the most rows in `mask` above their rate in `baseline_mask`."""
        counts, totals = self.count_by(mask.astype(np.int8) * 2 + baseline_mask - 1, 2)
        return self.select_rises(counts, totals)

    def select_rises(self, counts: Int64Array, totals: Int64Array) -> list[ThemeRise]:
        """As `find_rises`, from the result of `count_by` for the baseline rows and the observed rows."""
        rises = [
            ThemeRise(
                index,
                self.names[index],
                Proportion.from_counts(counts[1, index], totals[1]),
                Proportion.from_counts(counts[0, index], totals[0]),
            )
            for index in np.flatnonzero(self.is_complaint & (counts[1] >= _MIN_EXCESS_COUNT)).tolist()
        ]
        excess_counts = {
            rise: compute_excess_count(rise.reviews, rise.baseline)
            for rise in rises
            if compute_fisher_p_value(rise.reviews, rise.baseline) < _MAX_RISE_P_VALUE
        }
        min_excess = max(_MIN_EXCESS_COUNT, _MIN_RELATIVE_EXCESS * max(excess_counts.values(), default=0))
        ranked = sorted(excess_counts, key=lambda rise: -excess_counts[rise])[:_MAX_RISE_COUNT]
        return [rise for rise in ranked if excess_counts[rise] >= min_excess]

    def select_quotes(self, topic: int, max_count: int, mask: BoolArray | None = None) -> list[Quote]:
        """Return typical clauses of `topic`, from the rows in `mask` if it is given."""
        matches = self.get_matches(topic)
        if mask is not None:
            matches = matches[mask[matches["row"]]]
        # A clause is less often misread if its whole review has the same sentiment.
        agrees = self.reviews.has_class(self.sentiments[topic])[matches["row"]]
        return select_clause_quotes(
            self.reviews, matches[agrees] if 4 * agrees.sum() > len(agrees) else matches, max_count
        )
