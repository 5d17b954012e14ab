"""Writes the opinions of a table of reviews, one row per opinion."""

from itertools import chain
from pathlib import Path

import numpy as np

from baobian.model.opinions import Opinion, extract_opinions
from baobian.model.scoring import score_polarities
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.existing import create_table_kind
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_tables
from baobian.tables.reviews import ReviewColumns
from baobian.tables.sheets import SheetUnion
from baobian.tables.table import OutputColumn, Rows, get_column_strings
from baobian.tables.writers import open_writer

_ADDED_COLUMNS = ["data_row", "text_column", *Opinion._fields]
OPINIONS_OUTPUT = create_table_kind("an output of `opinions`", _ADDED_COLUMNS)


def write_opinion_table(source: Path, options: ReadOptions, output: Path | None) -> int:
    """Write each opinion after a copy of its review's row. Its offsets index the cell that `text_column` names.

    Args:
        source: A table of reviews. Data rows are numbered from 1, continuing across sheets.
        options: Overrides for format and column detection.
        output: Output path, whose extension selects the format. None writes CSV to standard output.

    Returns:
        The number of opinions.

    Raises:
        BaobianError: If `source` is invalid or has no review column.
    """
    row_count = opinion_count = 0
    with open_tables(source, options, score_polarities) as tables:
        union = SheetUnion(tables, keep_hidden=False)
        all_review_columns = [find_review_columns(table, options, score_polarities) for table in tables]
        with open_writer(output, union.columns, _ADDED_COLUMNS) as writer:
            for table, review_columns in zip(tables, all_review_columns, strict=True):
                # Typed formats infer their schema from the first batch, which may be the only one.
                for rows in chain([table.sample_rows[:0]], table.iter_batches()):
                    located = _locate_opinions(rows, review_columns)
                    columns: list[OutputColumn] = [
                        np.array([row_count + row + 1 for row, _, _ in located], np.int64),
                        [table.fields[index] for _, index, _ in located],
                        *_convert_to_columns([opinion for _, _, opinion in located]),
                    ]
                    repeated_rows = [rows[row] for row, _, _ in located] or rows[:0]
                    writer.write_rows(union.align_rows(table, repeated_rows), columns)
                    row_count, opinion_count = row_count + len(rows), opinion_count + len(located)
    return opinion_count


def _locate_opinions(rows: Rows, review_columns: ReviewColumns) -> list[tuple[int, int, Opinion]]:
    """Return the row index, column index and fields of each opinion, in row order."""
    located: list[tuple[int, int, Opinion]] = []
    for index, (_, parts) in zip(review_columns.indices, review_columns.read_batch(rows).parts, strict=True):
        # A part is empty for a filler. It is also stripped, so its offsets could differ from the cell's.
        cells = [part and cell for part, cell in zip(parts, get_column_strings(rows, index), strict=True)]
        located += (
            (row, index, opinion) for row, opinions in enumerate(extract_opinions(cells)) for opinion in opinions
        )
    return sorted(located, key=lambda item: item[0])


def _convert_to_columns(opinions: list[Opinion]) -> list[OutputColumn]:
    aspects, terms, sentiments, confidences, *offsets = list(zip(*opinions, strict=True)) or [()] * len(Opinion._fields)
    return [
        [aspect or "" for aspect in aspects],
        list(terms),
        list(sentiments),
        np.array(confidences, np.float64),
        *(np.array([-1 if offset is None else offset for offset in column], np.int64) for column in offsets),
    ]
