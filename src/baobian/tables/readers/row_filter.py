"""Construction of a `Table` from raw rows, without titles, blank rows, repeated headers and footers."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from baobian.tables import limits
from baobian.tables.detection.column_names import KNOWN_NAMES
from baobian.tables.detection.header import count_subheader_rows, find_header, get_modal_width
from baobian.tables.options import ReadOptions
from baobian.tables.readers.footers import TOTAL_INITIALS, FooterDetector, may_be_total
from baobian.tables.readers.streams import count_lines
from baobian.tables.table import Row, Table, check_column_count, format_cell, format_count, quote_value
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

_HEADER_PADDING = ' \t\r\n\u3000\xa0\ufeff"'  # In concatenated files, a header keeps its byte order mark and quotes.
_MAX_FOOTER_ROWS = 30
_MAX_TOTAL_CELL_LENGTH = 28


class RowChunk(NamedTuple):
    """Consecutive unfiltered rows, and the 1-based line number of the first. A blank line has no cells."""

    first_line_number: int
    rows: list[Row]

    def get_line_number(self, row_index: int) -> int:
        """Return the line on which the row at `row_index` starts, counting line breaks inside cells."""
        line_breaks = sum(count_lines(format_cell(cell)) for row in self.rows[:row_index] for cell in row)
        return self.first_line_number + row_index + line_breaks


def sample_nonblank_rows(rows: list[Row]) -> dict[int, list[str]]:
    """Return up to `limits.SAMPLE_ROWS` non-blank rows as strings, keyed by their index in `rows`."""
    string_rows = enumerate(list(map(format_cell, row[: limits.MAX_COLUMNS + 1])) for row in rows)
    nonblank_rows = ((index, row) for index, row in string_rows if "".join(row).strip())
    return dict(islice(nonblank_rows, limits.SAMPLE_ROWS))


def build_table(name: str, chunks: Iterator[RowChunk], options: ReadOptions) -> Table:
    """Detect the header, and return a table that streams the data rows.

    Args:
        name: File name, for messages.
        chunks: All rows of a worksheet or a delimited file.
        options: Its `header_row` selects the header, and its column names help to detect it.

    Raises:
        BaobianError: If all rows are blank, there are too many columns, or a row has excess cells.
    """
    if options.header_row:
        chunks = _skip_to_row(name, chunks, options.header_row)
    blank_count = 0
    for first_chunk in chunks:
        if nonblank_rows := sample_nonblank_rows(first_chunk.rows):
            break
        blank_count += len(first_chunk.rows)
    else:
        raise BaobianError(f"{name} is empty. Check the export.")
    head = list(nonblank_rows.values())
    check_column_count(name, max(map(len, head)))
    header_index = find_header(head, options)
    if header_index is None:
        width = get_modal_width(head)
        columns = ["text"] if width == 1 else [f"column_{index + 1}" for index in range(width)]
        if options.header_row is None:
            hint = "If it has one, pass its row number as {parameter}."
            log_info(f"{name} seems to have no header, so its first row is data. {hint}", "header_row")
        row_filter = _RowFilter(name, width, [], head)
    else:
        columns = head[header_index]
        subheader_count = count_subheader_rows(columns, head[header_index + 1 :])
        last_index = header_index + subheader_count
        row_filter = _RowFilter(name, len(columns), head[: header_index + 1], head[last_index + 1 :])
        row_filter.skipped_counts["subheader row"] += subheader_count
        data_start = list(nonblank_rows)[last_index] + 1
        blank_count += data_start - last_index - 1
        first_chunk = RowChunk(first_chunk.get_line_number(data_start), first_chunk.rows[data_start:])
        if header_index:
            title_count, title = format_count(header_index, "title row"), " ".join(head[0]).strip()
            log_info(f"Skipped {title_count} above the header of {name}, from {quote_value(title)}.")
    row_filter.skipped_counts["blank row"] += blank_count
    return Table(name, columns, row_filter.iter_batches(chain([first_chunk], chunks)))


def log_skipped_rows(name: str, counts: Counter[str]) -> None:
    """Log the nonzero `counts` of rows skipped in the file `name`, keyed by a singular noun."""
    if descriptions := [format_count(count, row_type) for row_type, count in counts.items() if count]:
        log_info(f"Skipped in {name}: {', '.join(descriptions)}.")


def _skip_to_row(name: str, chunks: Iterator[RowChunk], row_number: int) -> Iterator[RowChunk]:
    """Yield `chunks` from the 1-based `row_number` on. Raise if that row is blank or absent."""
    index = row_number - 1
    for chunk in chunks:
        if index < len(chunk.rows):
            if not sample_nonblank_rows(chunk.rows[index : index + 1]):
                break
            yield RowChunk(chunk.get_line_number(index), chunk.rows[index:])
            yield from chunks
            return
        index -= len(chunk.rows)
    raise create_header_row_error(name, row_number)


def create_header_row_error(name: str, row_number: int) -> BaobianError:
    """Return the error for a `header_row` of `row_number` that is blank or absent in the file `name`."""
    message = f"Row {row_number:,} of {name} is blank or absent. Set {{parameter}} to the row of column names."
    return BaobianError(message, "header_row")


def _normalize_header(cells: list[str]) -> list[str]:
    return [cell.strip(_HEADER_PADDING).lower() for cell in cells]


class _RowFilter:
    """Drops blank rows, repeats of `header_rows` (titles and header), totals and footers.

    The other rows are modified in place: padded to `width`, and re-ordered after a permuted header.
    """

    def __init__(self, name: str, width: int, header_rows: list[list[str]], sample: list[list[str]]) -> None:
        self.name = name
        self.width = width
        self.header_rows = [list(filter(None, _normalize_header(row))) for row in header_rows]
        self.column_keys = _normalize_header(header_rows[-1]) if header_rows else []
        self.footer_detector = FooterDetector(width, sample)
        self.skipped_counts: Counter[str] = Counter()
        self.source_indices: list[int | None] | None = None  # Of each column, under the latest header.
        self.source_width = width
        first_cells = {row[0] for row in self.header_rows if row}
        self.header_keys = {"", *first_cells, *self.column_keys, *(KNOWN_NAMES if header_rows else ())}
        initials = {key[:1] for key in self.header_keys}.union(TOTAL_INITIALS, _HEADER_PADDING)
        self.irregular_initials = initials.union(map(str.upper, initials))
        self.max_key_length = max(_MAX_TOTAL_CELL_LENGTH, *map(len, self.header_keys)) + 6

    def iter_batches(self, chunks: Iterator[RowChunk]) -> Iterator[list[Row]]:
        batch_size = limits.compute_rows_per_batch(self.width)
        footer_rows: list[Row] = []  # Withheld until a later data row shows that they are not a footer.
        for chunk in chunks:
            for start in range(0, len(chunk.rows), batch_size):
                rows = footer_rows + self._filter_rows(chunk, start, start + batch_size)
                end = len(rows)
                while end and self.footer_detector.is_footer_row(list(map(format_cell, rows[end - 1]))):
                    end -= 1
                    if len(rows) - end > _MAX_FOOTER_ROWS:
                        end = len(rows)
                        break
                footer_rows = rows[end:]
                del rows[end:]
                if rows:
                    yield rows
        self.skipped_counts["footer row"] += len(footer_rows)
        log_skipped_rows(self.name, self.skipped_counts)

    def _filter_rows(self, chunk: RowChunk, start: int, end: int) -> list[Row]:
        rows = chunk.rows[start:end]
        if self.source_indices is None:
            irregular_indices = self._find_irregular_rows(rows)
            if not irregular_indices:
                return rows
            for index in irregular_indices:
                rows[index] = self._normalize_row(chunk, start + index)
                if self.source_indices is not None:
                    remaining_rows = self._filter_rows(chunk, start + index + 1, end)
                    return [*filter(None, rows[:index]), *remaining_rows]
            return list(filter(None, rows))
        return list(filter(None, (self._normalize_row(chunk, start + index) for index in range(len(rows)))))

    def _find_irregular_rows(self, rows: list[Row]) -> list[int]:
        """Return the indices of rows that need a full check, based on their length and first cell only."""
        width, initials, is_irregular = self.width, self.irregular_initials, self._is_irregular_cell
        return [
            index
            for index, row in enumerate(rows)
            if len(row) != width or ((cell := str(row[0]))[:1] in initials and is_irregular(cell))
        ]

    def _is_irregular_cell(self, cell: str) -> bool:
        if len(cell) > self.max_key_length:
            return cell.isspace()
        key = cell.strip(_HEADER_PADDING).lower()
        return key in self.header_keys or (key[0] in TOTAL_INITIALS and may_be_total(key))

    def _normalize_row(self, chunk: RowChunk, row_index: int) -> Row:
        """Return the row with one cell per column, or an empty list if it is not a data row."""
        row = chunk.rows[row_index]
        cells = list(map(format_cell, row))
        if row_type := self._classify_non_data_row(cells, chunk, row_index):
            self.skipped_counts[row_type] += 1
            return []
        width = self.source_width
        if "".join(cells[width:]).strip():
            raise BaobianError(
                f"Line {chunk.get_line_number(row_index):,} of {self.name} has {len(row):,} cells, but the "
                f"table has {format_count(width, 'column')}. Quote text that contains the delimiter, "
                "or pass {parameter} (none reads one review per line).",
                "delimiter",
            )
        row[width:] = []
        row += [""] * (width - len(row))
        if self.source_indices is not None:
            row[:] = ["" if index is None else row[index] for index in self.source_indices]
        return row

    def _classify_non_data_row(self, row: list[str], chunk: RowChunk, row_index: int) -> str | None:
        if not "".join(row).strip():
            # In a single-column file, a quoted empty string is an empty review.
            return None if self.width == 1 and row == [""] else "blank row"
        keys = _normalize_header(row)
        names = list(filter(None, keys))
        if names in self.header_rows:
            if names == self.header_rows[-1]:
                self.source_indices, self.source_width = None, self.width
            return "repeated header"
        shared_count = len(set(names).intersection(self.column_keys))
        if shared_count > 1 and 2 * shared_count > len(names):
            self._align_columns(keys, f"Line {chunk.get_line_number(row_index):,} of {self.name}")
            return "repeated header"
        return "totals row" if self.footer_detector.is_totals_row(row) else None

    def _align_columns(self, keys: list[str], location: str) -> None:
        """Map the columns of a later header, whose normalized names are `keys`, to those of the first."""
        names = list(filter(None, keys))
        for name in names:
            if name not in self.column_keys or names.count(name) > 1:
                raise BaobianError(
                    f"{location} is a second header, whose column {quote_value(name)} has no unique match in "
                    "the first. Split the file at that line, or give both parts the same columns."
                )
        self.source_indices = [keys.index(key) if key in keys else None for key in self.column_keys]
        self.source_width = len(keys)
