"""CPU inference of `LanguageModel`. PyTorch's per-operation overhead would dominate the time for one text.

`gru_kernels` describes the layout of the weights. Layers are padded with zeros to the sizes that it requires.
"""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from baobian.methods.gru_kernels import (
    LOCKSTEP_SIZE,
    SIMD_WIDTH,
    allocate_affine_weights,
    apply_affine,
    apply_gru_cell,
    apply_lstm_cell,
    create_zero_vector,
    load_vector,
)
from baobian.utils.array_types import AnyArray, Float32Array, Float64Array, Int64Array
from baobian.utils.jit import compile_inline, compile_kernel
from baobian.utils.parallel import map_parallel
from baobian.utils.simd import allocate_aligned_zeros, sum_lanes

_LSTM_GATE_COUNT = 4


class PackedNetwork(NamedTuple):
    """The parameters of a `LanguageModel` in the layout of the kernels."""

    is_lstm: bool
    embeddings: Float32Array
    first_input_weights: Float32Array  # From an embedding to the gates of layer 0.
    input_weights: Float32Array  # Per later layer, from the previous layer's state to the gates.
    recurrent_weights: Float32Array  # Per layer, from its state to the gates.
    context_weights: Float32Array  # From the last layer's state to the concatenated contexts of the classes.
    node_vectors: Float32Array
    node_bias: Float32Array  # Shape (tree nodes, classes).


class _Buffers(NamedTuple):
    """Scratch arrays with one row per sequence of a batch. `states` and `cells` have a leading layer axis."""

    embeddings: Float32Array
    input_gates: Float32Array
    recurrent_gates: Float32Array
    contexts: Float32Array
    states: Float32Array
    cells: Float32Array


def pack_network(arrays: Mapping[str, AnyArray], layer_count: int) -> PackedNetwork:
    """Convert `arrays`, the `state_dict` of a `LanguageModel` with `layer_count` recurrent layers."""
    class_count, embedding_size, hidden_size = arrays["class_context"].shape
    gate_count = len(arrays["recurrent.weight_hh_l0"]) // hidden_size

    def pack_gates(input_name: str, layers: range, input_size: int) -> Float32Array:
        weights, bias = (
            np.array([arrays[f"recurrent.{name}_{input_name}_l{layer}"] for layer in layers])
            for name in ("weight", "bias")
        )
        return _pack_layers(weights.reshape(-1, gate_count, hidden_size, input_size), bias)

    context_weights = arrays["context.weight"] + arrays["class_context"]
    return PackedNetwork(
        gate_count == _LSTM_GATE_COUNT,
        arrays["embeddings"],
        pack_gates("ih", range(1), embedding_size)[0],
        pack_gates("ih", range(1, layer_count), hidden_size),
        pack_gates("hh", range(layer_count), hidden_size),
        _pack_layers(context_weights[None], np.tile(arrays["context.bias"], class_count))[0],
        np.pad(arrays["softmax.vectors"], ((0, 0), (0, -embedding_size % SIMD_WIDTH))),
        arrays["softmax.bias"] + arrays["softmax.class_bias"],
    )


def compute_log_likelihoods(
    network: PackedNetwork, indices: Int64Array, starts: Int64Array, lengths: Int64Array
) -> Float64Array:
    """Return log-likelihoods with shape (texts, classes), given the fields of a `TokenSequences`."""
    totals = np.zeros((len(lengths), network.node_bias.shape[1]))
    indices, longest_first = np.ascontiguousarray(indices), np.argsort(-lengths)

    def score_batch(start: int) -> None:
        rows = longest_first[start : start + LOCKSTEP_SIZE]
        _add_log_likelihoods(network, indices, starts, lengths, rows, _allocate_buffers(network, len(rows)), totals)

    map_parallel(score_batch, range(0, len(lengths), LOCKSTEP_SIZE))
    return totals


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def _pack_layers(weights: AnyArray, bias: AnyArray) -> Float32Array:
    """Convert (layers, groups, outputs, inputs) `weights`, so that each group starts a SIMD vector."""
    layer_count, group_count, output_count, input_count = weights.shape
    augmented = np.concatenate([weights, bias.reshape(*weights.shape[:3], 1)], axis=3)
    group_size = _round_up(output_count, SIMD_WIDTH)
    packed = allocate_affine_weights(layer_count * (input_count + 1), group_count * group_size)
    packed = packed.reshape(layer_count, input_count + 1, packed.shape[1])
    for group in range(group_count):
        packed[:, :, group * group_size : group * group_size + output_count] = augmented[:, group].mT
    return packed


def _allocate_buffers(network: PackedNetwork, row_count: int) -> _Buffers:
    layer_count, input_count, gate_size = network.recurrent_weights.shape
    state_size = layer_count * _round_up(input_count - 1, SIMD_WIDTH)
    embedding_size, context_size = network.node_vectors.shape[1], network.context_weights.shape[1]
    widths = (embedding_size, gate_size, gate_size, context_size, state_size, state_size)
    memory = allocate_aligned_zeros(sum(widths), row_count)  # One allocation lowers single-text latency.
    *matrices, states, cells = (memory[start:end] for start, end in pairwise(accumulate(widths, initial=0)))
    return _Buffers._make(
        [matrix.reshape(row_count, -1) for matrix in matrices]
        + [array.reshape(layer_count, row_count, -1) for array in (states, cells)]
    )


@compile_inline
def _run_time_step(network: PackedNetwork, active_count: int, buffers: _Buffers) -> None:
    """Advance the first `active_count` sequences by `buffers.embeddings`, and compute their contexts."""
    inputs, input_gates, recurrent_gates = buffers.embeddings, buffers.input_gates, buffers.recurrent_gates
    for layer in range(len(network.recurrent_weights)):
        states, cells = buffers.states[layer], buffers.cells[layer]
        input_weights = network.input_weights[layer - 1] if layer else network.first_input_weights
        apply_affine(inputs, active_count, input_weights, input_gates)
        apply_affine(states, active_count, network.recurrent_weights[layer], recurrent_gates)
        for row in range(active_count):
            for column in range(0, states.shape[1], SIMD_WIDTH):
                if network.is_lstm:
                    apply_lstm_cell(input_gates, recurrent_gates, states, cells, row, column)
                else:
                    apply_gru_cell(input_gates, row, recurrent_gates, states, row, column)
        inputs = states
    apply_affine(inputs, active_count, network.context_weights, buffers.contexts)


@compile_inline
def _compute_log_probability(
    network: PackedNetwork, token: int, contexts: Float32Array, row: int, class_index: int
) -> float:
    """Sum the log-sigmoids on the path from the leaf of `token` to the root of the `TreeSoftmax`."""
    vector_size = network.node_vectors.shape[1]
    node, total, product = len(network.node_vectors) + token, 0.0, 1.0
    while node > 1:
        sign, node = np.float32(1 - 2 * (node & 1)), node >> 1
        sums = create_zero_vector()
        for column in range(0, vector_size, SIMD_WIDTH):
            context = load_vector(contexts, row, class_index * vector_size + column)
            sums = sums + load_vector(network.node_vectors, node, column) * context
        logit = sign * (sum_lanes(sums) + network.node_bias[node, class_index])
        # log(sigmoid(x)) = min(x, 0) - log(1 + exp(-|x|)), with one logarithm for the whole path.
        total += min(logit, 0.0)
        product *= 1.0 + np.exp(-abs(logit))
    return total - np.log(product)


@compile_kernel
def _add_log_likelihoods(
    network: PackedNetwork,
    indices: Int64Array,
    starts: Int64Array,
    lengths: Int64Array,
    rows: Int64Array,
    buffers: _Buffers,
    totals: Float64Array,
) -> None:
    """Add to `totals[rows]`. `rows` must be sorted by descending length, so that the unfinished are a prefix."""
    active_count = len(rows)
    for step in range(lengths[rows[0]]):
        while lengths[rows[active_count - 1]] <= step:
            active_count -= 1
        for row in range(active_count):
            token = indices[starts[rows[row]] + step]
            for column in range(network.embeddings.shape[1]):
                buffers.embeddings[row, column] = network.embeddings[token, column]
        _run_time_step(network, active_count, buffers)
        for row in range(active_count):
            target = indices[starts[rows[row]] + step + 1]
            for class_index in range(totals.shape[1]):
                log_probability = _compute_log_probability(network, target, buffers.contexts, row, class_index)
                totals[rows[row], class_index] += log_probability
