"""Numba dispatchers with an on-disk cache. Importing this module imports Numba."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime.nrt import rtsys

from baobian.utils.logging import log_info


@cache
def _log_compilation_once() -> None:
    log_info("Compiling for this processor. This takes a few seconds, the first time only.")


class _KernelCache(FunctionCache):
    """Like `cache=True`, but a hit does not load Numba's compiler, which is a third of a command's start-up."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # Cached machine code needs only the runtime.
        try:
            if (compiled := self._load_overload(signature, target_context)) is not None:
                return compiled
        except Exception:  # noqa: BLE001 - Unpickling a truncated or corrupt file can raise any exception.
            try:
                self.flush()  # Saving the recompiled kernel reads the index file again.
            except OSError:
                self.disable()
        _log_compilation_once()
        return None


class _UnavailableCache(NullCache):
    """Used when no cache directory is writable, so every process compiles."""

    def load_overload(self, signature: Any, target_context: Any) -> None:
        _log_compilation_once()


def create_dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    """Return `numba.njit(function, **options)`, which compiles or loads machine code on its first call."""
    dispatcher: Any = numba.njit(function, **options)
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:
        dispatcher._cache = _UnavailableCache()
    return dispatcher
