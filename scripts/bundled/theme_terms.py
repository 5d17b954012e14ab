"""Select and classify the terms of the theme vector table."""

import re
import tomllib
from pathlib import Path

import rjieba

from baobian.insight.themes.terms import TermClass

_DOCUMENT = tomllib.loads(Path(__file__).with_name("term_classes.toml").read_text("utf-8"))
CUES = {kind: _DOCUMENT.pop(f"{kind}_cues").split() for kind in ("subject", "aside", "reservation")}
_LISTED_CLASSES = {term: TermClass[name.upper()] for name, terms in _DOCUMENT.items() for term in terms.split()}
_ONLY_LISTED_TERMS = re.compile(
    "(?:{})+".format("|".join(term for term, value in _LISTED_CLASSES.items() if value < TermClass.WEAK))
)
_MAX_TAGGED_RANK = 12_000  # Jieba's tags of rarer words are unreliable.


def classify_terms(entries: list[str], dictionary_words: set[str]) -> dict[str, TermClass]:
    """Return the class of each term, in the order of `entries`, followed by the listed terms that it lacks.

    The vocabulary has Chinese entries that span words, such as "就吐" and "太沉". They are omitted, so that the
    same word is the same term in every context.
    """
    known = set(entries)
    terms = {
        entry: _classify_entry(entry, rank)
        for rank, entry in enumerate(entries)
        if entry in _LISTED_CLASSES or not _is_phrase(entry, known, dictionary_words)
    }
    return terms | _LISTED_CLASSES


def is_chinese(term: str) -> bool:
    return "\u3400" <= term[0] <= "\u9fff"


def _classify_entry(entry: str, rank: int) -> TermClass:
    if entry in _LISTED_CLASSES:
        return _LISTED_CLASSES[entry]
    if not entry[0].isalpha() or (len(entry) == 1 and entry.isascii()):
        return TermClass.SYMBOL
    if is_chinese(entry) and len(entry) > 1:
        if all(_LISTED_CLASSES.get(character) == TermClass.VERDICT for character in entry):
            return TermClass.VERDICT
        tags = [tag for _, tag in rjieba.tag(entry, False)]
        is_quantity = entry[0] in "一两三四五六七八九十几半每第" and tags == ["m"]
        if is_quantity or (rank < _MAX_TAGGED_RANK and tags in (["c"], ["r"], ["p"])):
            return TermClass.GENERIC
    return TermClass.TOPICAL


def _is_phrase(entry: str, known: set[str], dictionary_words: set[str]) -> bool:
    """Return whether `entry` is Chinese and joins a listed term to something else."""
    if not is_chinese(entry) or len(entry) == 1:
        return False
    first_class, rest = _LISTED_CLASSES.get(entry[0]), entry[1:]
    if len(entry) == 3 and entry[1] == "不" and (first_class in (None, TermClass.WEAK) or entry[0] == "连"):
        return False  # A potential complement, such as "打不开".
    has_degree_prefix = entry[0] in "太超真最更较" and (entry not in dictionary_words or _is_adjective(rest))
    if rest in known and (entry[0] in "不没很挺蛮" or has_degree_prefix):
        return True
    if len(entry) > 2 and _ONLY_LISTED_TERMS.fullmatch(entry):
        return True
    pieces = rjieba.cut(entry, False)
    return len(pieces) > 1 and any(
        _LISTED_CLASSES.get(piece, TermClass.WEAK) != TermClass.WEAK or (len(entry) > 2 and piece in _LISTED_CLASSES)
        for piece in pieces
    )


def _is_adjective(word: str) -> bool:
    return word in _LISTED_CLASSES or any(tag == "a" for _, tag in rjieba.tag(word, False)[:1])
