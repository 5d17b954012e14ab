"""The shared thread pool. Callers partition work so that results do not depend on the thread count."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from baobian.utils.array_types import Int64Array
from baobian.utils.errors import BaobianError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_thread_state = threading.local()
# Keyed by process id, because a forked child can inherit a lock that no thread of its own will release.
_blas_locks: dict[int, threading.RLock] = {}


def get_thread_count() -> int:
    """Return `BAOBIAN_THREADS` if it is set, or else the number of CPUs available to this process.

    Raises:
        BaobianError: If `BAOBIAN_THREADS` is not a positive integer.
    """
    if value := os.environ.get("BAOBIAN_THREADS"):
        if not value.isdecimal() or int(value) < 1:
            raise BaobianError(f"BAOBIAN_THREADS is {value!r}. Set it to an integer of at least 1.")
        return int(value)
    return os.process_cpu_count() or 1


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread inside the block, and restore its thread count afterwards.

    Blocks on different threads run one at a time. The count is process-wide in most BLAS builds, so an
    overlapping block would save the limit as the original count, and restore that. For the same reason,
    a block must not wait for another thread that enters one.
    """
    from threadpoolctl import threadpool_limits

    with _blas_locks.setdefault(os.getpid(), threading.RLock()), threadpool_limits(1, user_api="blas"):
        yield


@cache
def _get_executor(worker_count: int, process_id: int) -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor  # Deferred: predicting one text does not need it.

    # Keyed by process id, because a forked child inherits the executor but none of its threads.
    return ThreadPoolExecutor(worker_count, "baobian")


def map_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function to each item on the thread pool. A nested call runs serially on its own thread.

    Args:
        function: Called once per item, with the caller's context variables. An exception is re-raised.
        items: Arguments of `function`.

    Returns:
        The results, in the order of `items`.
    """
    queue = deque(enumerate(items))
    item_count = len(queue)
    if item_count < 2 or getattr(_thread_state, "is_worker", False) or (thread_count := get_thread_count()) == 1:
        return [function(item) for _, item in queue]
    results: dict[int, Result] = {}

    def drain_queue() -> None:
        _thread_state.is_worker = True
        try:
            while True:
                try:
                    index, item = queue.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            queue.clear()  # Stops the other workers after an exception or KeyboardInterrupt.
            _thread_state.is_worker = False

    # The calling thread is a worker too: it has no wake-up latency, which matters for millisecond tasks.
    executor = _get_executor(thread_count - 1, os.getpid())
    futures = [executor.submit(copy_context().run, drain_queue) for _ in range(min(thread_count, item_count) - 1)]
    drain_queue()
    for future in futures:
        if not future.cancel():
            future.result()
    return [results[index] for index in range(item_count)]


def map_ahead[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but compute the next result on another thread while the caller consumes the current one."""
    from concurrent.futures import Future, ThreadPoolExecutor

    if get_thread_count() == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(1) as executor:
        futures: deque[Future[Result]] = deque()
        for item in items:
            futures.append(executor.submit(copy_context().run, function, item))
            if len(futures) > 1:
                yield futures.popleft().result()
        yield from map(Future.result, futures)


def split_row_ranges(offsets: Int64Array, chunk_size: int) -> list[slice]:
    """Partition rows into consecutive ranges with similar numbers of items.

    Args:
        offsets: Row `i` holds the items from `offsets[i]` to `offsets[i + 1]`.
        chunk_size: Approximate maximum number of items per range. A row is never split.

    Returns:
        Slices that cover every row once, in order.
    """
    row_count, item_count = len(offsets) - 1, offsets[-1]
    if item_count <= chunk_size:
        return [slice(0, row_count)]
    # An even number of equal chunks, so that two threads finish together.
    chunk_count = 2 * -(-item_count // (2 * chunk_size))
    split_rows = np.searchsorted(offsets, np.arange(1, chunk_count) * item_count // chunk_count)
    boundaries = sorted({0, row_count, *split_rows.tolist()})
    return [slice(start, end) for start, end in pairwise(boundaries)]
