"""Dynamic batching: concurrent requests share one model call, which does not block the event loop."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from baobian.model.assessment import RatedAssessment, concatenate_assessments
from baobian.model.model import Model
from baobian.server.results import ResultSerializer
from baobian.utils.parallel import get_thread_count, map_parallel

# Larger batches add latency to the first request and no throughput.
_MAX_BATCH_TEXTS = 1024
_MIN_TEXTS_PER_THREAD = 128
# Within these limits a thread switch costs as much as the prediction, so the batch runs on the event loop.
_MAX_INLINE_TEXTS, _MAX_INLINE_CHARACTERS, _MAX_INLINE_SECONDS = 64, 4096, 0.002
# After a batch of one request, this many skip the queue. The next is queued, which detects concurrent clients.
_MAX_UNQUEUED_REQUESTS = 31


class _PendingRequest(NamedTuple):
    texts: list[str | None]
    future: asyncio.Future[bytes]


class PredictionBatcher:
    """Merges the requests that arrive during one model call into the next. An idle model starts immediately.

    The fixed cost of a call equals that of dozens of texts.

    Args:
        model: The model to run.
        on_batch: Called on the event loop with the assessment of each batch.
    """

    def __init__(self, model: Model, on_batch: Callable[[RatedAssessment], None]) -> None:
        self.model, self.on_batch = model, on_batch
        self.serializer = ResultSerializer(model)
        self._executor = ThreadPoolExecutor(1, "baobian-model")
        self._queue: deque[_PendingRequest] = deque()
        self._drain_task: asyncio.Task[None] | None = None
        self._can_run_inline = False  # Whether the last small batch took under _MAX_INLINE_SECONDS.
        self._unqueued_request_quota = 0

    async def predict_json(self, texts: list[str | None]) -> bytes:
        """Return the results of `texts` as comma-separated JSON objects."""
        if self._drain_task is None:
            if self._unqueued_request_quota and self._can_run_inline and _is_small_batch(texts):
                self._unqueued_request_quota -= 1
                assessment = self._assess_and_time(texts)
                asyncio.get_running_loop().call_soon(self.on_batch, assessment)  # After the response is sent.
                return self.serializer.serialize_results(assessment, [len(texts)])[0]
            self._drain_task = asyncio.create_task(self._drain_queue())
        request = _PendingRequest(texts, asyncio.get_running_loop().create_future())
        self._queue.append(request)
        return await request.future

    def run_in_thread[T](self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Schedule `function(*arguments)` on the model's thread, between batches."""
        return asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)

    async def _drain_queue(self) -> None:
        while self._queue:
            requests = [self._queue.popleft()]
            texts = list(requests[0].texts)
            while self._queue and len(texts) + len(self._queue[0].texts) <= _MAX_BATCH_TEXTS:
                requests.append(self._queue.popleft())
                texts += requests[-1].texts
            self._unqueued_request_quota = _MAX_UNQUEUED_REQUESTS if len(requests) == 1 else 0
            try:
                assessment = await self._assess_batch(texts)
                self.on_batch(assessment)
                text_counts = [len(request.texts) for request in requests]
                results = self.serializer.serialize_results(assessment, text_counts)
                for request, results_json in zip(requests, results, strict=True):
                    if not request.future.done():  # A forced shutdown cancels the future.
                        request.future.set_result(results_json)
            except Exception as error:  # noqa: BLE001  (Re-raised in each request.)
                for request in requests:
                    if not request.future.done():
                        request.future.set_exception(error)
        self._drain_task = None

    async def _assess_batch(self, texts: list[str | None]) -> RatedAssessment:
        if self.model.method.is_multithreaded:
            return await self.run_in_thread(self.model.assess_with_ratings, texts)
        if not _is_small_batch(texts):
            return await self.run_in_thread(self._assess_in_parallel, texts)
        if self._can_run_inline:
            return self._assess_and_time(texts)
        return await self.run_in_thread(self._assess_and_time, texts)

    def _assess_in_parallel(self, texts: list[str | None]) -> RatedAssessment:
        """Split `texts` over the threads. `Model.assess` uses larger chunks, so it would use only one."""
        chunk_size = max(-(-len(texts) // get_thread_count()), _MIN_TEXTS_PER_THREAD)
        chunks = [texts[start : start + chunk_size] for start in range(0, len(texts), chunk_size)]
        return concatenate_assessments(map_parallel(self.model.assess_with_ratings, chunks))

    def _assess_and_time(self, texts: list[str | None]) -> RatedAssessment:
        start_time = time.perf_counter()
        assessment = self.model.assess_with_ratings(texts)
        self._can_run_inline = time.perf_counter() - start_time < _MAX_INLINE_SECONDS
        return assessment


def _is_small_batch(texts: list[str | None]) -> bool:
    return len(texts) <= _MAX_INLINE_TEXTS and sum(map(len, filter(None, texts))) <= _MAX_INLINE_CHARACTERS
