"""Reader for Excel workbooks, xlsx and xls, which selects the sheets that hold reviews."""

import io
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotLoaded,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from baobian.tables import limits
from baobian.tables.detection.reviews import holds_reviews
from baobian.tables.detection.roles import get_role
from baobian.tables.options import ReadOptions
from baobian.tables.readers.excel_limits import check_cell_count, check_uncompressed_size, read_workbook_bytes
from baobian.tables.readers.excel_sheet import SheetTable
from baobian.tables.readers.excel_xls import find_hidden_columns
from baobian.tables.readers.other_formats import check_zip_is_workbook
from baobian.tables.reviews import PolarityScorer
from baobian.tables.table import Table
from baobian.tables.xlsx.layout import LayoutScanner, SheetLayout
from baobian.tables.xlsx.markup import CellRange, format_element
from baobian.tables.xlsx.package import Package, convert_parsing_errors
from baobian.tables.xlsx.worksheet import WorksheetStream
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info, suppress_logging

_PREVIEW_ROWS = 200
_MAX_COVER_ROWS = 20

type _TableShape = tuple[list[str], int]  # The header, which can be empty, and the number of sample rows.


def read_workbook(
    name: str, stream: BinaryIO, options: ReadOptions, scorer: PolarityScorer | None, keep_hidden: bool
) -> list[Table]:
    """Read `options.sheet`, or else every visible worksheet that holds reviews.

    Args:
        name: File name, for messages.
        stream: The workbook, which is loaded into memory.
        options: Overrides for sheet and header detection.
        scorer: Recognizes reviews by their content.
        keep_hidden: See `SheetTable`.

    Returns:
        At least one table, in tab order. If no sheet holds reviews, it is the sheet with the most rows.

    Raises:
        BaobianError: If the workbook is encrypted, corrupt or over a limit, or the sheet is absent or empty.
    """
    with convert_parsing_errors(name):
        workbook = _Workbook(name, read_workbook_bytes(name, stream))
        if options.sheet is None:
            sheets = _select_sheets(workbook, options, scorer)
        else:
            sheets = [workbook.load_sheet(_resolve_sheet_name(name, workbook.reader.sheet_names, options.sheet))]
    tables: list[Table] = []
    for sheet in sheets:
        table_name = f"{name} [{sheet.name}]" if len(sheets) > 1 else name
        table = SheetTable(table_name, sheet, workbook.layouts[sheet.name], workbook.package, options, keep_hidden)
        table.log_uncached_formulas()
        tables.append(table)
    return tables


class _Workbook:
    """Loads sheets on demand, within the size limits. `layouts` has each sheet that was scanned or loaded."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self._content = name, content
        if content.startswith(b"PK"):
            check_zip_is_workbook(name, content)
        self.reader = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self.layouts: dict[str, SheetLayout] = {}
        package = Package(name, content) if content.startswith(b"PK") else None
        self.package = package if package and package.workbook_part else None
        self._scanner = LayoutScanner(self.package) if self.package else None

    def count_cells(self, sheet_name: str, loaded_sheets: list[CalamineSheet]) -> int:
        """Return the cell count of `loaded_sheets` and another sheet, and check the size of their strings."""
        if sheet_name not in self.layouts:
            part = self.package.sheet_parts[sheet_name] if self.package else None
            self.layouts[sheet_name] = self._scanner.scan_sheet(part) if self._scanner and part else SheetLayout()
        layouts = [self.layouts[sheet_name], *(self.layouts[sheet.name] for sheet in loaded_sheets)]
        # A shared string is stored once, but calamine copies it into every cell that refers to it.
        check_uncompressed_size(self.name, sum(layout.string_bytes for layout in layouts))
        return sum(layout.cell_count for layout in layouts)

    def load_sheet(self, sheet_name: str) -> CalamineSheet:
        check_cell_count(f"{self.name} [{sheet_name}]", self.count_cells(sheet_name, []))
        # For the merged ranges of an xlsx sheet, calamine would parse it a second time.
        sheet = self.reader.get_sheet_by_name(sheet_name, load_merged_cells=self.package is None)
        with suppress(MergedCellsNotLoaded, MergedCellsNotSupported):
            self.layouts[sheet_name].merged_ranges = [
                CellRange(top + 1, left + 1, bottom + 1, right + 1)
                for (top, left), (bottom, right) in sheet.merged_cell_ranges
            ]
        if not self._content.startswith(b"PK"):
            self.layouts[sheet_name].hidden_columns = find_hidden_columns(self._content, sheet_name)
        return sheet


def _select_sheets(workbook: _Workbook, options: ReadOptions, scorer: PolarityScorer | None) -> list[CalamineSheet]:
    sheet_names = [
        info.name
        for info in workbook.reader.sheets_metadata
        if info.visible == SheetVisibleEnum.Visible and info.typ == SheetTypeEnum.WorkSheet
    ]
    selected: list[CalamineSheet] = []
    shapes: list[_TableShape] = []
    heights: dict[str, int] = {}
    previews: set[str] = set()
    for sheet_name in sheet_names if len(sheet_names) > 1 else ():
        loaded_sheets = [sheet for sheet in selected if sheet.name not in previews]
        is_oversized = workbook.count_cells(sheet_name, loaded_sheets) > limits.MAX_WORKBOOK_CELLS
        if is_oversized and workbook.package:  # That is an error only if the sheet holds reviews.
            sheet = _load_preview(workbook.package, sheet_name)
            previews.add(sheet_name)
        else:
            sheet = workbook.load_sheet(sheet_name)
        heights[sheet_name] = sheet.height
        if table := _read_review_table(sheet, workbook.layouts[sheet_name], options, scorer):
            selected.append(sheet)
            shapes.append((table.columns if table.find_header_row() else [], len(table.sample_rows)))
    selected = list(compress(selected, [not _is_cover(*shape, shapes, options) for shape in shapes]))
    if selected:
        cell_count = workbook.count_cells(selected[0].name, selected[1:])
        largest = max(selected, key=lambda sheet: workbook.layouts[sheet.name].cell_count)
        check_cell_count(f"{workbook.name} [{largest.name}]", cell_count)
        selected = [workbook.load_sheet(sheet.name) if sheet.name in previews else sheet for sheet in selected]
    elif sheet_names:
        selected = [workbook.load_sheet(max(sheet_names, key=lambda name: heights.get(name, 0)))]
    if not (selected and selected[0].height):
        raise BaobianError(f"{workbook.name} has no visible sheet with data. Pass {{parameter}}.", "sheet")
    if len(workbook.reader.sheet_names) > 1:
        selected_names = [sheet.name for sheet in selected]
        other_names = [name for name, height in heights.items() if height and name not in selected_names]
        hint = f" Not read: {', '.join(map(repr, other_names))}." if other_names else ""
        noun = "sheets" if len(selected) > 1 else "sheet"
        log_info(
            f"Reading the {noun} {', '.join(map(repr, selected_names))} of {workbook.name}.{hint} "
            "Select one with {parameter}.",
            "sheet",
        )
    return selected


def _read_review_table(
    sheet: CalamineSheet, layout: SheetLayout, options: ReadOptions, scorer: PolarityScorer | None
) -> SheetTable | None:
    """Return the table in `sheet` if it holds reviews, without logging."""
    # A column number is valid in a cover sheet too, and a sheet without labels still holds reviews.
    text_names = [name for name in options.text_columns if not name.isdecimal()]
    detection_options = replace(options, text_column=text_names or None, label_column=None)
    with suppress_logging():
        try:
            table = SheetTable(sheet.name, sheet, layout, None, options, keep_hidden=False)
        except BaobianError:
            return None
        return table if holds_reviews(table, detection_options, scorer) else None


def _is_cover(columns: list[str], row_count: int, shapes: list[_TableShape], options: ReadOptions) -> bool:
    """Return whether a sheet is a few lines of prose without a review header, beside a likelier sheet."""
    is_named = any(map(get_role, columns)) or not all(map(str.isdecimal, options.text_columns))
    if is_named or row_count > _MAX_COVER_ROWS:
        return False
    longer_headers = [header for header, other_count in shapes if other_count >= 3 * row_count]
    if columns in longer_headers:
        return False
    return bool(longer_headers) or (not columns and any(header for header, _ in shapes))


def _load_preview(package: Package, sheet_name: str) -> CalamineSheet:
    """Load the first rows of a sheet from a truncated copy of the workbook, since calamine has no row limit."""
    buffer, sheet_parts = io.BytesIO(), set(package.sheet_parts.values())
    with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for part in package.archive.infolist():
            if part is package.sheet_parts[sheet_name]:
                with package.archive.open(part) as stream:
                    sheet = WorksheetStream(stream)
                    rows = [
                        format_element(sheet.prefix, b"row", attributes, content)
                        for number, attributes, content in sheet.iter_rows()
                        if number <= _PREVIEW_ROWS
                    ]
                archive.writestr(part.filename, b"".join([sheet.head, *rows, sheet.tail]))
            elif part not in sheet_parts and part.filename.lower().endswith((".xml", ".rels")):
                archive.writestr(part.filename, package.archive.read(part))
    buffer.seek(0)
    return CalamineWorkbook.from_filelike(buffer).get_sheet_by_name(sheet_name, load_merged_cells=False)


def _resolve_sheet_name(name: str, sheet_names: list[str], name_or_number: str) -> str:
    choices = {str(number): sheet_name for number, sheet_name in enumerate(sheet_names, 1)}
    choices |= {sheet_name.strip().casefold(): sheet_name for sheet_name in sheet_names}
    if (sheet_name := choices.get(name_or_number.strip().casefold())) is None:
        hint = f"Choose from: {', '.join(map(repr, sheet_names))}."
        raise BaobianError(f"{name} has no sheet {name_or_number!r}. {hint}")
    return sheet_name
