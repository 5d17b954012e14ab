"""Writers for the text formats: CSV, TSV and JSON Lines."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import compress, count
from json.encoder import encode_basestring
from typing import BinaryIO

import numpy as np

from baobian.tables import table
from baobian.tables.table import OutputColumn, Rows, format_cell_as_json
from baobian.utils.array_types import AnyArray, Float64Array
from baobian.utils.logging import log_info

_DECIMAL_SCALE = 10_000
# A sign by itself and a signed number are not formulas.
_FORMULA_PATTERN = re.compile(r"\s*+(?![-+](?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?\s*\Z)[-=+@]\s*\S")
_FORMULA_PREFILTER = re.compile(r"\0[-=+@\s]")  # Searched in a column's NUL-prefixed cells.


@dataclass
class DelimitedWriter:
    """A `TableWriter` for CSV and TSV.

    It is faster than `csv.writer`, because one search shows that most columns need no quoting.
    """

    stream: BinaryIO
    delimiter: str
    line_terminator: str
    escape_formulas: bool
    escaped_count: int = 0

    def write_rows(self, rows: Rows, added_columns: Sequence[OutputColumn]) -> None:
        if not rows:
            return
        columns = [self._escape_cells(table.get_column_strings(rows, index)) for index in range(len(rows[0]))]
        for column in added_columns:
            columns.append(self._escape_cells(column) if isinstance(column, list) else _format_numbers(column))
        _write_lines(self.stream, map(self.delimiter.join, zip(*columns, strict=True)), self.line_terminator)

    def _escape_cells(self, cells: list[str]) -> list[str]:
        delimiter = self.delimiter
        joined_cells = "\0".join(["", *cells])
        if self.escape_formulas and _FORMULA_PREFILTER.search(joined_cells):
            cells = cells.copy()
            for index in compress(count(), map(_FORMULA_PATTERN.match, cells)):
                cells[index] = "'" + cells[index]
                self.escaped_count += 1
        if not any(character in joined_cells for character in (delimiter, '"', "\n", "\r")):
            return cells
        return [
            '"' + cell.replace('"', '""') + '"'
            if delimiter in cell or '"' in cell or "\n" in cell or "\r" in cell
            else cell
            for cell in cells
        ]


@contextmanager
def open_delimited_writer(
    stream: BinaryIO, header: list[str], delimiter: str, line_terminator: str, escape_formulas: bool
) -> Iterator[DelimitedWriter]:
    """Write `header`, yield a `DelimitedWriter`, and on exit log how many formulas it escaped."""
    writer = DelimitedWriter(stream, delimiter, line_terminator, escape_formulas)
    writer.write_rows([header], [])
    yield writer
    if writer.escaped_count:
        log_info(
            f"Put ' before {table.format_count(writer.escaped_count, 'cell')} that a spreadsheet would run "
            "as a formula. To keep them unchanged, write xlsx or set {parameter}.",
            "no_escape_formulas",
        )


class JsonLinesWriter:
    """A `TableWriter` that writes each row to `stream` as an object whose keys are `header`."""

    def __init__(self, stream: BinaryIO, header: list[str]) -> None:
        self.stream = stream
        members = (encode_basestring(key).replace("%", "%%") + ": %s" for key in header)
        self.line_template = "{" + ", ".join(members) + "}"

    def write_rows(self, rows: Rows, added_columns: Sequence[OutputColumn]) -> None:
        if not rows:
            return
        columns = [
            [encode_basestring(cell) if type(cell) is str else format_cell_as_json(cell) for cell in cells]
            for cells in (table.get_column_cells(rows, index) for index in range(len(rows[0])))
        ]
        for column in added_columns:
            if isinstance(column, list):
                columns.append([encode_basestring(cell) if cell else "null" for cell in column])
            else:
                columns.append(_format_numbers(column, "null"))
        _write_lines(self.stream, map(self.line_template.__mod__, zip(*columns, strict=True)), "\n")


@cache
def _get_probability_strings() -> AnyArray:
    return np.array([f"{index / _DECIMAL_SCALE:.4f}" for index in range(_DECIMAL_SCALE + 1)], dtype=object)


def _format_numbers(values: AnyArray, blank_text: str = "") -> list[str]:
    if values.dtype.kind == "f":
        return _format_floats(values, blank_text)
    return [blank_text if value < 0 else str(value) for value in values.tolist()]


def _format_floats(values: Float64Array, nan_text: str) -> list[str]:
    """Format with four decimals. Values in [0, 1] use a lookup table, which is about ten times as fast."""
    in_range = (values >= 0) & (values <= 1)
    indices = np.rint(np.where(in_range, values, 0) * _DECIMAL_SCALE).astype(np.intp)
    cells = _get_probability_strings()[indices]
    cells[~in_range] = [nan_text if value != value else f"{value:.4f}" for value in values[~in_range].tolist()]
    return cells.tolist()


def _write_lines(stream: BinaryIO, lines: Iterator[str], line_terminator: str) -> None:
    # JSON input can contain a lone surrogate, which is written back as its escape sequence.
    stream.write(line_terminator.join([*lines, ""]).encode(errors="backslashreplace"))
