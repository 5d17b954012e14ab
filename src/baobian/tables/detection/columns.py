"""Lookup of a column, and selection of the label column: by option, then by column name, then by content."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from baobian.tables.detection import column_names
from baobian.tables.detection.column_names import get_name_keys, is_blank, normalize_column_name
from baobian.tables.options import ReadOptions
from baobian.tables.polarity import SENTIMENT_CLASS_NAMES
from baobian.tables.rating_notation import is_unrated, parse_rating, parse_stated_scale
from baobian.tables.table import Table, get_column_strings, quote_value
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info

_DATE_PATTERN = re.compile(r"\d+[-/]\d+[-/]")
_RATING_WORD_PATTERN = re.compile(r"\b(?:ratings?|stars?|you rate)\b|[评評打]分|[评評星][级級]|满意度", re.IGNORECASE)
_AGGREGATE_WORD_PATTERN = re.compile("average|avg|mean|count|number|total|predicted|平均|数", re.IGNORECASE)
_MAX_INFERRED_CLASSES = 20
_MAX_LISTED_COLUMNS = 30


class MissingColumnError(BaobianError):
    """A table has no column with the requested name or role."""


class LabelColumn(NamedTuple):
    """A table's label column.

    Attributes:
        column_index: A key of `Table.fields`.
        is_rating: Whether it holds ratings instead of class labels.
        is_guess: Whether it was detected only as a column of categories, which may be products or countries.
    """

    column_index: int
    is_rating: bool
    is_guess: bool = False


def find_column(table: Table, name_or_number: str, parameter_name: str) -> int:
    """Return the index of the column that the user selected.

    Args:
        table: The table to search.
        name_or_number: Matched as an exact name, then as a normalized name, then as a 1-based number.
        parameter_name: Python keyword of the option that holds `name_or_number`, for error messages.

    Raises:
        BaobianError: If no column matches, or several with different values do.
    """
    all_indices = list(table.fields)
    indices = (
        [index for index in all_indices if table.fields[index] == name_or_number]
        or _filter_by_name(table, all_indices, frozenset([normalize_column_name(name_or_number)]))
        or [index for index in all_indices if str(index + 1) == name_or_number]
    )
    problem = f"{table.name} has no column {name_or_number!r}."
    return require_unique_column(table, indices, parameter_name, problem)


def find_label_column(
    table: Table, options: ReadOptions, text_column_indices: Sequence[int], prefer_rating: bool
) -> LabelColumn:
    """Return the label or rating column, and log it if it was detected.

    Args:
        table: The table to search. Only its `sample_rows` are inspected.
        options: Its `label_column` overrides detection.
        text_column_indices: Indices of the review columns, which are excluded.
        prefer_rating: Prefer a rating column to a label column, and treat the result as ratings.

    Raises:
        BaobianError: If the column is absent, ambiguous or the text column.
    """
    if options.label_column is not None:
        index = find_column(table, options.label_column, "label_column")
        if index in text_column_indices:
            message = f"{describe_column(table, index)} is the text column. Pass another as {{parameter}}."
            raise BaobianError(message, "label_column")
        values = get_sample_values(table, index)
        has_rating_name = bool(_filter_by_name(table, [index], column_names.RATING_NAMES))
        if not _filter_by_name(table, [index], column_names.LABEL_NAMES):
            has_rating_name |= _is_descriptively_named_rating(table, index)
        is_rating = _are_star_ratings(values) or (has_rating_name and not _are_sentiment_classes(values))
        return LabelColumn(index, prefer_rating or is_rating)
    predictions = find_prediction_columns(table)
    candidates = sorted(table.visible_fields.keys() - predictions - set(text_column_indices))
    labels = _filter_by_name(table, candidates, column_names.LABEL_NAMES)
    labels = labels or _filter_by_values(table, candidates, _are_sentiment_classes)
    ratings = find_rating_columns(table, candidates)
    if is_guess := not (labels or ratings):
        labels = _filter_by_name(table, candidates, column_names.AMBIGUOUS_LABEL_NAMES)
        labels = labels or _filter_by_values(table, candidates, _are_categorical)
    is_rating = prefer_rating or not labels or _are_star_ratings(get_sample_values(table, labels[0]))
    hint = " Its sentiment column is a prediction, so it is used only if named." if predictions else ""
    problem = f"{table.name} has no label or rating column.{hint}"
    matches = (ratings or labels) if prefer_rating or not labels else labels
    index = require_unique_column(table, matches, "label_column", problem)
    log_info(f"{'Rating' if is_rating else 'Label'} column: {describe_column(table, index)}.")
    return LabelColumn(index, is_rating, is_guess and not prefer_rating)


def find_rating_columns(table: Table, indices: Sequence[int]) -> list[int]:
    """Return the most likely rating columns among `indices`: by name, by star notation, or by a weak name."""
    return (
        _filter_by_name(table, indices, column_names.RATING_NAMES)
        or _filter_by_values(table, indices, _are_star_ratings)
        or _filter_by_name(table, indices, column_names.AMBIGUOUS_RATING_NAMES)
        or [index for index in indices if _is_descriptively_named_rating(table, index)][:1]
    )


def _is_descriptively_named_rating(table: Table, index: int) -> bool:
    """Return whether a column holds small numbers under a name such as "How would you rate your stay?"."""
    name = table.fields[index]
    if not (parse_stated_scale(name) or _RATING_WORD_PATTERN.search(name)) or _AGGREGATE_WORD_PATTERN.search(name):
        return False
    ratings = [parse_rating(value) for value in set(get_sample_values(table, index)) if not is_blank(value)]
    return len(ratings) > 1 and all(rating and 0 <= rating.value <= 10 for rating in ratings)


def find_prediction_columns(table: Table) -> set[int]:
    """Return the columns that `predict` added. Used as labels, they would score a model against itself."""
    header = column_names.join_column_names(table.columns)
    return {
        index
        for match in column_names.PREDICTION_COLUMNS_PATTERN.finditer(header)
        for start, end in [(match.start(), match.start("inserted")), (match.end("inserted"), match.end())]
        for index in range(header.count("\0", 0, start), header.count("\0", 0, end))
    }


def get_sample_values(table: Table, column_index: int) -> list[str]:
    """Return the stripped, non-empty cells of one column of the sample rows."""
    return [value for value in map(str.strip, get_column_strings(table.sample_rows, column_index)) if value]


def _are_star_ratings(values: list[str]) -> bool:
    """Return whether `values` vary and use a notation that only ratings have, such as "4 stars"."""
    ratings = [parse_rating(value) for value in set(values) if not (is_blank(value) or is_unrated(value))]
    return len(ratings) > 1 and all(rating and (rating.has_unit or rating.scale == 5) for rating in ratings)


def _are_sentiment_classes(values: list[str]) -> bool:
    return bool(values) and SENTIMENT_CLASS_NAMES.issuperset(map(str.lower, values))


def _are_categorical(values: list[str]) -> bool:
    classes = set(map(str.lower, values))
    has_few_classes = 2 <= len(classes) <= min(_MAX_INFERRED_CLASSES, max(2, len(values) // 2))
    return has_few_classes and all(len(name) <= 30 and not _DATE_PATTERN.match(name) for name in classes)


def _filter_by_name(table: Table, indices: Sequence[int], names: frozenset[str]) -> list[int]:
    """Return the `indices` whose name is in `names`, or else those whose dotted path ends with one."""
    keys = {index: get_name_keys(table.fields[index]) for index in indices}
    return [index for index in indices if keys[index][0] in names] or [
        index for index in indices if not names.isdisjoint(keys[index])
    ]


def _filter_by_values(table: Table, indices: Sequence[int], predicate: Callable[[list[str]], bool]) -> list[int]:
    return [index for index in indices if predicate(get_sample_values(table, index))]


def require_unique_column(table: Table, indices: list[int], parameter_name: str, problem_if_none: str) -> int:
    """Return the first of `indices`. Raise if there is none, or if their sample values differ."""
    if not indices:
        choices = list_columns(table, list(table.visible_fields))
        raise MissingColumnError(f"{problem_if_none} Pass {{parameter}} with one of: {choices}.", parameter_name)
    first_values = get_column_strings(table.sample_rows, indices[0])
    if any(get_column_strings(table.sample_rows, index) != first_values for index in indices[1:]):
        problem = f"These columns of {table.name} are equally likely: {list_columns(table, indices)}."
        raise BaobianError(f"{problem} Pass {{parameter}} with the name or number of one.", parameter_name)
    return indices[0]


def describe_column(table: Table, index: int) -> str:
    """Return the quoted name of a field, with its number if the name is blank or repeated."""
    name = table.fields[index]
    is_unique = name.strip() and table.columns.count(name) <= 1
    return quote_value(name) if is_unique else f"{quote_value(name)} (number {index + 1})"


def list_columns(table: Table, indices: Sequence[int]) -> str:
    """Return the descriptions of the fields at `indices`, for an error message."""
    ellipsis = ", …" if len(indices) > _MAX_LISTED_COLUMNS else ""
    return ", ".join(describe_column(table, index) for index in indices[:_MAX_LISTED_COLUMNS]) + ellipsis
