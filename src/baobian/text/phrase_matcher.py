"""Leftmost-longest matching of a fixed set of phrases in token sequences."""

from typing import NamedTuple

import numpy as np

from baobian.text.hashing import HASH_MULTIPLIER
from baobian.text.scanner import CATEGORY_MASK, HAN
from baobian.text.tokens import TokenBatch
from baobian.utils.array_types import BoolArray, Int32Array, Int64Array, UInt64Array
from baobian.utils.jit import compile_inline, compile_kernel

_SLOTS_PER_TOKEN = 4


class PhraseMatcher(NamedTuple):
    """A trie stored as an open-addressing hash table, with one slot per phrase prefix.

    Attributes:
        keys: Hash of each slot's prefix, or 0 for an empty slot.
        phrase_indices: Index of the phrase that equals the prefix, or -1.
    """

    keys: UInt64Array
    phrase_indices: Int32Array

    @staticmethod
    def from_tokens(phrases: TokenBatch) -> PhraseMatcher:
        """Return a matcher for `phrases`. Of phrases with identical tokens, the last one is kept."""
        slot_count = 1 << (_SLOTS_PER_TOKEN * len(phrases.ids)).bit_length()
        matcher = PhraseMatcher(np.zeros(slot_count, np.uint64), np.full(slot_count, -1, np.int32))
        _insert_phrases(phrases.ids, phrases.offsets, matcher)
        return matcher

    def find_matches(self, tokens: TokenBatch, boundary_mask: BoolArray) -> Int32Array:
        """Find the leftmost-longest, non-overlapping matches.

        Args:
            tokens: Texts to search.
            boundary_mask: Per token, whether a match must not extend into it from the previous token.

        Returns:
            Per token, the (phrase index, length) of the match that starts there, or (-1, 1). The rows of
            the other tokens of a match are (-1, -1).
        """
        matches = np.full((len(tokens.ids), 2), -1, np.int32)
        _match_phrases(tokens.ids, tokens.offsets, boundary_mask, self, matches)
        return matches


def find_space_boundaries(tokens: TokenBatch, spans: Int64Array) -> BoolArray:
    """Find the spaces between Chinese characters that function as commas.

    Args:
        tokens: Texts to search.
        spans: Character span of each token.

    Returns:
        Per token, whether such a space precedes it.
    """
    boundary_mask = np.zeros(len(tokens.ids), np.bool_)
    _fill_space_boundaries(tokens.ids, tokens.offsets, spans, boundary_mask)
    return boundary_mask


@compile_inline
def _extend_prefix(key: np.uint64, token_id: np.uint64, keys: UInt64Array) -> tuple[np.uint64, np.uint64]:
    """Return the key of the prefix with `token_id` appended, and its slot or the first empty one."""
    key = ((key >> np.uint64(29)) ^ key ^ token_id) * HASH_MULTIPLIER | np.uint64(1)
    slot_mask = np.uint64(len(keys) - 1)
    slot = key >> np.uint64(32) & slot_mask
    while min(keys[slot], keys[slot] ^ key):
        slot = slot + np.uint64(1) & slot_mask
    return key, slot


@compile_kernel
def _insert_phrases(ids: UInt64Array, offsets: Int64Array, matcher: PhraseMatcher) -> None:
    for phrase_index in range(len(offsets) - 1):
        key = np.uint64(0)
        for index in range(offsets[phrase_index], offsets[phrase_index + 1]):
            key, slot = _extend_prefix(key, ids[index], matcher.keys)
            matcher.keys[slot] = key
            if index + 1 == offsets[phrase_index + 1]:
                matcher.phrase_indices[slot] = phrase_index


@compile_kernel
def _match_phrases(
    ids: UInt64Array,
    offsets: Int64Array,
    boundary_mask: BoolArray,
    matcher: PhraseMatcher,
    matches: Int32Array,
) -> None:
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        while start < end:
            key, phrase_index, length = np.uint64(0), -1, 1
            for index in range(start, end):
                key, slot = _extend_prefix(key, ids[np.uint64(index)], matcher.keys)
                if matcher.keys[slot] == 0 or (boundary_mask[np.uint64(index)] and index > start):
                    break
                if matcher.phrase_indices[slot] >= 0:
                    phrase_index, length = matcher.phrase_indices[slot], index + 1 - start
            matches[np.uint64(start), 0], matches[np.uint64(start), 1] = phrase_index, length
            start += length


@compile_kernel
def _fill_space_boundaries(ids: UInt64Array, offsets: Int64Array, spans: Int64Array, boundary_mask: BoolArray) -> None:
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        han_pair_count = space_count = 0
        for index in range(start + 1, end):
            is_han_pair = (ids[np.uint64(index)] | ids[np.uint64(index - 1)]) & CATEGORY_MASK == HAN
            has_space = spans[np.uint64(index), 0] > spans[np.uint64(index - 1), 1]
            boundary_mask[np.uint64(index)] = is_han_pair & has_space
            han_pair_count += is_han_pair
            space_count += is_han_pair & has_space
        if 0 < han_pair_count <= 2 * space_count:  # Spaces this frequent come from a word segmenter.
            for index in range(start, end):
                boundary_mask[index] = False
