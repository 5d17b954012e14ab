"""Labelling a pandas, Polars or Arrow table, and reading its reviews and labels as the commands do."""

import os
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from baobian.insight.themes.column import create_theme_formatter, discover_table_themes
from baobian.insight.themes.theme_file import load_themes
from baobian.model.annotation import Annotator
from baobian.model.model import Model, load
from baobian.model.packs import PackSource, load_pack
from baobian.model.scoring import score_polarities
from baobian.tables.datasets import LabelReader
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.frames import FrameColumn, append_frame_columns, convert_frame_to_table
from baobian.tables.options import ReadOptions
from baobian.tables.reviews import ReviewBatch
from baobian.tables.sheets import make_names_unique
from baobian.tables.table import get_column_cells, get_column_strings
from baobian.utils.errors import BaobianError
from baobian.utils.settings import SettingValue


def label_frame[Frame](
    frame: Frame,
    model: Model | None = None,
    *,
    text_column: str | Sequence[str] | None = None,
    aspects: PackSource | None = None,
    precision: float | None = None,
    perplexities: bool = False,
    themes: bool = False,
    theme_file: str | os.PathLike[str] | None = None,
) -> Frame:
    """Return a table with the columns that `baobian predict` adds.

    Args:
        frame: A pandas or Polars DataFrame, or an Arrow Table or RecordBatch. It is not modified.
        model: The model that labels the reviews. Defaults to the bundled model.
        text_column: Name of the review column, or several to read together. Detected by default.
        aspects: An aspect pack, as for `Model.aspects`. It adds `aspect_<name>` and `clause_<name>` columns.
        precision: Target precision of the rows whose status is not `unsure`, as for `Model.at_precision`.
        perplexities: Whether to add a `perplexity_<label>` column for each label (`lstm` and `gru`).
        themes: Whether to add a `themes` column, with the themes that `baobian.report` finds.
        theme_file: A saved theme set to apply. It implies `themes`.

    Returns:
        A table of the same type, with the same rows, index and columns, followed by the new columns. A new
        column whose name is in use gets a numeric suffix.

    Raises:
        BaobianError: If `frame` or `model` has another type, an option is invalid, or the review column is
            absent or ambiguous.
    """
    table = convert_frame_to_table(frame)
    if not isinstance(model := load() if model is None else model, Model):
        message = "{parameter} must be the result of baobian.load or baobian.train. Name a column with {parameter}."
        raise BaobianError(message, ("model", "text_column"))
    format_themes = None
    if themes or theme_file:
        known = load_themes(theme_file) if theme_file else None
        theme_set = discover_table_themes([convert_frame_to_table(frame)], ReadOptions(text_column), known)
        format_themes = create_theme_formatter(theme_set)
    annotator = Annotator(
        model if precision is None else model.at_precision(precision),
        perplexities,
        None if aspects is None else load_pack(aspects),
        format_themes,
    )
    # The empty batch gives a frame without rows its column types.
    batches = [annotator.compute_review_columns(ReviewBatch.from_texts([]))]
    review_columns = find_review_columns(table, ReadOptions(text_column), score_polarities)
    for reviews in map(review_columns.read_batch, table.iter_batches()):
        batches.append(annotator.compute_review_columns(reviews))
    columns = [_concatenate_column(name, [batch[name] for batch in batches], model.labels) for name in batches[0]]
    names = make_names_unique(list(batches[0]), table.columns)
    return append_frame_columns(frame, dict(zip(names, columns, strict=True)))


def read_frame_texts(frame: Any, options: ReadOptions) -> list[str]:
    """Return the review of each row of `frame`.

    Raises:
        BaobianError: If the review column is absent or ambiguous.
    """
    table = convert_frame_to_table(frame)
    review_columns = find_review_columns(table, options, score_polarities)
    return [text for rows in table.iter_batches() for text in review_columns.read_batch(rows).texts]


def read_labelled_frame(frame: Any, labels: Any, options: ReadOptions, ratings: str | None) -> tuple[list[str], Any]:
    """Return the review and the label of each row of `frame`.

    Args:
        frame: A pandas, Polars or Arrow table.
        labels: Labels to return unchanged, or None to read them from `frame`.
        options: Overrides for column detection.
        ratings: Mapping of ratings to labels. Detected by default.

    Raises:
        BaobianError: If the review or label column is absent or ambiguous.
    """
    if labels is not None:
        return read_frame_texts(frame, options), labels
    table = convert_frame_to_table(frame)
    review_columns = find_review_columns(table, options, score_polarities)
    reader = LabelReader(table, options, review_columns, ratings)
    texts, cells, strings = [], [], []
    for rows in table.iter_batches():
        texts += review_columns.read_batch(rows).texts
        cells += get_column_cells(rows, reader.column_index)
        strings += get_column_strings(rows, reader.column_index)
    labels = reader.convert_cells(strings)
    if not reader.is_rating:  # Numeric and Boolean labels keep their type.
        labels = [None if label is None else cell for label, cell in zip(labels, cells, strict=True)]
    return texts, labels


def _concatenate_column(name: str, chunks: list[Any], labels: list[SettingValue]) -> FrameColumn:
    """Join the batches of one output column, replacing "" with None and class names with typed labels."""
    if isinstance(chunks[0], np.ndarray):
        is_integer = chunks[0].dtype.kind == "i"
        return FrameColumn(np.concatenate(chunks, dtype=int if is_integer else float), int if is_integer else float)
    strings, label_types = chain.from_iterable(chunks), set(map(type, labels))
    if (name == "sentiment" or name.startswith("aspect_")) and str not in label_types:
        value_type = label_types.pop() if len(label_types) == 1 else float
        labels_by_name = {str(label): value_type(label) for label in labels}
        return FrameColumn(list(map(labels_by_name.get, strings)), value_type)
    return FrameColumn([string or None for string in strings], str)
