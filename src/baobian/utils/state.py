"""The serializable state of a fitted object: JSON values and named arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from baobian.utils.array_types import AnyArray
from baobian.utils.errors import BaobianError

_MAX_FLOAT32_MAGNITUDE = 1e9  # A product of a few such values does not overflow float32.


def is_in_safe_range(array: AnyArray) -> bool:
    """Return whether all values are finite and, if `array` is float32, of magnitude below 1e9."""
    if array.dtype != np.float32:
        return array.dtype.kind in "biu" or bool(np.isfinite(array).all())
    return bool(array.min(initial=0) > -_MAX_FLOAT32_MAGNITUDE and array.max(initial=0) < _MAX_FLOAT32_MAGNITUDE)


@dataclass(frozen=True)
class State:
    """Everything that is saved of a fitted object.

    Attributes:
        values: JSON-serializable values by name.
        arrays: Arrays by name. The arrays of a child state have its name and a dot as a prefix.
    """

    values: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, AnyArray] = field(default_factory=dict)

    def get_array(self, name: str, dtype: DTypeLike, *shape: int | None) -> AnyArray:
        """Return a validated array, because kernels do not check bounds.

        Args:
            name: Key in `arrays`.
            dtype: Expected dtype.
            *shape: Expected length of each axis. None allows any length.

        Returns:
            A C-contiguous, aligned and writable array. Any other layout would recompile the kernels.

        Raises:
            BaobianError: If the dtype or shape differs, or `is_in_safe_range` is false.
        """
        array = self.arrays[name]
        has_expected_shape = array.ndim == len(shape) and all(
            expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not has_expected_shape:
            raise BaobianError(
                f"array {name!r}: expected dtype {np.dtype(dtype)} and shape {shape}, "
                f"got {array.dtype} and {array.shape}"
            )
        if not is_in_safe_range(array):
            raise BaobianError(f"array {name!r} contains non-finite values, or float32 values of magnitude 1e9 or more")
        return np.require(array, requirements=["C", "A", "W"])

    def get_child(self, name: str) -> State:
        """Return the state that `from_children` stored under `name`."""
        prefix = f"{name}."
        arrays = {key.removeprefix(prefix): array for key, array in self.arrays.items() if key.startswith(prefix)}
        return State(self.values[name], arrays)

    @staticmethod
    def from_children(**children: State) -> State:
        """Return one state that contains `children`. The keywords become keys of the saved file."""
        arrays = {f"{name}.{key}": array for name, child in children.items() for key, array in child.arrays.items()}
        return State({name: child.values for name, child in children.items()}, arrays)
