"""Recognition of the summary and note rows that exports append to their data."""

import re
from functools import cached_property

from baobian.tables.detection.column_names import (
    count_free_text_bytes,
    is_number_or_date,
    is_record_id,
)
from baobian.text.missing import is_missing_text

_TOTAL_WORD = r"(?:(?:grand |sub-?)?totals?|sum|[合总小共]\s?计|[合總小]計|汇总)"
_ROW_UNIT = r"(?:[条條行](?:记录|评论|评价|数据)?|rows|records|reviews)"
_TOTAL_PATTERN = re.compile(rf"{_TOTAL_WORD}\s*[:：]?", re.IGNORECASE)
_ROW_COUNT_PATTERN = re.compile(rf"(?:{_TOTAL_WORD}[:：]?|共)?\s*\d[\d,]*\s*{_ROW_UNIT}", re.IGNORECASE)
_STATISTIC_PATTERN = re.compile(
    rf"(?:{_TOTAL_WORD}|average|avg|mean|median|count|minimum|maximum|平均|均值|中位数|最[大小高低]|[总计]数|好评率)"
    r"\.?\s*(?:ratings?|scores?|stars|reviews|rows|评?分|值|数|星级)?\s*(?:[:：]\s*[\d.,%]*)?",
    re.IGNORECASE,
)
_NOTE_PATTERN = re.compile(
    r"(?:(?:导出|打印|制表|生成|统计|下载)(?:时间|日期|人|范围)|数据(?:来源|截至))\s*(?:[:：].*)?"
    r"|(?:report |data )?(?:export(?:ed)?|generated|printed|downloaded)"
    r"(?:(?: (?:on|at|by|from|time|date))?\s*:.*| (?:on|at) .{0,12}\d{4}.{0,20}| (?:on|at|by|time|date))"
    r"|page \d+ of \d+|第\s*\d+\s*页.{0,12}|\(?\d+ rows?(?: affected)?\)?|[-* ]*end of (?:report|file|data)[-* ]*",
    re.IGNORECASE,
)
TOTAL_INITIALS = frozenset("gst合总小共總汇")  # Of the lowercase matches of `may_be_total`.
_FRACTION_PATTERN = re.compile(r"\d+[.,]0*[1-9]\d*")
_MIN_TYPED_FRACTION = 0.8


def may_be_total(cell: str) -> bool:
    """Return whether `cell`, which is stripped, can be the label of a totals row."""
    return bool(_TOTAL_PATTERN.fullmatch(cell) or _ROW_COUNT_PATTERN.fullmatch(cell))


class FooterDetector:
    """Distinguishes summary and note rows from data by comparing them with a sample of the table.

    Args:
        width: Number of columns.
        sample: The first rows below the header, as strings.
    """

    def __init__(self, width: int, sample: list[list[str]]) -> None:
        self._width = width
        self._sample = sample

    def is_totals_row(self, row: list[str]) -> bool:
        """Return whether the non-blank `row` is a total, which can occur anywhere in a table."""
        if not self._resembles_totals(row):
            return False
        # Data rows can contain the first cell (a brand named Total) or all other cells (the review "Total").
        is_in_sample = [cell in values for cell, values in zip(row, self._column_values, strict=False)]
        return not (is_in_sample[0] or (len(is_in_sample) == self._width > 1 and all(is_in_sample[1:])))

    def is_footer_row(self, row: list[str]) -> bool:
        """Return whether `row` is a statistic or a note, provided that no data row follows it."""
        cells = [(index, cell.strip()) for index, cell in enumerate(row) if cell.strip()]
        if not cells:
            return False
        label_index, label = next((item for item in cells if not _is_summary_value(item[1])), cells[0])
        others = [item for item in cells if item[0] != label_index]
        if _NOTE_PATTERN.fullmatch(label):
            is_complete_review_row = label_index == self._text_index and len(cells) == self._width > 1
            return not is_complete_review_row or any(colon in label for colon in ":：")
        if self._width == 1 or not all(_is_summary_value(cell) for _, cell in others):
            return False
        if not others and len(label) > 2 and not label.strip("-=_`"):  # A horizontal rule.
            return True
        is_statistic = _STATISTIC_PATTERN.fullmatch(label) is not None
        if _ROW_COUNT_PATTERN.fullmatch(label) or (is_statistic and label_index != self._text_index):
            return sum(other[label_index : label_index + 1] == [label] for other in self._sample) < 2
        if label_index == self._text_index:  # "Average" with three stars is a review.
            return is_statistic and any(
                _FRACTION_PATTERN.fullmatch(cell) and self._has_only_integers(index) for index, cell in others
            )
        # Any other label must be words in a first column of numbers, dates or IDs.
        is_words = not any(map(str.isdecimal, label)) or (not others and len(label.split()) > 2)
        return is_words and label_index == 0 and not is_missing_text(label) and self._is_typed_column(0)

    def _resembles_totals(self, row: list[str]) -> bool:
        label, *other_cells = (cell.strip() for cell in row if cell.strip())
        has_total_word = self._width > 1 and _TOTAL_PATTERN.fullmatch(label)
        has_row_count = not label[0].isdecimal() and _ROW_COUNT_PATTERN.fullmatch(label)
        return bool(has_total_word or has_row_count) and all(map(_is_summary_value, other_cells))

    def _has_only_integers(self, column_index: int) -> bool:
        values = self._get_leading_values(column_index)
        return bool(values) and all(map(str.isdecimal, values))

    def _is_typed_column(self, column_index: int) -> bool:
        values = self._get_leading_values(column_index)
        typed_count = sum(bool(is_number_or_date(value) or is_record_id(value)) for value in values)
        return len(values) > 1 and typed_count >= _MIN_TYPED_FRACTION * len(values)

    def _get_leading_values(self, column_index: int) -> list[str]:
        """Return a column's non-blank cells in the sample rows that cannot be footers."""
        return [
            row[column_index].strip()
            for row in self._sample
            if len(row) > max(column_index, self._text_index)
            and row[column_index].strip()
            and not _is_summary_value(row[self._text_index].strip())
            and not _STATISTIC_PATTERN.fullmatch(row[self._text_index].strip())
        ]

    @cached_property
    def _column_values(self) -> list[set[str]]:
        rows = [row for row in self._sample if len(row) == self._width and not self._resembles_totals(row)]
        return [{row[index] for row in rows} - {""} for index in range(self._width)]

    @cached_property
    def _text_index(self) -> int:
        """The column with the most free text among the rows that are mostly filled and have no statistic."""
        rows = [row for row in self._sample[:100] if len(row) == self._width]
        rows = [
            row for row in rows if 2 * row.count("") < self._width and not any(map(_STATISTIC_PATTERN.fullmatch, row))
        ] or rows
        return max(range(self._width), key=lambda index: count_free_text_bytes([row[index] for row in rows]))


def _is_summary_value(cell: str) -> bool:
    return bool(is_number_or_date(cell) or _ROW_COUNT_PATTERN.fullmatch(cell) or not cell.strip("-—/"))
