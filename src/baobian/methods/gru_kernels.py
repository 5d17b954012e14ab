"""SIMD building blocks of the recurrent networks: dense layers, and the GRU and LSTM cells.

A layer's weights have shape (inputs + 1, outputs), and the last row is the bias. Gates are in PyTorch's order:
reset, update, candidate in a GRU; input, forget, candidate, output in an LSTM. After editing this file, delete
the cached kernels that inline it.
"""

from typing import Any

import numpy as np

from baobian.utils import simd
from baobian.utils.array_types import Float32Array
from baobian.utils.jit import compile_in_place_of, compile_inline, compile_kernel
from baobian.utils.simd import allocate_aligned_zeros, compute_maximum, multiply_add, store_vector

SIMD_WIDTH = 16  # A hidden size must be a multiple of this, and a layer's output count of three times this.
LOCKSTEP_SIZE = 16  # Sequences processed together, which amortizes loading the weights.

load_vector, create_zero_vector = simd.create_vector_intrinsics(SIMD_WIDTH)


def _apply_affine_interpreted(
    inputs: Float32Array, row_count: int, weights: Float32Array, outputs: Float32Array
) -> None:
    """The stand-in for `apply_affine`. It rounds in the same order, on whole rows instead of register tiles."""
    for row in range(row_count):
        output = outputs[row]
        output[:] = weights[-1]
        for products in np.multiply(weights[:-1], inputs[row, :, None], dtype=np.float64):
            output[:] = products + output


def allocate_affine_weights(row_count: int, output_count: int) -> Float32Array:
    """Return zero weights for `apply_affine`, with `output_count` columns padded to whole register tiles."""
    return allocate_aligned_zeros(row_count, output_count + -output_count % (3 * SIMD_WIDTH))


@compile_in_place_of(_apply_affine_interpreted)
def apply_affine(inputs: Float32Array, row_count: int, weights: Float32Array, outputs: Float32Array) -> None:
    """Compute `inputs @ weights[:-1] + weights[-1]` in register tiles of two rows by three SIMD vectors."""
    bias_row = len(weights) - 1
    for column0 in range(0, weights.shape[1], 3 * SIMD_WIDTH):
        column1, column2 = column0 + SIMD_WIDTH, column0 + 2 * SIMD_WIDTH
        for row in range(0, row_count, 2):
            a0 = b0 = load_vector(weights, bias_row, column0)
            a1 = b1 = load_vector(weights, bias_row, column1)
            a2 = b2 = load_vector(weights, bias_row, column2)
            if row + 1 < row_count:
                for index in range(bias_row):
                    a, b = inputs[np.uint64(row), np.uint64(index)], inputs[np.uint64(row + 1), np.uint64(index)]
                    weight = load_vector(weights, index, column0)
                    a0, b0 = multiply_add(weight, a, a0), multiply_add(weight, b, b0)
                    weight = load_vector(weights, index, column1)
                    a1, b1 = multiply_add(weight, a, a1), multiply_add(weight, b, b1)
                    weight = load_vector(weights, index, column2)
                    a2, b2 = multiply_add(weight, a, a2), multiply_add(weight, b, b2)
                store_vector(outputs, row + 1, column0, b0)
                store_vector(outputs, row + 1, column1, b1)
                store_vector(outputs, row + 1, column2, b2)
            else:
                for index in range(bias_row):
                    a = inputs[np.uint64(row), np.uint64(index)]
                    a0 = multiply_add(load_vector(weights, index, column0), a, a0)
                    a1 = multiply_add(load_vector(weights, index, column1), a, a1)
                    a2 = multiply_add(load_vector(weights, index, column2), a, a2)
            store_vector(outputs, row, column0, a0)
            store_vector(outputs, row, column1, a1)
            store_vector(outputs, row, column2, a2)


@compile_inline
def _apply_tanh(x: Any) -> Any:
    """Approximate tanh with Lambert's continued fraction. The absolute error is below 1e-4."""
    x = simd.compute_minimum(compute_maximum(x, -4.97), 4.97)
    square = x * x
    numerator = multiply_add(multiply_add(multiply_add(x, x, 378), square, 17325), square, 135135)
    denominator = multiply_add(multiply_add(multiply_add(square, 28, 3150), square, 62370), square, 135135)
    return x * numerator / denominator


@compile_inline
def _apply_sigmoid(x: Any) -> Any:
    return multiply_add(_apply_tanh(x * 0.5), 0.5, 0.5)


@compile_inline
def apply_gru_cell(
    input_gates: Float32Array,
    input_row: int,
    recurrent_gates: Float32Array,
    states: Float32Array,
    row: int,
    column: int,
) -> Any:
    """Update and return the SIMD vector of `states[row]` that starts at `column`."""
    column1, column2 = states.shape[1] + column, 2 * states.shape[1] + column
    reset = _apply_sigmoid(load_vector(input_gates, input_row, column) + load_vector(recurrent_gates, row, column))
    update = _apply_sigmoid(load_vector(input_gates, input_row, column1) + load_vector(recurrent_gates, row, column1))
    recurrent_term = load_vector(recurrent_gates, row, column2)
    candidate = _apply_tanh(multiply_add(reset, recurrent_term, load_vector(input_gates, input_row, column2)))
    state = multiply_add(update, load_vector(states, row, column) - candidate, candidate)
    store_vector(states, row, column, state)
    return state


@compile_inline
def _sum_gates(input_gates: Float32Array, recurrent_gates: Float32Array, row: int, column: int) -> Any:
    return load_vector(input_gates, row, column) + load_vector(recurrent_gates, row, column)


@compile_inline
def apply_lstm_cell(
    input_gates: Float32Array,
    recurrent_gates: Float32Array,
    states: Float32Array,
    cells: Float32Array,
    row: int,
    column: int,
) -> None:
    """Update the SIMD vectors of `states[row]` and `cells[row]` that start at `column`."""
    size = states.shape[1]
    input_gate = _apply_sigmoid(_sum_gates(input_gates, recurrent_gates, row, column))
    forget_gate = _apply_sigmoid(_sum_gates(input_gates, recurrent_gates, row, size + column))
    candidate = _apply_tanh(_sum_gates(input_gates, recurrent_gates, row, 2 * size + column))
    output_gate = _apply_sigmoid(_sum_gates(input_gates, recurrent_gates, row, 3 * size + column))
    cell = forget_gate * load_vector(cells, row, column) + input_gate * candidate
    store_vector(cells, row, column, cell)
    store_vector(states, row, column, output_gate * _apply_tanh(cell))


@compile_kernel
def project_rows(inputs: Float32Array, weights: Float32Array, outputs: Float32Array) -> None:
    """Apply a dense layer to all rows of `inputs`."""
    apply_affine(inputs, len(inputs), weights, outputs)
