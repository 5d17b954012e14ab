"""The 64-bit hash of token ids and n-grams.

The model file format freezes these definitions, so kernels in other files may inline them without their
caches becoming stale.
"""

from typing import Any

import numpy as np

from baobian.utils.jit import compile_inline

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio.


@compile_inline
def mix_hash(state: Any, value: np.uint64) -> Any:
    """Return the hash `state` updated with `value`. `state` is a uint64, or in Python an array of them."""
    state = (state ^ value) * HASH_MULTIPLIER
    return state ^ (state >> np.uint64(32))
