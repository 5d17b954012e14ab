"""The message catalogues of a report, and the formatting of its figures."""

import math
import tomllib
from bisect import bisect_right
from functools import cache
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from baobian.insight.report.schema import ReportData, Source
from baobian.stats.proportions import Proportion
from baobian.tables.polarity import POLARITIES
from baobian.utils.errors import BaobianError

LANGUAGES = ("en", "zh")


class Translator:
    """Formats the messages of one language. Messages may contain markup, and their values are escaped.

    Raises:
        BaobianError: If `language` is not in `LANGUAGES`.
    """

    def __init__(self, language: str) -> None:
        validate_language(language)
        self.language, self.messages = language, _load_messages(language)

    def __call__(self, key: str, **values: Any) -> Markup:
        """Format the message `key`, or its variant `key_one` if the value `count` is 1."""
        if values.get("count") == 1 and f"{key}_one" in self.messages:
            key += "_one"
        return Markup(self.messages[key]).format(**{name: _format_value(value) for name, value in values.items()})

    def format_text(self, key: str, **values: Any) -> str:
        """Format the message `key` without markup."""
        return self(key, **values).striptags()

    def format_class(self, name: str) -> str:
        """Translate a polarity. Any other class name is returned unchanged."""
        return self.messages[name] if name in POLARITIES else name

    def format_row(self, sources: list[Source], row: int) -> Markup:
        """Return the location of the one-based `row`, within its own file if there are several."""
        if len(sources) == 1:
            return self("row", row=row)
        source = find_source(sources, row)
        return self("source_row", source=source.name, row=row - source.first_row + 1)

    def format_group_column(self, report: ReportData) -> str:
        """Return the name of the group column, with spaces for underscores."""
        name = report.columns["group"] or ""
        return self.messages[name] if name in ("file", "sheet") else name.replace("_", " ")


def find_source(sources: list[Source], row: int) -> Source:
    """Return the element of `sources` that contains the one-based `row`."""
    return sources[bisect_right(sources, row, key=lambda source: source.first_row) - 1]


def validate_language(language: str) -> None:
    """Raise `BaobianError` if `language` is not in `LANGUAGES`."""
    if language not in LANGUAGES:
        raise BaobianError(f"Unsupported report language {language!r}. Choose {' or '.join(LANGUAGES)}.")


def format_notices(report: ReportData) -> list[str]:
    """Return the notices of `report` in English, without markup."""
    return [Translator("en").format_text(f"notice_{name}") for name in report.notices]


def format_percent(proportion: Proportion | float) -> str:
    """Format `proportion` as a percentage, with a decimal below 1%. Only exactly 0 and 1 give "0%" and "100%"."""
    if isinstance(proportion, Proportion):
        if not proportion.total:
            return "–"
        proportion = proportion.count / proportion.total
    percent = 100 * proportion
    if 0 < percent < 0.95:
        return "<0.1%" if percent < 0.1 else f"{percent:.1f}%"
    return ">99%" if 99 < percent < 100 else f"{percent:.0f}%"


def format_interval(proportion: Proportion) -> str:
    """Format the interval of `proportion`, rounded outwards."""
    return f"{math.floor(round(100 * proportion.low, 2))}–{math.ceil(round(100 * proportion.high, 2))}%"


def _format_value(value: Any) -> Any:
    if isinstance(value, Proportion):
        return format_percent(value)
    return f"{value:,}" if isinstance(value, int) else value


@cache
def _load_messages(language: str) -> dict[str, str]:
    return tomllib.loads((files(__package__) / "templates" / f"{language}.toml").read_text("utf-8"))
