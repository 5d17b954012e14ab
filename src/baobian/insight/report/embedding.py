"""The reviews that the page embeds for its drill-down."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
from markupsafe import Markup

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.periods import format_iso_date
from baobian.insight.report.quotes import normalize_text
from baobian.insight.report.reviews import CONTRADICTS_RATING, STATUS_NAMES, rank_within_keys
from baobian.insight.report.schema import ReportData
from baobian.insight.report.topics import Topics
from baobian.tables.polarity import NEGATIVE
from baobian.utils.array_types import Int64Array, IntegerArray

MAX_EMBEDDED_ROWS = 20_000
MAX_EMBEDDED_CHARACTERS = 2_000  # Per review.

_ROW_OVERHEAD_BYTES = 90
_COMPLAINT_WEIGHT = 4  # A figure about complaints gets this many times the rows of another.


def select_embedded_rows(report: ReportData, analysis: Analysis, max_bytes: int) -> Int64Array:
    """Select rows within `MAX_EMBEDDED_ROWS` and about `max_bytes`, so that every figure keeps its latest ones.

    Args:
        report: Supplies the reviews to answer, which are always selected.
        analysis: The per-row results.
        max_bytes: The budget for the serialized rows.

    Returns:
        Zero-based rows, by descending priority.
    """
    reviews = analysis.reviews
    priorities = np.full(len(reviews.classes), np.inf, np.float32)

    def add_figures(figure_rows: IntegerArray, is_complaint: bool, *breakdowns: IntegerArray) -> None:
        """Rank `figure_rows` by recency within each value of each of `breakdowns`."""
        figure_rows = reviews.sort_latest_first(figure_rows)
        for keys in breakdowns:
            ranks = rank_within_keys(keys[figure_rows]) * (1 if is_complaint else _COMPLAINT_WEIGHT)
            priorities[figure_rows] = np.minimum(priorities[figure_rows], ranks)

    agreements = reviews.rating_polarities * np.int8(2) + reviews.has_flag(CONTRADICTS_RATING)
    cells = reviews.groups * (analysis.periods.max() + 2) + analysis.periods
    for name in reviews.class_names:
        mask, is_complaint = reviews.has_class(name), name == NEGATIVE
        add_figures(np.flatnonzero(mask), is_complaint, reviews.statuses)
        add_figures(
            np.flatnonzero(mask & reviews.is_counted),
            is_complaint,
            reviews.groups,
            analysis.periods,
            agreements,
        )
    add_figures(np.flatnonzero(reviews.is_negative & reviews.is_counted), False, cells)
    for topics in (analysis.themes, analysis.aspects):
        for topic, is_complaint in enumerate(topics.is_complaint.tolist()):
            add_figures(topics.get_matches(topic)["row"], is_complaint, reviews.groups, analysis.periods)
    for spike in report.trend.spikes if report.trend else []:
        spike_rows = np.flatnonzero(analysis.get_spike_mask(spike) & reviews.is_negative)
        priorities[spike_rows[:100]] = 0
    priorities[[review.row - 1 for review in report.to_answer]] = -1
    rows = np.argsort(priorities, kind="stable")[: min(MAX_EMBEDDED_ROWS, int((reviews.classes >= 0).sum()))]
    sizes = np.minimum(reviews.texts.get_byte_lengths()[rows], 3 * MAX_EMBEDDED_CHARACTERS) + _ROW_OVERHEAD_BYTES
    return rows[: sizes.cumsum().searchsorted(max_bytes)]


def serialize_rows(analysis: Analysis, rows: Int64Array) -> Markup:
    """Return `rows`, latest first, as the JSON that templates/page.js reads. It is safe in a script element."""
    reviews = analysis.reviews
    themes, aspects = (_group_matches(topics, rows) for topics in (analysis.themes, analysis.aspects))
    latest_rows = reviews.sort_latest_first(np.sort(rows))
    row_list, days = latest_rows.tolist(), reviews.days[latest_rows].tolist()
    dates = {day: format_iso_date(day) if day else "" for day in set(days)}
    rating_cells = [*reviews.rating_cells, ""]  # Index -1 is a missing rating.
    # In the order of `FIELDS` in page.js.
    columns = [
        (latest_rows + 1).tolist(),
        [
            normalize_text(text[:MAX_EMBEDDED_CHARACTERS]) + "…" * (len(text) > MAX_EMBEDDED_CHARACTERS)
            for text in map(reviews.texts.read_text, row_list)
        ],
        *(values[latest_rows].tolist() for values in (reviews.classes, reviews.statuses, reviews.groups)),
        [dates[day] for day in days],
        [rating_cells[index] for index in reviews.rating_indices[latest_rows].tolist()],
        reviews.rating_polarities[latest_rows].tolist(),
        reviews.has_flag(CONTRADICTS_RATING)[latest_rows].astype(np.int8).tolist(),
        *([topics.get(row, []) for row in row_list] for topics in (themes, aspects)),
    ]
    records = list(zip(*columns, strict=True))
    groups = {group: reviews.group_names[group] for group in np.unique(reviews.groups[rows]).tolist() if group >= 0}
    return serialize_json({"reviews": records, "groups": groups, "statuses": STATUS_NAMES})


def serialize_json(value: Any) -> Markup:
    """Return `value` as compact JSON that cannot close a script element."""
    return Markup(json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c"))


def _group_matches(topics: Topics, rows: Int64Array) -> dict[int, list[int]]:
    topics_by_row, is_selected = defaultdict(list), np.zeros_like(topics.is_included)
    is_selected[rows] = True
    for row, topic in topics.matches[is_selected[topics.matches["row"]]][["row", "topic"]].tolist():
        topics_by_row[row].append(topic)
    return topics_by_row
