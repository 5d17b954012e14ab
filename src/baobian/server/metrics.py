"""Prometheus metrics. Label values come from fixed sets, never from a request."""

import collections
from collections.abc import Iterable
from functools import cache, partial

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.responses import Response

from baobian.model.assessment import RatedAssessment
from baobian.server.admission import AdmissionController

_LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """The metrics registry of one application.

    Args:
        controllers: Admission controllers whose active requests are exported as a gauge.
    """

    def __init__(self, controllers: Iterable[AdmissionController]) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Counter("baobian_requests", "Completed requests.", ["path", "code"], registry=registry)
        latency = Histogram(
            "baobian_request_seconds",
            "Request latency.",
            ["path"],
            registry=registry,
            buckets=_LATENCY_BUCKETS,
        )
        texts = Counter("baobian_texts", "Texts sent to /predict.", ["sentiment", "status"], registry=registry)
        # Looking up a labelled series costs more than incrementing it.
        self._get_request_counter, self._get_text_counter = cache(requests.labels), cache(texts.labels)
        self._get_latency_histogram = cache(latency.labels)
        self._batch_counter = Counter("baobian_batches", "Model calls for /predict.", registry=registry)
        gauge = Gauge("baobian_waiting_requests", "Requests in progress.", ["lane"], registry=registry)
        for controller in controllers:
            gauge.labels(controller.name).set_function(partial(getattr, controller, "active_requests"))

    def record_request(self, path: str, status_code: int, seconds: float) -> None:
        """Count a completed request and record its latency."""
        self._get_request_counter(path, status_code).inc()
        self._get_latency_histogram(path).observe(seconds)

    def record_batch(self, assessment: RatedAssessment) -> None:
        """Count one model call, and its texts by sentiment and status."""
        self._batch_counter.inc()
        keys = list(zip(assessment.sentiments.tolist(), assessment.statuses.tolist(), strict=True))
        counts = {keys[0]: 1} if len(keys) == 1 else collections.Counter(keys)
        for (sentiment, status), count in counts.items():
            self._get_text_counter("" if sentiment is None else sentiment, status).inc(count)

    def to_response(self) -> Response:
        """Return the current values in the Prometheus text format."""
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
