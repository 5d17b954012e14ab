"""The kernels that hash n-grams to buckets, and map buckets to feature indices. `ngrams` describes the features."""

import numpy as np

from baobian.text.hashing import HASH_MULTIPLIER, mix_hash
from baobian.text.scanner import PUNCTUATION, STEM_SHIFT, WORD
from baobian.utils.array_types import Float32Array, Int32Array, Int64Array, UInt8Array, UInt64Array
from baobian.utils.jit import compile_inline, compile_kernel, interpret_or_compile
from baobian.utils.simd import count_set_bits, prefetch_element

_NEGATION_SCOPE_TOKENS = 5
_PREFIX_TOKENS = 6
EXTRA_FEATURES_PER_TOKEN = 2  # The stem and the prefix feature.
_SIGN_BIT = -(1 << 31)
SLOTS_PER_FEATURE = 8  # Inverse load factor of the hash set that removes duplicates.
_UNIGRAM_SALT, _NEGATED_SALT, _PREFIX_SALT, _NGRAM_SALT = (
    np.uint64(index * 0x2545F4914F6CDD1D % 2**64) for index in (1, 2, 3, 4)
)

# The hash bits, the maximum n-gram length, the negation table and a scratch hash set. Numba dispatches on a plain
# tuple five times faster than on a named one.
type Hasher = tuple[int, int, UInt64Array, Int32Array]


@compile_inline
def _append_feature(
    feature: np.uint64,
    span: tuple[int, int],
    hash_bits: int,
    buckets: Int32Array,
    spans: Int64Array | None,
    count: int,
) -> int:
    """Write the bucket of `feature` at `buckets[count]`, and return the new count."""
    buckets[np.uint64(count)] = (feature * HASH_MULTIPLIER) >> np.uint64(64 - hash_bits)
    if spans is not None:  # Resolved at compile time, so prediction has no such branch.
        spans[count, 0], spans[count, 1] = span
    return count + 1


@compile_inline
def _mark_duplicates(
    buckets: Int32Array, start: int, end: int, hash_set: Int32Array, rank_table: UInt64Array | None
) -> int:
    """Set the sign bit of each repeated value in `buckets[start:end]`, and return the number of distinct values."""
    size = 64  # Use only as much of `hash_set` as this text needs, so that it stays in the L1 cache.
    while size < min(SLOTS_PER_FEATURE * (end - start), len(hash_set)):
        size *= 2
    for slot in range(size):
        hash_set[slot] = -1
    distinct_count = 0
    for index in range(start, end):
        bucket = buckets[np.uint64(index)]
        if rank_table is not None:
            prefetch_element(rank_table, np.uint32(bucket >> 5))
        slot = bucket & size - 1
        # Probe while the slot is neither empty nor equal to `bucket`. Two separate branches would mispredict.
        while min(np.uint32(hash_set[np.uint64(slot)] + 1), np.uint32(hash_set[np.uint64(slot)] ^ bucket)):
            slot = slot + 1 & size - 1
        previous, hash_set[np.uint64(slot)] = hash_set[np.uint64(slot)], bucket
        buckets[np.uint64(index)] = bucket | ~previous & _SIGN_BIT
        distinct_count += int(previous < 0)
    return distinct_count


@compile_inline
def remove_negatives(values: Int32Array, start: int, end: int, count: int) -> int:
    """Move the non-negative `values[start:end]` to `values[count:]`, and return the new count.

    This is a separate pass, because a store whose address depends on a cache miss would stall the following loads.
    """
    for index in range(start, end):
        value = values[np.uint64(count)] = values[np.uint64(index)]
        count += int(value >= 0)
    return count


@compile_inline
def _append_text_features(
    ids: UInt64Array,
    start: int,
    end: int,
    hash_bits: int,
    max_ngram_length: int,
    negations: UInt64Array,
    buckets: Int32Array,
    spans: Int64Array | None,
    count: int,
) -> int:
    """Append the features of the text `ids[start:end]` at `buckets[count:]`, and return the new count."""
    negation_end = -1
    for index in range(start, end):
        token = stem = ids[np.uint64(index)]
        category, span = token & np.uint64(3), (index, index)
        negation_end = -1 if category == PUNCTUATION else negation_end
        salt = _NEGATED_SALT if index <= negation_end else _UNIGRAM_SALT
        count = _append_feature(mix_hash(salt, token), span, hash_bits, buckets, spans, count)
        if category == WORD:
            stem = token >> np.uint64(STEM_SHIFT)
            count = _append_feature(mix_hash(salt, stem), span, hash_bits, buckets, spans, count)
            if negations[token >> np.uint64(2) & np.uint64(len(negations) - 1)] == token:
                negation_end = index + _NEGATION_SCOPE_TOKENS
        if index - start < _PREFIX_TOKENS:
            count = _append_feature(mix_hash(_PREFIX_SALT, stem), span, hash_bits, buckets, spans, count)
        ngram = mix_hash(_NGRAM_SALT, token)
        for distance in range(1, min(max_ngram_length, index - start + 1)):
            ngram = mix_hash(ngram, ids[np.uint64(index - distance)])
            count = _append_feature(ngram, (index - distance, index), hash_bits, buckets, spans, count)
    return count


@compile_kernel
def hash_with_spans(
    ids: UInt64Array,
    hash_bits: int,
    max_ngram_length: int,
    negations: UInt64Array,
    buckets: Int32Array,
    spans: Int64Array,
) -> int:
    return _append_text_features(ids, 0, len(ids), hash_bits, max_ngram_length, negations, buckets, spans, 0)


@compile_inline
def append_buckets(
    ids: UInt64Array,
    start: int,
    end: int,
    hasher: Hasher,
    rank_table: UInt64Array | None,
    buckets: Int32Array,
    count: int,
) -> tuple[int, np.float32]:
    """Append the buckets of the text `ids[start:end]` at `buckets[count:]`, with the sign bit set in duplicates.

    Their entries of `rank_table`, if it is given, are prefetched.

    Returns:
        The new count, and the value of each of the text's features: 1/sqrt(their number).
    """
    hash_bits, max_ngram_length, negations, hash_set = hasher
    new_count = _append_text_features(ids, start, end, hash_bits, max_ngram_length, negations, buckets, None, count)
    distinct_count = _mark_duplicates(buckets, count, new_count, hash_set, rank_table)
    return new_count, np.float32(1 / np.sqrt(max(distinct_count, 1)))


@interpret_or_compile(microseconds_per_item=25)
def hash_texts(
    ids: UInt64Array,
    token_offsets: Int64Array,
    hasher: Hasher,
    buckets: Int32Array,
    offsets: Int64Array,
    values: Float32Array,
) -> None:
    """Fill the CSR arrays `buckets`, `offsets` and `values`, which has one element per text."""
    for row in range(len(values)):
        start, end = token_offsets[row], token_offsets[row + 1]
        count, values[row] = append_buckets(ids, start, end, hasher, None, buckets, offsets[row])
        offsets[row + 1] = remove_negatives(buckets, offsets[row], count, offsets[row])


@compile_kernel
def increment_counts(buckets: Int32Array, counts: UInt8Array) -> None:
    """Count each of `buckets`, saturating at 255."""
    for index in range(len(buckets)):
        bucket = np.uint32(buckets[index])
        counts[bucket] += counts[bucket] < 255


def build_rank_table(buckets: Int32Array, hash_bits: int) -> UInt64Array:
    """Return the lookup table of the sorted known `buckets`.

    It has one entry per 32 buckets: a bitmap of the known ones in the low half, and the number of preceding known
    buckets in the high half. At 1/16 of the size of a direct lookup table, it fits in the cache.
    """
    is_known = np.zeros(1 << hash_bits, np.bool_)
    is_known[buckets] = True
    bitmaps = np.packbits(is_known, bitorder="little").view("<u4")
    counts = np.bitwise_count(bitmaps)
    return (counts.cumsum(dtype=np.uint64) - counts) << np.uint64(32) | bitmaps


@compile_inline
def rank_buckets(buckets: Int32Array, start: int, end: int, rank_table: UInt64Array) -> None:
    """Replace `buckets[start:end]` by feature indices, which are negative for unknown and for negative buckets."""
    for index in range(start, end):
        value = buckets[np.uint64(index)]
        bucket = np.uint64(value & ~_SIGN_BIT)
        entry, bit = rank_table[bucket >> np.uint64(5)], bucket & np.uint64(31)
        rank = (entry >> np.uint64(32)) + count_set_bits(entry & ((np.uint64(1) << bit) - np.uint64(1)))
        buckets[np.uint64(index)] = np.int32(rank | (~entry >> bit) << np.uint64(31)) | value & _SIGN_BIT


@interpret_or_compile(microseconds_per_item=4)
def rank_buckets_in_place(columns: Int32Array, offsets: Int64Array, rank_table: UInt64Array) -> None:
    """Replace each bucket in `columns` by its feature index, removing unknown ones and updating `offsets`."""
    rank_buckets(columns, 0, len(columns), rank_table)
    start = 0
    for row in range(len(offsets) - 1):
        end = offsets[row + 1]
        start, offsets[row + 1] = end, remove_negatives(columns, start, end, offsets[row])
