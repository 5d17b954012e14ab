"""Writer that copies an xlsx file, and appends columns to some of its sheets."""

import shutil
import unicodedata
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, BinaryIO, cast
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from baobian.tables import limits
from baobian.tables.readers.excel_sheet import SheetRow, SheetTable
from baobian.tables.table import OutputColumn, Rows
from baobian.tables.xlsx import filters
from baobian.tables.xlsx.appender import CellAppender, extend_dimension, set_column_widths
from baobian.tables.xlsx.filters import AddedColumns
from baobian.tables.xlsx.markup import format_column_letters, get_attribute
from baobian.tables.xlsx.package import Package, convert_parsing_errors
from baobian.tables.xlsx.signature import compute_signature
from baobian.tables.xlsx.styles import add_bold_style
from baobian.tables.xlsx.worksheet import WorksheetStream, has_value, iter_cells
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

_COMPRESSION_LEVEL = 1
_MIN_COLUMN_WIDTH, _TEXT_COLUMN_WIDTH = 13, 40  # In characters.
_FILTER_BUTTON_WIDTH = 4
_TEXT_COLUMN_PREFIXES = ("clause_", "theme")
_ESTIMATED_CELL_BYTES = 200


@dataclass
class SheetWriter:
    """A `TableWriter` for the rows of a `SheetTable`, which are already in the workbook."""

    appender: CellAppender

    def write_rows(self, rows: Rows, added_columns: Sequence[OutputColumn]) -> None:
        self.appender.append_cells([row.number for row in cast(Sequence[SheetRow], rows)], added_columns)


class WorkbookCopier:
    """Plans the added columns of each sheet, and then writes the workbook.

    Args:
        package: The input workbook.
        added_names: The names of the added columns of each of its tables.

    Raises:
        BaobianError: If a sheet would exceed Excel's column limit, or is corrupt.
    """

    def __init__(self, package: Package, added_names: dict[SheetTable, list[str]]) -> None:
        self._package = package
        self._changed_parts: dict[ZipInfo, bytes] = {}
        self._sheets: dict[ZipInfo, tuple[SheetTable, AddedColumns, int | None]] = {}
        with convert_parsing_errors(package.name):
            for table, names in added_names.items():
                part, added = package.sheet_parts[table.sheet_name], _locate_added_columns(table, names)
                self._sheets[part] = table, added, self._add_header_style(part, added)
                self._extend_related_parts(table, added)

    def iter_writers(self, stream: BinaryIO) -> Generator[tuple[SheetTable, SheetWriter]]:
        """Write the parts to `stream` in their original order, and yield each table when its part is open."""
        source = self._package.archive
        with ZipFile(stream, "w") as archive:
            for part in source.infolist():
                entry = ZipInfo(part.filename, part.date_time)
                entry.compress_type, entry.compress_level = ZIP_DEFLATED, _COMPRESSION_LEVEL
                entry.external_attr, entry.create_system = part.external_attr, part.create_system
                if part in self._sheets:
                    table, added, _ = self._sheets[part]
                    # `ZipFile` decides from this estimate whether the entry needs Zip64.
                    added_bytes = table.last_row_number * len(added.names) * _ESTIMATED_CELL_BYTES
                    entry.file_size = part.file_size + added_bytes
                    with archive.open(entry, "w") as output, self._open_sheet_writer(part, output) as writer:
                        yield table, writer
                elif part in self._changed_parts:
                    archive.writestr(entry, self._changed_parts[part])
                elif part.is_dir():
                    archive.mkdir(part.filename)
                else:
                    with (
                        convert_parsing_errors(self._package.name),
                        source.open(part) as content,
                        archive.open(entry, "w") as output,
                    ):
                        shutil.copyfileobj(content, output)
            archive.comment = compute_signature(archive)

    @contextmanager
    def _open_sheet_writer(self, part: ZipInfo, output: IO[bytes]) -> Iterator[SheetWriter]:
        table, added, style_index = self._sheets[part]
        with self._package.archive.open(part) as content:
            sheet = WorksheetStream(content)
            head = extend_dimension(sheet.head, added.header_row, table.last_row_number, added.last_column)
            widths = list(map(_compute_column_width, added.names))
            output.write(set_column_widths(head, sheet.prefix, added.first_column, widths))
            appender = CellAppender(table.name, sheet, output, added.first_column, added.names)
            if added.header_row:
                appender.append_header(added.header_row, style_index)
            yield SheetWriter(appender)
            appender.copy_remaining_rows()
            output.write(_extend_filters(sheet.tail, table, added))

    def _read_part(self, part: ZipInfo) -> bytes:
        return self._changed_parts.get(part) or self._package.archive.read(part)

    def _add_header_style(self, sheet_part: ZipInfo, added: AddedColumns) -> int | None:
        """Return the index of a bold variant of the format of the last header cell."""
        styles_part = self._package.find_related_part(self._package.workbook_part, "/styles")
        if not (styles_part and added.header_row):
            return None
        style_index = 0
        with self._package.archive.open(sheet_part) as stream:
            for number, _, content in WorksheetStream(stream).iter_rows():
                if number > added.header_row:
                    break
                for _, cell in iter_cells(content) if number == added.header_row else ():
                    if has_value(cell):
                        style_index = int(get_attribute(cell["attributes"], b"s") or 0)
        self._changed_parts[styles_part], bold_index = add_bold_style(self._read_part(styles_part), style_index)
        return bold_index

    def _extend_related_parts(self, table: SheetTable, added: AddedColumns) -> None:
        package = self._package
        for part in package.find_related_parts(package.sheet_parts[table.sheet_name], "/table").values():
            self._changed_parts[part] = filters.extend_table(self._read_part(part), added)
            _log_narrower_filter(self._changed_parts[part], table, added)
        if workbook_part := package.workbook_part:
            sheet_index = list(package.sheet_parts).index(table.sheet_name)
            workbook = self._read_part(workbook_part)
            self._changed_parts[workbook_part] = filters.extend_filter_name(workbook, sheet_index, added)


def _locate_added_columns(table: SheetTable, names: list[str]) -> AddedColumns:
    header_row = table.find_header_row() or table.first_data_row - 1
    added = AddedColumns(header_row, table.find_free_column(header_row), names)
    if added.last_column > limits.MAX_COLUMNS:
        raise BaobianError(
            f"{table.name} has content up to column {added.first_column - 1:,}, so {len(names):,} more would "
            f"exceed Excel's {limits.MAX_COLUMNS:,} columns. Delete any stray cell, or write .csv instead."
        )
    if not header_row:  # Inserting a row would invalidate every reference to the sheet.
        letters = format_column_letters(added.first_column).decode()
        log_info(f"{table.name} has no row for a header. From column {letters}, it gets: {', '.join(names)}.")
    return added


def _extend_filters(tail: bytes, table: SheetTable, added: AddedColumns) -> bytes:
    tail = filters.extend_autofilters(tail, added)
    _log_narrower_filter(tail, table, added)
    return tail


def _log_narrower_filter(markup: bytes, table: SheetTable, added: AddedColumns) -> None:
    if filters.has_narrower_autofilter(markup, added):
        log_info(
            f"The filter of {table.name} does not include the added columns. Extend it before you sort, "
            "or they will not move with their rows."
        )


def _compute_column_width(name: str) -> int:
    name_width = sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in name)
    min_width = _TEXT_COLUMN_WIDTH if name.startswith(_TEXT_COLUMN_PREFIXES) else _MIN_COLUMN_WIDTH
    return max(min_width, min(name_width + _FILTER_BUTTON_WIDTH, _TEXT_COLUMN_WIDTH))
