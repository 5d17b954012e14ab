"""Fixed-width float32 SIMD vectors for kernels: loads, stores, reductions and the operators `+`, `-`, `*` and `/`.

Numba vectorizes long loops, but not accumulators held in registers across scattered rows. The functions here run in
interpreted kernels, where a vector is an array. Compiled kernels use the instructions in `simd_lowering` instead, which
check no bounds. The compiler may fuse a `*` with a `+`, so a kernel that can be interpreted calls `multiply_add`.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from baobian.utils.array_types import Float32Array
from baobian.utils.jit import defer_registration

_CACHE_LINE_BYTES = 64


def allocate_aligned_zeros(row_count: int, column_count: int) -> Float32Array:
    """Return a zero matrix that starts on a cache line, so that no vector load spans two lines."""
    size = row_count * column_count
    buffer = np.zeros(size + _CACHE_LINE_BYTES // 4, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // 4
    return buffer[start : start + size].reshape(row_count, column_count)


def copy_aligned(array: Float32Array) -> Float32Array:
    """Return a copy of `array` that starts on a cache line."""
    copy = allocate_aligned_zeros(array.size, 1).reshape(array.shape)
    copy[...] = array
    return copy


def _declare_intrinsic(function: Callable[..., Any], *parameters: int) -> Any:
    """Make compiled calls of `function` use the instructions of the same name in `simd_lowering`."""
    defer_registration(lambda: import_module("baobian.utils.simd_lowering").register_intrinsic(function, *parameters))
    return function


def create_vector_intrinsics(width: int) -> tuple[Any, Any]:
    """Create the intrinsics that construct vectors.

    Args:
        width: Number of float32 lanes, a power of two.

    Returns:
        `load_vector(matrix, row, column)` and `create_zero_vector()`.
    """

    def load_vector(matrix: Float32Array, row: int, column: int) -> Float32Array:
        return matrix[row, column : column + width].copy()

    def create_zero_vector() -> Float32Array:
        return np.zeros(width, np.float32)

    return _declare_intrinsic(load_vector, width), _declare_intrinsic(create_zero_vector, width)


@_declare_intrinsic
def store_vector(matrix: Float32Array, row: int, column: int, vector: Float32Array) -> None:
    """Write `vector` to `matrix[row]`, starting at `column`."""
    matrix[row, column : column + len(vector)] = vector


@_declare_intrinsic
def multiply_add(vector: Float32Array, factor: Any, addend: Any) -> Float32Array:
    """Return `vector * factor + addend` without rounding the product. The last two may be float32 scalars."""
    return (np.multiply(vector, factor, dtype=np.float64) + addend).astype(np.float32)


@_declare_intrinsic
def compute_maximum(vector: Float32Array, other: Any) -> Float32Array:
    """Return the lane-wise maximum of `vector` and a vector or scalar."""
    return np.fmax(vector, other)


@_declare_intrinsic
def compute_minimum(vector: Float32Array, other: Any) -> Float32Array:
    """Return the lane-wise minimum of `vector` and a vector or scalar."""
    return np.fmin(vector, other)


@_declare_intrinsic
def look_up_lanes(values: Float32Array, indices: Float32Array) -> Float32Array:
    """Return the vector `values[indices]`. The lanes of `indices` must be whole numbers below 2**31."""
    return values[indices.astype(np.int32)]


@_declare_intrinsic
def sum_lanes(vector: Float32Array) -> np.float32:
    """Return the sum of the lanes, adding the two halves of `vector` recursively."""
    while half := len(vector) // 2:
        vector = vector[:half] + vector[half:]
    return vector[0]


@_declare_intrinsic
def prefetch_element(array: Any, row: Any, column: int = 0) -> None:
    """Start loading the cache line of `array[row, column]`, or of `array[row]` in a one-dimensional array."""


@_declare_intrinsic
def count_set_bits(value: np.uint64) -> np.uint64:
    """Return the population count of `value`."""
    return np.uint64(value.bit_count())
