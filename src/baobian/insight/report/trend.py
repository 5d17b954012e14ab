"""The statistics by period, and the overall change."""

from dataclasses import replace

import numpy as np

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.reviews import cross_tabulate
from baobian.insight.report.schema import Change, MixShift, Peak, Period, Trend
from baobian.insight.report.significance import (
    EARLIER,
    MIN_EFFECT_SIZE,
    RECENT,
    VERDICTS,
    StratifiedDifference,
    compare_within_groups,
    compute_changes,
    find_highest,
)
from baobian.insight.report.spikes import find_spikes
from baobian.stats.proportions import Proportion
from baobian.tables.polarity import NEGATIVE
from baobian.utils.array_types import Int64Array

_MIN_MIX_FRACTION = 1 / 3  # The mix is named if it explains this fraction of the difference.


def build_trend(analysis: Analysis) -> Trend | None:
    """Return the statistics by period, or None if no review has a date."""
    if not (bins := analysis.bins):
        return None
    reviews, period_count = analysis.reviews, len(bins.start_days)
    is_counted = reviews.is_counted
    class_counts = cross_tabulate(
        analysis.periods[is_counted], reviews.classes[is_counted], (period_count, len(reviews.class_names))
    )
    theme_counts, theme_totals = analysis.themes.count_by(analysis.periods, period_count)
    periods = [
        Period(
            bins.format_name(index),
            *bins.format_bounds(index),
            reviews=int(counts.sum()),
            shares=reviews.compute_shares(counts),
            recent=0 < bins.first_recent_index <= index,
            reviews_with_unsure=int(theme_totals[index]),
            themes=analysis.themes.build_shares(theme_counts[index], theme_totals[index]),
        )
        for index, counts in enumerate(class_counts)
    ]
    recent_from = periods[bins.first_recent_index].start if bins.first_recent_index else None
    if NEGATIVE not in reviews.class_names:
        return Trend(bins.unit, periods, recent_from, None, None, None, None, [], None, [])

    names = [period.name for period in periods]
    highest, _ = find_highest(names, class_counts[:, reviews.class_names.index(NEGATIVE)], class_counts.sum(axis=1))
    peak = None
    if highest and highest.stands_out and period_count > 2:
        mask = analysis.periods == names.index(highest.name)
        other_mask = (analysis.periods >= 0) & ~mask
        peak = Peak(
            highest.name,
            highest.negative,
            reviews.compute_negative_rate(other_mask),
            next((rise.name for rise in analysis.aspects.find_rises(mask, other_mask)), None),
            analysis.themes.find_rises(mask, other_mask),
        )
    change, within_groups, mix_shift = _compute_overall_change(analysis)
    rising_themes = []
    if change and change.verdict == "worse":
        rising_themes = analysis.themes.find_rises(analysis.windows == RECENT, analysis.windows == EARLIER)
    spikes = find_spikes(analysis, bins)
    return Trend(
        bins.unit,
        periods,
        recent_from,
        change,
        peak,
        within_groups,
        mix_shift,
        rising_themes,
        highest,
        spikes,
    )


def is_explained_by_mix(change: Change, stratified: StratifiedDifference) -> bool:
    """Return whether most of the difference in `change` vanishes if each group is compared with itself."""
    difference = change.recent.share - change.earlier.share
    if stratified.sign * difference < 0:
        return True
    return (
        stratified.is_representative and not stratified.sign and stratified.difference * difference < difference**2 / 2
    )


def _compute_overall_change(analysis: Analysis) -> tuple[Change | None, float | None, MixShift | None]:
    """Return the values of `Trend.change`, `Trend.within_groups` and `Trend.mix_shift`."""
    reviews = analysis.reviews
    counts = analysis.count_by_stratum_and_window(reviews.is_counted & reviews.is_negative)
    totals = analysis.count_by_stratum_and_window(reviews.is_counted)
    [change] = compute_changes(counts.sum(axis=0)[None], totals.sum(axis=0)[None])
    if not change or len(reviews.group_names) < 2:
        return change, None, None
    stratified, verdict = compare_within_groups(counts, totals), change.verdict
    if stratified.sign and stratified.is_representative:
        verdict = VERDICTS[stratified.sign]
    elif is_explained_by_mix(change, stratified):
        verdict = "unclear"
    difference = change.recent.share - change.earlier.share
    mix_effect = difference - (stratified.difference if stratified.is_representative else 0)
    has_mix_effect = abs(mix_effect) >= max(MIN_EFFECT_SIZE, _MIN_MIX_FRACTION * abs(difference))
    mix_shift = None
    if (change.verdict != "unclear" or verdict != "unclear") and has_mix_effect:
        mix_shift = _find_mix_shift(reviews.group_names, counts, totals, mix_effect)
    within_groups = round(stratified.difference, 4) if stratified.is_representative else None
    return replace(change, verdict=verdict), within_groups, mix_shift


def _find_mix_shift(names: list[str], counts: Int64Array, totals: Int64Array, mix_effect: float) -> MixShift:
    """Return the group that contributes most to `mix_effect`, preferring one whose proportion grew."""
    window_totals, group_totals = totals.sum(axis=0), totals.sum(axis=1)
    growth = np.diff(totals / window_totals, axis=1)[:, 0]
    rates = counts.sum(axis=1) / np.maximum(group_totals, 1)
    contributions = np.sign(mix_effect) * growth * (rates - counts.sum() / totals.sum())
    index = int((contributions * np.where(growth > 0, 3, 1))[:-1].argmax())
    return MixShift(
        names[index],
        Proportion.from_counts(totals[index, EARLIER], window_totals[EARLIER]),
        Proportion.from_counts(totals[index, RECENT], window_totals[RECENT]),
        Proportion.from_counts(counts[index].sum(), group_totals[index]),
    )
