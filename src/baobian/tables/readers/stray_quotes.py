"""Recovery of the CSV rows that two unescaped quotes merged into one well-formed cell."""

import re
from collections.abc import Callable

from baobian.tables.detection.column_names import is_number_or_date, is_record_id
from baobian.tables.polarity import SENTIMENT_CLASS_NAMES
from baobian.tables.table import Row

_LINE_BREAK_PATTERN = re.compile(r"\r\n|[\r\n]")
_MIN_UNTYPED_LINE_COUNT = 3


class AmbiguousQuoteError(Exception):
    """A quoted cell has the shape of several rows, but no typed column confirms that it is."""


def split_merged_row(row: Row, delimiter: str) -> list[Row] | None:
    """Split a row that has a multi-line cell, if every line has the column types of that row.

    >>> split_merged_row(["1", "Great,5\\n2,Only 32", "2"], ",")
    [['1', '"Great', '5'], ['2', 'Only 32"', '2']]
    >>> split_merged_row(["1", "Good, fast\\nCheap, light", "5"], ",")

    Args:
        row: The parsed cells.
        delimiter: The file's delimiter.

    Returns:
        One row per line, with the quotes as literal text, or None if the cell is a multi-line value.

    Raises:
        AmbiguousQuoteError: If no column has a type, and three or more lines each have one cell per column.
    """
    width = len(row)
    index = next((index for index, cell in enumerate(row) if "\n" in cell or "\r" in cell), 0)
    if width < 2 or row[index].count(delimiter) < width - 1:
        return None
    if trailing_count := width - index - 1:  # A fast rejection: the first line must end with those cells.
        first_line = row[index].partition("\n")[0]
        if first_line.count(delimiter) < trailing_count or first_line.rpartition(delimiter)[2][:1] == " ":
            return None
    lines = _LINE_BREAK_PATTERN.split(f'"{row[index]}"')
    rows = [line.split(delimiter) if line else [] for line in lines]
    rows[0], rows[-1] = row[:index] + rows[0], rows[-1] + row[index + 1 :]
    if any(0 < len(cells) < width for cells in rows):
        return None
    has_exact_widths = all(len(cells) in (0, width) for cells in rows)
    for cells in filter(None, rows):  # A writer that does not escape quotes does not escape delimiters.
        end = len(cells) - (width - index - 1)
        cells[index:end] = [delimiter.join(cells[index:end])]
    data_rows = list(filter(None, rows))
    predicates = {
        column: predicate for column, cell in enumerate(row) if column != index and (predicate := _get_type(cell))
    }
    if not predicates:
        has_prose_spacing = any(cell.startswith(" ") for cells in data_rows for cell in cells)
        if has_exact_widths and len(data_rows) >= _MIN_UNTYPED_LINE_COUNT and not has_prose_spacing:
            raise AmbiguousQuoteError
        return None
    for cells in data_rows:
        typed_cells = {column: cells[column] for column in predicates if cells[column]}
        if not typed_cells or not all(predicates[column](cell) for column, cell in typed_cells.items()):
            return None
    if index == width - 1 == 1 and (
        not has_exact_widths or (data_rows[1][0] == "1" and _is_enumeration(data_rows[1:]))
    ):
        return None
    return rows


def _get_type(cell: str) -> Callable[[str], object] | None:
    """Return the first type predicate that `cell` satisfies."""
    predicates = (is_number_or_date, is_record_id, _is_class_name)
    return next((predicate for predicate in predicates if predicate(cell)), None)


def _is_class_name(cell: str) -> bool:
    return cell.lower() in SENTIMENT_CLASS_NAMES


def _is_enumeration(rows: list[Row]) -> bool:
    """Return whether the first cells count from 1, as in a review that lists "1,fast" and "2,cheap"."""
    return all(cells[0] == str(number) for number, cells in enumerate(rows, 1))
