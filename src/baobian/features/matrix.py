"""The feature matrix layout that the hinge kernels read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baobian.text.tokens import lengths_to_offsets
from baobian.utils.array_types import Float32Array, FloatArray, Int32Array, Int64Array


class FeatureMatrix(NamedTuple):
    """A CSR matrix with two optional layouts that omit repeated data.

    Attributes:
        offsets: Row i has the entries `offsets[i]` to `offsets[i + 1]`.
        columns: The column index of each entry.
        values: The value of each entry.
        column_count: The number of columns.
        is_dense: If True, `columns` is stored once and applies to every row.
        has_row_values: If True, `values` has one element per row, shared by all entries of that row.
    """

    offsets: Int64Array
    columns: Int32Array
    values: Float32Array
    column_count: int
    is_dense: bool = False
    has_row_values: bool = False

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.offsets) - 1

    @staticmethod
    def from_dense(array: FloatArray) -> FeatureMatrix:
        """Convert a two-dimensional `array` to the dense layout."""
        row_count, column_count = array.shape
        offsets = np.arange(row_count + 1, dtype=np.int64) * column_count
        values = np.ascontiguousarray(array, np.float32).ravel()
        return FeatureMatrix(offsets, np.arange(column_count, dtype=np.int32), values, column_count, is_dense=True)

    @staticmethod
    def concatenate(matrices: Sequence[FeatureMatrix]) -> FeatureMatrix:
        """Stack sparse `matrices` of the same layout and column count vertically."""
        if len(matrices) == 1:
            return matrices[0]
        return matrices[0]._replace(
            offsets=lengths_to_offsets(np.concatenate([np.diff(matrix.offsets) for matrix in matrices])),
            columns=np.concatenate([matrix.columns for matrix in matrices]),
            values=np.concatenate([matrix.values for matrix in matrices]),
        )
