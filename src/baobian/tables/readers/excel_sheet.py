"""Conversion of one worksheet to a `Table` that knows the position of its rows and columns."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import cast

from python_calamine import CalamineSheet, CellError

from baobian.tables import limits
from baobian.tables.detection.column_names import normalize_column_name
from baobian.tables.detection.columns import find_prediction_columns
from baobian.tables.options import ReadOptions
from baobian.tables.readers.row_filter import RowChunk, build_table
from baobian.tables.table import Cell, Row, Rows, Table, format_cell, format_count, quote_value
from baobian.tables.xlsx.layout import SheetLayout
from baobian.tables.xlsx.markup import format_column_letters
from baobian.tables.xlsx.package import Package
from baobian.utils.logging import log_info

_MAX_LISTED_COLUMNS = 5


class SheetRow(list[Cell]):
    """The cells of a row. Its attribute `number` is the 1-based row number that Excel shows."""

    __slots__ = ("number",)
    number: int


class SheetTable(Table):
    """The table in a worksheet. Its rows are `SheetRow` lists, and merged cells are filled down.

    Args:
        name: Name of the source, for messages.
        sheet: The cell values.
        layout: The sheet's other properties.
        package: The xlsx file that contains the sheet, or None for another format.
        options: Overrides for header detection. A hidden column that it names counts as visible.
        keep_hidden: Whether hidden columns keep their names and values. Otherwise these are "".

    Raises:
        BaobianError: If the sheet is empty.
    """

    sheet_name: str

    def __init__(
        self,
        name: str,
        sheet: CalamineSheet,
        layout: SheetLayout,
        package: Package | None,
        options: ReadOptions,
        keep_hidden: bool,
    ) -> None:
        self.sheet_name, self.package = sheet.name, package
        self._sheet, self._layout = sheet, layout
        self._first_column = sheet.start[1] + 1 if sheet.start else 1
        table = build_table(name, self._iter_chunks(), options)
        self._header = table.columns
        hidden = {index for index in range(len(table.columns)) if index + self._first_column in layout.hidden_columns}
        hidden -= _find_requested_columns(table.columns, options) | find_prediction_columns(table)
        columns, batches = table.columns, table.iter_batches()
        if hidden and not keep_hidden:
            columns = ["" if index in hidden else column for index, column in enumerate(columns)]
            batches = _clear_columns(batches, hidden)
        super().__init__(name, columns, batches)
        self.hidden_columns = frozenset(hidden)

    @property
    def last_row_number(self) -> int:
        """The number of the last row that has a value."""
        return self._sheet.end[0] + 1 if self._sheet.end else 0

    @property
    def first_data_row(self) -> int:
        """The number of the first data row, or of the row after the last if there is no data."""
        return cast(SheetRow, self.sample_rows[0]).number if self.sample_rows else self.last_row_number + 1

    def find_header_row(self) -> int | None:
        """Return the number of the header row, or None if the sheet has no header."""
        for number, row in enumerate(islice(self._iter_rows(), self.first_data_row - 1), 1):
            if list(map(format_cell, row[: len(self._header)])) == self._header:
                return number
        return None

    def find_free_column(self, header_row: int) -> int:
        """Return the number of the first column after all values, formulas and merges from `header_row` on."""
        width = max((index + 1 for index, name in enumerate(self._header) if name), default=0)
        if width < self._sheet.width:  # The remaining columns have data, or only the cells of a title.
            for row in islice(self._iter_rows(), max(header_row - 1, 0), None):
                if any(cell != "" for cell in row[width:]):
                    width = max(index + 1 for index, cell in enumerate(row) if cell != "")
        merged_ends = (cells.last_column for cells in self._layout.merged_ranges if cells.last_row >= header_row)
        return 1 + max(self._first_column - 1 + width, self._layout.last_formula_column, *merged_ends)

    def log_uncached_formulas(self) -> None:
        """Log the visible columns that have formulas without a cached value."""
        counts = self._layout.uncached_counts
        if not (numbers := sorted(counts.keys() - self._layout.hidden_columns)):
            return
        names = dict(enumerate(self.columns, self._first_column))
        descriptions = [
            f"{format_count(counts[number], 'cell')} of column "
            + (quote_value(names[number]) if names.get(number) else format_column_letters(number).decode())
            for number in numbers[:_MAX_LISTED_COLUMNS]
        ]
        ellipsis = ", …" if len(numbers) > _MAX_LISTED_COLUMNS else ""
        log_info(
            f"In {self.name}, formulas have no cached value and cannot be read: {', '.join(descriptions)}"
            f"{ellipsis}. To compute them, open the workbook in Excel and save it."
        )

    def _iter_rows(self) -> Iterator[Row]:
        """Yield every row from row 1. A blank row has no cells, even inside a merged range."""
        pending_ranges = sorted(
            (
                cells
                for cells in self._layout.merged_ranges
                if cells.first_row < cells.last_row and 0 <= cells.first_column - self._first_column < self._sheet.width
            ),
            reverse=True,
        )
        merged_values: dict[int, tuple[int, Cell]] = {}  # Column index to last row number and value.
        sheet_rows: Iterable[list[Cell]] = self._sheet.iter_rows(preserve_errors=True) if self._sheet.height else ()
        for number, cells in enumerate(sheet_rows, 1):
            for column, row_numbers in self._layout.placeholder_rows.items():
                if number in row_numbers:
                    cells[column - self._first_column] = ""
            # A value fills only the first column of its range, so that a merged title is not taken for a header.
            while pending_ranges and pending_ranges[-1].first_row <= number:
                merged_range = pending_ranges.pop()
                index = merged_range.first_column - self._first_column
                merged_values[index] = merged_range.last_row, cells[index]
            if cells.count("") == len(cells):
                yield []
                continue
            for index, (last_row, value) in merged_values.items():
                if number <= last_row:
                    cells[index] = value
            row = SheetRow([cell if type(cell) is str else _convert_cell(cell) for cell in cells])
            row.number = number
            yield row

    def _iter_chunks(self) -> Iterator[RowChunk]:
        chunk, character_count, max_rows = (
            RowChunk(1, []),
            0,
            limits.compute_rows_per_batch(self._sheet.width),
        )
        for row_number, row in enumerate(self._iter_rows(), 1):
            chunk.rows.append(row)
            character_count += sum([len(cell) for cell in row if type(cell) is str])
            if len(chunk.rows) == max_rows or character_count > limits.BLOCK_BYTES:
                yield chunk
                chunk, character_count = RowChunk(row_number + 1, []), 0
        yield chunk


def _convert_cell(cell: Cell) -> Cell:
    """Convert an integral float to `int`, and an error value to its string, such as "#N/A"."""
    if type(cell) is float and cell.is_integer() and abs(cell) < 1e21:
        # `int(cell)` would add spurious trailing digits to a long ID.
        return int(cell) if abs(cell) < 1e15 else int(Decimal(repr(cell)))
    return cell.value if type(cell) is CellError else cell


def _find_requested_columns(columns: list[str], options: ReadOptions) -> set[int]:
    keys = {normalize_column_name(name) for name in (*options.text_columns, options.label_column) if name}
    return {index for index, name in enumerate(columns) if keys & {normalize_column_name(name), str(index + 1)}}


def _clear_columns(batches: Iterator[Rows], indices: set[int]) -> Iterator[Rows]:
    for rows in batches:
        for row in rows:
            for index in indices:
                row[index] = ""
        yield rows
