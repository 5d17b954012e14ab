"""Decorators that compile functions with Numba, which is imported when the first kernel has to be compiled.

Importing Numba takes longer than interpreting a few texts, so the kernels of prediction run as plain Python until
their estimated time reaches a budget, one of them is called often, or the process compiles any kernel.
"""

import threading
from collections.abc import Callable
from functools import partial, wraps
from itertools import count
from typing import Any, cast

import numpy as np

# Kernels do not allocate, so Numba's reference counting of arrays is disabled.
_STRICT_OPTIONS: dict[str, Any] = {"_nrt": False, "nogil": True, "error_model": "numpy", "fastmath": False}
# Reassociation lets sums vectorize. Their order is fixed at compile time, so results are reproducible.
_FAST_MATH_OPTIONS = _STRICT_OPTIONS | {"fastmath": {"reassoc", "contract", "nsz"}}
_INLINE_OPTIONS = {"forceinline": True}
_MAX_INTERPRETED_CALLS = 20  # Per kernel, so that a loop of tiny calls soon reaches full speed.

_remaining_microseconds: float = 500_000  # About the time to import Numba and load cached kernels.
_pending_registrations: list[Callable[[], object]] = []
_lock = threading.Lock()


def is_interpreter_enabled() -> bool:
    """Return whether kernels may still run uncompiled."""
    return _remaining_microseconds > 0


def disable_interpreter() -> None:
    """Make every later kernel call run compiled code."""
    global _remaining_microseconds
    _remaining_microseconds = 0


def defer_registration(register: Callable[[], object]) -> None:
    """Call `register`, which extends Numba, before the next kernel is compiled."""
    _pending_registrations.append(register)


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache its machine code on disk.

    Numba's cache does not detect changes to functions and constants in other files.

    Args:
        function: A function that allocates no arrays. Its indices are not bounds-checked.

    Returns:
        A function that takes positional arguments, and compiles or loads `function` on its first call.
        Other kernels can call it too.
    """
    return _create_kernel(function, _FAST_MATH_OPTIONS, None)


def interpret_or_compile[Function: Callable[..., Any]](microseconds_per_item: float) -> Callable[[Function], Function]:
    """Return a decorator like `compile_kernel` whose function runs uncompiled on a process's first small inputs.

    The function is compiled without fast math, and must give the same results under NumPy's scalar type rules.

    Args:
        microseconds_per_item: The interpreted time per element of the first argument, which is an array.
    """
    return lambda function: _create_kernel(function, _STRICT_OPTIONS, microseconds_per_item)


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from kernels, which inline it. Python callers run it uncompiled."""
    defer_registration(partial(_register_overload, function, function, _FAST_MATH_OPTIONS | _INLINE_OPTIONS))
    return function


def compile_strict_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compile_inline`, for the scalar floating-point arithmetic of a kernel that can be interpreted."""
    defer_registration(partial(_register_overload, function, function, _STRICT_OPTIONS | _INLINE_OPTIONS))
    return function


def compile_in_place_of[Function: Callable[..., Any]](stand_in: Function) -> Callable[[Function], Function]:
    """Return a decorator for a function that compiled kernels call, where interpreted ones call `stand_in`."""

    def decorate(function: Function) -> Function:
        defer_registration(partial(_register_overload, stand_in, function, _STRICT_OPTIONS))
        return stand_in

    return decorate


def _register_overload(symbol: Callable[..., Any], function: Callable[..., Any], options: Any) -> None:
    from numba.extending import overload

    overload(symbol, jit_options=options, strict=False)(lambda *arguments: function)


def _create_kernel[Function: Callable[..., Any]](
    function: Function, options: dict[str, Any], microseconds_per_item: float | None
) -> Function:
    dispatcher: Callable[..., Any] | None = None
    call_counter = count(1)

    @wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        nonlocal dispatcher
        if _remaining_microseconds > 0 and _charge_budget(microseconds_per_item, arguments, next(call_counter)):
            with np.errstate(all="ignore"):  # Hashes overflow on purpose.
                return function(*arguments)
        if dispatcher is None:
            with _lock:
                dispatcher = dispatcher or _create_dispatcher(function, options)
        return dispatcher(*arguments)

    defer_registration(partial(_register_overload, call_kernel, function, options))
    return cast(Function, call_kernel)


def _charge_budget(microseconds_per_item: float | None, arguments: tuple[Any, ...], call_count: int) -> bool:
    """Subtract the estimated time of a call from the budget, and return whether to interpret it."""
    global _remaining_microseconds
    if microseconds_per_item is None or call_count > _MAX_INTERPRETED_CALLS:
        disable_interpreter()
    else:
        _remaining_microseconds -= microseconds_per_item * arguments[0].size
    return is_interpreter_enabled()


def _create_dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    from baobian.utils.dispatcher import create_dispatcher

    while _pending_registrations:
        _pending_registrations.pop(0)()
    return create_dispatcher(function, options)
