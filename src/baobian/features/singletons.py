"""Merging of the features that occur in only one text, which are three quarters of a small dataset's n-grams."""

from typing import NamedTuple

import numpy as np

from baobian.features.matrix import FeatureMatrix
from baobian.features.ngram_kernels import increment_counts
from baobian.utils.array_types import Float32Array, Int32Array, Int64Array, UInt8Array
from baobian.utils.jit import compile_kernel


class MergedFeatures(NamedTuple):
    """A matrix in which the last entry of each row stands for all of that row's singleton features.

    Those features receive equal updates, so a linear model can train their summed weight instead.

    Attributes:
        matrix: The merged features.
        multiplicities: The number of original columns in each merged column.
        merged_columns: The merged column of each original column.
    """

    matrix: FeatureMatrix
    multiplicities: Float32Array
    merged_columns: Int32Array

    def expand_weights(self, weights: Float32Array) -> Float32Array:
        """Divide each merged row of `weights` among its original features. The last row, the bias, is kept."""
        divisors = np.append(np.maximum(self.multiplicities, 1), np.float32(1))
        return (weights / divisors[:, None]).take(np.append(self.merged_columns, len(weights) - 1), axis=0)


def merge_singleton_columns(matrix: FeatureMatrix) -> MergedFeatures:
    """Merge each row's singleton features. `matrix` must have row values and no empty column."""
    counts = np.zeros(matrix.column_count, np.uint8)
    increment_counts(matrix.columns, counts)
    shared_count = int(np.count_nonzero(counts > 1))
    merged_columns = (counts > 1).cumsum(dtype=np.int32) - np.int32(1)
    multiplicities = np.ones(shared_count + matrix.row_count, np.float32)
    offsets, columns = np.zeros_like(matrix.offsets), np.empty(len(matrix.columns) + 1, np.int32)
    _merge_rows(matrix, counts, shared_count, merged_columns, multiplicities, offsets, columns)
    merged = matrix._replace(offsets=offsets, columns=columns[: offsets[-1]], column_count=len(multiplicities))
    return MergedFeatures(merged, multiplicities, merged_columns)


@compile_kernel
def _merge_rows(
    matrix: FeatureMatrix,
    counts: UInt8Array,
    shared_count: int,
    merged_columns: Int32Array,
    multiplicities: Float32Array,
    offsets: Int64Array,
    columns: Int32Array,
) -> None:
    count = 0
    for row in range(len(offsets) - 1):
        start, end, row_column = matrix.offsets[row], matrix.offsets[row + 1], shared_count + row
        for index in range(start, end):
            column = np.uint32(matrix.columns[np.uint64(index)])
            is_shared = int(counts[column] > 1)  # Arithmetic instead of a branch, which would mispredict.
            merged_column = row_column + is_shared * (merged_columns[column] - row_column)
            columns[np.uint64(count)] = merged_columns[column] = merged_column
            count += is_shared
        singleton_count = end - start - (count - offsets[row])
        columns[count], multiplicities[row_column] = row_column, singleton_count
        count += singleton_count > 0
        offsets[row + 1] = count
