"""Admission control: limits on body size, concurrent requests and buffered bytes."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request

from baobian.server.errors import HttpError

BODY_RECEIVED_KEY = "baobian.body_received"  # In the ASGI scope, once the protocol has buffered the end of the body.


@dataclass
class AdmissionController:
    """Tracks one class of requests from the first body byte to the response. Not thread-safe.

    Attributes:
        name: Value of the Prometheus label `lane`.
        max_body_bytes: Size limit of one body.
        max_requests: Limit on `active_requests`.
        max_buffered_bodies: Limit on `buffered_bytes`, as a multiple of `max_body_bytes`.
        timeout_seconds: Time limit for receiving one body.
        idle_timeout_seconds: Time limit between two chunks of a body.
        hint: Sentence appended to size and timeout errors.
        active_requests: Number of admitted requests that have no response yet.
        buffered_bytes: Total size of their bodies.
    """

    name: str
    max_body_bytes: int
    max_requests: int
    max_buffered_bodies: int
    timeout_seconds: float
    idle_timeout_seconds: float
    hint: str
    active_requests: int = 0
    buffered_bytes: int = 0

    @asynccontextmanager
    async def admit_request(self, request: Request, headers: Mapping[bytes, bytes]) -> AsyncIterator[bytearray]:
        """Yield the body of `request`, and count it against the limits until the block exits.

        Raises:
            HttpError: If the body is compressed, too large or too slow, or the server is at capacity.
        """
        if headers.get(b"content-encoding", b"identity").lower() != b"identity":
            raise HttpError("compressed_body", "The body is compressed. Send it with no Content-Encoding.")
        self._check_limits(int(headers.get(b"content-length", 0)), self.active_requests + 1)
        body, body_bytes = bytearray(), None
        self.active_requests += 1
        try:
            if BODY_RECEIVED_KEY in request.scope:  # No timeout is needed, which saves 5% of a one-text request.
                await self._read_chunk(request, body)
            else:
                await self._read_body(request, body)
            body_bytes = len(body)  # The caller may clear `body`.
            yield body
        finally:
            self.active_requests -= 1
            self.buffered_bytes -= body_bytes or len(body)

    async def _read_body(self, request: Request, body: bytearray) -> None:
        deadline = asyncio.get_running_loop().time() + self.timeout_seconds
        try:
            async with asyncio.timeout(min(self.idle_timeout_seconds, self.timeout_seconds)) as timeout:
                while await self._read_chunk(request, body):
                    if self.idle_timeout_seconds < self.timeout_seconds:
                        idle_deadline = asyncio.get_running_loop().time() + self.idle_timeout_seconds
                        timeout.reschedule(min(idle_deadline, deadline))
        except TimeoutError:
            detail = f"The body took over {self.timeout_seconds:g} seconds to arrive. {self.hint}"
            if self.idle_timeout_seconds < self.timeout_seconds and timeout.when() != deadline:
                detail = f"No part of the body arrived for {self.idle_timeout_seconds:g} seconds. Send it again."
            raise HttpError("too_slow", detail, {"connection": "close"}) from None

    async def _read_chunk(self, request: Request, body: bytearray) -> bool:
        """Append the buffered bytes of `request` to `body`, and return whether more will follow."""
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if chunk := message.get("body"):
            body += chunk
            self.buffered_bytes += len(chunk)
            self._check_limits(len(body), self.active_requests)  # A chunked body has no Content-Length to check.
        return message.get("more_body", False)

    def _check_limits(self, body_bytes: int, request_count: int) -> None:
        if body_bytes > self.max_body_bytes:
            raise HttpError("too_large", f"The body exceeds {self.max_body_bytes:,} bytes. {self.hint}")
        max_buffered_bytes = self.max_buffered_bodies * self.max_body_bytes
        if request_count > self.max_requests or self.buffered_bytes > max_buffered_bytes:
            raise create_busy_error()


def create_busy_error() -> HttpError:
    """Return the error for a request that exceeds a concurrency or buffer limit."""
    return HttpError("busy", "The server is at capacity. Retry in a moment.", {"retry-after": "1"})
