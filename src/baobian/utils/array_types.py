"""Type aliases of NumPy arrays, named after their dtype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type AnyArray = NDArray[Any]
type BoolArray = NDArray[np.bool_]
type FloatArray = NDArray[np.floating]
type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type IntegerArray = NDArray[np.integer]
type Int8Array = NDArray[np.int8]
type Int32Array = NDArray[np.int32]
type Int64Array = NDArray[np.int64]
type UInt8Array = NDArray[np.uint8]
type UInt32Array = NDArray[np.uint32]
type UInt64Array = NDArray[np.uint64]
