"""Computes the prediction columns for a table of reviews and appends them to its rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from baobian.model.model import Model
from baobian.model.packs import AspectPack
from baobian.model.scoring import score_polarities
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_tables
from baobian.tables.reviews import ReviewBatch, ReviewColumns
from baobian.tables.table import OutputColumn, Rows, Table
from baobian.tables.writers import TableWriter
from baobian.tables.writers.tables import open_table_writers
from baobian.text.missing import is_missing_text
from baobian.utils.logging import deduplicate_logging
from baobian.utils.parallel import map_ahead
from baobian.utils.state import State


@dataclass(frozen=True)
class Annotator:
    """A model and the optional output columns to compute with it.

    Attributes:
        model: The model that classifies the texts.
        perplexities: Whether to add a `perplexity_<label>` column for each label.
        aspects: If set, adds `aspect_<name>` and `clause_<name>` columns for each of its aspects.
        format_themes: If set, adds a `themes` column with the cells that it returns for a batch.
    """

    model: Model
    perplexities: bool = False
    aspects: AspectPack | None = None
    format_themes: Callable[[ReviewBatch], list[str]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle the model as its state, because `from_state` restores the array alignment that the kernels need.
        return _restore_annotator, (
            self.model.get_state(),
            self.perplexities,
            self.aspects,
            self.format_themes,
        )

    def label_file(
        self, source: Path, read_options: ReadOptions, output: Path | None, escape_formulas: bool = True
    ) -> Counter[str]:
        """Call `label_tables` with the tables of the file `source`."""
        with open_tables(source, read_options, score_polarities, keep_hidden=True) as tables:
            return self.label_tables(tables, read_options, output, escape_formulas)

    def label_tables(
        self,
        tables: list[Table],
        read_options: ReadOptions,
        output: Path | None,
        escape_formulas: bool = True,
    ) -> Counter[str]:
        """Write every row of `tables` to a file, followed by its prediction columns.

        Args:
            tables: The tables of one file. From xlsx to xlsx, the output is the same workbook.
            read_options: Selects the review columns, which are otherwise detected per table.
            output: Output path, whose extension selects the format. None writes CSV to standard output.
                The caller validates it with `check_outputs` first.
            escape_formulas: Whether to escape cells that a spreadsheet would evaluate as formulas.

        Returns:
            The number of rows with each status.
        """
        status_counts: Counter[str] = Counter()
        with deduplicate_logging():
            columns = {table: find_review_columns(table, read_options, score_polarities) for table in tables}
            with open_table_writers(output, tables, self.get_column_names(), escape_formulas) as writers:
                for table, writer in writers:
                    status_counts += self.write_table(table, columns[table], writer)
        return status_counts

    def write_table(self, table: Table, review_columns: ReviewColumns, writer: TableWriter) -> Counter[str]:
        """Pass every row of `table` and its prediction columns to an open writer.

        Args:
            table: The input rows.
            review_columns: The columns that hold the reviews.
            writer: A writer that was opened with `get_column_names()` as its additional columns.

        Returns:
            The number of rows with each status.
        """

        def compute_batch(rows: Rows) -> tuple[Rows, dict[str, OutputColumn]]:
            return rows, self.compute_review_columns(review_columns.read_batch(rows))

        status_counts: Counter[str] = Counter()
        # Typed formats infer their schema from the first batch, so a table without rows needs an empty one.
        batches = chain([table.sample_rows[:0]], table.iter_batches())
        # Converting a sheet's rows is serial Python, which can overlap with the model's kernels.
        map_batches = map_ahead if table.sheet_name is not None else map
        for rows, columns in map_batches(compute_batch, batches):
            writer.write_rows(rows, list(columns.values()))
            status_counts.update(columns["status"])
        return status_counts

    def get_column_names(self) -> list[str]:
        """Return the names of the prediction columns, in output order.

        Raises:
            BaobianError: If `perplexities` is set and the model's method does not support them.
        """
        return list(self.compute_review_columns(ReviewBatch.from_texts([])))

    def compute_review_columns(self, reviews: ReviewBatch) -> dict[str, OutputColumn]:
        """Return the result of `compute_columns`, followed by the `themes` column if it is requested."""
        columns = self.compute_columns(reviews.texts, reviews.full_texts)
        return columns | {"themes": self.format_themes(reviews)} if self.format_themes else columns

    def compute_columns(self, texts: list[str], full_texts: list[str] | None = None) -> dict[str, OutputColumn]:
        """Classify `texts`.

        Args:
            texts: One string per row.
            full_texts: The strings in which to find aspects, if they differ from `texts`.

        Returns:
            The prediction columns by name, in output order. A missing value is "", NaN or a negative integer.
        """
        model, class_names = self.model, self.model.class_names
        assessment = model.assess_with_ratings(texts)
        label_strings = dict(zip([*model.labels, None], [*class_names, ""], strict=True))

        def split_by_class(prefix: str, matrix: Any) -> dict[str, OutputColumn]:
            return {f"{prefix}_{name}": column for name, column in zip(class_names, matrix.T, strict=True)}

        columns: dict[str, OutputColumn] = {
            "sentiment": list(map(label_strings.__getitem__, assessment.sentiments.tolist())),
            "confidence": assessment.confidences,
            **split_by_class("p", assessment.probabilities),
            "status": assessment.statuses.tolist(),
        }
        if self.perplexities:
            perplexities = np.where(np.isnan(assessment.probabilities), np.nan, model.perplexities(texts))
            columns |= split_by_class("perplexity", perplexities)
        if self.aspects:
            full_texts = ["" if is_missing_text(text) else text for text in full_texts or texts]
            columns |= self._compute_aspect_columns(full_texts, self.aspects)
        if model.has_rating_head:
            columns["predicted_rating"] = assessment.ratings
        return columns

    def _compute_aspect_columns(self, texts: list[str], pack: AspectPack) -> dict[str, list[str]]:
        """Return each aspect's sentiment and clause columns, with "" where a text does not mention it."""
        columns = {f"{prefix}_{name}": [""] * len(texts) for name in pack.names for prefix in ("aspect", "clause")}
        column_pairs = {name: (columns[f"aspect_{name}"], columns[f"clause_{name}"]) for name in pack.names}
        for row, mentions in enumerate(self.model.mentions(texts, pack)):
            for name, mention in mentions.items():
                sentiments, clauses = column_pairs[name]
                sentiments[row], clauses[row] = str(mention.sentiment), mention.clause
        return columns


def _restore_annotator(state: State, *options: Any) -> Annotator:
    return Annotator(Model.from_state(state), *options)
