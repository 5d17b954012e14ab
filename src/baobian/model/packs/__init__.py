"""Aspect packs: named aspects and the terms that identify them in reviews."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from operator import or_
from pathlib import Path
from typing import Any

from baobian.text.lexicon import MAX_TOPICS, Lexicon, TermAttributes
from baobian.text.tokens import tokenize_texts
from baobian.utils.errors import BaobianError
from baobian.utils.files import read_toml

BUNDLED_PACK_NAMES = ("product", "restaurant", "hotel")

_IGNORE_KEY = "ignore"
_TERM_LIST_KEYS = ("terms", "opinions", "hints")
_ASPECT_KEYS = (*_TERM_LIST_KEYS, "zh")
_TERM_SEPARATOR = re.compile(r"[,，、\n]")


@dataclass(frozen=True, eq=False)
class AspectPack:
    """A parsed aspect pack.

    Attributes:
        names: The aspect names. Aspect i has bit i in the lexicon's masks.
        chinese_names: Chinese display names by aspect name.
        lexicon: Matches the terms of all aspects.
    """

    names: list[str]
    chinese_names: dict[str, str]
    lexicon: Lexicon

    def get_display_name(self, aspect: str, language: str) -> str:
        """Return the name of `aspect` to show in `language`, which is `en` or `zh`."""
        english_name = aspect.replace("_", " ")
        return self.chinese_names.get(aspect, english_name) if language == "zh" else english_name


type PackSource = AspectPack | str | os.PathLike[str] | Mapping[str, Any]


def get_pack_path(source: PackSource | None) -> Path | None:
    """Return the TOML file that `source` names, or None for any other source."""
    return Path(source) if isinstance(source, str | os.PathLike) and source not in BUNDLED_PACK_NAMES else None


def load_pack(source: PackSource) -> AspectPack:
    """Load an aspect pack.

    Args:
        source: The name of a bundled pack, the path of a TOML file, a dict of the same structure, or a pack.

    Returns:
        The parsed pack.

    Raises:
        BaobianError: If `source` does not exist or is not a valid pack.
    """
    if isinstance(source, AspectPack):
        return source
    if isinstance(source, Mapping):
        return _parse_pack(source, "The aspects")
    if not isinstance(source, str | os.PathLike):
        raise BaobianError(
            f"The aspects are a {type(source).__name__}. Pass a pack name, a TOML file, "
            'or a dict such as {"battery": ["battery", "电池"]}.'
        )
    if source in BUNDLED_PACK_NAMES:
        return _load_bundled_pack(source)
    if not Path(source).is_file():
        raise BaobianError(
            f"There is no aspect pack {os.fspath(source)!r}. "
            f"Choose from {', '.join(BUNDLED_PACK_NAMES)}, or pass a TOML file."
        )
    return _read_pack_file(Path(source))


@cache
def _load_bundled_pack(name: str) -> AspectPack:
    return _read_pack_file(Path(__file__).with_name(f"{name}.toml"))


def _read_pack_file(path: Path) -> AspectPack:
    advice = (
        'Write lines such as battery = ["battery", "电池"], and put a Chinese name in quotes too: "电池" = ["续航"].'
    )
    return _parse_pack(read_toml(path, advice), str(path))


def _parse_pack(document: Mapping[str, Any], location: str) -> AspectPack:
    """Validate and compile `document`. `location` is the prefix of error messages."""
    aspects = {
        str(name): definition if isinstance(definition, Mapping) else {"terms": definition}
        for name, definition in document.items()
        if name != _IGNORE_KEY
    }
    if not 0 < len(aspects) <= MAX_TOPICS:
        raise BaobianError(f"{location}: there are {len(aspects)} aspects. Define from 1 to {MAX_TOPICS}.")
    ignored_terms = _parse_terms(document.get(_IGNORE_KEY, []), f"{location}: {_IGNORE_KEY}")
    entries = [(term, TermAttributes()) for term in ignored_terms]
    for index, (name, definition) in enumerate(aspects.items()):
        if unknown_keys := [key for key in definition if key not in _ASPECT_KEYS]:
            key = unknown_keys[0]
            advice = "Move it above the first aspect" if key == _IGNORE_KEY else f"Use {', '.join(_ASPECT_KEYS)}"
            raise BaobianError(f"{location}: {name} cannot have the key {key!r}. {advice}.")
        terms, opinions, hints = (
            _parse_terms(definition.get(key, []), f"{location}: {name}") for key in _TERM_LIST_KEYS
        )
        if not (terms or opinions or hints):
            raise BaobianError(f"{location}: {name} has no terms. List the words that reviews use for it.")
        entries += [(term, TermAttributes(topic_mask=1 << index)) for term in terms]
        entries += [(opinion, TermAttributes(topic_mask=1 << index, is_opinion=True)) for opinion in opinions]
        entries += [(hint, TermAttributes(hint_mask=1 << index)) for hint in hints]
    variants = [(variant, attributes) for term, attributes in entries for variant in _generate_variants(term)]
    chinese_names = {name: str(definition["zh"]) for name, definition in aspects.items() if "zh" in definition}
    # Explicit terms override generated variants, so a listed term never matches as the plural of another.
    lexicon = Lexicon.from_terms(_merge_duplicate_terms(variants) | _merge_duplicate_terms(entries))
    return AspectPack(list(aspects), chinese_names, lexicon)


def _parse_terms(value: Any, location: str) -> list[str]:
    terms = _TERM_SEPARATOR.split(value) if isinstance(value, str) else value
    if not isinstance(terms, list | tuple | set) or not all(isinstance(term, str) for term in terms):
        raise BaobianError(f'{location} is {value!r}. Use a list of words, such as ["battery", "电池"].')
    return [term.strip() for term in terms if term.strip()]


def _generate_variants(term: str) -> Iterator[str]:
    """Yield the singular, possessive and plural of an English term, each spaced, hyphenated and joined."""
    if not re.search(r"[A-Za-zÀ-ÿ]$", term):
        return
    term = term.lower()
    if re.search(r"[^aeiou]y$", term):
        plurals = [term[:-1] + "ies"]
    elif term.endswith(("s", "x", "z", "ch", "sh", "o")):
        plurals = [term + "es", term + "s"] if term.endswith(("o", "ch")) else [term + "es"]
    else:
        plurals = [term + "s", *([re.sub("fe?$", "ves", term)] if term.endswith(("ife", "lf")) else [])]
    for form in (term, term + "'s", *plurals):
        words = re.split(r"[\s-]+", form)
        yield from (separator.join(words) for separator in ([" ", "-", ""] if len(words) > 1 else [""]))


def _merge_duplicate_terms(entries: list[tuple[str, TermAttributes]]) -> dict[str, TermAttributes]:
    """Combine the attributes of terms that have the same tokens, keyed by the first such term."""
    tokens = tokenize_texts([term for term, _ in entries])
    ids = tokens.ids.tolist()
    first_terms: dict[tuple[int, ...], str] = {}
    merged: dict[str, TermAttributes] = {}
    for (term, attributes), (start, end) in zip(entries, pairwise(tokens.offsets.tolist()), strict=True):
        key = first_terms.setdefault(tuple(ids[start:end]), term)
        merged[key] = TermAttributes(*map(or_, merged[key], attributes, strict=True)) if key in merged else attributes
    return merged
