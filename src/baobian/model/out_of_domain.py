"""Detects texts that differ from the training data, such as texts in another language."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from baobian.text.hashing import HASH_MULTIPLIER
from baobian.text.scanner import PUNCTUATION
from baobian.text.tokens import TokenBatch
from baobian.utils.array_types import BoolArray, Int32Array, Int64Array, IntegerArray, UInt8Array, UInt64Array
from baobian.utils.jit import compile_inline, compile_kernel, interpret_or_compile
from baobian.utils.state import State

_HASH_BITS = 20
_UNSEEN, _RARE, _COMMON = range(3)
_RARE_FRACTION = 0.05  # The least frequent tokens, up to this fraction of all occurrences, are rare.
_SMOOTHING_PSEUDOCOUNT = 2  # Common tokens added to each text, so that one rare word does not flag a short one.
_MIN_RELATIVE_COMMON_FRACTION = 0.6


@dataclass(frozen=True)
class OutOfDomainDetector:
    """Compares a text's fraction of common tokens with that of the training data, ignoring punctuation.

    Attributes:
        frequency_levels: For each token hash bucket, 0 (unseen), 1 (rare) or 2 (common).
        common_fraction: The fraction of training token occurrences that are common.
    """

    frequency_levels: UInt8Array
    common_fraction: float

    @classmethod
    def fit(cls, token_chunks: Iterable[TokenBatch]) -> Self:
        """Return a detector fitted to the token frequencies of the training texts in `token_chunks`."""
        counts = np.zeros(1 << _HASH_BITS, np.int32)
        for tokens in token_chunks:
            _count_tokens(tokens.ids, counts)
        seen_buckets = np.flatnonzero(counts > 0)
        sorted_counts = np.sort(counts[seen_buckets])
        total_count = int(sorted_counts.sum())
        rare_index = np.searchsorted(sorted_counts.cumsum(), _RARE_FRACTION * total_count)
        max_rare_count = sorted_counts[rare_index] if total_count else 0
        common_buckets = seen_buckets[counts[seen_buckets] > max_rare_count]
        return cls._from_buckets(seen_buckets, common_buckets, counts[common_buckets].sum() / max(total_count, 1))

    @classmethod
    def _from_buckets(cls, seen_buckets: IntegerArray, common_buckets: IntegerArray, common_fraction: float) -> Self:
        levels = np.zeros(1 << _HASH_BITS, np.uint8)
        levels[seen_buckets], levels[common_buckets] = _RARE, _COMMON
        return cls(levels, float(common_fraction))

    def detect_out_of_domain(self, tokens: TokenBatch) -> BoolArray:
        """Return a mask of the texts with no known token, or with under 0.6 times `common_fraction`."""
        mask = np.empty(len(tokens), np.bool_)
        min_fraction = _MIN_RELATIVE_COMMON_FRACTION * self.common_fraction
        _fill_out_of_domain_mask(tokens.ids, tokens.offsets, self.frequency_levels, min_fraction, mask)
        return mask

    def get_state(self) -> State:
        """Return the values and arrays to save."""
        masks = {"seen": self.frequency_levels > _UNSEEN, "common": self.frequency_levels == _COMMON}
        arrays = {name: np.flatnonzero(mask).astype(np.int32) for name, mask in masks.items()}
        return State({"usual": self.common_fraction}, arrays)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the result of `get_state`."""
        seen_buckets, common_buckets = (state.get_array(name, np.int32, None) for name in ("seen", "common"))
        return cls._from_buckets(seen_buckets, common_buckets, state.values["usual"])


@compile_inline
def _compute_bucket(token_id: np.uint64) -> np.uint64:
    return token_id * HASH_MULTIPLIER >> np.uint64(64 - _HASH_BITS)


@compile_kernel
def _count_tokens(ids: UInt64Array, counts: Int32Array) -> None:
    for index in range(len(ids)):
        counts[_compute_bucket(ids[index])] += ids[index] & np.uint64(3) != PUNCTUATION


@interpret_or_compile(microseconds_per_item=2)
def _fill_out_of_domain_mask(
    ids: UInt64Array, offsets: Int64Array, levels: UInt8Array, min_fraction: float, mask: BoolArray
) -> None:
    for row in range(len(mask)):
        token_count = known_count = common_count = 0
        for index in range(offsets[row], offsets[row + 1]):
            token_id = ids[np.uint64(index)]
            is_counted, level = token_id & np.uint64(3) != PUNCTUATION, levels[_compute_bucket(token_id)]
            token_count += is_counted
            known_count += is_counted & (level != _UNSEEN)
            common_count += is_counted & (level == _COMMON)
        min_count = min_fraction * (token_count + _SMOOTHING_PSEUDOCOUNT)
        mask[row] = known_count == 0 or common_count + _SMOOTHING_PSEUDOCOUNT < min_count
