"""Streaming of a worksheet part as its head, its rows and its tail, without building a tree."""

import re
from collections.abc import Iterator
from typing import IO
from xml.sax.saxutils import escape

from baobian.tables import limits
from baobian.tables.xlsx.markup import (
    ATTRIBUTES,
    PREFIX,
    compile_element_pattern,
    get_attribute,
    parse_column_letters,
)

_DATA_START_PATTERN = re.compile(rb"<(%b)sheetData(%b)(/?)>" % (PREFIX, ATTRIBUTES))
_LITERAL_START_PATTERN = re.compile(rb"<!(?:--|\[CDATA\[)")
_PARTIAL_START_PATTERN = re.compile(rb"<(?:!(?:-|\[[CDAT]*)?)?\Z")
_ROW_NUMBER_PATTERN = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]*(\d+)""")
_VALUE_PATTERN = re.compile(rb"<%b(?:f[\s/>]|[vt](?:\s[^<>]*)?(?<!/)>[^<])" % PREFIX)
_DIGITS = b"0123456789"

type XmlRow = tuple[int, bytes, bytes]  # Row number, attributes and content.


class WorksheetStream:
    """A single pass over a worksheet part.

    Args:
        stream: The uncompressed part.

    Attributes:
        prefix: The namespace prefix of the elements, with its colon, or b"".
        head: The markup up to the first row, which ends with the start tag of `sheetData`.
        tail: The markup from the end tag of `sheetData`. It is set after the last row has been read.

    Raises:
        ValueError: If the part has no `sheetData` or is truncated.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        buffer = b""
        while not (match := _DATA_START_PATTERN.search(buffer)):
            buffer += self._read_required_block(len(buffer))
        self.prefix = match[1]
        self.head = buffer[: match.start()] + b"<%bsheetData%b>" % match.group(1, 2)
        self.tail = b""
        self._buffer = (b"</%bsheetData>" % self.prefix if match[3] else b"") + buffer[match.end() :]
        self._row_start_pattern = re.compile(rb"<%brow(%b)/?>" % (re.escape(self.prefix), ATTRIBUTES))

    def iter_blocks(self) -> Iterator[bytes]:
        """Yield the content of `sheetData` in blocks of complete rows, and then set `tail`."""
        buffer, row_start, data_end = self._buffer, b"<%brow" % self.prefix, b"</%bsheetData" % self.prefix
        while (end := buffer.find(data_end)) < 0:
            if (end := buffer.rfind(row_start)) > 0:
                yield buffer[:end]
                buffer = buffer[end:]
            buffer += self._read_required_block(len(buffer))
        yield buffer[:end]
        self.tail = b"".join([buffer[end:], *iter(self._read_block, b"")])

    def iter_rows(self) -> Iterator[XmlRow]:
        """Yield every row, and then set `tail`."""
        number = 0
        for block in self.iter_blocks():
            pieces = self._row_start_pattern.split(block)
            for attributes, remainder in zip(pieces[1::2], pieces[2::2], strict=True):
                content = remainder[: max(remainder.rfind(b"</"), 0)]
                # Both rows and cells may omit their reference.
                match = _ROW_NUMBER_PATTERN.search(attributes) or _find_cell_row_number(content)
                number = int(match[1]) if match else number + 1
                yield number, attributes, content

    def _read_required_block(self, buffered_bytes: int) -> bytes:
        # Doubling the buffer keeps the time linear when an element spans many blocks.
        if not (block := self._read_block(buffered_bytes)):
            raise ValueError("a sheet has no complete sheetData element")
        return block

    def _read_block(self, min_bytes: int = 0) -> bytes:
        """Read a block without comments and CDATA sections, so that every `<` in it starts a tag."""
        block = self._stream.read(max(limits.BLOCK_BYTES, min_bytes))
        pieces: list[bytes] = []
        position = 0
        while True:
            while _PARTIAL_START_PATTERN.search(block[-8:]) and (data := self._stream.read(len(block) // 8 + 1)):
                block += data
            if not (match := _LITERAL_START_PATTERN.search(block, position)):
                return b"".join([*pieces, block[position:]]) or (block and b" ")
            is_comment = match[0] == b"<!--"
            while (end := block.find(b"-->" if is_comment else b"]]>", match.end())) < 0:
                if not (data := self._stream.read(len(block) - match.start())):
                    raise ValueError("a sheet has an unterminated comment or CDATA section")
                block += data
            text = "" if is_comment else escape(block[match.end() : end].decode("latin-1"))
            pieces += block[position : match.start()], text.encode("latin-1")
            position = end + 3


def iter_cells(row_content: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
    """Yield the 1-based column number and the `compile_element_pattern` match of each cell of a row."""
    column = 0
    for cell in compile_element_pattern(b"c").finditer(row_content):
        reference = get_attribute(cell["attributes"], b"r")
        column = parse_column_letters(reference.rstrip(_DIGITS)) if reference else column + 1
        yield column, cell


def iter_column_definitions(head: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield the first column number, the last column number and the attributes of each `col` in `head`."""
    for match in compile_element_pattern(b"col").finditer(head):
        first = int(get_attribute(match["attributes"], b"min") or 1)
        last = int(get_attribute(match["attributes"], b"max") or first)
        yield first, min(last, limits.MAX_COLUMNS), match["attributes"]


def has_value(cell: re.Match[bytes]) -> bool:
    """Return whether a cell from `iter_cells` has a value or a formula, and not only a style."""
    return _VALUE_PATTERN.search(cell["content"] or b"") is not None


def _find_cell_row_number(row_content: bytes) -> re.Match[bytes] | None:
    cell = compile_element_pattern(b"c").search(row_content)
    return _ROW_NUMBER_PATTERN.search(cell["attributes"]) if cell else None
