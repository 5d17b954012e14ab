"""An object array with None for missing values, which Polars converts to a typed column."""

from typing import Any

import numpy as np

from baobian.utils.array_types import AnyArray


class NullableArray(np.ndarray[Any, Any]):
    """A view of an object array of labels and None. For NumPy, pandas and Arrow it is that array.

    Polars converts an object array to an `Object` column unless its first element is a string. It reads arrays
    through `np.ma.getdata` and `np.ma.getmask`, for which this class provides typed values and a null mask.
    """

    @property
    def _mask(self) -> Any:
        return np.equal(np.asarray(self), np.array(None)) if self.dtype == object else np.ma.nomask

    @property
    def _data(self) -> AnyArray:
        values, is_null = np.array(self), self._mask
        if self.dtype != object:
            return values
        values[is_null] = next(iter(values[~is_null]), "")
        return np.array(values.tolist(), None if values.size else str)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
