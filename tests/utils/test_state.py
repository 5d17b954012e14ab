import numpy as np
import pytest

from baobian import BaobianError
from baobian.utils.state import State


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, -1e30])
def test_get_array_rejects_value_that_would_overflow(value):
    with pytest.raises(BaobianError, match="'weights' contains non-finite values"):
        State({}, {"weights": np.array([1, value], np.float32)}).get_array("weights", np.float32, 2)


@pytest.mark.parametrize("array", [np.zeros(2), np.zeros(3, np.float32), np.zeros((2, 1), np.float32)])
def test_get_array_rejects_unexpected_dtype_or_shape(array):
    with pytest.raises(BaobianError, match=r"expected dtype float32 and shape \(2,\), got"):
        State({}, {"weights": array}).get_array("weights", np.float32, 2)
