"""Detection of the periods in which one group was much worse than usual."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.periods import PERIOD_UNITS, PeriodBins
from baobian.insight.report.schema import Spike
from baobian.insight.report.significance import compare_rates, compute_excess_count, compute_z_scores
from baobian.stats.proportions import Proportion

_MAX_SPIKE_COUNT = 20
_MIN_SPIKE_EFFECT_SIZE = 0.05
_MONTH_PREFERENCE = 1.2  # Another unit needs this many times the z-score of an overlapping month.
_ALL_GROUPS = -1


class _Run(NamedTuple):
    """Consecutive significant periods of one group."""

    group: int
    bins: PeriodBins
    first_index: int
    last_index: int
    negative: Proportion
    others: Proportion

    @property
    def excess_count(self) -> float:
        return compute_excess_count(self.negative, self.others)

    @property
    def score(self) -> float:
        counts = np.array([self.negative.count, self.negative.total, self.others.count, self.others.total])
        return float(compute_z_scores(*counts)) * (_MONTH_PREFERENCE if self.bins.unit == "month" else 1)

    def overlaps(self, other: _Run) -> bool:
        return (
            self.bins.start_days[self.first_index] <= other.bins.end_days[other.last_index]
            and other.bins.start_days[other.first_index] <= self.bins.end_days[self.last_index]
        )


def find_spikes(analysis: Analysis, bins: PeriodBins) -> list[Spike]:
    """Compare each group's periods with its other periods, in the unit of `bins` and by month.

    Args:
        analysis: The per-row results.
        bins: The periods of the report.

    Returns:
        The largest spikes. Of two that overlap in one group, only the more significant is kept.
    """
    reviews, runs = analysis.reviews, []
    has_groups = len(reviews.group_names) > 1
    if has_groups:
        runs += _find_runs(analysis, bins, by_group=True)
    if bins.unit != "month":
        months = PeriodBins.from_days(reviews.days[reviews.is_analyzed & (reviews.days > 0)], "month")
        runs += _find_runs(analysis, months, by_group=True) if has_groups else []
        if PERIOD_UNITS.index(bins.unit) > PERIOD_UNITS.index("month") or not has_groups:
            runs += _find_runs(analysis, months, by_group=False)
    runs_by_group: dict[int, list[_Run]] = {}
    for run in sorted(runs, key=lambda run: -run.score):
        group_runs = runs_by_group.setdefault(run.group, [])
        if not any(map(run.overlaps, group_runs)):
            group_runs.append(run)
    overall_runs = runs_by_group.pop(_ALL_GROUPS, [])
    selected = [run for group_runs in runs_by_group.values() for run in group_runs]
    selected += [
        run
        for run in overall_runs
        if not any(run.overlaps(other) and 2 * other.excess_count > run.excess_count for other in selected)
    ]
    selected.sort(key=lambda run: -run.excess_count)
    return [_build_spike(analysis, run) for run in selected[:_MAX_SPIKE_COUNT]]


def _find_runs(analysis: Analysis, bins: PeriodBins, by_group: bool) -> list[_Run]:
    reviews, period_count = analysis.reviews, len(bins.start_days)
    if period_count < 3:
        return []
    mask = reviews.is_counted & (reviews.days > 0) & ((reviews.groups >= 0) | (not by_group))
    keys = bins.get_indices(reviews.days[mask]) + reviews.groups[mask].astype(np.int64) * period_count * by_group
    cells, cell_indices, totals = np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.bincount(cell_indices[reviews.is_negative[mask]], minlength=len(cells))
    groups, periods = np.divmod(cells, period_count)
    group_counts, group_totals = (np.bincount(groups, values).astype(np.int64) for values in (counts, totals))
    signs = compare_rates(counts, totals, group_counts[groups] - counts, group_totals[groups] - totals)
    runs = []
    # In a run of consecutive periods, the period index minus the position is constant.
    for (group, _), items in groupby(
        enumerate(np.flatnonzero(signs > 0).tolist()),
        lambda item: (int(groups[item[1]]), periods[item[1]] - item[0]),
    ):
        indices = [index for _, index in items]
        negative = Proportion.from_counts(int(counts[indices].sum()), int(totals[indices].sum()))
        others = Proportion.from_counts(group_counts[group] - negative.count, group_totals[group] - negative.total)
        if negative.share - others.share >= _MIN_SPIKE_EFFECT_SIZE:
            first_index, last_index = int(periods[indices[0]]), int(periods[indices[-1]])
            runs.append(_Run(group if by_group else _ALL_GROUPS, bins, first_index, last_index, negative, others))
    return runs


def _build_spike(analysis: Analysis, run: _Run) -> Spike:
    reviews, bins = analysis.reviews, run.bins
    group_mask = (reviews.days > 0) & ((reviews.groups == run.group) | (run.group == _ALL_GROUPS))
    mask = (
        group_mask
        & (reviews.days >= bins.start_days[run.first_index])
        & (reviews.days <= bins.end_days[run.last_index])
    )
    rising_themes = analysis.themes.find_rises(mask, group_mask & ~mask)
    start, end = bins.format_bounds(run.first_index)[0], bins.format_bounds(run.last_index)[1]
    names = (start, end) if bins.unit == "week" else map(bins.format_name, (run.first_index, run.last_index))
    return Spike(
        None if run.group == _ALL_GROUPS else reviews.group_names[run.group],
        " – ".join(dict.fromkeys(names)),
        start,
        end,
        run.negative,
        run.others,
        rising_themes,
        analysis.select_complaint_quotes(mask, rising_themes),
    )
