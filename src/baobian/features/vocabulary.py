"""Maps token and n-gram ids to consecutive indices."""

from typing import Any, Self

import numpy as np

from baobian.text.hashing import HASH_MULTIPLIER
from baobian.text.scanner import CATEGORY_BITS, HAN, NUMBER_BIT, PUNCTUATION, WORD
from baobian.text.tokens import TokenBatch
from baobian.utils.array_types import BoolArray, Int32Array, Int64Array, UInt64Array
from baobian.utils.errors import BaobianError
from baobian.utils.jit import compile_inline, interpret_or_compile
from baobian.utils.parallel import map_parallel

UNKNOWN_INDEX = -1
MAX_WORD_LENGTH = 4  # In Chinese characters, for `encode_longest_matches`.

_LOOKUP_CHUNK_SIZE = 1 << 17
_FULL_STOP_IDS = tuple(np.uint64(ord(mark) << CATEGORY_BITS | PUNCTUATION) for mark in ".。")
# UTF-8 punctuation that was decoded as Windows-1252 starts with "â€", and "donâ" folds to a known word.
_EURO_ID = np.uint64(ord("€") << CATEGORY_BITS | PUNCTUATION)


class Vocabulary:
    """A hash table from id to index. It stores no text.

    Args:
        ids: Distinct ids. `ids[i]` gets the index i.
    """

    def __init__(self, ids: UInt64Array) -> None:
        self.ids = ids
        self._slots = _build_slots(ids)

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def from_ids(cls, ids: UInt64Array, min_count: int = 1, max_size: int | None = None) -> tuple[Self, Int64Array]:
        """Build a vocabulary of the most frequent ids.

        Args:
            ids: One element per occurrence.
            min_count: The minimum number of occurrences of an entry.
            max_size: The maximum number of entries, or None for no limit.

        Returns:
            The vocabulary in descending order of frequency, and the count of each entry.
        """
        distinct_ids, counts = np.unique(ids, return_counts=True)
        selected = np.flatnonzero(counts >= min_count)
        selected = selected[np.argsort(-counts[selected], kind="stable")[:max_size]]
        return cls(distinct_ids[selected]), counts[selected]

    def check_not_empty(self) -> None:
        """Raise BaobianError if the vocabulary has no entries."""
        if not len(self):
            raise BaobianError("No term occurs often enough to train on. Add texts, or lower min_count.")

    def get_indices(self, ids: UInt64Array) -> Int32Array:
        """Return the index of each of `ids`, or UNKNOWN_INDEX."""
        indices = np.empty(len(ids), np.int32)
        chunks = (slice(start, start + _LOOKUP_CHUNK_SIZE) for start in range(0, len(ids), _LOOKUP_CHUNK_SIZE))
        map_parallel(lambda chunk: _look_up_ids(ids[chunk], self.ids, self._slots, indices[chunk]), chunks)
        return indices

    def encode_longest_matches(
        self, tokens: TokenBatch, normalize: bool = False
    ) -> tuple[Int32Array, Int64Array, BoolArray]:
        """Encode tokens, greedily merging Chinese characters into the longest known word.

        An unknown token gets the index `len(self)`. More than two consecutive equal indices are reduced to two.

        Args:
            tokens: Character-level tokens.
            normalize: Whether to omit the full stops that end a text, and to flag possible mojibake.

        Returns:
            The indices, each text's offset into them, and a mask of the texts that may need repair: those with an
            unknown alphabetic word or, if `normalize`, a euro sign.
        """
        indices, offsets = np.empty(len(tokens.ids), np.int32), np.zeros(len(tokens.offsets), np.int64)
        needs_repair = np.zeros(len(tokens), np.bool_)
        _match_longest_words(
            tokens.ids, tokens.offsets, self.ids, self._slots, normalize, indices, offsets, needs_repair
        )
        return indices[: offsets[-1]], offsets, needs_repair


def compute_word_ids(tokens: TokenBatch) -> UInt64Array:
    """Hash each short text to the id that `encode_longest_matches` looks up. A single token keeps its id."""
    ids, lengths = np.zeros(len(tokens), np.uint64), tokens.lengths
    for position in range(MAX_WORD_LENGTH):
        rows = np.flatnonzero(lengths > position)
        ids[rows] = ids[rows] * HASH_MULTIPLIER + tokens.ids[tokens.offsets[rows] + position]
    return ids


def _build_slots(ids: UInt64Array) -> Int32Array:
    """Return a linear-probing hash table of indices into `ids`, with a load factor of at most 0.5."""
    slot_count, ranks = 2 << len(ids).bit_length(), np.arange(len(ids))
    # Insert in order of home slot, so each id takes its home slot or the slot after the previous id's.
    # Of equal ids the last one comes first, and is the one that a lookup finds.
    keys = np.sort(_compute_home_slot(ids, slot_count).astype(np.int64) << 32 | ranks[::-1])
    indices = len(ids) - 1 - (keys & 0xFFFFFFFF)
    positions = np.maximum.accumulate((keys >> 32) - ranks) + ranks
    slots = np.full(slot_count, UNKNOWN_INDEX, np.int32)
    end = positions.searchsorted(slot_count)
    slots[positions[:end]] = indices[:end]
    if wrapped_count := len(ids) - end:
        slots[np.flatnonzero(slots == UNKNOWN_INDEX)[:wrapped_count]] = indices[end:]
    return slots


@compile_inline
def _compute_home_slot(key: Any, slot_count: int) -> Any:
    """Return the first slot to probe for `key`, which is a uint64, or in Python an array of them."""
    return (key * HASH_MULTIPLIER) >> np.uint64(32) & np.uint64(slot_count - 1)


@compile_inline
def _find_slot(key: np.uint64, known_ids: UInt64Array, slots: Int32Array) -> np.uint64:
    """Return the slot that holds `key`, or the empty slot at which linear probing ends."""
    slot, mask = _compute_home_slot(key, len(slots)), np.uint64(len(slots) - 1)
    while slots[slot] != UNKNOWN_INDEX and known_ids[np.uint64(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@interpret_or_compile(microseconds_per_item=3)
def _look_up_ids(ids: UInt64Array, known_ids: UInt64Array, slots: Int32Array, indices: Int32Array) -> None:
    for position in range(len(ids)):
        indices[position] = slots[_find_slot(ids[position], known_ids, slots)]


@interpret_or_compile(microseconds_per_item=10)
def _match_longest_words(
    ids: UInt64Array,
    token_offsets: Int64Array,
    known_ids: UInt64Array,
    slots: Int32Array,
    normalize: bool,
    indices: Int32Array,
    offsets: Int64Array,
    needs_repair: BoolArray,
) -> None:
    count = 0
    for row in range(len(needs_repair)):
        match_end, start, end = 0, token_offsets[row], token_offsets[row + 1]
        while normalize and end > start and ids[end - 1] in _FULL_STOP_IDS:
            end -= 1
        for position in range(start, end):
            if position < match_end:
                continue
            key = ids[position]
            index = slots[_find_slot(key, known_ids, slots)]
            if key & np.uint64(3) == HAN:
                for last in range(position + 1, min(position + MAX_WORD_LENGTH, end)):
                    key = key * HASH_MULTIPLIER + ids[last]
                    word_index = slots[_find_slot(key, known_ids, slots)]
                    if word_index != UNKNOWN_INDEX:
                        index, match_end = word_index, last + 1
            elif (index == UNKNOWN_INDEX and key & np.uint64(3 | NUMBER_BIT) == WORD) or (
                normalize and key == _EURO_ID
            ):
                needs_repair[row] = True
            index = np.int32(len(known_ids)) if index == UNKNOWN_INDEX else index
            if count < offsets[row] + 2 or indices[count - 1] != index or indices[count - 2] != index:
                indices[count] = index
                count += 1
        offsets[row + 1] = count
