"""The editable TOML file of a theme set."""

import json
import os
import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from baobian.insight.themes.theme_set import SENTIMENTS, Theme, ThemeSet, WeightedTerms, embed_prototypes
from baobian.utils.errors import BaobianError
from baobian.utils.files import open_atomic_writer, read_toml
from baobian.utils.outputs import OutputKind, check_outputs

# Users edit the file, so not even an earlier theme file is replaced without `overwrite`.
THEME_FILE_OUTPUT = OutputKind("replaceable, as it may hold edits", lambda path: False)
NAME_SEPARATOR = "; "  # Between the themes of one row.

_FORMAT_VERSION = 1
_MAX_FILE_BYTES, _MAX_PROTOTYPES = 1 << 22, 2_000
_THEME_KEYS = {"name": str, "sentiment": str, "drop": bool, "examples": list, "prototypes": list}
_TERM_SEPARATOR = re.compile(r"[,，、]")
_WEIGHTED_TERM = re.compile(r"(.*?)(?:\s(\d{1,6}(?:\.\d+)?))?", re.DOTALL)
_HEADER = f"""\
# baobian themes. Apply them with: baobian report FILE --theme-file THIS_FILE
# Rename: change `name`.                 改名：修改 name。
# Merge: give themes the same `name`.    合并：使用相同的 name。
# Drop: set `drop = true`.               停用：改为 drop = true。
# Add: copy a [[theme]] and list its words in `prototypes`. Weights are optional.
format = {_FORMAT_VERSION}
"""


def save_themes(theme_set: ThemeSet, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a theme set to an editable TOML file, atomically.

    Args:
        theme_set: The themes to save.
        path: The output path.
        overwrite: Whether to replace an existing file.

    Raises:
        BaobianError: If `path` exists and `overwrite` is False.
    """
    check_outputs([(Path(path), THEME_FILE_OUTPUT)], overwrite=overwrite)
    sections = [
        _HEADER,
        *(_format_theme(theme, False) for theme in theme_set.themes),
        *(_format_theme(theme, True) for theme in theme_set.dropped_themes),
        "# Factors of the bundled term weights. ! marks a negated term.\n[term_factors]",
        *(_format_factors(sentiment, factors) for sentiment, factors in theme_set.term_factors.items()),
    ]
    with open_atomic_writer(Path(path)) as stream:
        stream.write("\n".join(sections).encode(errors="replace"))


def load_themes(path: str | os.PathLike[str]) -> ThemeSet:
    """Read a theme file. Themes with the same name are merged.

    Args:
        path: A file that `save_themes` wrote, which may have been edited.

    Returns:
        The theme set.

    Raises:
        BaobianError: If the file is missing or invalid.
    """
    path = Path(path)
    if not path.is_file():
        raise BaobianError(f"There is no theme file at {path}. Check the path.")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise BaobianError(f"{path} has over {_MAX_FILE_BYTES:,} bytes. Check that it is a theme file.")
    document = read_toml(path, 'Keep each value in straight quotes, as in name = "Late delivery".')
    try:
        return _parse_document(document)
    except BaobianError as error:
        raise BaobianError(f"{path}: {error}") from None


def _quote_value(value: object) -> str:
    """Return `value` in JSON, which is valid TOML once DEL is escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _format_factors(sentiment: str, factors: WeightedTerms) -> str:
    escaped = _quote_value(_format_terms(factors))[1:-1]
    lines = textwrap.fill(escaped, 100, break_long_words=False, break_on_hyphens=False)
    return f'{sentiment} = """\n{lines}\n"""\n'


def _format_theme(theme: Theme, is_dropped: bool) -> str:
    prototypes = "".join(f"    {_quote_value(_format_terms(terms))},\n" for terms in theme.prototypes)
    return (
        f"[[theme]]{'  # New' if theme.is_new else ''}\nname = {_quote_value(theme.name)}\n"
        f"sentiment = {_quote_value(theme.sentiment)}\ndrop = {_quote_value(is_dropped)}\n"
        f"examples = {_quote_value(theme.examples)}\nprototypes = [\n{prototypes}]\n"
    )


def _format_terms(terms: WeightedTerms) -> str:
    return ", ".join(f"{term} {np.format_float_positional(weight, trim='-')}" for term, weight in terms.items())


def _parse_terms(text: str) -> WeightedTerms:
    items = filter(None, map(str.strip, _TERM_SEPARATOR.split(text)))
    return {match[1].strip(): float(match[2] or 1) for match in map(_WEIGHTED_TERM.fullmatch, items) if match}


def _parse_document(document: dict[str, Any]) -> ThemeSet:
    if document.pop("format", _FORMAT_VERSION) != _FORMAT_VERSION:
        raise BaobianError(f"its format is not {_FORMAT_VERSION}. Upgrade baobian to open it.")
    tables, factors = document.pop("theme", []), document.pop("term_factors", {})
    if document:
        raise BaobianError(f"the key {next(iter(document))!r} is unknown. Check that it is a theme file.")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BaobianError("each theme must start with the line [[theme]].")
    if not isinstance(factors, dict) or not all(
        key in SENTIMENTS and isinstance(value, str) for key, value in factors.items()
    ):
        raise BaobianError("[term_factors] may hold only the strings negative and positive.")
    if sum(len(table["prototypes"]) for table in map(_check_theme_keys, tables)) > _MAX_PROTOTYPES:
        raise BaobianError(f"it has over {_MAX_PROTOTYPES:,} prototypes. Remove some themes.")
    return ThemeSet(
        _merge_themes(_parse_theme(table) for table in tables if not table.get("drop")),
        tuple(_parse_theme(table) for table in tables if table.get("drop")),
        {sentiment: _parse_terms(text) for sentiment, text in factors.items()},
    )


def _check_theme_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Return `table` if its keys and the types of their values are valid."""
    location = f"the theme {table['name']!r}" if "name" in table else "a theme"
    for key, value in table.items():
        if key not in _THEME_KEYS:
            raise BaobianError(f"{location} has the unknown key {key!r}. Use {', '.join(_THEME_KEYS)}.")
        items = value if isinstance(value, list) else []
        if not isinstance(value, _THEME_KEYS[key]) or not all(isinstance(item, str) for item in items):
            expected = {str: "a string", bool: "true or false", list: "a list of strings"}[_THEME_KEYS[key]]
            raise BaobianError(f"{location} has {key} = {value!r}. Use {expected}.")
    for key in ("name", "sentiment", "prototypes"):
        if not table.get(key):
            raise BaobianError(f"{location} has no {key}. Add it.")
    return table


def _parse_theme(table: dict[str, Any]) -> Theme:
    name, sentiment = " ".join(table["name"].split()), table["sentiment"].strip().lower()
    if not name or NAME_SEPARATOR in name:
        raise BaobianError(f"the name {name!r} is blank or has {NAME_SEPARATOR!r}, which separates themes.")
    if sentiment not in SENTIMENTS:
        raise BaobianError(f"the theme {name!r} has the sentiment {sentiment!r}. Use negative or positive.")
    prototypes = list(map(_parse_terms, table["prototypes"]))
    for text, vector in zip(table["prototypes"], embed_prototypes(prototypes), strict=True):
        if not vector.any():
            raise BaobianError(
                f"the prototype {text!r} of the theme {name!r} has no known word that names a topic. "
                "Use more specific or more common words."
            )
    return Theme(name, sentiment, tuple(prototypes), tuple(table.get("examples", ())))


def _merge_themes(themes: Iterable[Theme]) -> tuple[Theme, ...]:
    merged: dict[str, Theme] = {}
    for theme in themes:
        first = merged.setdefault(theme.name.casefold(), replace(theme, prototypes=(), examples=()))
        if first.sentiment != theme.sentiment:
            raise BaobianError(f"a complaint and a strength are both named {theme.name!r}. Rename one.")
        merged[theme.name.casefold()] = replace(
            first, prototypes=first.prototypes + theme.prototypes, examples=first.examples + theme.examples
        )
    return tuple(sorted(merged.values(), key=lambda theme: SENTIMENTS.index(theme.sentiment)))
