"""Appending cells to the rows of a worksheet part. All other markup is copied."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import IO

from baobian.tables import limits
from baobian.tables.table import OutputColumn, convert_output_cells, quote_value
from baobian.tables.xlsx.markup import (
    CellRange,
    compile_element_pattern,
    escape_text,
    format_column_letters,
    format_element,
    get_attribute,
    parse_column_letters,
    replace_match,
    set_attribute,
)
from baobian.tables.xlsx.package import convert_parsing_errors
from baobian.tables.xlsx.worksheet import (
    WorksheetStream,
    XmlRow,
    has_value,
    iter_cells,
    iter_column_definitions,
)
from baobian.utils.errors import BaobianError

_SPANS_PATTERN = re.compile(rb"""\sspans\s*=\s*["'][^"']*["']""")
_END_OF_ROWS: XmlRow = (1 << 62, b"", b"")


class CellAppender:
    """Copies the rows of `source` to `output`, and inserts cells in consecutive columns.

    Args:
        name: File name, for messages.
        source: The worksheet. The caller writes its head and its tail.
        output: The new part.
        first_column: 1-based number of the first added column. From there on, no cell has a value.
        column_names: Names of the added columns.
    """

    def __init__(
        self,
        name: str,
        source: WorksheetStream,
        output: IO[bytes],
        first_column: int,
        column_names: list[str],
    ) -> None:
        self._name, self._output, self._prefix = name, output, source.prefix
        self._column_names = column_names
        self._columns = range(first_column, first_column + len(column_names))
        self._cell_start = b"<%bc" % self._prefix
        self._last_cell_pattern = re.compile(
            rb'%b r="([A-Z]+)\d[^<>]*(?:/>|>.*</%bc>)' % (re.escape(self._cell_start), re.escape(self._prefix)),
            re.DOTALL,
        )
        self._rows = source.iter_rows()
        self._pending_row: XmlRow | None = None

    def append_header(self, row_number: int, style_index: int | None) -> None:
        """Write the column names to a row, with the cell format at `style_index` if it is not None."""
        style = b"" if style_index is None else b' s="%d"' % style_index
        self.append_cells([row_number], [[name] for name in self._column_names], style)

    def append_cells(
        self, row_numbers: Sequence[int], columns: Sequence[OutputColumn], attributes: bytes = b""
    ) -> None:
        """Copy the rows up to the last of `row_numbers`, and add cells to those rows.

        Args:
            row_numbers: Ascending, and greater than those of earlier calls.
            columns: For each added column, one value per row.
            attributes: Additional attributes of each cell.

        Raises:
            BaobianError: If a string exceeds Excel's limit, or the worksheet is corrupt.
        """
        references = [b"%d" % number for number in row_numbers]
        cell_columns = [
            self._format_cells(index, column, references, attributes) for index, column in enumerate(columns)
        ]
        self._copy_rows(zip(row_numbers, map(b"".join, zip(*cell_columns, strict=True)), strict=True))

    def copy_remaining_rows(self) -> None:
        """Copy the rows below the last one that received cells."""
        self._copy_rows([(_END_OF_ROWS[0], b"")])

    def _format_cells(
        self, index: int, column: OutputColumn, references: list[bytes], attributes: bytes
    ) -> list[bytes]:
        prefix = self._prefix
        start = b'%b r="%b' % (self._cell_start, format_column_letters(self._columns[index]))
        if not isinstance(column, list):
            template = b'%b%%b"%b><%bv>%%r</%bv></%bc>' % (start, attributes, prefix, prefix, prefix)
            numbers = zip(references, convert_output_cells(column), strict=True)
            return [template % pair if pair[1] not in (None, math.inf, -math.inf) else b"" for pair in numbers]
        # An inline string is never evaluated as a formula, and leaves the shared string table unchanged.
        template = b'%b%%b"%b t="inlineStr"><%bis>%%b</%bis></%bc>' % (start, attributes, *[prefix] * 3)
        elements = {text: self._format_text(index, text) for text in set(column)}
        return [
            template % (reference, elements[text]) if text else b""
            for reference, text in zip(references, column, strict=True)
        ]

    def _format_text(self, index: int, text: str) -> bytes:
        if len(text.encode("utf-16-le", "surrogatepass")) > 2 * limits.MAX_XLSX_CELL_CHARACTERS:
            raise BaobianError(
                f"A value of the column {quote_value(self._column_names[index])} has more than the "
                f"{limits.MAX_XLSX_CELL_CHARACTERS:,} characters that an Excel cell holds. Write .csv instead."
            )
        attributes = b"" if text == text.strip() else b' xml:space="preserve"'
        return format_element(self._prefix, b"t", attributes, escape_text(text))

    def _copy_rows(self, added_rows: Iterable[tuple[int, bytes]]) -> None:
        row_template = b"<%brow%%b>%%b</%brow>" % (self._prefix, self._prefix)
        buffer = bytearray()
        with convert_parsing_errors(self._name):
            number, attributes, content = self._pending_row or next(self._rows, _END_OF_ROWS)
            for target_number, cells in added_rows:
                is_written = False
                while number <= target_number and number != _END_OF_ROWS[0]:
                    if is_written := number == target_number:
                        attributes = _SPANS_PATTERN.sub(b"", attributes)  # An optional index of used columns.
                        content = self._insert_cells(number, content, cells)
                    buffer += row_template % (attributes, content)
                    if len(buffer) > limits.BLOCK_BYTES:
                        self._output.write(buffer)
                        buffer.clear()
                    previous_number = number
                    number, attributes, content = next(self._rows, _END_OF_ROWS)
                    if number <= previous_number:
                        raise ValueError(f"row {number} follows row {previous_number}")
                if cells and not is_written:  # The header can be in a row that has no element.
                    buffer += row_template % (b' r="%d"' % target_number, cells)
        self._pending_row = number, attributes, content
        self._output.write(buffer)

    def _insert_cells(self, row_number: int, content: bytes, cells: bytes) -> bytes:
        last_cell = self._last_cell_pattern.fullmatch(content, max(content.rfind(self._cell_start), 0))
        if last_cell and parse_column_letters(last_cell[1]) < self._columns.start:
            return content + cells
        # The row has cells without references, or empty cells in or after the added columns.
        start = end = 0
        for column, cell in iter_cells(content):
            if column < self._columns.start:
                start = end = cell.end()
            elif column < self._columns.stop:
                if has_value(cell):
                    raise ValueError(f"row {row_number} has an unreadable cell in column {column}")
                end = cell.end()
            else:
                reference = b"%b%d" % (format_column_letters(column), row_number)
                attributes = set_attribute(cell["attributes"], b"r", reference)
                cells += format_element(cell["prefix"], b"c", attributes, cell["content"])
                return content[:start] + cells + content[cell.end() :]
        return content[:start] + cells + content[end:]


def extend_dimension(head: bytes, first_row: int, last_row: int, last_column: int) -> bytes:
    """Return a worksheet's `head` with a used range that includes the given rows and `last_column`."""
    match = compile_element_pattern(b"dimension").search(head)
    if not (match and (used := CellRange.from_reference(get_attribute(match["attributes"], b"ref")))):
        return head
    used = used._replace(
        first_row=max(1, min(used.first_row, first_row)),
        last_row=max(used.last_row, last_row),
        last_column=max(used.last_column, last_column),
    )
    attributes = set_attribute(match["attributes"], b"ref", used.format_reference())
    return replace_match(match, format_element(match["prefix"], b"dimension", attributes))


def set_column_widths(head: bytes, prefix: bytes, first_column: int, widths: list[int]) -> bytes:
    """Return a worksheet's `head` in which the columns from `first_column` are visible and have `widths`.

    Column definitions must not overlap, so one that includes an added column is split.
    """
    added = range(first_column, first_column + len(widths))
    definitions = {
        column: b' min="%d" max="%d" width="%d" customWidth="1"' % (column, column, width)
        for column, width in zip(added, widths, strict=True)
    }
    for first, last, attributes in iter_column_definitions(head):
        for start, end in (first, min(last, added.start - 1)), (max(first, added.stop), last):
            if start <= end:
                resized = set_attribute(attributes, b"min", b"%d" % start)
                definitions[start] = set_attribute(resized, b"max", b"%d" % end)
    elements = (format_element(prefix, b"col", definitions[column]) for column in sorted(definitions))
    head = compile_element_pattern(b"cols").sub(b"", head)
    position = head.rindex(b"<")  # The schema puts `cols` directly before `sheetData`.
    return head[:position] + format_element(prefix, b"cols", b"", b"".join(elements)) + head[position:]
