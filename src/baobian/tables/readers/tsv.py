"""Row parser for TSV, in which quotes are literal in some files and enclose cells in others."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import Self

from baobian.tables.table import Row

_REQUIRES_QUOTING = re.compile(r'[",\t\r\n]')


class TsvReader:
    """An iterator over TSV rows with the interface of `csv.reader`.

    Quotes enclose a cell only if that parse is well formed, has `column_count` cells and merges
    no complete rows. Otherwise they are literal text.

    Args:
        lines: Lines with their terminators.
        column_count: Number of cells in the header.
        is_all_quoted: Whether the file quotes every cell, in which case quotes are never literal.
    """

    def __init__(self, lines: Iterator[str], column_count: int, is_all_quoted: bool) -> None:
        self.lines = lines
        self.column_count = column_count
        self.is_all_quoted = is_all_quoted
        self.lookahead: deque[str] = deque()
        self.line_num = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        line = self.lookahead.popleft() if self.lookahead else next(self.lines)
        self.line_num += 1
        raw_cells = line.rstrip("\r\n").split("\t")
        if line[0] == '"' or '\t"' in line:
            return self._parse_quoted_row(line, raw_cells) or raw_cells
        return [] if raw_cells == [""] else raw_cells

    def _parse_quoted_row(self, line: str, raw_cells: Row) -> Row | None:
        """Parse the row that starts at `line` with CSV quoting, or return None if its quotes are literal."""
        reader = csv.reader(self._peek_lines(line), delimiter="\t", strict=True)
        try:
            row = next(reader)
        except csv.Error as error:
            is_incomplete_row = len(raw_cells) < self.column_count and reader.line_num > 1
            if self.is_all_quoted or is_incomplete_row or "limit" in str(error):
                raise
            return None
        if len(raw_cells) == self.column_count and not self.is_all_quoted:
            quoted_cells = (cell for cell, raw_cell in zip(row, raw_cells, strict=False) if cell != raw_cell)
            requires_quoting = any(not cell or _REQUIRES_QUOTING.search(cell) for cell in quoted_cells)
            if len(row) != self.column_count or not requires_quoting:
                return None
        for _ in range(reader.line_num - 1):
            self.lookahead.popleft()
            self.line_num += 1
        return row

    def _peek_lines(self, line: str) -> Iterator[str]:
        """Yield `line` and the following lines without consuming them. Stop at a second complete row."""
        yield line
        is_complete_row = not self.is_all_quoted and line.count("\t") == self.column_count - 1 > 0
        for index in count():
            if index == len(self.lookahead):
                if not (next_line := next(self.lines, "")):
                    return
                self.lookahead.append(next_line)
            if is_complete_row and self.lookahead[index].count("\t") == self.column_count - 1:
                return
            yield self.lookahead[index]
