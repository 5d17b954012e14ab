"""Sending a large object to each Ray worker once."""

import os
import pickle
from functools import lru_cache
from typing import Any

from baobian.utils.devices import DEVICE_VARIABLE, get_device_name

MAX_RETRIES = 3  # A task is retried when its worker dies, but one that kills every worker must terminate.


class BroadcastObject[T]:
    """A handle to a value in Ray's object store.

    Args:
        value: A picklable value.
    """

    def __init__(self, value: T) -> None:
        import ray

        # Stored as bytes: Ray deserializes arrays as read-only, for which Numba would recompile its kernels.
        self._object_ref = ray.put(pickle.dumps(value, protocol=4))
        self._device_name = get_device_name()

    def load_on_worker(self) -> T:
        """Return the value, cached per process, and limit the process to the one CPU that Ray assigned it."""
        os.environ["BAOBIAN_THREADS"] = "1"
        os.environ[DEVICE_VARIABLE] = self._device_name
        return _fetch_object(self._object_ref)


@lru_cache(maxsize=1)
def _fetch_object(object_ref: Any) -> Any:
    import ray

    return pickle.loads(ray.get(object_ref))
