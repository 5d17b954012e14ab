"""The statistics of each group."""

import numpy as np

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.reviews import cross_tabulate
from baobian.insight.report.schema import Change, Group, Highest, ThemeRise
from baobian.insight.report.significance import (
    MIN_RANKED_REVIEW_COUNT,
    RECENT,
    compute_changes,
    compute_excess_count,
    find_highest,
)
from baobian.insight.report.topics import Topics
from baobian.tables.polarity import NEGATIVE

MAX_COMPARED_GROUP_COUNT = 1_000  # Only this many of the largest groups list all their themes.
_MAX_QUOTED_GROUP_COUNT = 5


def build_groups(analysis: Analysis) -> tuple[list[Group], Highest | None]:
    """Compute the statistics of each group.

    Args:
        analysis: The per-row results.

    Returns:
        The groups by descending lower bound of the negative rate, and the worst group.
    """
    reviews, themes = analysis.reviews, analysis.themes
    names, is_counted = reviews.group_names, reviews.is_counted
    class_counts = cross_tabulate(
        reviews.groups[is_counted], reviews.classes[is_counted], (len(names), len(reviews.class_names))
    )
    totals = class_counts.sum(axis=1)
    negatives = class_counts[:, [name == NEGATIVE for name in reviews.class_names]].sum(axis=1)
    worst, is_outlier = find_highest(names, negatives, totals)
    changes: list[Change | None] = [None] * len(names)
    if NEGATIVE in reviews.class_names:
        changes = compute_changes(
            analysis.count_by_stratum_and_window(is_counted & reviews.is_negative)[:-1],
            analysis.count_by_stratum_and_window(is_counted)[:-1],
        )
    excess_counts = {
        index: compute_excess_count(change.recent, change.earlier)
        for index, change in enumerate(changes)
        if change and change.verdict == "worse"
    }
    worse_indices = sorted(excess_counts, key=lambda index: -excess_counts[index])
    rising_themes = _find_group_rises(analysis, themes, worse_indices)
    rising_aspects = _find_group_rises(analysis, analysis.aspects, worse_indices)
    theme_counts, theme_totals = themes.count_by(reviews.groups, len(names))
    aspect_counts, _ = analysis.aspects.count_by(reviews.groups, len(names))

    groups = []
    for rank, index in enumerate(np.argsort(-theme_totals, kind="stable")[: np.count_nonzero(theme_totals)].tolist()):
        top_complaints = themes.build_shares(theme_counts[index], theme_totals[index], 2)
        quotes = []
        if index in worse_indices[:_MAX_QUOTED_GROUP_COUNT]:
            mask = (reviews.groups == index) & (analysis.windows == RECENT)
            quotes = analysis.select_complaint_quotes(mask, rising_themes[index])
        elif worst and worst.name == names[index]:
            quotes = analysis.select_complaint_quotes(reviews.groups == index, top_complaints)
        groups.append(
            Group(
                name=names[index],
                reviews=int(totals[index]),
                shares=reviews.compute_shares(class_counts[index]),
                ranked=bool(totals[index] >= MIN_RANKED_REVIEW_COUNT),
                stands_out=is_outlier[index],
                change=changes[index],
                complaints={
                    share.name: share.reviews
                    for share in analysis.aspects.build_shares(aspect_counts[index], totals[index], 2)
                    if share.reviews.count > 1
                },
                rising=next((rise.name for rise in rising_aspects.get(index, [])), None),
                quotes=quotes,
                reviews_with_unsure=int(theme_totals[index]),
                themes=themes.build_shares(theme_counts[index], theme_totals[index])
                if rank < MAX_COMPARED_GROUP_COUNT
                else top_complaints,
                rising_themes=rising_themes.get(index, []),
            )
        )
    return sorted(groups, key=_get_sort_key), worst


def sort_worsening_groups(groups: list[Group]) -> list[tuple[Group, Change]]:
    """Return the groups that got worse with their changes, by descending number of excess negative reviews."""
    pairs = [(group, group.change) for group in groups if group.change and group.change.verdict == "worse"]
    return sorted(pairs, key=lambda pair: -compute_excess_count(pair[1].recent, pair[1].earlier))


def _find_group_rises(analysis: Analysis, topics: Topics, indices: list[int]) -> dict[int, list[ThemeRise]]:
    """Return the rising complaints of the groups `indices`, in one pass over the rows."""
    positions = np.full(len(analysis.reviews.group_names) + 1, -1)
    positions[indices] = np.arange(len(indices))
    keys = np.where(analysis.windows < 0, -1, 2 * positions[analysis.strata] + analysis.windows)
    counts, totals = topics.count_by(keys, 2 * len(indices))
    return {
        index: topics.select_rises(counts[2 * position : 2 * position + 2], totals[2 * position : 2 * position + 2])
        for position, index in enumerate(indices)
    }


def _get_sort_key(group: Group) -> tuple[bool, float, int]:
    negative = group.shares.get(NEGATIVE)
    return not group.ranked, -negative.low if negative else 0, -group.reviews
