"""A soak test: concurrent valid and invalid requests, with every response checked against the library."""

import asyncio
import json
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import baobian
from benchmarks.measurement import time_call
from benchmarks.reporting import Row
from benchmarks.servers import AUTHORIZATION, HOST, Server, start_baobian_server

CLIENT_COUNT = 64


class _Request(NamedTuple):
    expected_status: int
    body: bytes
    extra_header: str = ""


_INVALID_REQUESTS = [
    _Request(400, b'{"texts": ["cut off'),
    _Request(400, b'{"texts": [NaN]}'),
    _Request(400, b'{"texts": ["\\ud83d"]}'),
    _Request(400, '{"texts": ["很好"]}'.encode("gbk")),
    _Request(400, b"[" * 5000),
    _Request(400, b""),
    _Request(422, b'{"texts": "bare"}'),
    _Request(422, b'{"texts": [["nested"]]}'),
    _Request(422, b'{"text": ["misnamed"]}'),
    _Request(413, json.dumps({"texts": [""] * 10_001}).encode()),
    _Request(403, b'{"texts": []}', "Origin: https://other.example\r\n"),
    _Request(415, b'{"texts": []}', "Content-Encoding: gzip\r\n"),
]
_OVERSIZED_REQUEST = _Request(413, b" " * 4_000_001)
_COUNTER_NAMES = (
    "Unexpected statuses",
    "Texts",
    "Texts without a review",
    "Label mismatches",
    "Probability mismatches",
)


class _SoakTest:
    def __init__(self, server: Server, texts: list[str], model: baobian.Model, request_count: int) -> None:
        self.server, self.texts = server, texts
        self.expected_labels = model.predict(texts).tolist()
        self.expected_probabilities = model.predict_proba(texts).tolist()
        self.request_numbers = iter(range(1, request_count + 1))
        self.memory_sample_interval = max(1, request_count // 10)
        self.status_counts: Counter[int] = Counter()
        self.counters: Counter[str] = Counter()
        self.memory_samples: list[float] = []

    async def run_clients(self) -> None:
        await asyncio.gather(*(self._run_client(random.Random(seed)) for seed in range(CLIENT_COUNT)))

    async def _run_client(self, generator: random.Random) -> None:
        reader, writer = await asyncio.open_connection(HOST, self.server.port)
        for request_number in self.request_numbers:
            indices = generator.sample(range(len(self.texts)), generator.choices([1, 8, 256], [89, 10, 1])[0])
            valid_request = _Request(200, json.dumps({"texts": [self.texts[index] for index in indices]}).encode())
            candidates = [valid_request, generator.choice(_INVALID_REQUESTS), _OVERSIZED_REQUEST]
            [request] = generator.choices(candidates, [900, 99, 1])
            request_head = (
                f"POST /predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: {AUTHORIZATION}\r\n"
                f"{request.extra_header}Content-Length: {len(request.body)}\r\n\r\n"
            )
            writer.write(request_head.encode() + request.body)
            response_head = await reader.readuntil(b"\r\n\r\n")
            response_body = await reader.readexactly(int(response_head.split(b"content-length:")[1].split()[0]))
            status = int(response_head.split()[1])
            self.status_counts[status] += 1
            self.counters["Unexpected statuses"] += status != request.expected_status
            if status == 200:
                self._check_results(indices, json.loads(response_body)["results"])
            if request_number % self.memory_sample_interval == 0:
                self.memory_samples.append(self.server.process.memory_info().rss / 1e6)
        writer.close()

    def _check_results(self, indices: list[int], results: list[dict[str, Any]]) -> None:
        for index, result in zip(indices, results, strict=True):
            self.counters["Texts"] += 1
            if result["status"] in ("empty", "placeholder"):
                self.counters["Texts without a review"] += 1
                continue
            probabilities = list(result["probabilities"].values())
            self.counters["Label mismatches"] += result["sentiment"] != self.expected_labels[index]
            self.counters["Probability mismatches"] += probabilities != self.expected_probabilities[index]


def run_soak_test(texts: list[str], model_path: Path | None, request_count: int) -> Iterator[Row]:
    """Send `request_count` requests for `texts` to a new server, and yield each metric's name and value."""
    with start_baobian_server(model_path) as server:
        test = _SoakTest(server, texts, baobian.load(model_path), request_count)
        yield ["Seconds", time_call(asyncio.run, test.run_clients())[1]]
    yield [
        "Statuses",
        ", ".join(f"{status}: {count:,}" for status, count in sorted(test.status_counts.items())),
    ]
    for name in _COUNTER_NAMES:
        yield [name, f"{test.counters[name]:,}"]
    yield ["MB after each tenth", ", ".join(f"{megabytes:.0f}" for megabytes in test.memory_samples)]
