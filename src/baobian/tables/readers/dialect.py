"""Detection of whether a text file is delimited, and of its delimiter."""

import csv
from itertools import islice

from baobian.tables.detection.column_names import is_number_or_date, normalize_column_name
from baobian.tables.detection.header import (
    MAX_TITLE_ROWS,
    count_known_names,
    find_header,
    find_named_header,
    get_modal_width,
)
from baobian.tables.options import ReadOptions
from baobian.tables.polarity import SENTIMENT_CLASS_NAMES
from baobian.tables.readers.row_filter import sample_nonblank_rows
from baobian.tables.readers.streams import split_lines
from baobian.utils.errors import BaobianError

MAX_HEAD_CHARACTERS = 16_384
_SINGLE_COLUMN_DELIMITER = "\udfff"  # A lone surrogate, which decoded text never contains.
_DELIMITER_ALIASES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}


def parse_delimiter_option(option_value: str | None) -> str | None:
    """Return the character that `ReadOptions.delimiter` denotes, or None if it is None or "none".

    Raises:
        BaobianError: If `option_value` is neither an alias nor one valid character.
    """
    if option_value is None or option_value == "none":
        return None
    delimiter = _DELIMITER_ALIASES.get(option_value, option_value)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise BaobianError(f"{option_value!r} cannot be a delimiter. Pass one character, tab or none.")
    return delimiter


def parse_sample_rows(head: str, delimiter: str) -> list[list[str]]:
    """Return the first non-blank rows of `head`, parsed leniently, or no rows if parsing fails."""
    try:
        return list(sample_nonblank_rows(list(csv.reader(split_lines(head), delimiter=delimiter))).values())
    except csv.Error:  # The strict parser reports the error later, with its line number.
        return []


def detect_delimiter(head: str, suffix: str, options: ReadOptions) -> str | None:
    """Detect the delimiter among comma, tab, semicolon, pipe and full-width comma.

    Args:
        head: The first lines of the file.
        suffix: The lowercase file extension.
        options: Its column names help to identify the header.

    Returns:
        The delimiter; an unused character for single-column CSV; or None for one review per line.
    """
    has_table_suffix = suffix in (".csv", ".tsv", ".xls", ".xlsx")
    first_line = next(split_lines(head), "")
    names = first_line.split(",")
    is_unambiguous = has_table_suffix and set(first_line).isdisjoint("\t;|，")
    if is_unambiguous and count_known_names(names) > 1 and find_named_header([names], options) == 0:
        return ","  # The common case needs no trial parse.
    samples = {delimiter: parse_sample_rows(head, delimiter) for delimiter in ",\t;|，"}
    # A recognized header takes precedence, regardless of the commas inside the reviews.
    header_widths = {}
    for delimiter, rows in samples.items():
        if not rows or (delimiter != "," and delimiter not in head):
            continue
        has_header = options.header_row or find_named_header(rows, options) is not None
        if not has_header or (index := find_header(rows, options)) is None:
            continue
        width = len(rows[index])
        if delimiter == "，":  # Reviews contain it, so only the header is reliable: "评论，很好" is not one.
            is_uniform = len(rows) > index + 2 and set(map(len, rows[index:])) == {width}
            is_plausible = is_uniform or count_known_names(rows[index]) > 1
        else:
            is_plausible = has_table_suffix or get_modal_width(rows[index:]) == width > 1
        if is_plausible:
            header_widths[delimiter] = width
    if max(header_widths.values(), default=0) > 1:
        return max(header_widths, key=header_widths.__getitem__)
    if suffix == ".tsv":
        return "\t"
    if header_widths:
        return _SINGLE_COLUMN_DELIMITER
    for delimiter, rows in samples.items():
        if rows and delimiter in head:
            rows = rows[find_header(rows, options) or 0 :]
        is_rectangular = len(set(map(len, rows))) == 1 and len(rows[0]) > 1
        if is_rectangular and (delimiter == "\t" or _has_number_or_label_column(rows)):
            return delimiter
    del samples["，"]
    return _sniff_delimiter(head, samples) if has_table_suffix else None


def _has_number_or_label_column(rows: list[list[str]]) -> bool:
    """Distinguish a table from plain-text reviews that all have the same number of commas."""
    return len(rows) > 2 and any(
        all(map(is_number_or_date, cells)) or set(map(normalize_column_name, cells)) <= SENTIMENT_CLASS_NAMES
        for cells in zip(*rows[1:], strict=True)
    )


def _is_free_text(rows: list[list[str]]) -> bool:
    """Return whether the delimiter that produced `rows` is rare, or is always followed by a space."""
    return get_modal_width(rows) == 1 or all(cell.startswith(" ") for row in rows for cell in row[1:])


def _sniff_delimiter(head: str, samples: dict[str, list[list[str]]]) -> str:
    candidates = [delimiter for delimiter, rows in samples.items() if not (rows and _is_free_text(rows))]
    if not candidates:
        return _SINGLE_COLUMN_DELIMITER
    from clevercsv import Detector

    lines = islice(split_lines(head[:MAX_HEAD_CHARACTERS]), 2 * MAX_TITLE_ROWS)
    dialect = Detector().detect("".join(lines).replace("\0", ""), delimiters=candidates)  # It fails on NUL.
    return dialect.delimiter if dialect and dialect.delimiter in candidates else candidates[0]
