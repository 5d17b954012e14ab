"""Compiled stochastic gradient descent on the hinge loss.

Each pass over the rows trains eight binary classifiers, one per SIMD lane: seven cross-validation folds and the
final fit. Row f of a parameter `table` holds the eight weights of feature f, and row f of `gains` its eight
learning-rate multipliers. The last row is the bias. They are separate arrays, because most rows only read weights.
"""

from typing import NamedTuple

import numpy as np

from baobian.features.matrix import FeatureMatrix
from baobian.utils.array_types import Float32Array, Int32Array, Int64Array
from baobian.utils.jit import compile_inline, compile_kernel, compile_strict_inline
from baobian.utils.simd import create_vector_intrinsics, prefetch_element, store_vector

LANES = 8
_MIN_VECTORIZED_OUTPUTS = 8
_LINE_COLUMNS = 16  # Column indices per cache line.

load_vector, create_zero_vector = create_vector_intrinsics(LANES)


class OptimizerState(NamedTuple):
    """The state of lazily applied momentum and weight decay. The arrays are empty if neither is used."""

    velocities: Float32Array  # Shape (features + 1, LANES).
    last_steps: Int64Array  # The step up to which each feature is current.
    transitions: Float32Array  # See `fill_transitions`.


@compile_inline
def _get_element(matrix: FeatureMatrix, row: int, index: int) -> tuple[np.uint32, np.float32]:
    """Return the column and value of stored element `index`, which is in `row`."""
    column = matrix.columns[np.uint64(index - matrix.offsets[row] if matrix.is_dense else index)]
    return np.uint32(column), matrix.values[np.uint64(row if matrix.has_row_values else index)]


@compile_inline
def _score_row(matrix: FeatureMatrix, row: int, table: Float32Array, scores: Float32Array, slot: int) -> None:
    """Write the score of `row` in every lane to `scores[slot]`."""
    score = load_vector(table, matrix.column_count, 0)
    start, end = matrix.offsets[row], matrix.offsets[row + 1]
    if matrix.has_row_values:  # Two sums hide the latency of the additions.
        even = odd = create_zero_vector()
        for index in range(start, end - 1, 2):
            even = even + load_vector(table, np.uint32(matrix.columns[np.uint64(index)]), 0)
            odd = odd + load_vector(table, np.uint32(matrix.columns[np.uint64(index + 1)]), 0)
        score, start = score + (even + odd) * matrix.values[row], end - (end - start) % 2
    for index in range(start, end):
        column, value = _get_element(matrix, row, index)
        score = score + load_vector(table, column, 0) * value
    store_vector(scores, slot, 0, score)


@compile_inline
def _prefetch_rows(matrix: FeatureMatrix, order: Int64Array, step: int, targets: Float32Array) -> None:
    """Prefetch the data of the rows after `step`, whose random order defeats the hardware prefetcher."""
    near_row, far_row = order[min(step + 2, len(order) - 1)], order[min(step + 4, len(order) - 1)]
    prefetch_element(matrix.offsets, far_row)
    prefetch_element(targets, near_row, 0)
    if not matrix.is_dense:
        for index in range(matrix.offsets[near_row], matrix.offsets[near_row + 1] + _LINE_COLUMNS, _LINE_COLUMNS):
            prefetch_element(matrix.columns, index)


@compile_inline
def _apply_lazy_updates(column: int | np.uint32, step: int, table: Float32Array, state: OptimizerState) -> None:
    """Apply momentum and weight decay for the steps up to `step` in which feature `column` had no gradient."""
    velocities, transitions = state.velocities, state.transitions
    lag = step - state.last_steps[column]
    weight, velocity = load_vector(table, column, 0), load_vector(velocities, column, 0)
    store_vector(table, column, 0, weight * transitions[lag, 0] + velocity * transitions[lag, 1])
    store_vector(velocities, column, 0, weight * transitions[lag, 2] + velocity * transitions[lag, 3])
    state.last_steps[column] = step


@compile_kernel
def fill_transitions(momentum: float, decay: float, transitions: Float32Array) -> None:
    """Set row k of `transitions` to the 2 x 2 matrix that k zero-gradient steps apply to (weight, velocity)."""
    a, b, c, d = 1.0, 0.0, 0.0, 1.0
    for lag in range(len(transitions)):
        for index, value in enumerate((a, b, c, d)):
            transitions[lag, index] = value if abs(value) > 1e-15 else 0.0  # Subnormal arithmetic is slow.
        c, d = momentum * c - decay * a, momentum * d - decay * b
        a, b = a + c, b + d


@compile_kernel
def run_epoch(
    matrix: FeatureMatrix,
    order: Int64Array,
    targets: Float32Array,
    rate: float,
    table: Float32Array,
    gains: Float32Array,
    state: OptimizerState,
    scratch: Float32Array,
    online_scores: Float32Array,
    margins: Float32Array,
) -> None:
    """Perform one update per row.

    Args:
        matrix: Features.
        order: The indices of the rows to visit.
        targets: Shape (rows, LANES): +1 or -1, and 0 in the lane that holds the row out.
        rate: Learning rate.
        table: Parameter table, updated in place.
        gains: Learning-rate multipliers.
        state: Momentum and weight decay state, updated in place.
        scratch: Buffer with shape (1, LANES).
        online_scores: Receives each row's score in the last lane, before the update for that row.
        margins: Receives each row's lowest margin in the lanes that train on it, before the update.
    """
    is_lazy, bias_row, velocities = len(state.transitions) > 0, matrix.column_count, state.velocities
    bias_element = np.uint32(bias_row), np.float32(1)
    for step in range(len(order)):
        row = order[step]
        _prefetch_rows(matrix, order, step, targets)
        start, end = matrix.offsets[row], matrix.offsets[row + 1]
        if is_lazy:
            for index in range(start, end + 1):
                column = _get_element(matrix, row, index)[0] if index < end else bias_row
                _apply_lazy_updates(column, step, table, state)
        _score_row(matrix, row, table, scratch, 0)
        online_scores[row] = scratch[0, LANES - 1]
        min_margin = np.float32(np.inf)
        for lane in range(LANES):
            margin = targets[row, lane] * scratch[0, lane] if targets[row, lane] != 0 else np.float32(np.inf)
            scratch[0, lane] = rate * targets[row, lane] * (margin < 1)
            min_margin = min(min_margin, margin)
        margins[row] = min_margin
        if min_margin >= 1:
            continue
        step_sizes = load_vector(scratch, 0, 0)
        if matrix.has_row_values and not is_lazy:  # The default of `linear`, without the branches of the general loop.
            row_step_sizes = step_sizes * matrix.values[row]
            for index in range(start, end):
                column = np.uint32(matrix.columns[np.uint64(index)])
                delta = load_vector(gains, column, 0) * row_step_sizes
                store_vector(table, column, 0, load_vector(table, column, 0) + delta)
            start = end
        for index in range(start, end + 1):
            column, value = _get_element(matrix, row, index) if index < end else bias_element
            delta = load_vector(gains, column, 0) * step_sizes * value
            if is_lazy:
                _apply_lazy_updates(column, step + 1, table, state)
                store_vector(velocities, column, 0, load_vector(velocities, column, 0) + delta)
            store_vector(table, column, 0, load_vector(table, column, 0) + delta)
    if is_lazy:
        for column in range(len(table)):
            _apply_lazy_updates(column, len(order), table, state)
            state.last_steps[column] = 0


@compile_kernel
def fill_lane_scores(matrix: FeatureMatrix, start: int, end: int, table: Float32Array, scores: Float32Array) -> None:
    """Write the scores of rows `start:end` of `matrix`, in every lane of `table`, to `scores[start:end]`."""
    for row in range(start, end):
        _score_row(matrix, row, table, scores, row)


@compile_strict_inline
def fill_row_scores(
    columns: Int32Array, values: Float32Array | None, scale: np.float32, weights: Float32Array, scores: Float32Array
) -> None:
    """Compute `scale * values @ weights[columns] + weights[-1]`, summing in the order of `columns`.

    Args:
        columns: The feature indices of one text.
        values: Their values, or None for ones.
        scale: The factor of all values.
        weights: Shape (features + 1, outputs). A single output scores class 1, and its negation class 0.
        scores: Output array with one element per class.
    """
    output_count = weights.shape[1]
    if output_count < _MIN_VECTORIZED_OUTPUTS:  # Three sums in registers take no longer than one.
        for first in range(0, output_count, 3):
            second, third = np.uint64(min(first + 1, output_count - 1)), np.uint64(min(first + 2, output_count - 1))
            a = b = c = np.float32(0)
            for index in range(len(columns)):
                column, value = np.uint32(columns[index]), np.float32(1) if values is None else values[index]
                a += weights[column, np.uint64(first)] * value
                b, c = b + weights[column, second] * value, c + weights[column, third] * value
            scores[first], scores[second], scores[third] = a, b, c
    else:  # A single pass over the features, vectorized across the classes.
        for output in range(output_count):
            scores[output] = 0
        for index in range(len(columns)):
            column, value = np.uint32(columns[index]), np.float32(1) if values is None else values[index]
            for output in range(output_count):
                scores[output] += weights[column, output] * value
    for output in range(output_count):
        scores[output] = scores[output] * scale + weights[-1, output]
    if output_count == 1:
        scores[0], scores[1] = -scores[0], scores[0]


@compile_kernel
def fill_class_scores(matrix: FeatureMatrix, weights: Float32Array, scores: Float32Array) -> None:
    """Apply `fill_row_scores` to each row of `matrix`. `scores` has shape (rows, classes)."""
    for row in range(len(scores)):
        start, end = matrix.offsets[row], matrix.offsets[row + 1]
        columns = matrix.columns if matrix.is_dense else matrix.columns[start:end]
        if matrix.has_row_values:
            fill_row_scores(columns, None, matrix.values[row], weights, scores[row])
        else:
            fill_row_scores(columns, matrix.values[start:end], np.float32(1), weights, scores[row])
