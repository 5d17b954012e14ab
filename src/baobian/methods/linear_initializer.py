"""The naive Bayes initialization of the parameter tables of `linear`. `hinge_kernels` describes their layout."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from baobian.features.matrix import FeatureMatrix
from baobian.methods.hinge_kernels import LANES
from baobian.utils.array_types import Float32Array, Float64Array
from baobian.utils.jit import compile_kernel
from baobian.utils.simd import (
    allocate_aligned_zeros,
    compute_maximum,
    compute_minimum,
    create_vector_intrinsics,
    look_up_lanes,
    store_vector,
)

_MIN_GAIN = 0.2  # Added to each squared log-count ratio, so that n-grams with a ratio of 0 remain trainable.
_POSITIVE_ROWS, _NEGATIVE_ROWS, _ALL_ROWS = -1, 1, 0  # The `skipped_target` that selects these rows.

load_vector, _ = create_vector_intrinsics(LANES)

type _Blocks = Iterable[tuple[FeatureMatrix, Float32Array]]


@dataclass
class BayesInitializer:
    """A `TableInitializer` that sets each weight and gain from its feature's log-count ratio.

    Attributes:
        row_count: The number of training texts.
        feature_count: The number of features before any were merged.
        multiplicities: The result of `merge_singleton_columns`, or an empty array if no features were merged.
        smoothing: The pseudocount.
        min_count: The minimum document frequency of a feature in the training rows of a lane.
        scale: The factor from a ratio to an initial weight.
        shares_counts: Whether to count all rows once, and then only the positive rows of each class.
    """

    row_count: int
    feature_count: int
    multiplicities: Float32Array
    smoothing: float
    min_count: int
    scale: float
    shares_counts: bool
    _all_counts: tuple[Float32Array, Float64Array] | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, blocks: _Blocks, table: Float32Array, gains: Float32Array) -> None:
        # Until they are converted, `table` holds the counts of the positive rows, and `gains` those of the others.
        totals = np.zeros((2, LANES))
        if self.shares_counts:
            blocks = list(blocks)
            with self._lock:
                if self._all_counts is None:
                    self._all_counts = allocate_aligned_zeros(*table.shape), np.zeros(LANES)
                    self._count_rows(blocks, _ALL_ROWS, *self._all_counts)
            self._count_rows(blocks, _POSITIVE_ROWS, table, totals[0])
            counts, totals[1] = self._all_counts[0], self._all_counts[1] - totals[0]
        else:
            counts = gains
            for block in blocks:
                self._count_rows([block], _POSITIVE_ROWS, table, totals[0])
                self._count_rows([block], _NEGATIVE_ROWS, gains, totals[1])
        log_totals = np.log(totals + self.smoothing * max(self.feature_count, 1)).astype(np.float32)
        parameters = self._log_counts, np.diff(log_totals, axis=0), self.multiplicities, self.min_count, self.scale
        _convert_counts(counts, self.shares_counts, *parameters, table, gains)

    @cached_property
    def _log_counts(self) -> Float32Array:
        return np.log(np.arange(self.row_count + 1) + self.smoothing).astype(np.float32)

    def _count_rows(self, blocks: _Blocks, skipped_target: int, counts: Float32Array, totals: Float64Array) -> None:
        for matrix, targets in blocks:
            _count_documents(matrix, self.multiplicities, targets, skipped_target, counts, totals)


@compile_kernel
def _count_documents(
    matrix: FeatureMatrix,
    multiplicities: Float32Array,
    targets: Float32Array,
    skipped_target: int,
    counts: Float32Array,
    totals: Float64Array,
) -> None:
    """Add each feature's document frequency to `counts`, and the sum of those to `totals`.

    A lane counts only its training rows, so that no label leaks into the out-of-fold scores.
    """
    for row in range(len(targets)):
        start, end = matrix.offsets[row], matrix.offsets[row + 1]
        if start == end or targets[row, LANES - 1] == skipped_target:
            continue
        length = end - start + (int(multiplicities[matrix.columns[end - 1]]) - 1 if len(multiplicities) else 0)
        for lane in range(LANES):
            totals[lane] += length * (targets[row, lane] != 0)
        is_training = load_vector(targets, row, 0) * load_vector(targets, row, 0)
        for index in range(start, end):
            column = np.uint32(matrix.columns[np.uint64(index)])
            store_vector(counts, column, 0, load_vector(counts, column, 0) + is_training)


@compile_kernel
def _convert_counts(
    counts: Float32Array,
    includes_positives: bool,
    log_counts: Float32Array,
    imbalance: Float32Array,
    multiplicities: Float32Array,
    min_count: int,
    scale: float,
    table: Float32Array,
    gains: Float32Array,
) -> None:
    """Compute initial weights and gains from the positive counts in `table`, and the negative or total `counts`.

    Scaling a feature by its log-count ratio r is equivalent to multiplying its learning rate by r².
    """
    for column in range(len(table)):
        positives = load_vector(table, column, 0)
        negatives = load_vector(counts, column, 0) - positives * np.float32(includes_positives)
        log_odds = look_up_lanes(log_counts, positives) - look_up_lanes(log_counts, negatives)
        ratios = log_odds + load_vector(imbalance, 0, 0)
        is_frequent = compute_minimum(compute_maximum(positives + negatives - (min_count - 1), 0), 1)
        factors = is_frequent * (multiplicities[column] if len(multiplicities) else np.float32(1))
        store_vector(table, column, 0, ratios * scale * factors)
        store_vector(gains, column, 0, (ratios * ratios + _MIN_GAIN) * factors)
