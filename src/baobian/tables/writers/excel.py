"""Writer for xlsx. A string is always written as text, never as a formula, link or number."""

import datetime
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import BinaryIO

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from baobian.tables import limits
from baobian.tables.table import (
    Cell,
    JsonNumber,
    OutputColumn,
    Rows,
    convert_output_cells,
    format_cell,
    quote_value,
)
from baobian.utils.errors import BaobianError

_MAX_EXACT_DIGITS = 15
_COLUMN_WIDTH = 19  # A narrower column shows dates as ####.
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_FORMAT_HINT = "Write .csv or .jsonl instead."


@contextmanager
def open_xlsx_writer(stream: BinaryIO, header: list[str], hidden_columns: Sequence[int]) -> Iterator[XlsxWriter]:
    """Yield an `XlsxWriter`, and on exit write its workbook to `stream`."""
    # Zipped in memory: on a full disk, `ZipFile.__del__` would retry the write and print a traceback.
    buffer = io.BytesIO()
    with TemporaryDirectory(prefix="baobian-") as directory:
        workbook = Workbook(buffer, {"constant_memory": True, "tmpdir": directory, "use_zip64": True})
        with workbook.add_worksheet().row_data_fh:  # Windows cannot delete the directory while this is open.
            yield XlsxWriter(workbook, header, hidden_columns)
            try:
                workbook.close()
            except FileCreateError as error:
                raise error.args[0] from None
    stream.write(buffer.getbuffer())


def _is_excel_time(cell: Cell) -> bool:
    """Return whether Excel can represent `cell`: it has no time zones, and no correct dates before 1900-03."""
    is_too_early = isinstance(cell, datetime.date) and (cell.year, cell.month) < (1900, 3)
    return not (is_too_early or getattr(cell, "tzinfo", None))


class XlsxWriter:
    """A `TableWriter` that writes `header`, and then the rows, to the only worksheet of `workbook`.

    Raises:
        BaobianError: If the columns, the rows or a cell's length exceed Excel's limits.
    """

    def __init__(self, workbook: Workbook, header: list[str], hidden_columns: Sequence[int]) -> None:
        if len(header) > limits.MAX_COLUMNS:
            raise BaobianError(f"A sheet holds at most {limits.MAX_COLUMNS:,} columns. {_FORMAT_HINT}")
        [self.sheet] = workbook.worksheets()
        self.header = header
        self.row_index = 0
        self.integer_format = workbook.add_format({"num_format": "0"})  # The default shows long IDs as 1E+11.
        self.time_formats = {cls: workbook.add_format({"num_format": code}) for cls, code in _TIME_FORMATS.items()}
        self.sheet.freeze_panes(1, 0)
        self.sheet.set_column(0, len(header) - 1, _COLUMN_WIDTH)
        for index in hidden_columns:
            self.sheet.set_column(index, index, _COLUMN_WIDTH, options={"hidden": True})
        self.write_rows([header], [])

    def write_rows(self, rows: Rows, added_columns: Sequence[OutputColumn]) -> None:
        if self.row_index + len(rows) > limits.MAX_XLSX_ROWS:
            raise BaobianError(f"A sheet holds at most {limits.MAX_XLSX_ROWS:,} rows. {_FORMAT_HINT}")
        added_values = list(map(convert_output_cells, added_columns))
        for row, *values in zip(rows, *added_values, strict=True):
            for column_index, cell in enumerate(row + values):
                if type(cell) is str:
                    self._write_string(column_index, cell)
                elif cell is not None and cell == cell:
                    self._write_value(column_index, cell)
            self.row_index += 1

    def _write_value(self, column_index: int, cell: Cell) -> None:
        if isinstance(cell, bool):
            self.sheet.write_boolean(self.row_index, column_index, cell)
        elif isinstance(cell, int) and abs(cell) < 10**_MAX_EXACT_DIGITS:
            self.sheet.write_number(self.row_index, column_index, cell, self.integer_format)
        elif isinstance(cell, float) and math.isfinite(cell):
            self.sheet.write_number(self.row_index, column_index, cell)
        elif isinstance(cell, JsonNumber) and len(cell) <= _MAX_EXACT_DIGITS and "e" not in cell.lower():
            self.sheet.write_number(self.row_index, column_index, float(cell))
        elif type(cell) in self.time_formats and _is_excel_time(cell):
            self.sheet.write_datetime(self.row_index, column_index, cell, self.time_formats[type(cell)])
        else:
            self._write_string(column_index, format_cell(cell))

    def _write_string(self, column_index: int, text: str) -> None:
        text = text.encode(errors="backslashreplace").decode()
        max_length = limits.MAX_XLSX_CELL_CHARACTERS  # In UTF-16 code units, so an emoji counts twice.
        if 2 * len(text) > max_length and len(text.encode("utf-16-le")) > 2 * max_length:
            raise BaobianError(
                f"Data row {self.row_index:,} has more in the column {quote_value(self.header[column_index])} "
                f"than the {max_length:,} characters that an Excel cell holds. {_FORMAT_HINT}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # `write_string` would emit this as raw XML.
            self.sheet.write_rich_string(self.row_index, column_index, text[0], text[1], text[2:])
        elif text:
            self.sheet.write_string(self.row_index, column_index, text)
