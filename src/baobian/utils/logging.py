"""Informational messages, such as a detected column or skipped rows, for the `baobian` logger."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from baobian.utils.errors import Message, ParameterName

logger = logging.getLogger("baobian")

_log_callback: ContextVar[Callable[[Message], object]] = ContextVar("log_callback", default=logger.info)


def log_info(message: str, parameter_name: ParameterName = None) -> None:
    """Log a message at level INFO, or pass it to the callback of the innermost `redirect_logging` block.

    Args:
        message: Text with a `{parameter}` placeholder wherever it names a parameter.
        parameter_name: Python keyword for the placeholders, or a tuple with one keyword per placeholder.
    """
    _log_callback.get()(Message(message, parameter_name))


@contextmanager
def redirect_logging(callback: Callable[[Message], object]) -> Iterator[None]:
    """Send messages to `callback` instead of the logger.

    The block applies to the current context, which `map_parallel` workers inherit. Other threads are unaffected.

    Args:
        callback: Called with each message, on the thread that logs it.
    """
    token = _log_callback.set(callback)
    try:
        yield
    finally:
        _log_callback.reset(token)


def deduplicate_logging() -> AbstractContextManager[None]:
    """Return a context manager that passes on only the first occurrence of each message."""
    callback = _log_callback.get()
    logged_messages: set[str] = set()

    def log_once(message: Message) -> None:
        if message not in logged_messages:
            logged_messages.add(message)
            callback(message)

    return redirect_logging(log_once)


def suppress_logging() -> AbstractContextManager[None]:
    """Return a context manager that discards messages, with the same scope as `redirect_logging`."""
    return redirect_logging(lambda message: None)
