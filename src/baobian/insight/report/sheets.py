"""The rows of each table in a report's workbook."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.groups import MAX_COMPARED_GROUP_COUNT
from baobian.insight.report.messages import Translator, find_source
from baobian.insight.report.reviews import COUNTED, STATUS_NAMES
from baobian.insight.report.schema import Change, ClassProportions, ReportData, ThemeShare
from baobian.insight.report.topics import Topics
from baobian.stats.proportions import Proportion
from baobian.tables.polarity import NEGATIVE, POSITIVE


class Column(NamedTuple):
    """A column of a sheet. Its `kind` selects the number format and the width."""

    title: str
    kind: str = "label"  # "label", "name", "text", "count", "number", "percent" or "date".


class Sheet(NamedTuple):
    """A table. `key` names the message that is its title."""

    key: str
    columns: list[Column]
    rows: Iterable[list[Any]]


class SheetBuilder:
    """Lays out the figures of `report` and the rows of `analysis` as tables, in the language of `translate`."""

    def __init__(self, report: ReportData, analysis: Analysis, translate: Translator) -> None:
        self._report, self._analysis, self._translate = report, analysis, translate
        self._group_title = translate.format_group_column(report)

    def build_theme_sheet(self) -> Sheet:
        """Return one row per theme. Columns 0 and 2 are its name and its review count."""
        columns = self._create_columns(
            theme="name",
            sentiment="label",
            reviews="count",
            total="count",
            share="percent",
            low="percent",
            high="percent",
            earlier="percent",
            recent_share="percent",
            change="label",
            concentrated="name",
            new="label",
            typical_quotes="text",
        )
        rows = [
            [
                theme.name,
                self._translate.format_class(theme.sentiment),
                theme.review_count,
                theme.share.total,
                *_list_share_cells(theme.share),
                *self._list_change_cells(theme.change),
                "; ".join(item.group for item in theme.concentrated_in),
                theme.new or None,
                " / ".join(quote.text for quote in theme.quotes),
            ]
            for theme in self._report.themes
        ]
        return Sheet("themes", columns, rows)

    def build_period_sheet(self) -> Sheet:
        """Return one row per period. Columns 0 and 1 are its name and its negative share."""
        columns = [
            *self._create_columns(period="label"),
            *self._create_class_columns(),
            *self._create_columns(start="date", end="date", recent="label", top_complaints="text"),
        ]
        rows = [
            [
                period.name,
                *self._list_class_cells(period.shares),
                *map(date.fromisoformat, (period.start, period.end)),
                period.recent,
                self._format_top_complaints(period.themes),
            ]
            for period in (self._report.trend.periods if self._report.trend else [])
        ]
        return Sheet("periods", columns, rows)

    def build_group_sheet(self) -> Sheet:
        """Return one row per group. Columns 0 and 1 are its name and its negative share."""
        columns = [
            Column(self._group_title, "name"),
            *self._create_class_columns(),
            *self._create_columns(
                stands_out="label",
                earlier="percent",
                recent_share="percent",
                change="label",
                top_complaints="text",
            ),
        ]
        rows = [
            [
                group.name,
                *self._list_class_cells(group.shares),
                group.stands_out or None,
                *self._list_change_cells(group.change),
                self._format_top_complaints(group.themes),
            ]
            for group in self._report.groups
        ]
        return Sheet("groups", columns, rows)

    def build_comparison_sheet(self) -> Sheet:
        """Return each theme's share of each large group."""
        themes = self._report.themes
        columns = [Column(self._group_title, "name"), *self._create_columns(with_unsure="count")]
        columns += [
            Column(f"{'−' if theme.sentiment == NEGATIVE else '+'} {theme.name}", "percent") for theme in themes
        ]
        groups = sorted(self._report.groups, key=lambda group: -group.reviews_with_unsure)
        rows = []
        for group in groups[: MAX_COMPARED_GROUP_COUNT if themes else 0]:
            shares = {share.theme: share.reviews.share for share in group.themes}
            rows.append(
                [
                    group.name,
                    group.reviews_with_unsure,
                    *(shares.get(index, 0) for index in range(len(themes))),
                ]
            )
        return Sheet("comparison", columns, rows)

    def build_aspect_sheet(self) -> Sheet:
        """Return one row per aspect."""
        columns = self._create_columns(
            sheet_aspects="name",
            complaints="count",
            praise="count",
            earlier="percent",
            recent_share="percent",
            change="label",
        )
        rows = [
            [
                aspect.titles[self._translate.language],
                aspect.complaints.count,
                aspect.praise.count,
                *self._list_change_cells(aspect.change),
            ]
            for aspect in self._report.aspects
        ]
        return Sheet("aspects", columns, rows)

    def build_answer_sheet(self) -> Sheet:
        """Return one row per review to answer."""
        rows = [
            [
                *self._list_row_cells(review.row - 1),
                ", ".join(self._translate.messages[f"reason_{reason}"] for reason in review.reasons),
                self._analysis.reviews.texts.read_text(review.row - 1),
            ]
            for review in self._report.to_answer
        ]
        return Sheet("answer", self._create_row_columns() + self._create_columns(reason="name", text="text"), rows)

    def build_review_sheet(self, shows_aspects: bool) -> Sheet:
        """Return every data row, with the reason why it is left out, if it is."""
        columns = self._create_columns(confidence="number", text="text", complaint_themes="name", praise_themes="name")
        topic_sets = [self._analysis.themes]
        if shows_aspects:
            columns += self._create_columns(complaint_aspects="name", praise_aspects="name")
            topic_sets.append(self._analysis.aspects)
        return Sheet("reviews", self._create_row_columns() + columns, self._iter_reviews(topic_sets))

    def build_mention_sheet(self) -> Sheet:
        """Return one row per pair of a review and a theme, for pivot tables."""
        themes, texts = self._analysis.themes, self._analysis.reviews.texts
        columns = self._create_row_columns() + self._create_columns(
            theme="name", theme_sentiment="label", clause="text"
        )
        rows = (
            [
                *self._list_row_cells(row),
                themes.names[topic],
                self._translate.format_class(themes.sentiments[topic]),
                texts.read_text(row)[start:end],
            ]
            for row, topic, start, end, _ in map(np.void.item, themes.matches)
        )
        return Sheet("mentions", columns, rows if themes.names else [])

    def _iter_reviews(self, topic_sets: list[Topics]) -> Iterator[list[Any]]:
        reviews = self._analysis.reviews
        for rows, texts in reviews.texts.iter_batches(np.ones(len(reviews.classes), np.bool_)):
            topic_cells = list(
                chain.from_iterable(_join_topic_names(topics, int(rows[0]), len(rows)) for topics in topic_sets)
            )
            for row, text, *names in zip(rows.tolist(), texts, *topic_cells, strict=True):
                confidence = round(float(reviews.confidences[row]), 4) if reviews.classes[row] >= 0 else None
                yield [*self._list_row_cells(row), confidence, text, *names]

    def _create_row_columns(self) -> list[Column]:
        report, columns = self._report, self._create_columns(row="count")
        if len(report.sources) > 1:
            columns += self._create_columns(source="name", source_row="count")
        if report.groups:
            columns.append(
                Column(
                    self._group_title
                    if report.columns["group"] != "file"
                    else self._translate.messages["header_group"],
                    "name",
                )
            )
        if report.trend:
            columns += self._create_columns(date="date", period="label")
        if self._analysis.reviews.rating_cells:
            columns += self._create_columns(stars="number")
        return columns + self._create_columns(sentiment="label", left_out="label")

    def _list_row_cells(self, row: int) -> list[Any]:
        report, reviews = self._report, self._analysis.reviews
        cells: list[Any] = [row + 1]
        if len(report.sources) > 1:
            source = find_source(report.sources, row + 1)
            cells += [source.name, row + 2 - source.first_row]
        if report.groups:
            cells.append(reviews.group_names[group] if (group := reviews.groups[row]) >= 0 else None)
        if report.trend:
            day, period = int(reviews.days[row]), self._analysis.periods[row]
            cells += [
                date.fromordinal(day) if day else None,
                report.trend.periods[period].name if period >= 0 else None,
            ]
        if reviews.rating_cells:
            rating = reviews.rating_cells[index] if (index := reviews.rating_indices[row]) >= 0 else ""
            cells.append(float(rating) if rating.replace(".", "", 1).isdecimal() else rating)
        label, status = reviews.classes[row], reviews.statuses[row]
        return [
            *cells,
            reviews.class_names[label] if label >= 0 else None,
            None if status == COUNTED else STATUS_NAMES[status],
        ]

    def _create_columns(self, **kinds: str) -> list[Column]:
        messages = self._translate.messages
        return [Column(messages.get(f"header_{key}") or messages[key], kind) for key, kind in kinds.items()]

    def _create_class_columns(self) -> list[Column]:
        has_negative = NEGATIVE in self._report.shares
        columns = self._create_columns(negative_share="percent", low="percent", high="percent") if has_negative else []
        class_columns = [Column(self._translate.format_class(name), "count") for name in self._report.shares]
        return columns + self._create_columns(reviews="count") + class_columns

    def _list_class_cells(self, shares: ClassProportions) -> list[Any]:
        counts = [share.count for share in shares.values()]
        return [*(_list_share_cells(shares[NEGATIVE]) if NEGATIVE in shares else []), sum(counts), *counts]

    def _list_change_cells(self, change: Change | None) -> list[Any]:
        return (
            [change.earlier.share, change.recent.share, self._translate.messages[change.verdict]]
            if change
            else [None] * 3
        )

    def _format_top_complaints(self, shares: list[ThemeShare]) -> str:
        complaints = [share for share in shares if self._report.themes[share.theme].sentiment == NEGATIVE]
        return "; ".join(f"{share.name} ({share.reviews.count})" for share in complaints[:3])


def _list_share_cells(proportion: Proportion) -> list[float | None]:
    return [proportion.share, proportion.low, proportion.high] if proportion.total else [None] * 3


def _join_topic_names(topics: Topics, first_row: int, row_count: int) -> list[list[str]]:
    """Return the joined names of the negative topics, and of the positive ones, for consecutive rows."""
    cells = {sentiment: [""] * row_count for sentiment in (NEGATIVE, POSITIVE)}
    start, stop = topics.matches["row"].searchsorted([first_row, first_row + row_count])
    for row, topic in topics.matches[start:stop][["row", "topic"]].tolist():
        if column := cells.get(topics.sentiments[topic]):
            column[row - first_row] += ("; " if column[row - first_row] else "") + topics.names[topic]
    return list(cells.values())
