"""Binary hashed n-gram features.

In addition to its n-grams, a text has a feature for the stem of each word, and a positional feature for each
of its first tokens, because reviews often state their sentiment first. A word that closely follows an English
negation is hashed with a different salt. Saved models depend on every detail of the hashing.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from baobian.features import ngram_kernels
from baobian.features.blocks import DiskBlockStore, FeatureBlock
from baobian.features.matrix import FeatureMatrix
from baobian.features.ngram_kernels import EXTRA_FEATURES_PER_TOKEN, SLOTS_PER_FEATURE, Hasher
from baobian.text.tokens import CHUNK_TOKENS, TokenBatch, tokenize_texts
from baobian.utils.array_types import (
    Float64Array,
    Int32Array,
    Int64Array,
    UInt8Array,
    UInt64Array,
)
from baobian.utils.parallel import map_parallel, split_row_ranges
from baobian.utils.state import State

_NEGATION_WORDS = """not no never nor cannot nothing without hardly n't don't doesn't didn't isn't wasn't aren't
weren't can't couldn't won't wouldn't haven't hasn't dont doesnt didnt isnt wasnt cant couldnt wont wouldnt"""
_MIN_HASH_BITS, _MAX_HASH_BITS = 20, 23
_SMALL_BATCH_TOKENS = 4096


class NgramOccurrences(NamedTuple):
    """The occurrences of known features in one text.

    Attributes:
        columns: The feature index of each occurrence.
        values: The feature's value divided by its number of occurrences.
        token_spans: The first and last token index of each occurrence, inclusive.
    """

    columns: Int64Array
    values: Float64Array
    token_spans: Int64Array


class NgramIndex:
    """Maps the hash buckets that were frequent in training to consecutive feature indices.

    Args:
        buckets: The known buckets in ascending order. `buckets[i]` is feature i.
        hash_bits: The base-2 logarithm of the total number of buckets.
        max_ngram_length: The maximum number of tokens in an n-gram.
    """

    def __init__(self, buckets: Int32Array, hash_bits: int, max_ngram_length: int) -> None:
        self.buckets, self.hash_bits, self.max_ngram_length = buckets, hash_bits, max_ngram_length
        self.rank_table = ngram_kernels.build_rank_table(buckets, hash_bits)

    @classmethod
    def fit(cls, tokens: TokenBatch, max_ngram_length: int, min_count: int) -> tuple[Self, FeatureMatrix]:
        """Build an index in memory.

        Args:
            tokens: The training texts.
            max_ngram_length: The maximum number of tokens in an n-gram.
            min_count: The minimum document frequency of a feature, at most 255.

        Returns:
            The index and the features of `tokens`.
        """
        hash_bits = min(max(len(tokens.ids).bit_length() + 2, _MIN_HASH_BITS), _MAX_HASH_BITS)
        counts = np.zeros(1 << hash_bits, np.uint8)
        chunks = _hash_and_count(tokens, hash_bits, max_ngram_length, counts)
        index = cls(np.flatnonzero(counts >= min_count).astype(np.int32), hash_bits, max_ngram_length)
        return index, FeatureMatrix.concatenate(map_parallel(index._map_buckets_to_columns, chunks))

    @classmethod
    def fit_blocks(
        cls, blocks: Iterable[tuple[Int64Array, TokenBatch]], max_ngram_length: int, min_count: int
    ) -> tuple[Self, DiskBlockStore]:
        """Build an index one block at a time, keeping the features on disk.

        Args:
            blocks: The row indices and tokens of each block of training texts.
            max_ngram_length: The maximum number of tokens in an n-gram.
            min_count: The minimum document frequency of a feature, at most 255.

        Returns:
            The index and the features of `blocks`.
        """
        counts, store = np.zeros(1 << _MAX_HASH_BITS, np.uint8), DiskBlockStore()
        for row_indices, tokens in blocks:
            matrix = FeatureMatrix.concatenate(_hash_and_count(tokens, _MAX_HASH_BITS, max_ngram_length, counts))
            store.append_block(FeatureBlock(row_indices, matrix))
            del matrix  # Release it before the next block is tokenized.
        index = cls(np.flatnonzero(counts >= min_count).astype(np.int32), _MAX_HASH_BITS, max_ngram_length)
        store.transform_in_place(index._map_buckets_to_columns)
        return index, store

    def transform(self, tokens: TokenBatch) -> FeatureMatrix:
        """Return each text's known features, with the value 1/sqrt(its distinct features, known or not)."""
        return self._map_buckets_to_columns(_hash_ngrams(tokens, self.hash_bits, self.max_ngram_length))

    def find_occurrences(self, tokens: TokenBatch) -> NgramOccurrences:
        """Locate the known features of the single text in `tokens`."""
        buckets = _allocate_bucket_buffer(tokens, self.max_ngram_length)
        spans = np.empty((len(buckets), 2), np.int64)
        count = ngram_kernels.hash_with_spans(
            tokens.ids, self.hash_bits, self.max_ngram_length, _build_negation_table(), buckets, spans
        )
        buckets, spans = buckets[:count], spans[:count]
        distinct, inverse, occurrence_counts = np.unique(buckets, return_inverse=True, return_counts=True)
        columns = self.buckets.searchsorted(buckets)
        is_known = self.buckets.searchsorted(buckets, "right") > columns
        values = 1 / np.sqrt(max(len(distinct), 1)) / occurrence_counts[inverse]
        return NgramOccurrences(columns[is_known], values[is_known], spans[is_known])

    def _map_buckets_to_columns(self, hashed: FeatureMatrix) -> FeatureMatrix:
        """Convert a matrix of buckets to one of feature indices, overwriting its arrays."""
        offsets, columns = hashed.offsets, hashed.columns
        ngram_kernels.rank_buckets_in_place(columns, offsets, self.rank_table)
        return FeatureMatrix(offsets, columns[: offsets[-1]], hashed.values, len(self.buckets), has_row_values=True)

    def get_state(self) -> State:
        """Return the values and arrays to save."""
        return State({"bits": self.hash_bits}, {"buckets": self.buckets})

    @classmethod
    def from_state(cls, state: State, max_ngram_length: int) -> Self:
        """Restore the result of `get_state`. Raises ValueError if it is invalid."""
        hash_bits, buckets = state.values["bits"], state.get_array("buckets", np.int32, None)
        if hash_bits not in range(_MIN_HASH_BITS, _MAX_HASH_BITS + 1):
            raise ValueError(f"'bits' must be from {_MIN_HASH_BITS} to {_MAX_HASH_BITS}, not {hash_bits!r}")
        if (np.diff(buckets, prepend=-1, append=1 << hash_bits) <= 0).any():
            raise ValueError(f"array 'buckets' must be strictly increasing and within [0, 2**{hash_bits})")
        return cls(buckets, hash_bits, max_ngram_length)


@cache
def _build_negation_table() -> UInt64Array:
    """Return a perfect hash table of the negation words' ids, indexed by `(id >> 2) % len(table)`."""
    ids = tokenize_texts([_NEGATION_WORDS]).ids
    keys = ids >> np.uint64(2)
    size = next(1 << bits for bits in range(6, 20) if len(set(keys % (1 << bits))) == len(ids))
    table = np.zeros(size, np.uint64)
    table[keys % size] = ids
    return table


def _allocate_bucket_buffer(tokens: TokenBatch, max_ngram_length: int) -> Int32Array:
    return np.empty(len(tokens.ids) * (max_ngram_length + EXTRA_FEATURES_PER_TOKEN), np.int32)


def _hash_and_count(
    tokens: TokenBatch, hash_bits: int, max_ngram_length: int, counts: UInt8Array
) -> list[FeatureMatrix]:
    """Return the texts' buckets in chunks, and add each bucket's document frequency to `counts`."""

    def hash_chunk(rows: slice) -> FeatureMatrix:
        chunk = _hash_ngrams(tokens.slice_rows(rows), hash_bits, max_ngram_length)
        return chunk._replace(columns=chunk.columns.copy())  # Release the unused part of the buffer.

    chunks = map_parallel(hash_chunk, split_row_ranges(tokens.offsets, CHUNK_TOKENS))
    for chunk in chunks:
        ngram_kernels.increment_counts(chunk.columns, counts)
    return chunks


def prepare_hasher(tokens: TokenBatch, hash_bits: int, max_ngram_length: int) -> tuple[Hasher, int]:
    """Return the kernels' parameters for `tokens`, and an upper bound on the number of features in one text."""
    # Any upper bound is valid, and for a small batch the exact maximum costs more than the hashing.
    max_length = len(tokens.ids) if len(tokens.ids) < _SMALL_BATCH_TOKENS else int(tokens.lengths.max())
    max_feature_count = (max_ngram_length + EXTRA_FEATURES_PER_TOKEN) * max_length
    set_bits = min((SLOTS_PER_FEATURE * max_feature_count + 64).bit_length(), hash_bits)  # At most one slot per bucket.
    return (hash_bits, max_ngram_length, _build_negation_table(), np.empty(1 << set_bits, np.int32)), max_feature_count


def _hash_ngrams(tokens: TokenBatch, hash_bits: int, max_ngram_length: int) -> FeatureMatrix:
    """Return a matrix whose columns are the distinct hash buckets of each text."""
    hasher, _ = prepare_hasher(tokens, hash_bits, max_ngram_length)
    buckets = _allocate_bucket_buffer(tokens, max_ngram_length)
    offsets, values = np.zeros(len(tokens.offsets), np.int64), np.empty(len(tokens), np.float32)
    ngram_kernels.hash_texts(tokens.ids, tokens.offsets, hasher, buckets, offsets, values)
    return FeatureMatrix(offsets, buckets[: offsets[-1]], values, 1 << hash_bits, has_row_values=True)
