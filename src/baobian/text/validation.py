"""Validation of array-like input, and its conversion to lists."""

from collections.abc import Iterable, Mapping, Set
from numbers import Number
from typing import Any

from baobian.utils.errors import BaobianError


def convert_to_list(column: Any, input_name: str) -> list[Any]:
    """Convert a one-dimensional input to a new list.

    Args:
        column: An iterable, a NumPy array, or a pandas, Polars or Arrow column.
        input_name: Plural noun for error messages, such as "labels".

    Returns:
        The values as Python objects.

    Raises:
        BaobianError: If `column` is a scalar, a mapping or a set, or is not one-dimensional.
    """
    if type(column) is list:
        return column.copy()
    shape = getattr(column, "shape", (0,))
    if len(shape) != 1:
        raise BaobianError(f"The {input_name} have shape {tuple(shape)}. Pass one column, such as frame['name'].")
    if isinstance(column, str | bytes | Mapping | Set) or not isinstance(column, Iterable):
        raise BaobianError(f"The {input_name} are one {type(column).__name__}. Pass a list or a column.")
    for method_name in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method_name):
            return getattr(column, method_name)()
    return list(column)


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def convert_to_strings(texts: Any) -> list[str]:
    """Convert texts to a list of strings.

    Args:
        texts: One string, number or missing value, or any input that `convert_to_list` accepts.

    Returns:
        One string per text. A missing value becomes an empty string, and a number its decimal form.

    Raises:
        BaobianError: If `texts` is not one-dimensional, or an element has any other type.
    """
    if type(texts) is str:
        return [texts]
    if type(texts) is list and len(texts) == 1 and type(texts[0]) is str:
        return texts.copy()
    # `Series.apply` passes one cell at a time, which can be missing or a number.
    is_scalar = isinstance(texts, str) or (
        not isinstance(texts, Iterable) and (isinstance(texts, Number) or is_missing(texts))
    )
    values = [texts] if is_scalar else convert_to_list(texts, "texts")
    if set(map(type, values)) <= {str}:
        return values
    return [_convert_to_string(value, index) for index, value in enumerate(values)]


def validate_texts_and_labels(texts: Any, labels: Any) -> tuple[list[str], list[Any]]:
    """Convert texts and labels to lists of equal length.

    Args:
        texts: Any input that `convert_to_strings` accepts.
        labels: Any input that `convert_to_list` accepts.

    Returns:
        The strings and the raw labels.

    Raises:
        BaobianError: If either input is invalid or their lengths differ.
    """
    strings, raw_labels = convert_to_strings(texts), convert_to_list(labels, "labels")
    if len(strings) != len(raw_labels):
        raise BaobianError(f"There are {len(strings):,} texts but {len(raw_labels):,} labels. Pass one label per text.")
    return strings, raw_labels


def _convert_to_string(value: Any, index: int) -> str:
    if not isinstance(value, Iterable) and is_missing(value):
        return ""
    if not isinstance(value, str | Number):  # A spreadsheet stores the review "666" as a number.
        raise BaobianError(f"Text {index} is of type {type(value).__name__}. Pass each text as one str.")
    return str(value)
