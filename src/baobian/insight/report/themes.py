"""The themes of a report, and their statistics."""

from array import array
from dataclasses import replace

import numpy as np

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.reviews import Reviews
from baobian.insight.report.schema import Change, Concentration, Theme
from baobian.insight.report.significance import (
    compare_rates,
    compare_within_groups,
    compute_changes,
    compute_excess_count,
)
from baobian.insight.report.storage import ArrayBuilder
from baobian.insight.report.topics import MATCH_DTYPE, Topics
from baobian.insight.report.trend import is_explained_by_mix
from baobian.insight.themes.assignment import assign_themes
from baobian.insight.themes.theme_set import ThemeSet
from baobian.stats.proportions import Proportion
from baobian.tables.polarity import NEGATIVE
from baobian.tables.reviews import ReviewBatch
from baobian.utils.array_types import AnyArray, Int32Array
from baobian.utils.parallel import map_parallel

_PENDING_RANGE_COUNT = 64  # Bounds the matches that are held twice in memory.
_MAX_TESTED_GROUP_COUNT = 1_000
_MIN_CONCENTRATION_RATIO = 1.5
_MAX_CONCENTRATION_COUNT = 10
_OPPOSITE_VERDICTS = {"worse": "better", "better": "worse"}


def find_themes(reviews: Reviews, theme_set: ThemeSet, keep_unmatched: bool) -> Topics:
    """Assign `theme_set` to the counted and unsure reviews.

    Args:
        reviews: The rows.
        theme_set: The themes to assign.
        keep_unmatched: Whether to keep a theme that is not new and has no review, as a solved complaint.

    Returns:
        The complaints and then the strengths, by descending number of reviews.
    """
    themes, builder = theme_set.themes, ArrayBuilder()
    builder.extend(np.zeros(0, MATCH_DTYPE))

    def assign_range(row_range: slice) -> AnyArray:
        rows, texts = reviews.texts.read_masked(reviews.is_analyzed, row_range)
        parts = [
            (role, store.read_masked(reviews.is_analyzed, row_range)[1]) for role, store in reviews.role_texts.items()
        ]
        found = assign_themes(ReviewBatch(texts, texts, parts, [0] * len(texts)), theme_set)
        columns: list[AnyArray] = [rows[found.rows], found.theme_indices, found.starts, found.ends, found.similarities]
        return np.rec.fromarrays(columns, MATCH_DTYPE).view(MATCH_DTYPE, np.ndarray)

    row_ranges = reviews.texts.split_rows() if themes else []
    for start in range(0, len(row_ranges), _PENDING_RANGE_COUNT):
        for batch_matches in map_parallel(assign_range, row_ranges[start : start + _PENDING_RANGE_COUNT]):
            builder.extend(batch_matches)
    matches = builder.get_array()
    counts = np.bincount(matches["topic"], minlength=len(themes))
    order = sorted(
        (index for index, theme in enumerate(themes) if counts[index] or (keep_unmatched and not theme.is_new)),
        key=lambda index: (themes[index].sentiment != NEGATIVE, -counts[index]),
    )
    positions = np.zeros(len(themes), np.int16)
    positions[order] = np.arange(len(order))
    matches["topic"] = positions[matches["topic"]]
    names, sentiments = [themes[index].name for index in order], [themes[index].sentiment for index in order]
    return Topics(reviews, reviews.is_analyzed, names, sentiments, matches)


def build_themes(analysis: Analysis, theme_set: ThemeSet) -> list[Theme]:
    """Return the statistics of each of `analysis.themes`, which were assigned from `theme_set`."""
    new_names = {theme.name for theme in theme_set.themes if theme.is_new}
    topics = analysis.themes
    total = int(topics.is_included.sum())
    window_counts, window_totals = topics.count_by(analysis.windows, 2)
    changes, concentrations = (
        compute_changes(window_counts.T, window_totals[None]),
        _find_concentrations(analysis),
    )
    themes = []
    for index, (name, change) in enumerate(zip(topics.names, changes, strict=True)):
        rows = topics.get_matches(index)["row"]
        themes.append(
            Theme(
                name=name,
                sentiment=topics.sentiments[index],
                review_count=len(rows),
                rows=array("i", (rows + 1).tobytes()),
                share=Proportion.from_counts(len(rows), total),
                new=name in new_names,
                change=change and _adjust_verdict(analysis, change, rows, topics.is_complaint[index]),
                concentrated_in=concentrations[index],
                quotes=topics.select_quotes(index, 3),
            )
        )
    return themes


def _adjust_verdict(analysis: Analysis, change: Change, rows: Int32Array, is_complaint: bool) -> Change:
    """Attribute `change` to the mix of groups where that explains it. A rising strength is "better"."""
    if change.verdict == "unclear":
        return change
    totals = analysis.count_by_stratum_and_window(analysis.themes.is_included)
    if is_explained_by_mix(change, compare_within_groups(analysis.count_by_stratum_and_window(rows), totals)):
        return replace(change, verdict="mix")
    return change if is_complaint else replace(change, verdict=_OPPOSITE_VERDICTS[change.verdict])


def _find_concentrations(analysis: Analysis) -> list[list[Concentration]]:
    """Return, per theme, the groups with a significantly higher rate than the other groups."""
    names = analysis.reviews.group_names
    counts, totals = analysis.themes.count_by(analysis.reviews.groups, len(names))
    theme_counts, total = counts.sum(axis=0), totals.sum()
    groups = np.argsort(-totals, kind="stable")[:_MAX_TESTED_GROUP_COUNT]
    counts, totals = counts[groups], totals[groups]
    signs = compare_rates(counts, totals[:, None], theme_counts - counts, total - totals[:, None])
    concentrations: list[list[Concentration]] = [[] for _ in analysis.themes.names]
    for index, theme in np.argwhere(signs > 0).tolist():
        inside = Proportion.from_counts(counts[index, theme], totals[index])
        others = Proportion.from_counts(theme_counts[theme] - inside.count, int(total) - inside.total)
        if inside.share >= _MIN_CONCENTRATION_RATIO * others.share:
            concentrations[theme].append(Concentration(names[groups[index]], inside, others))
    for items in concentrations:
        items.sort(key=lambda item: -compute_excess_count(item.reviews, item.others))
    return [items[:_MAX_CONCENTRATION_COUNT] for items in concentrations]
