"""Loading the texts and labels of entire files into memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from baobian.tables.detection.column_names import is_blank
from baobian.tables.detection.columns import MissingColumnError, find_label_column
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.options import ReadOptions
from baobian.tables.ratings import RatingMapping, create_scale_error, detect_rating_mapping
from baobian.tables.readers import open_tables
from baobian.tables.reviews import PolarityScorer, ReviewColumns
from baobian.tables.table import Table, get_column_strings
from baobian.utils.logging import deduplicate_logging, log_info


@dataclass
class LabelledTexts:
    """The text and label of every data row, in order. A missing label is None.

    `rating_mapping` is the mapping that converted the first table's ratings to labels, if it has ratings.
    """

    texts: list[str]
    labels: list[str | None]
    rating_mapping: RatingMapping | None = None


class LabelReader:
    """Finds a table's label or rating column, and converts its cells to labels.

    Args:
        table: The table whose cells will be converted.
        options: Its `label_column` overrides detection.
        review_columns: The review columns, which cannot be the label column.
        ratings: A `RatingMapping` string. If set, a rating column takes precedence over a label column.
        default_ratings: The mapping to use if `ratings` is None and the column holds ratings. If both are
            None, the scale is detected.

    Raises:
        BaobianError: If the mapping is invalid, or the column is absent or ambiguous.
    """

    def __init__(
        self,
        table: Table,
        options: ReadOptions,
        review_columns: ReviewColumns,
        ratings: str | None = None,
        default_ratings: str | None = None,
    ) -> None:
        mapping = default_ratings if ratings is None else ratings
        self._mapping = None if mapping is None else RatingMapping.from_string(mapping)
        self.applied_mapping: RatingMapping | None = None  # Set by `convert_cells`.
        self._is_mapping_explicit = ratings is not None
        self._table_name = table.name
        label_column = find_label_column(table, options, review_columns.indices, bool(ratings))
        self.column_index, self.is_rating, self.is_guess = label_column
        self.column_name = table.fields[self.column_index]

    def convert_cells(self, cells: list[str], pooled_counts: Counter[str] | None = None) -> list[str | None]:
        """Return the label of each cell, or None where it is missing.

        Args:
            cells: The entire label column.
            pooled_counts: Counts of the rating cells of all files that are read together. They determine
                the scale of a file of one or two rating values, as when files are split by class.

        Raises:
            BaobianError: If the scale is unknown, or a rating cannot be parsed or is outside the mapping.
        """
        labels: dict[str, str | None] = {cell: cell for cell in dict.fromkeys(cells) if not is_blank(cell)}
        if self.is_rating:
            counts = Counter(cells)
            mapping = self._mapping or detect_rating_mapping(counts, self.column_name)
            if mapping is None and pooled_counts and len(labels) <= 2:
                mapping = detect_rating_mapping(pooled_counts, self.column_name)
            if mapping is None:
                raise create_scale_error(self._table_name, counts)
            self.applied_mapping = mapping
            if not self._is_mapping_explicit:
                log_info(f"Ratings become labels: {mapping}. Change that with {{parameter}}.", "ratings")
            row_numbers = dict(zip(reversed(cells), range(len(cells), 0, -1), strict=True))
            for cell in labels:
                labels[cell] = mapping.get_label(cell, f"Data row {row_numbers[cell]:,} of {self._table_name}")
        return list(map(labels.get, cells))


def find_labelled_tables(
    tables: list[Table],
    options: ReadOptions,
    scorer: PolarityScorer | None,
    ratings: str | None = None,
    default_ratings: str | None = None,
) -> list[tuple[Table, ReviewColumns, LabelReader]]:
    """Find the review and label columns of the tables of one file, skipping sheets without labels.

    Args:
        tables: The result of `open_tables`.
        options: Overrides for column detection.
        scorer: See `find_review_columns`.
        ratings: See `LabelReader`.
        default_ratings: See `LabelReader`.

    Raises:
        BaobianError: If a column is ambiguous, or no table has both columns.
    """
    labelled_tables, errors = [], {}
    with deduplicate_logging():
        for table in tables:
            review_columns = find_review_columns(table, options, scorer)
            try:
                label_reader = LabelReader(table, options, review_columns, ratings, default_ratings)
                labelled_tables.append((table, review_columns, label_reader))
            except MissingColumnError as error:
                errors[table.name] = error
    for name, missing_column_error in errors.items():
        if not labelled_tables:
            raise missing_column_error
        log_info(f"Skipped {name}, which has no label column.")
    return labelled_tables


def convert_label_columns(label_columns: list[tuple[LabelReader, list[str]]]) -> list[str | None]:
    """Return the concatenated labels of several tables, from each one's reader and label cells."""
    pooled_counts = Counter(chain.from_iterable(cells for reader, cells in label_columns if reader.is_rating))
    with deduplicate_logging():
        return [label for reader, cells in label_columns for label in reader.convert_cells(cells, pooled_counts)]


def read_labelled_texts(
    paths: Sequence[Path],
    options: ReadOptions,
    ratings: str | None = None,
    default_ratings: str | None = None,
    scorer: PolarityScorer | None = None,
) -> LabelledTexts:
    """Read the reviews and labels of several files.

    Args:
        paths: Files to concatenate, in order. Columns are detected per file.
        options: Overrides for format and column detection.
        ratings: See `LabelReader`.
        default_ratings: See `LabelReader`.
        scorer: See `find_review_columns`.

    Raises:
        BaobianError: If a file is invalid, or its review or label column is absent or ambiguous.
    """
    texts: list[str] = []
    label_columns: list[tuple[LabelReader, list[str]]] = []
    for path in paths:
        with open_tables(path, options, scorer) as tables:
            for table, review_columns, label_reader in find_labelled_tables(
                tables, options, scorer, ratings, default_ratings
            ):
                cells: list[str] = []
                for rows in table.iter_batches():
                    texts += review_columns.read_batch(rows).texts
                    cells += get_column_strings(rows, label_reader.column_index)
                label_columns.append((label_reader, cells))
    labels = convert_label_columns(label_columns)
    return LabelledTexts(texts, labels, label_columns[0][0].applied_mapping if label_columns else None)


def read_texts(paths: Sequence[Path], options: ReadOptions, scorer: PolarityScorer | None = None) -> list[str]:
    """Read the reviews of several files.

    Args:
        paths: Files to concatenate, in order. Columns are detected per file.
        options: Overrides for format and column detection.
        scorer: See `find_review_columns`.

    Raises:
        BaobianError: If a file is invalid, or its review column is absent or ambiguous.
    """
    texts = []
    for path in paths:
        with open_tables(path, options, scorer) as tables, deduplicate_logging():
            for table in tables:
                review_columns = find_review_columns(table, options, scorer)
                for rows in table.iter_batches():
                    texts += review_columns.read_batch(rows).texts
    return texts
