"""Loading the training rows of files that can hold edited predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from baobian.tables.datasets import LabelReader, convert_label_columns, find_labelled_tables
from baobian.tables.detection.columns import MissingColumnError
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.edits import Edit, read_edited_labels
from baobian.tables.options import ReadOptions
from baobian.tables.predictions import PredictionColumns
from baobian.tables.readers import open_tables
from baobian.tables.reviews import PolarityScorer, ReviewColumns
from baobian.tables.table import Table, format_count, get_column_strings, quote_value
from baobian.utils.errors import BaobianError
from baobian.utils.logging import deduplicate_logging, log_info


@dataclass
class CorrectedTexts:
    """The rows of files that can have both a label column and edited predictions.

    Attributes:
        texts: The text of every data row, in order.
        labels: Each row's label from the label or rating column, or None.
        edits: The edited `sentiment` cells, by index in `texts`.
        predicted_labels: The labels of the models whose predictions the files hold.
        has_predictions_as_labels: Whether the label column of a file is the `sentiment` column of `predict`.
    """

    texts: list[str] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    edits: dict[int, Edit] = field(default_factory=dict)
    predicted_labels: set[str] = field(default_factory=set)
    has_predictions_as_labels: bool = False


def read_corrected_texts(
    paths: Sequence[Path],
    options: ReadOptions,
    ratings: str | None = None,
    scorer: PolarityScorer | None = None,
) -> CorrectedTexts:
    """Read files like `read_labelled_texts`, and find their edited `sentiment` cells.

    If there are edits, a table that `predict` wrote needs no label column. One that is ambiguous, has an unknown
    scale or holds other categories is then ignored, unless `options` or `ratings` selects it.

    Raises:
        BaobianError: If a file is invalid, or its review or label column is absent or ambiguous.
    """
    dataset, errors = CorrectedTexts(), []
    label_columns: dict[range, tuple[LabelReader, list[str]]] = {}  # By their rows in `dataset`.
    for path in paths:
        with open_tables(path, options, scorer) as tables, deduplicate_logging():
            sources: list[tuple[Table, ReviewColumns, LabelReader | None]] = []
            if any(PredictionColumns.from_header(table.columns) for table in tables):
                for table in tables:
                    review_columns, label_reader = find_review_columns(table, options, scorer), None
                    try:
                        label_reader = LabelReader(table, options, review_columns, ratings)
                    except BaobianError as error:
                        errors.append(error)
                    sources.append((table, review_columns, label_reader))
            else:
                sources += find_labelled_tables(tables, options, scorer, ratings)
            for table, review_columns, label_reader in sources:
                start = len(dataset.texts)
                cells = _append_table(dataset, table, review_columns, label_reader)
                if label_reader:
                    label_columns[range(start, len(dataset.texts))] = label_reader, cells
    are_labels_optional = bool(dataset.edits) and options.label_column is None and ratings is None
    if dataset.edits:
        log_info(f"Found {format_count(len(dataset.edits), 'edited sentiment cell')}.")
    elif errors and not label_columns:
        log_info("Found no edited sentiment cell.")
    for label_error in errors:
        if isinstance(label_error, MissingColumnError) and (label_columns or are_labels_optional):
            continue
        _raise_or_log(label_error, are_labels_optional)
    for rows, (reader, cells) in list(label_columns.items()):
        if are_labels_optional and reader.is_guess and dataset.predicted_labels.isdisjoint(cells):
            log_info(f"Ignoring {quote_value(reader.column_name)}, which does not hold the predicted classes.")
            del label_columns[rows]
    dataset.labels = [None] * len(dataset.texts)
    try:
        labels = convert_label_columns(list(label_columns.values()))
    except BaobianError as error:
        _raise_or_log(error, are_labels_optional)
    else:
        for row, label in zip(chain.from_iterable(label_columns), labels, strict=True):
            dataset.labels[row] = label
    return dataset


def _raise_or_log(error: BaobianError, are_labels_optional: bool) -> None:
    if not are_labels_optional:
        raise error
    log_info(f"Ignoring the stars or labels. {error.message.template}", error.message.parameter_name)


def _append_table(
    dataset: CorrectedTexts, table: Table, review_columns: ReviewColumns, label_reader: LabelReader | None
) -> list[str]:
    """Append the texts and edits of `table` to `dataset`, and return the cells of its label column."""
    start, cells = len(dataset.texts), []
    if predictions := PredictionColumns.from_header(table.columns):
        dataset.predicted_labels |= predictions.label_indices.keys()
        if label_reader and label_reader.column_index == predictions.sentiment_index:
            dataset.has_predictions_as_labels = True
    for rows in table.iter_batches():
        for index, label in (read_edited_labels(predictions, rows) if predictions else {}).items():
            row = len(dataset.texts) + index
            dataset.edits[row] = Edit(label, f"Data row {row - start + 1:,} of {table.name}")
        dataset.texts += review_columns.read_batch(rows).texts
        if label_reader:
            cells += get_column_strings(rows, label_reader.column_index)
    return cells
