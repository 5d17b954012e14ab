"""The HTTP/1.1 protocol: uvicorn's httptools protocol, with a header size limit and without protocol upgrades."""

import sys
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from baobian.server.admission import BODY_RECEIVED_KEY

_MAX_HEADER_BYTES = 65_536


class HttpProtocol(HttpToolsProtocol):
    """Limits the header size, and serves a request that has an `Upgrade` header as plain HTTP/1.1.

    httptools buffers headers of any size, and skips the body of an upgrade request, such as the `Upgrade: h2c`
    of Java's `HttpClient` and `curl --http2`. uvicorn's h11 protocol does neither, but adds about 55% to the
    CPU time of a one-text request.
    """

    _header_bytes: int | None = None  # Received after the request's first read; None outside the headers.
    _upgrade_body_offset: int | None = None  # Where the parser stopped in the current read.

    def on_message_begin(self) -> None:
        self._header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self.scope[BODY_RECEIVED_KEY] = True  # type: ignore[literal-required]
        super().on_message_complete()

    def data_received(self, data: bytes | memoryview) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        while (offset := self._upgrade_body_offset) is not None:
            self._upgrade_body_offset = None
            data = self._serialize_head_without_upgrade() + data[offset:]
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As in uvicorn's constructor.
            super().data_received(data)
        if (self._header_bytes or 0) > _MAX_HEADER_BYTES:
            self.send_400_response("The headers are too long.")

    def _should_upgrade(self) -> bool:
        """Make uvicorn pass every upgrade request to `handle_websocket_upgrade` instead of the application."""
        return self.parser.get_method() != b"CONNECT"

    def handle_websocket_upgrade(self) -> None:
        """Record the body offset from the `HttpParserUpgrade` that uvicorn is handling."""
        self._upgrade_body_offset = cast(httptools.HttpParserUpgrade, sys.exception()).args[0]

    def _serialize_head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        request_line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        header_lines = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([request_line, *header_lines, b"", b""])
