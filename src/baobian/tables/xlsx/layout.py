"""A scan of a worksheet part for its size, merged ranges, hidden columns and uncached formulas."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_letters
from zipfile import ZipInfo

import numpy as np

from baobian.tables import limits
from baobian.tables.xlsx.markup import (
    PREFIX,
    CellRange,
    compile_element_pattern,
    get_attribute,
    parse_column_letters,
)
from baobian.tables.xlsx.package import Package
from baobian.tables.xlsx.worksheet import WorksheetStream, iter_cells, iter_column_definitions
from baobian.utils.array_types import Int32Array

_NONEMPTY_CELL_PATTERN = re.compile(rb""" r=["']([A-Za-z]+)(\d{1,9})["'][^>/]*+>(?!</)""")
_SHARED_STRING_CELL_PATTERN = re.compile(rb"""t=["']s["'][^<]*+<%bv>(\d{1,9})<""" % PREFIX)
_SHARED_STRING_END_PATTERN = re.compile(rb"<(?:/%bsi|%bsi\s*/)>" % (PREFIX, PREFIX))
# A formula whose cached value is absent, empty or 0. `P:` stands for the namespace prefix.
_FORMULA_CELL_TEMPLATE = (
    rb"<P:c(?P<attributes>(?:\s[^<>]*+)?)>\s*+<P:f[^<>]*+>(?:[^<]*+</P:f>)?\s*+"
    rb"(?:<P:v\s*/>|<P:v>(?P<zero>0)?</P:v>)?\s*+</P:c>"
)
_RECALCULATION_PATTERN = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
_OVERLAP_BYTES = 200


@dataclass
class SheetLayout:
    """Properties of a worksheet that its cell values do not show. Column numbers are 1-based.

    Attributes:
        cell_count: Area of the rectangle from A1 that contains every non-empty cell.
        string_bytes: Size of the shared strings, counted once for each cell that refers to them.
        merged_ranges: The merged cells.
        hidden_columns: Numbers of the columns that are hidden or have zero width.
        uncached_counts: For each column number, how many formulas have no cached value.
        placeholder_rows: For each column number, the rows whose formula has 0 instead of a cached value.
        last_formula_column: The last column with a formula that calamine reads as an empty cell, or 0.
    """

    cell_count: int = 0
    string_bytes: int = 0
    merged_ranges: list[CellRange] = field(default_factory=list)
    hidden_columns: set[int] = field(default_factory=set)
    uncached_counts: Counter[int] = field(default_factory=Counter)
    placeholder_rows: dict[int, set[int]] = field(default_factory=dict)
    last_formula_column: int = 0


class LayoutScanner:
    """Scans the worksheets of `package`, each in one pass with bounded memory."""

    def __init__(self, package: Package) -> None:
        self._package = package

    def scan_sheet(self, part: ZipInfo) -> SheetLayout:
        """Return the layout of a worksheet part.

        Raises:
            ValueError: If the part is malformed.
        """
        layout, zero_rows = SheetLayout(), defaultdict[int, set[int]](set)
        height = width = formula_count = 0
        with self._package.archive.open(part) as stream:
            sheet = WorksheetStream(stream)
            for block in sheet.iter_blocks():
                if references := _NONEMPTY_CELL_PATTERN.findall(block):
                    height = max(height, *map(int, {row for _, row in references}))
                    width = max(width, *map(parse_column_letters, {letters for letters, _ in references}))
                string_indices = list(map(int, _SHARED_STRING_CELL_PATTERN.findall(block)))
                layout.string_bytes += int(self._string_sizes.take(string_indices, mode="clip").sum())
                if block_formula_count := block.count(b"<%bf" % sheet.prefix):
                    formula_count += block_formula_count
                    for column, cell in _iter_formula_cells(block, sheet.prefix):
                        layout.last_formula_column = max(layout.last_formula_column, column)
                        if cell["zero"]:
                            reference = get_attribute(cell["attributes"], b"r") or b"0"
                            zero_rows[column].add(int(reference.lstrip(ascii_letters.encode())))
                        elif get_attribute(cell["attributes"], b"t") != b"str":  # That is a cached "".
                            layout.uncached_counts[column] += 1
        # XlsxWriter stores 0 as the value of every formula, and requests a recalculation.
        if formula_count == sum(map(len, zero_rows.values())) > 0 and self._requests_recalculation():
            layout.placeholder_rows = zero_rows
            layout.uncached_counts.update({column: len(rows) for column, rows in zero_rows.items()})
        layout.cell_count = height * width
        for first, last, attributes in iter_column_definitions(sheet.head):
            is_hidden = get_attribute(attributes, b"hidden") in (b"1", b"true")
            if is_hidden or float(get_attribute(attributes, b"width") or 1) == 0:
                layout.hidden_columns.update(range(max(first, 1), last + 1))
        for match in compile_element_pattern(b"mergeCell").finditer(sheet.tail):
            if cells := CellRange.from_reference(get_attribute(match["attributes"], b"ref")):
                layout.merged_ranges.append(cells)
        return layout

    def _requests_recalculation(self) -> bool:
        part = self._package.workbook_part
        return bool(part and _RECALCULATION_PATTERN.search(self._package.archive.read(part)))

    @cached_property
    def _string_sizes(self) -> Int32Array:
        """The size in bytes of each shared string, followed by a 0 for out-of-range indices."""
        end_offsets = np.fromiter(self._iter_string_end_offsets(), np.int32)
        return np.append(np.diff(end_offsets, prepend=np.int32(0)), np.int32(0))

    def _iter_string_end_offsets(self) -> Iterator[int]:
        archive = self._package.archive
        for part in archive.infolist():
            if part.filename.lower().endswith("sharedstrings.xml"):
                offset, block = -_OVERLAP_BYTES, b" " * _OVERLAP_BYTES
                with archive.open(part) as stream:
                    while data := stream.read(limits.BLOCK_BYTES):
                        block = block[-_OVERLAP_BYTES:] + data  # Every tag is complete in one block.
                        ends = map(re.Match.end, _SHARED_STRING_END_PATTERN.finditer(block))
                        yield from (offset + end for end in ends if end > _OVERLAP_BYTES)
                        offset += len(data)


def _iter_formula_cells(block: bytes, prefix: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
    """Yield the column number and the match of each cell that matches `_FORMULA_CELL_TEMPLATE`."""
    pattern = re.compile(_FORMULA_CELL_TEMPLATE.replace(b"P:", re.escape(prefix)))
    cells = list(pattern.finditer(block))
    references = [get_attribute(cell["attributes"], b"r") or b"" for cell in cells]
    if all(references):
        columns = (parse_column_letters(reference.rstrip(b"0123456789")) for reference in references)
        yield from zip(columns, cells, strict=True)
        return
    for row in block.split(b"</%brow" % prefix):
        for column, cell in iter_cells(row):
            if match := pattern.match(cell[0]):
                yield column, match
