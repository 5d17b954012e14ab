"""The forward pass of the compact network: a bidirectional GRU, pooling, and two dense layers.

`gru_kernels` describes the layout of the weights.
"""

import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from baobian.features.sequences import EncodedSequences
from baobian.methods.gru_kernels import (
    LOCKSTEP_SIZE,
    SIMD_WIDTH,
    apply_affine,
    apply_gru_cell,
    create_zero_vector,
    load_vector,
    project_rows,
)
from baobian.utils import simd
from baobian.utils.array_types import Float32Array, Int8Array, Int32Array, Int64Array
from baobian.utils.jit import compile_inline, interpret_or_compile
from baobian.utils.simd import compute_maximum, store_vector

HEAD_SIZE = 6 * SIMD_WIDTH  # `apply_affine` requires a multiple of 3 * SIMD_WIDTH.
POOLING_COUNT = 3  # Mean, maximum and final hidden state of each direction.
_MAX_CACHED_ENTRIES = 16_384
_FIRST_ROW = np.zeros(1, np.int64)
NO_CACHED_GATES = np.empty((2, 0, 0), np.float32)


class Weights(NamedTuple):
    """The parameters of all layers except the output layer."""

    embeddings: Int8Array  # Quantized, with shape (vocabulary size + 1, embedding size).
    embedding_scales: Float32Array  # Dequantization factor of each row.
    input_weights: Float32Array  # Per direction, from an embedding to the gates.
    recurrent_weights: Float32Array  # Per direction, from the hidden state to the gates.
    head_weights: Float32Array


class _Buffers(NamedTuple):
    """Scratch arrays with one row per sequence of a batch."""

    gate_rows: Int64Array  # A row of the cached gates, or the bitwise complement of a row of `input_gates`.
    embeddings: Float32Array
    states: Float32Array
    input_gates: Float32Array
    recurrent_gates: Float32Array
    pooled: Float32Array
    head_outputs: Float32Array


class _ThreadScratch(threading.local):
    """Each thread's buffers. Allocating them would take a tenth of the time of predicting one text."""

    def __init__(self) -> None:
        self.get_buffers = cache(self._allocate_buffers)

    @staticmethod
    def _allocate_buffers(embedding_size: int, hidden_size: int) -> tuple[Any, ...]:
        gate_size, pooled_size = 3 * hidden_size, 2 * POOLING_COUNT * hidden_size
        widths = (embedding_size, hidden_size, gate_size, gate_size, pooled_size, HEAD_SIZE)
        return np.empty(LOCKSTEP_SIZE, np.int64), *(simd.allocate_aligned_zeros(LOCKSTEP_SIZE, n) for n in widths)


_scratch = _ThreadScratch()


def precompute_input_gates(weights: Weights) -> Float32Array:
    """Project the embeddings of the most frequent entries onto the gates, which halves the prediction cost.

    Returns:
        An array with shape (directions, cached entries, 3 * hidden size).
    """
    entry_count = min(len(weights.embeddings), _MAX_CACHED_ENTRIES)
    embeddings = weights.embeddings[:entry_count] * weights.embedding_scales[:entry_count, None]
    gate_size = weights.input_weights.shape[2]
    gates = simd.allocate_aligned_zeros(2 * entry_count, gate_size).reshape(2, entry_count, gate_size)
    for direction in range(2):
        project_rows(embeddings, weights.input_weights[direction], gates[direction])
    return gates


def compute_features(sequences: EncodedSequences, weights: Weights, cached_gates: Float32Array) -> Float32Array:
    """Run all layers except the output layer.

    Args:
        sequences: Vocabulary indices of the texts.
        weights: Network parameters.
        cached_gates: Result of `precompute_input_gates(weights)`, or `NO_CACHED_GATES`. The result is the same.

    Returns:
        The inputs of the output layer, with shape (texts, HEAD_SIZE).
    """
    indices, offsets = sequences
    features = np.empty((len(offsets) - 1, HEAD_SIZE), np.float32)
    longest_first = _FIRST_ROW if len(features) == 1 else np.argsort(offsets[:-1] - offsets[1:])
    buffers = _scratch.get_buffers(weights.embeddings.shape[1], weights.recurrent_weights.shape[1] - 1)
    # Numba takes five times as long to dispatch on a named tuple as on a plain one.
    _fill_features(indices, offsets, longest_first, tuple(weights), cached_gates, buffers, features)
    return features


@compile_inline
def _update_state(gates: Float32Array, gate_row: int, buffers: _Buffers, row: int, pool_start: int) -> None:
    """Apply the GRU cell to sequence `row`, and update its running sum and maximum."""
    pooled, hidden_size = buffers.pooled, buffers.states.shape[1]
    for column in range(0, hidden_size, SIMD_WIDTH):
        state = apply_gru_cell(gates, gate_row, buffers.recurrent_gates, buffers.states, row, column)
        sum_column, max_column = pool_start + column, pool_start + hidden_size + column
        store_vector(pooled, row, sum_column, load_vector(pooled, row, sum_column) + state)
        store_vector(pooled, row, max_column, compute_maximum(load_vector(pooled, row, max_column), state))


@compile_inline
def _run_time_step(
    active_count: int, direction: int, weights: Weights, cached_gates: Float32Array, buffers: _Buffers
) -> None:
    """Advance the first `active_count` sequences. On entry, `buffers.gate_rows` holds vocabulary indices."""
    gate_rows, uncached_count = buffers.gate_rows, 0
    for row in range(active_count):
        entry = gate_rows[row]
        if entry < len(cached_gates):
            for column in range(0, cached_gates.shape[1], SIMD_WIDTH):
                simd.prefetch_element(cached_gates, entry, column)
        else:
            quantized, scale = weights.embeddings[entry], weights.embedding_scales[entry]
            embedding = buffers.embeddings[uncached_count]
            for column in range(len(embedding)):
                embedding[column] = np.float32(quantized[column]) * scale
            gate_rows[row] = ~uncached_count
            uncached_count += 1
    apply_affine(buffers.embeddings, uncached_count, weights.input_weights[direction], buffers.input_gates)
    apply_affine(buffers.states, active_count, weights.recurrent_weights[direction], buffers.recurrent_gates)
    pool_start = direction * POOLING_COUNT * buffers.states.shape[1]
    for row in range(active_count):
        gate_row = gate_rows[row]
        gates = buffers.input_gates if gate_row < 0 else cached_gates
        _update_state(gates, max(gate_row, ~gate_row), buffers, row, pool_start)


@interpret_or_compile(microseconds_per_item=1000)
def _fill_features(
    indices: Int32Array,
    offsets: Int64Array,
    longest_first: Int64Array,
    weight_fields: tuple[Any, ...],
    cached_gates: Float32Array,
    buffer_fields: tuple[Any, ...],
    features: Float32Array,
) -> None:
    weights, buffers = Weights(*weight_fields), _Buffers(*buffer_fields)
    states, pooled = buffers.states, buffers.pooled
    hidden_size = states.shape[1]
    for batch_start in range(0, len(longest_first), LOCKSTEP_SIZE):
        batch = longest_first[batch_start : batch_start + LOCKSTEP_SIZE]
        for direction in range(2):
            pool_start = direction * POOLING_COUNT * hidden_size
            max_start, final_start = pool_start + hidden_size, pool_start + 2 * hidden_size
            for row in range(len(batch)):
                for column in range(0, hidden_size, SIMD_WIDTH):
                    store_vector(states, row, column, create_zero_vector())
                    store_vector(pooled, row, pool_start + column, create_zero_vector())
                    store_vector(pooled, row, max_start + column, create_zero_vector() - 1)
            active_count = len(batch)
            for step in range(offsets[batch[0] + 1] - offsets[batch[0]]):
                while offsets[batch[active_count - 1]] + step >= offsets[batch[active_count - 1] + 1]:
                    active_count -= 1
                for row in range(active_count):
                    position = offsets[batch[row] + 1] - 1 - step if direction else offsets[batch[row]] + step
                    buffers.gate_rows[row] = indices[position]
                _run_time_step(active_count, direction, weights, cached_gates[direction], buffers)
            for row in range(len(batch)):
                length = np.float32(max(offsets[batch[row] + 1] - offsets[batch[row]], 1))
                for column in range(0, hidden_size, SIMD_WIDTH):
                    mean = load_vector(pooled, row, pool_start + column) / length
                    store_vector(pooled, row, pool_start + column, mean)
                    store_vector(pooled, row, final_start + column, load_vector(states, row, column))
        apply_affine(pooled, len(batch), weights.head_weights, buffers.head_outputs)
        for row in range(len(batch)):
            for column in range(0, features.shape[1], SIMD_WIDTH):
                activation = compute_maximum(load_vector(buffers.head_outputs, row, column), 0)
                store_vector(features, batch[row], column, activation)


def apply_output_layer(features: Float32Array, weights: Float32Array) -> Float32Array:
    """Compute class scores row by row, because the rounding of a BLAS product depends on the batch.

    Args:
        features: Result of `compute_features`.
        weights: Shape (classes, features + 1); the last column is the bias.

    Returns:
        Scores of shape (texts, classes).
    """
    scores = np.empty((len(features), len(weights)), np.float32)
    _fill_scores(features, weights, scores)
    return scores


@interpret_or_compile(microseconds_per_item=2)
def _fill_scores(features: Float32Array, weights: Float32Array, scores: Float32Array) -> None:
    for row in range(len(features)):
        for class_index in range(len(weights)):
            score = np.float32(0)
            for column in range(features.shape[1]):
                score += features[row, column] * weights[class_index, column]
            scores[row, class_index] = score + weights[class_index, -1]
