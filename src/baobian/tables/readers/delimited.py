"""Reader for CSV, TSV, and plain text with one review per line."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched, chain, islice
from typing import Any

from baobian.tables import limits
from baobian.tables.detection.column_names import count_free_text_bytes
from baobian.tables.detection.header import find_header, find_named_header
from baobian.tables.detection.roles import get_role
from baobian.tables.options import ReadOptions
from baobian.tables.readers import dialect
from baobian.tables.readers.row_filter import RowChunk, build_table, create_header_row_error, log_skipped_rows
from baobian.tables.readers.stray_quotes import AmbiguousQuoteError, split_merged_row
from baobian.tables.readers.streams import split_lines
from baobian.tables.readers.tsv import TsvReader
from baobian.tables.table import Row, Table
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

_EXCEL_SEP_DIRECTIVE = re.compile(r"sep=([^\r\n\"])(?=[\r\n])")
_DELIMITER_NAMES = {";": "semicolons", "\t": "tabs", "|": "pipes", "，": "full-width commas"}


def read_delimited(name: str, suffix: str, blocks: Iterator[str], options: ReadOptions) -> Table:
    """Read delimited text, or one review per line if neither `suffix` nor the content indicates a table.

    Args:
        name: File name, for messages.
        suffix: The lowercase file extension.
        blocks: The text, in blocks of complete lines.
        options: Overrides for delimiter and header detection.

    Raises:
        BaobianError: If the file is empty, or a row is malformed or over a limit.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    first_block = next(blocks, "")
    delimiter = dialect.parse_delimiter_option(options.delimiter)
    if options.delimiter != "none" and (directive := _EXCEL_SEP_DIRECTIVE.match(first_block)):
        delimiter, first_block = delimiter or directive[1], first_block[directive.end() :]
        first_block = first_block.removeprefix("\r").removeprefix("\n") if options.header_row else first_block
    head = _get_head(first_block, options.header_row)
    if options.delimiter is None and delimiter is None:
        delimiter = dialect.detect_delimiter(head, suffix, options)
        if delimiter in _DELIMITER_NAMES and (delimiter, suffix) != ("\t", ".tsv"):
            log_info(f"The cells of {name} are separated by {_DELIMITER_NAMES[delimiter]}.")
    if delimiter is None:
        return _read_plain_text(name, first_block, blocks, options)
    lines = _LineSource(name, chain([first_block], blocks))
    sample_rows = dialect.parse_sample_rows(head, delimiter)
    header = sample_rows[find_header(sample_rows, options) or 0] if sample_rows else []
    if delimiter == "\t" and header:
        is_all_quoted = any(f'"{cell}"\t' in head or f'\t"{cell}"' in head for cell in header[-2:] if cell)
        tsv_reader = TsvReader(iter(lines), len(header), is_all_quoted)
        return build_table(name, lines.iter_chunks(tsv_reader), options)
    has_leading_spaces = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=has_leading_spaces)
    chunks = lines.iter_chunks(reader, delimiter, accept_ambiguous_quotes=options.delimiter is not None)
    return build_table(name, _merge_excess_cells(chunks, header) if delimiter == "，" else chunks, options)


def _get_head(first_block: str, header_row: int | None) -> str:
    """Return the complete lines from which to detect the dialect. They start at `header_row`, if it is set."""
    if header_row:
        lines = split_lines(first_block)
        with suppress(csv.Error):  # The strict parser reports the error later, with its line number.
            deque(islice(csv.reader(lines), header_row - 1), maxlen=0)
        first_block = "".join(lines)
    head = first_block[: dialect.MAX_HEAD_CHARACTERS]
    return head + next(split_lines(first_block[len(head) :]), "")


def _merge_excess_cells(chunks: Iterator[RowChunk], header: list[str]) -> Iterator[RowChunk]:
    """Rejoin a review that contains the delimiter "，", where the cells after it confirm the alignment."""
    text_indices = [index for index, name in enumerate(header) if get_role(name)]
    for chunk in chunks:
        for row in chunk.rows if len(text_indices) == 1 else ():
            start = text_indices[0]
            end = start + 1 + len(row) - len(header)
            if len(row) > len(header) and not count_free_text_bytes(row[end:]):
                row[start:end] = ["，".join(row[start:end])]
        yield chunk


class _LineSource:
    """Supplies lines to a row parser, and counts their characters to bound the size of rows and chunks."""

    def __init__(self, name: str, blocks: Iterator[str]) -> None:
        self.name = name
        self.blocks = blocks
        self.chunk_characters = self.split_row_count = 0
        # One element per row of the current chunk. Clearing it ends the chunk without a check for each row.
        self.pending_reads: list[Iterator[Row]] = []

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(self._split_block, self.blocks))

    def _split_block(self, block: str) -> Iterator[str]:
        if self.chunk_characters > 2 * limits.MAX_ROW_CHARACTERS:
            raise csv.Error("row larger than limit")
        self.chunk_characters += len(block)
        if self.chunk_characters > 3 * limits.BLOCK_BYTES // 2:
            self.pending_reads.clear()
        return split_lines(block)

    def iter_chunks(
        self, reader: Any, delimiter: str | None = None, accept_ambiguous_quotes: bool = False
    ) -> Iterator[RowChunk]:
        """Group the rows of `reader` into chunks.

        Args:
            reader: A `csv.reader` or `TsvReader` over these lines.
            delimiter: If set, rows that stray quotes merged are split at it.
            accept_ambiguous_quotes: Whether to keep a cell that may be merged rows instead of raising.
        """
        while True:
            chunk = RowChunk(reader.line_num + 1, [])
            self.pending_reads = [reader] * limits.BATCH_ROWS
            try:
                chunk.rows.extend(map(next, self.pending_reads))
            except csv.Error as error:
                raise self._translate_csv_error(error, chunk.get_line_number(len(chunk.rows))) from None
            if not chunk.rows:
                return
            self.chunk_characters = 0
            if delimiter and reader.line_num - chunk.first_line_number >= len(chunk.rows):
                self._split_merged_rows(chunk, delimiter, accept_ambiguous_quotes)
            yield chunk

    def _split_merged_rows(self, chunk: RowChunk, delimiter: str, accept_ambiguous_quotes: bool) -> None:
        # Only a row whose cells contain a row's worth of delimiters can hold another row.
        indices = [
            index
            for index, text in enumerate(map("".join, chunk.rows))
            if ("\n" in text or "\r" in text) and text.count(delimiter) >= len(chunk.rows[index]) - 1
        ]
        for index in reversed(indices):
            try:
                if rows := split_merged_row(chunk.rows[index], delimiter):
                    chunk.rows[index : index + 1] = rows
                    self.split_row_count += 1
                    if self.split_row_count == 1:
                        location = f"Line {chunk.get_line_number(index):,} of {self.name}"
                        log_info(f"{location} has a stray quote, which is read as text.")
            except AmbiguousQuoteError:
                if not accept_ambiguous_quotes:
                    raise BaobianError(
                        f"The quote on line {chunk.get_line_number(index):,} of {self.name} encloses lines "
                        'that look like rows. Double it ("") inside a quoted cell if it is text, or pass '
                        f"{{parameter}} {delimiter!r} to read those lines as one cell.",
                        "delimiter",
                    ) from None

    def _translate_csv_error(self, error: csv.Error, line_number: int) -> BaobianError:
        if "limit" in str(error):
            problem = f"an unclosed quote or over {limits.MAX_ROW_CHARACTERS:,} characters"
        else:
            problem = "an unclosed quote" if "end of data" in str(error) else "an unclosed or stray quote"
        return BaobianError(
            f"The row that starts on line {line_number:,} of {self.name} has {problem}. Close the quote and "
            'double any inside it (""), or set {parameter} to none to read one review per line.',
            "delimiter",
        )


def _read_plain_text(name: str, first_block: str, blocks: Iterator[str], options: ReadOptions) -> Table:
    """Read each non-blank line as a review, except a first line that is a column name."""
    column_name = "text"
    if options.header_row:
        first_block = "".join(islice(split_lines(first_block), options.header_row - 1, None))
    first_line = next(split_lines(first_block), "")
    if options.header_row and not first_line.strip():
        raise create_header_row_error(name, options.header_row)
    if options.header_row or (options.header_row is None and find_named_header([[first_line]], options) == 0):
        column_name, first_block = first_line.rstrip("\r\n"), first_block[len(first_line) :]

    def iter_batches() -> Iterator[list[Row]]:
        blank_count = 0
        for block in chain([first_block], blocks):
            for lines in batched(split_lines(block), limits.BATCH_ROWS, strict=False):
                rows = [[line.rstrip("\r\n")] for line in lines if not line.isspace()]
                blank_count += len(lines) - len(rows)
                if rows:
                    yield rows
        log_skipped_rows(name, Counter({"blank row": blank_count}))

    return Table(name, [column_name], iter_batches())
