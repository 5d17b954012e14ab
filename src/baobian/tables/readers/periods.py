"""Conversion of pandas periods, which Parquet stores as integer ordinals, to strings without pandas."""

import json
import re

import numpy as np
import pyarrow as pa

# The NumPy unit of each pandas frequency whose ordinal counts that unit from 1970.
_NUMPY_UNITS = {
    "Y": "Y",
    "A": "Y",
    "M": "M",
    "D": "D",
    "h": "h",
    "H": "h",
    "min": "m",
    "T": "m",
    "s": "s",
    "S": "s",
}
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_FIRST_WEEK_START = np.datetime64("1969-12-22")  # Of the week that ends on a Sunday and has the ordinal 0.


def get_period_frequency(field: pa.Field) -> str | None:
    """Return the frequency of a `pandas.period` field, such as "M" or "W-SUN", or None for another field."""
    if getattr(field.type, "extension_name", None) == "pandas.period":  # pandas has registered the type.
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return None


def format_periods(ordinals: list[int | None], frequency: str) -> list[str | int | None]:
    """Return the periods with the given `ordinals` and `frequency` as strings. A week is its first day.

    >>> format_periods([648, None], "M"), format_periods([217], "Q-DEC"), format_periods([2819], "W-SUN")
    (['2024-01', None], ['2024Q2'], ['2024-01-01'])
    """
    unit, _, anchor = re.sub(r"^\d+", "", frequency).partition("-")

    def format_period(ordinal: int) -> str | int:
        if unit == "Q":
            return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
        if unit == "W":
            return str(_FIRST_WEEK_START + np.timedelta64(7 * ordinal + _WEEKDAYS.index(anchor), "D"))
        if unit in _NUMPY_UNITS:
            return str(np.array(ordinal, f"datetime64[{_NUMPY_UNITS[unit]}]"))
        return ordinal

    periods = {ordinal: format_period(ordinal) for ordinal in set(ordinals) if ordinal is not None}
    return [None if ordinal is None else periods[ordinal] for ordinal in ordinals]
