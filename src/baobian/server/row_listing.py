"""The response of `/table/rows`: every row's review, prediction, group, rating and themes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baobian.insight.report.builder import FileTables
from baobian.insight.report.categories import CategoryEncoder
from baobian.insight.report.columns import detect_report_columns
from baobian.insight.themes.assignment import assign_themes
from baobian.insight.themes.discovery import discover_themes
from baobian.insight.themes.sampling import ReviewSampler
from baobian.insight.themes.theme_set import ThemeSet
from baobian.model.corrections import Corrector
from baobian.model.model import Model
from baobian.server.correction_results import QUEUE_LENGTH, format_assessment
from baobian.tables.options import ReadOptions
from baobian.tables.reviews import ReviewBatch
from baobian.tables.table import get_column_strings

_MAX_RATING_CHARACTERS = 20


class RowListing:
    """Reads all rows of an upload into memory.

    Args:
        files: The name and the open tables of each file.
        read_options: Selects the text and rating columns.
        by: The group column, as in `ReportOptions`.

    Attributes:
        texts: The string that is classified for each row.
    """

    def __init__(self, files: Sequence[FileTables], read_options: ReadOptions, by: str | None) -> None:
        self.texts: list[str] = []
        self._batches: list[ReviewBatch] = []
        self._groups: list[int] = []
        self._ratings: list[str] = []
        self._group_encoder = CategoryEncoder()
        for file_name, tables in files:
            for table in tables:
                columns = detect_report_columns(table, read_options, by, None)
                source_name = (table.sheet_name if by == "sheet" else None) or file_name
                for rows in table.iter_batches():
                    self._batches.append(batch := columns.text.read_batch(rows))
                    self.texts += batch.texts
                    groups, ratings = (
                        [default] * len(rows) if index is None else get_column_strings(rows, index)
                        for index, default in (
                            (columns.group, source_name if columns.groups else ""),
                            (columns.stars, ""),
                        )
                    )
                    self._groups += self._group_encoder.encode_cells(groups).tolist()
                    self._ratings += (cell[:_MAX_RATING_CHARACTERS] for cell in ratings)

    def discover_themes(self, known_themes: ThemeSet | None) -> ThemeSet:
        """Return the themes that the report of the same rows has."""
        sampler = ReviewSampler()
        for batch in self._batches:
            sampler.add(batch)
        return discover_themes(sampler.get_sample(), known_themes)

    def build_fields(self, model: Model, theme_set: ThemeSet) -> dict[str, Any]:
        """Return the fields of `schemas.TableRows` that describe the rows."""
        corrector = Corrector(model, self.texts)
        full_texts = (text for batch in self._batches for text in batch.full_texts)
        return format_assessment(corrector.assess_rows({}), model) | {
            "texts": self.texts,
            "full_texts": {row: text for row, text in enumerate(full_texts) if text != self.texts[row]},
            "ratings": self._ratings,
            "groups": [None if index < 0 else index for index in self._groups],
            "group_names": self._group_encoder.names,
            "themes": self._list_themes(theme_set),
            "queue": corrector.select_rows({}, QUEUE_LENGTH),
        }

    def _list_themes(self, theme_set: ThemeSet) -> list[dict[str, Any]]:
        themes: list[dict[str, Any]] = [
            {"name": theme.name, "sentiment": theme.sentiment, "rows": []} for theme in theme_set.themes
        ]
        first_row = 0
        for batch in self._batches:
            matches = assign_themes(batch, theme_set)
            for index in np.unique(matches.theme_indices).tolist():
                themes[index]["rows"] += (first_row + matches.rows[matches.theme_indices == index]).tolist()
            first_row += len(batch.texts)
        return themes
