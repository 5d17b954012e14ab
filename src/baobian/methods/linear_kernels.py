"""The prediction kernel of `linear`."""

from baobian.features.ngram_kernels import Hasher, append_buckets, rank_buckets, remove_negatives
from baobian.methods.hinge_kernels import fill_row_scores
from baobian.utils.array_types import Float32Array, Int32Array, Int64Array, UInt64Array
from baobian.utils.jit import interpret_or_compile


@interpret_or_compile(microseconds_per_item=50)
def fill_text_scores(
    ids: UInt64Array,
    offsets: Int64Array,
    hasher: Hasher,
    rank_table: UInt64Array,
    weights: Float32Array,
    buckets: Int32Array,
    scores: Float32Array,
) -> None:
    """Hash, look up and score one text at a time, so that its features stay in the L1 cache."""
    for row in range(len(scores)):
        count, value = append_buckets(ids, offsets[row], offsets[row + 1], hasher, rank_table, buckets, 0)
        rank_buckets(buckets, 0, count, rank_table)
        count = remove_negatives(buckets, 0, count, 0)
        fill_row_scores(buckets[:count], None, value, weights, scores[row])
