"""Segmentation of one text into readable parts: words, short phrases and punctuation sequences."""

from functools import cache

import numpy as np

from baobian.text.scanner import (
    CATEGORY_BITS,
    CATEGORY_MASK,
    INVISIBLE,
    NUMBER,
    NUMBER_MASK,
    PUNCTUATION,
    WORD,
    load_character_tables,
)
from baobian.text.tokens import TokenBatch, compute_text_offsets, tokenize_texts, tokenize_with_spans
from baobian.text.words import segment_chinese_words
from baobian.utils.array_types import BoolArray, Int64Array, UInt64Array

# Negations and intensifiers, which form one part with the word that they modify.
_CHINESE_MODIFIERS = {*"不没未无别很太挺超蛮真最较更", "没有", "不太", "不是", "不够", "不会", "不能"}
_CHINESE_MODIFIERS |= {"不怎么", "非常", "特别", "比较", "有点"}
_ENGLISH_MODIFIERS = """not no never hardly cannot don't doesn't didn't isn't wasn't aren't weren't can't couldn't
won't wouldn't too very"""


@cache
def _get_english_modifier_ids() -> UInt64Array:
    return tokenize_texts([_ENGLISH_MODIFIERS]).ids


def find_word_boundaries(tokens: TokenBatch) -> Int64Array:
    """Return the token offsets of the words that `merge_chinese_words` forms from one text's `tokens`."""
    return compute_text_offsets(segment_chinese_words(tokens))


def segment_text(text: str) -> tuple[TokenBatch, Int64Array, Int64Array]:
    """Split a text into parts that consist of whole words.

    Args:
        text: The original text.

    Returns:
        The tokens, their character spans in `text`, and the token offsets of the parts.
    """
    tokens, spans = tokenize_with_spans([text])
    # Combining accents, skin tones and joiners are in no token, but render with the preceding character.
    categories = load_character_tables()[0][np.fromiter(map(ord, text), np.int64, len(text))] >> 24
    visible_indices = np.append(np.flatnonzero(categories != INVISIBLE), len(text))
    spans[:, 1] = visible_indices[visible_indices.searchsorted(spans[:, 1])]
    words = segment_chinese_words(tokens)
    word_offsets = compute_text_offsets(words)
    is_adjacent = spans[word_offsets[1:-1], 0] == spans[word_offsets[1:-1] - 1, 1]
    merge_mask = _compute_merge_mask(words, tokens.ids[word_offsets[:-1]], is_adjacent)
    return tokens, spans, np.delete(word_offsets, 1 + np.flatnonzero(merge_mask))


def _compute_merge_mask(words: list[str], first_ids: UInt64Array, is_adjacent: BoolArray) -> BoolArray:
    """Return whether each word except the last merges with the next, given each word's first token id."""
    categories = first_ids & CATEGORY_MASK
    is_modifier = np.fromiter(map(_CHINESE_MODIFIERS.__contains__, words), bool, len(words))
    is_modifier |= np.isin(first_ids, _get_english_modifier_ids())
    has_same_category = categories[1:] == categories[:-1]
    merge_mask = has_same_category & is_modifier[:-1] & (is_adjacent | (categories[1:] == WORD))
    merge_mask |= has_same_category & is_adjacent & (categories[1:] >= PUNCTUATION)  # "?!" or an emoji sequence.
    # Word-internal punctuation, as in "top-notch" or "4.5".
    is_word, is_number = categories == WORD, first_ids & NUMBER_MASK == NUMBER
    is_hyphen = first_ids[1:-1] == ord("-") << CATEGORY_BITS | PUNCTUATION
    is_infix = (is_hyphen & is_word[:-2] & is_word[2:]) | (is_number[:-2] & is_number[2:])
    is_infix &= (categories[1:-1] == PUNCTUATION) & is_adjacent[:-1] & is_adjacent[1:]
    merge_mask[:-1] |= is_infix
    merge_mask[1:] |= is_infix
    return merge_mask
