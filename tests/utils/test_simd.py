import numpy as np
import pytest

from baobian.utils.jit import compile_kernel
from baobian.utils.simd import (
    allocate_aligned_zeros,
    compute_maximum,
    compute_minimum,
    create_vector_intrinsics,
    multiply_add,
    prefetch_element,
    store_vector,
    sum_lanes,
)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("width", [4, 16])
def test_vector_operations_match_numpy(width, is_compiled):
    load_vector, create_zero_vector = create_vector_intrinsics(width)

    def apply_operations(matrix):
        prefetch_element(matrix, 1, 0)
        left, right = load_vector(matrix, 0, 0), load_vector(matrix, 1, 0)
        store_vector(matrix, 2, 0, (create_zero_vector() + left * right - 1) / 2.0)
        store_vector(matrix, 3, 0, compute_minimum(compute_maximum(left, right), 0.5))
        store_vector(matrix, 4, 0, multiply_add(left, 3, right))
        return sum_lanes(left)

    matrix = allocate_aligned_zeros(5, width)
    left, right = matrix[:2] = np.random.default_rng(0).normal(size=(2, width))
    assert matrix.ctypes.data % 64 == 0
    kernel = compile_kernel(apply_operations) if is_compiled else apply_operations
    assert kernel(matrix) == pytest.approx(left.sum(), abs=1e-5)
    expected = [(left * right - 1) / 2, np.minimum(np.maximum(left, right), 0.5), 3 * left + right]
    np.testing.assert_allclose(matrix[2:], expected, atol=1e-5)
