"""Parsing of date cells. A date is represented by its `date.toordinal()` value, and 0 means no date."""

import re
import unicodedata
from datetime import date
from functools import lru_cache
from itertools import combinations, compress

import numpy as np

from baobian.tables.detection.column_names import is_blank
from baobian.tables.table import quote_value
from baobian.utils.array_types import BoolArray, Int32Array
from baobian.utils.errors import BaobianError

DATE_ORDERS = ("dmy", "mdy", "ymd")
type DateCandidates = tuple[int, ...]  # One ordinal per element of `DATE_ORDERS`.

_ORDER_DESCRIPTIONS = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
_MIN_YEAR, _MAX_YEAR = 1980, 2079  # A date outside this range is a typo or a database's null sentinel.
_EXCEL_EPOCH, _UNIX_EPOCH = date(1899, 12, 30).toordinal(), date(1970, 1, 1).toordinal()
_MAX_CELL_LENGTH = 100
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_CHINESE_DIGIT_TRANSLATION = str.maketrans("零〇一二三四五六七八九", "00123456789")

_TIME_OF_DAY = re.compile(r"(?<![0-9])[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[-+][0-9]{2}:?[0-9]{2}\b)?")
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(?:(\d\d)(?:[t ]?\d{4}(?:\d\d)?z?)?)?(?:\.0)?")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_YEAR_FIRST = re.compile(r"(?<![\w./-])(\d{4}) ?[-/. ] ?(\d\d?) ?[-/. ] ?(\d\d?)(?![\d/-])", re.ASCII)
_YEAR_LAST = re.compile(r"(?<![\w./-])(\d\d?) ?[-/. ] ?(\d\d?) ?[-/., ] ?(\d{4}|\d\d)(?![\d/-])", re.ASCII)
_CHINESE_DATE = re.compile(r"(?<!\d)(\d{4}|\d\d) ?年 ?(\d\d?) ?月(?: ?(\d\d?)(?!\d))?")
_YEAR_AND_MONTH = re.compile(r"(\d{4})[-/](\d\d?)|(\d\d?)[-/](\d{4})")
_CHINESE_TENS = re.compile(r"(\d?)十(\d?)")


class DateColumnParser:
    """Parses a date column in batches, and infers its date order after the last batch.

    Args:
        name: Column name, for messages.
        order: One of `DATE_ORDERS`, or None to infer it.

    Attributes:
        parsed_count: Number of cells parsed as dates.
        invalid_count: Number of non-blank cells that are not dates.
        first_invalid_cell: The first such cell, or None.

    Raises:
        BaobianError: If `order` is invalid.
    """

    def __init__(self, name: str, order: str | None = None) -> None:
        if order not in (None, *DATE_ORDERS):
            raise BaobianError(f"{{parameter}} is {order!r}. Pass dmy, mdy or ymd.", "date_order")
        self.name = name
        self.parsed_count = self.invalid_count = self._row_count = 0
        self.first_invalid_cell: str | None = None
        self._order = order
        self._counterexamples: dict[str, str] = {}  # Per order, a cell that only other orders can parse.
        self._ambiguous_cells: dict[tuple[str, str], str] = {}  # Per pair of orders, a cell where they differ.

    def parse_batch(self, cells: list[str]) -> Int32Array:
        """Return the ordinals of the next `cells`, with shape `(len(cells), len(DATE_ORDERS))`."""
        ordinals = np.array(list(map(parse_date_candidates, cells)), np.int32).reshape(-1, len(DATE_ORDERS))
        ordinals_by_order = dict(zip(DATE_ORDERS, ordinals.T, strict=True))
        is_parsed = ordinals_by_order[self._order] > 0 if self._order else ordinals.any(axis=1)
        invalid_cells = [cell for cell in compress(cells, (~is_parsed).tolist()) if not is_blank(cell)]
        self.parsed_count += int(is_parsed.sum())
        self.invalid_count += len(invalid_cells)
        self.first_invalid_cell = self.first_invalid_cell or next(iter(invalid_cells), None)

        def describe_first_cell(mask: BoolArray) -> str:
            return f"{quote_value(cells[mask.argmax()])} in data row {self._row_count + mask.argmax() + 1:,}"

        for order in DATE_ORDERS:
            if (mask := is_parsed & (ordinals_by_order[order] == 0)).any():
                self._counterexamples.setdefault(order, describe_first_cell(mask))
        for first, second in combinations(DATE_ORDERS, 2):
            if (mask := ordinals_by_order[first] != ordinals_by_order[second]).any():
                self._ambiguous_cells.setdefault((first, second), describe_first_cell(mask))
        self._row_count += len(cells)
        return ordinals

    def resolve_order_index(self) -> int:
        """Return the index in `DATE_ORDERS` of the order that fits all cells parsed so far.

        Raises:
            BaobianError: If no order fits, or several fit and yield different dates.
        """
        if self._order:
            return DATE_ORDERS.index(self._order)
        orders = [order for order in DATE_ORDERS if order not in self._counterexamples]
        if not orders:
            raise BaobianError(
                f"The dates in {quote_value(self.name)} are in mixed orders: {self._counterexamples['dmy']} "
                f"cannot be day-first, and {self._counterexamples['mdy']} cannot be month-first. "
                "Fix them, or set {parameter} to dmy or mdy.",
                "date_order",
            )
        for order_pair, cell in self._ambiguous_cells.items():
            if set(order_pair) <= set(orders):
                descriptions = " or ".join(_ORDER_DESCRIPTIONS[order] for order in orders)
                problem = f"The dates in {quote_value(self.name)}, such as {cell}, could be {descriptions}."
                raise BaobianError(f"{problem} Set {{parameter}} to {' or '.join(orders)}.", "date_order")
        return DATE_ORDERS.index(orders[0])


def is_unambiguous_date(cell: str) -> bool:
    """Return whether `cell` can only be a date: 44418 can also be a price, and 8.10.21 a version."""
    has_explicit_year = bool(re.search(r"\d{4}|年", cell))
    return has_explicit_year and any(parse_date_candidates(cell)) and not _NUMBER.fullmatch(cell)


def parse_date_candidates(cell: str) -> DateCandidates:
    """Return the ordinal of `cell` under each of `DATE_ORDERS`, ignoring any time of day and time zone.

    >>> [str(date.fromordinal(ordinal)) for ordinal in parse_date_candidates("03/04/2021 7:30") if ordinal]
    ['2021-04-03', '2021-03-04']
    >>> len(set(map(parse_date_candidates, ["2021年8月10日", "Aug 10th, 2021", "44418"])))
    1
    """
    return _parse_date(_TIME_OF_DAY.sub(" ", cell)) if len(cell) <= _MAX_CELL_LENGTH else (0, 0, 0)


@lru_cache(maxsize=1 << 14)  # With the time of day removed, most cells are cache hits.
def _parse_date(cell: str) -> DateCandidates:
    text = " ".join(unicodedata.normalize("NFKC", cell).lower().split()).strip("'\"=\u200b\u200e\u200f\ufeff")
    text = re.sub("[‐-―−]", "-", text)
    if "年" in text:
        text = text.translate(_CHINESE_DIGIT_TRANSLATION)
        text = _CHINESE_TENS.sub(lambda match: (match[1] or "1") + (match[2] or "0"), text)
    if match := _COMPACT_DATE.fullmatch(text) or _CHINESE_DATE.search(text) or _YEAR_FIRST.search(text):
        ordinal = _compute_ordinal(*match.groups("1"))
    elif _NUMBER.fullmatch(text):
        ordinal = _convert_timestamp(float(text.replace(",", ".")))
    elif match := _YEAR_AND_MONTH.fullmatch(text):
        ordinal = _compute_ordinal(match[1] or match[4], match[2] or match[3], 1)
    elif match := _YEAR_LAST.search(text):
        first, second, third = match.groups()
        year_first = _compute_ordinal(first, second, third) if len(first) == 2 else 0
        return _compute_ordinal(third, second, first), _compute_ordinal(third, first, second), year_first
    else:
        ordinal = _parse_date_with_month_name(text)
    return ordinal, ordinal, ordinal


def _compute_ordinal(year: str, month: str | int, day: str | int) -> int:
    full_year = int(year) if len(year) > 2 else _MIN_YEAR + (int(year) - _MIN_YEAR) % 100
    try:
        return date(full_year, int(month), int(day)).toordinal() if _MIN_YEAR <= full_year <= _MAX_YEAR else 0
    except ValueError:
        return 0


def _convert_timestamp(value: float) -> int:
    """Return the ordinal of an Excel serial date, or of a Unix time in seconds or milliseconds (UTC)."""
    min_ordinal, max_ordinal = date(_MIN_YEAR, 1, 1).toordinal(), date(_MAX_YEAR, 12, 31).toordinal()
    ordinals = _EXCEL_EPOCH + value, _UNIX_EPOCH + value / 86_400, _UNIX_EPOCH + value / 86_400_000
    return next((int(ordinal) for ordinal in ordinals if min_ordinal <= ordinal <= max_ordinal), 0)


def _parse_date_with_month_name(text: str) -> int:
    months = {_MONTHS[word] for word in re.findall(r"[^\W\d_]+", text) if word in _MONTHS}
    numbers = re.findall(r"\d+", text)
    match [*months], [len(number) for number in numbers]:
        case [month], [1 | 2, 2 | 4]:
            return _compute_ordinal(numbers[1], month, numbers[0])
        case [month], [4, 1 | 2]:
            return _compute_ordinal(numbers[0], month, numbers[1])
        case [month], [4]:
            return _compute_ordinal(numbers[0], month, 1)
    return 0
