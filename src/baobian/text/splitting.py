"""Splitting of texts into all their clauses, without the headings of a site's template."""

import re
from functools import cache

import numpy as np

from baobian.text.clauses import Clauses
from baobian.text.lexicon import COMMA_CONJUNCTION, CONJUNCTION, ROLE, TOPIC_MASK, Lexicon, TermAttributes
from baobian.text.phrase_matcher import find_space_boundaries
from baobian.text.scanner import CATEGORY_BITS, CATEGORY_MASK, EMOJI, HAN, NUMBER, NUMBER_MASK, PUNCTUATION
from baobian.text.tokens import tokenize_with_spans
from baobian.utils.array_types import BoolArray, Int32Array, Int64Array, UInt64Array
from baobian.utils.jit import compile_inline, compile_kernel

_SUBORDINATORS = ["because", "which", "so", "when", "after", "since", "then", "until", "if", "unless"]
# Token counts at which a clause ends: before "and", before a subordinator, and anywhere.
_MIN_TOKENS_BEFORE_CONJUNCTION, _MIN_TOKENS_BEFORE_SUBORDINATOR, _MAX_CLAUSE_TOKENS = 4, 7, 28
_MAX_HEADING_CHARACTERS, _MAX_HEADING_WORDS = 10, 3
_COLON_ID, _BRACKET_ID, _HYPHEN_ID = (ord(mark) << CATEGORY_BITS | PUNCTUATION for mark in ":】-")
_SENTENCE_PUNCTUATION = re.compile(r"[.,;!?][^\n]")
# After a preposition, an article or a possessive "s", a capital starts a name and not a sentence.
_SPACE_BEFORE_CAPITAL = re.compile(
    r"\b(?!(?:a|an|and|at|by|for|from|in|near|of|on|s|the|to|with) )([a-z]+) +(?=[A-Z][a-z])"
)


def split_clauses(strings: list[str]) -> Clauses:
    """Split texts at punctuation and conjunctions.

    A heading, such as "待机时间：" or "3天后追评：", is part of no clause.

    Args:
        strings: Texts to split.

    Returns:
        Non-overlapping clauses, in text order. They have no topics.
    """
    tokens, spans = tokenize_with_spans(list(map(_mark_sentence_ends, strings)))
    lexicon, boundary_mask = _get_lexicon(), find_space_boundaries(tokens, spans)
    matches = lexicon.matcher.find_matches(tokens, boundary_mask)
    clauses = np.empty((len(tokens.ids), 4), np.int64)
    clause_count = _split_texts(tokens.ids, tokens.offsets, spans, boundary_mask, matches, lexicon.attributes, clauses)
    roles = lexicon.attributes[matches[:, 0], ROLE]
    return Clauses.from_token_ranges(strings, tokens, spans, roles, clauses[:clause_count])


@cache
def _get_lexicon() -> Lexicon:
    """Return the built-in phrases, with the subordinators as the only terms that have a topic."""
    return Lexicon.from_terms(dict.fromkeys(_SUBORDINATORS, TermAttributes(topic_mask=1)))


def _mark_sentence_ends(text: str) -> str:
    """Write "|" for each newline, and before each capital where an export has stripped the punctuation."""
    if text.isascii() and not _SENTENCE_PUNCTUATION.search(text):
        text = _SPACE_BEFORE_CAPITAL.sub(lambda match: match[1].ljust(len(match[0]), "|"), text)
    return text.replace("\n", "|")


@compile_inline
def _append_clause(ids: UInt64Array, row: int, start: int, end: int, clauses: Int64Array, count: int) -> int:
    """Append the tokens from `start` to `end` without leading marks, if any remain, and return the new count."""
    while start < end and ids[start] & CATEGORY_MASK in (PUNCTUATION, EMOJI):
        start += 1
    if start >= end:
        return count
    clauses[count, 0], clauses[count, 1], clauses[count, 2], clauses[count, 3] = row, 0, start, end
    return count + 1


@compile_kernel
def _split_texts(
    ids: UInt64Array,
    offsets: Int64Array,
    spans: Int64Array,
    boundary_mask: BoolArray,
    matches: Int32Array,
    attributes: Int64Array,
    clauses: Int64Array,
) -> int:
    """Fill `clauses` with rows of (text index, 0, start token, end token), and return their count."""
    count = 0
    for row in range(len(offsets) - 1):
        start = index = offsets[row]
        end = offsets[row + 1]
        while index < end:
            phrase_index, length = matches[index, 0], matches[index, 1]
            role, token_count = attributes[phrase_index, ROLE], index - start
            is_inner = token_count > 0 and index + 1 < end
            has_space_after = is_inner and spans[index + 1, 0] > spans[index, 1]
            is_in_number = (
                is_inner
                and ids[index - 1] & NUMBER_MASK == NUMBER
                and ids[index + 1] & NUMBER_MASK == NUMBER
                and not has_space_after
            )
            if is_in_number:
                pass
            elif ids[index] in (_COLON_ID, _BRACKET_ID):
                is_chinese = token_count > 0 and ids[index - 1] & CATEGORY_MASK == HAN
                if token_count > (_MAX_HEADING_CHARACTERS if is_chinese else _MAX_HEADING_WORDS):
                    count = _append_clause(ids, row, start, index, clauses, count)
                start = index + length
            elif (
                role >= COMMA_CONJUNCTION
                or (role == CONJUNCTION and token_count >= _MIN_TOKENS_BEFORE_CONJUNCTION)
                or (ids[index] == _HYPHEN_ID and has_space_after)
            ):
                count = _append_clause(ids, row, start, index, clauses, count)
                start = index + length
            elif (
                boundary_mask[index]
                or token_count >= _MAX_CLAUSE_TOKENS
                or (attributes[phrase_index, TOPIC_MASK] and token_count >= _MIN_TOKENS_BEFORE_SUBORDINATOR)
                or (token_count > 0 and ids[index - 1] & CATEGORY_MASK == EMOJI and ids[index] & CATEGORY_MASK == HAN)
            ):
                count = _append_clause(ids, row, start, index, clauses, count)
                start = index
            index += length
        count = _append_clause(ids, row, start, end, clauses, count)
    return count
