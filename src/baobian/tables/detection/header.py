"""Detection of the header row. An ambiguous row is treated as data, so that no review is dropped."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

from baobian.tables.detection import column_names
from baobian.tables.detection.column_names import KNOWN_NAMES, is_number_or_date, normalize_column_name
from baobian.tables.detection.roles import get_role, guess_role, has_review_word
from baobian.tables.options import ReadOptions
from baobian.tables.polarity import SENTIMENT_CLASS_NAMES
from baobian.tables.rating_notation import is_unrated
from baobian.tables.reviews import Role
from baobian.text.missing import is_missing_text

MAX_TITLE_ROWS = 30
_MAX_TITLE_ROWS_ABOVE_WEAK_HEADER = 3
_SENTENCE_PATTERN = re.compile(r"[，。！!；…]|\.\s*$|.{41}", re.DOTALL)
_LONG_NAME_PATTERN = re.compile(r"[\w./-]*\w|[^。！!]*[?？]", re.ASCII)
_SUBHEADER_PREFIXES = '{"ImportId"', "Open-Ended Response"  # Of Qualtrics and SurveyMonkey.
_DIGIT_PATTERN = re.compile(r"\d")


def find_header(rows: list[list[str]], options: ReadOptions) -> int | None:
    """Find the header by its column names, or else by its contrast with the rows below it.

    Args:
        rows: The first non-blank rows of a file; at least one.
        options: Its `text_column` and `label_column` count as known column names. If its `header_row`
            is set, `rows` must start at that row.

    Returns:
        The header's index in `rows`, or None if there is no header. Earlier rows are titles.
    """
    if options.header_row is not None:
        return 0 if options.header_row else None
    header_index = find_named_header(rows, options)
    if header_index is None:
        return 0 if count_subheader_rows(rows[0], rows[1:]) else _find_header_by_content(rows)
    if _count_nonblank(rows[header_index]) == 1:  # "Reviews" can be a title above a multi-column header.
        index = _find_header_by_content(rows)
        if index and index > header_index and count_known_names(rows[index]):
            return index
    return header_index


def find_named_header(rows: list[list[str]], options: ReadOptions) -> int | None:
    """Find the row that contains a common name of a text column, or a column name from `options`.

    Args:
        rows: The first non-blank rows of a file.
        options: Its `text_column` and `label_column` count as known column names.

    Returns:
        The index of the candidate row with the most known names, or None if there is no candidate.
    """
    option_values = filter(None, (*options.text_columns, options.label_column))
    requested_names = {normalize_column_name(name) for name in option_values if not name.isdecimal()}
    ranks = {}
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        keys = set(map(normalize_column_name, row))
        known_count = len(keys & (KNOWN_NAMES | requested_names))
        has_text_name = not keys.isdisjoint(column_names.TEXT_NAMES | requested_names)
        if len(row) > 1 and not any(map(_is_data_value, row)):
            roles = {get_role(cell) for cell in row if not _is_sentence(cell)} - {None, Role.TITLE}
            known_count += len(roles - {Role.BODY})
            has_text_name |= len(roles) > 1
        if has_text_name and (known_count > 1 or _is_plausible_header(rows, index)):
            ranks[index] = known_count, _count_nonblank(row)
    return max(ranks, key=ranks.__getitem__, default=None)


def count_subheader_rows(header: list[str], rows: list[list[str]]) -> int:
    """Return how many of the first `rows` describe the columns of `header`, as in a survey tool's export."""

    def is_subheader(row: list[str]) -> bool:
        if any(cell.startswith(_SUBHEADER_PREFIXES) for cell in row):
            return True
        # Qualtrics repeats `StartDate` as "Start Date", and `Q1` as its question.
        keys = [tuple(map(normalize_column_name, cells)) for cells in zip(header, row, strict=False)]
        return ("startdate", "startdate") in keys and header != row

    return len(list(takewhile(is_subheader, rows[:2])))


def get_modal_width(rows: list[list[str]]) -> int:
    """Return the most frequent length of `rows`, and the largest of them in a tie."""
    return _compute_mode(map(len, rows))


def _compute_mode(values: Iterable[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def _count_nonblank(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def count_known_names(row: list[str]) -> int:
    """Return the number of distinct cells of `row` that are common column names."""
    return len(KNOWN_NAMES.intersection(map(normalize_column_name, row)))


def _is_plausible_header(rows: list[list[str]], index: int) -> bool:
    """Return whether a row with one known name is a header, and not a review whose text is "comment"."""
    row, is_near_top = rows[index], index <= _MAX_TITLE_ROWS_ABOVE_WEAK_HEADER
    if index == 0:
        return True
    if any(map(_is_data_value, row)):
        return False
    if _count_nonblank(row) == 1:
        return is_near_top and (len(row) == 1 or max(map(_count_nonblank, rows[index:])) == 1)
    is_narrower = [_count_nonblank(title) < _count_nonblank(row) for title in rows[:index]]
    return all(is_narrower) or (is_near_top and any(is_narrower) and _is_header_of(row, rows[index + 1 :]))


def _is_data_value(cell: str) -> bool:
    return is_number_or_date(cell) or normalize_column_name(cell) in SENTIMENT_CLASS_NAMES


def _find_header_by_content(rows: list[list[str]]) -> int | None:
    widths = list(map(_count_nonblank, rows))
    if max(widths) == 1:
        return 0 if normalize_column_name(rows[0][0]) in column_names.AMBIGUOUS_TEXT_NAMES else None
    data_width = max(_compute_mode(widths), 2)
    for index, width in enumerate(widths[:MAX_TITLE_ROWS]):
        row, body = rows[index], rows[index + 1 :]
        if _is_key_value_row(row):
            continue
        if 2 * width > data_width and _is_header_of(row, body, has_titles=index > 0):
            # A row of group captions can be above the column names.
            is_caption_row = width < data_width and body and widths[index + 1] > width
            return index + 1 if is_caption_row and _is_header_of(body[0], body[1:]) else index
        if width >= data_width and not (body and count_known_names(body[0]) > 1):
            break
    return None


def _is_key_value_row(row: list[str]) -> bool:
    """Return whether `row` is a preamble such as "Author:", "Wang", "Date:", "2024-01-05"."""
    cells = [cell.strip() for cell in row if cell.strip()]
    is_key = [cell.endswith((":", "：")) for cell in cells]
    return (is_key[0] and not all(is_key)) or all("：" in cell[:8] and len(cell) < 30 for cell in cells)


def _is_sentence(cell: str) -> bool:
    """Return whether `cell` is prose. Survey questions and snake_case names are long, but are column names."""
    return bool(_SENTENCE_PATTERN.search(cell)) and not _LONG_NAME_PATTERN.fullmatch(cell.strip())


def _is_header_of(row: list[str], body: list[list[str]], has_titles: bool = False) -> bool:
    if any(map(is_number_or_date, row)):
        return False
    has_class_name = any(map(_is_data_value, row))
    if count_known_names(row) > 1 and not has_class_name:
        return True
    columns = [
        (cell.strip(), [value for cells in body if index < len(cells) and (value := cells[index].strip())])
        for index, cell in enumerate(row)
    ]
    # "Positive" and a survey's prompts are column names only beside the name of a typed column.
    if has_class_name or any(map(_is_sentence, row)):
        return all(cell for cell, values in columns if values) and any(_is_typed_column(*column) for column in columns)
    if any(_is_column_name(cell, values) for cell, values in columns):
        return True
    # One short review above long ones is insufficient evidence, unless titles precede it or it names reviews.
    contrast_count = sum(_has_other_shape(cell, values) for cell, values in columns)
    has_keywords = any(map(has_review_word, row)) or all(get_role(cell) or guess_role(cell) for cell in row)
    return contrast_count + (has_titles or has_keywords) > 1


def _is_typed_column(cell: str, values: list[str]) -> bool:
    """Return whether `cell` is a short name above numbers, dates or class labels."""
    is_name = not (is_missing_text(cell) or is_unrated(cell) or _is_sentence(cell) or _DIGIT_PATTERN.search(cell))
    return is_name and not _is_data_value(cell) and len(values) > 1 and all(map(_is_data_value, values))


def _is_column_name(cell: str, values: list[str]) -> bool:
    """Return whether `cell` is absent from `values`, and is a known name or heads numbers or categories."""
    counts = Counter(values)
    if not counts or cell in counts or column_names.is_blank(cell):
        return False
    if count_known_names([cell]) or 10 * sum(map(_is_data_value, values)) >= 8 * counts.total():
        return True
    is_categorical = 1 < len(counts) <= 10 and min(counts.values()) > 1
    return is_categorical and not any(map(_SENTENCE_PATTERN.search, counts))


def _has_other_shape(cell: str, values: list[str]) -> bool:
    """Return whether `cell` lacks the digits or the sentence form that most `values` have."""
    if not cell or len(values) < 2 or cell in values:
        return False
    if not _DIGIT_PATTERN.search(cell) and all(map(_DIGIT_PATTERN.search, values)):
        return True
    return 2 * sum(_is_sentence(value) or len(value) > 2 * len(cell) for value in values) > len(values)
