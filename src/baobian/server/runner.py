"""The listening socket and the uvicorn server."""

import logging
import socket

import uvicorn

from baobian.server.gateway import Gateway
from baobian.server.limits import Limits
from baobian.server.protocol import HttpProtocol
from baobian.utils.errors import BaobianError


def resolve_host(host: str) -> str:
    """Resolve `host` to one IP address, preferring IPv4, so that access rules apply to the bound address.

    Raises:
        BaobianError: If `host` does not resolve.
    """
    try:
        entries = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror, UnicodeError:
        message = f"Cannot resolve host {host!r}. Set {{parameter}} to an address such as 127.0.0.1."
        raise BaobianError(message, "host") from None
    return str(min(entries, key=lambda entry: entry[0] != socket.AF_INET)[4][0])


def create_listener(address: str, port: int) -> socket.socket:
    """Return a TCP socket that listens on `address` and `port`. Port 0 selects a free port.

    Raises:
        BaobianError: If the socket cannot be bound.
    """
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        message = f"Cannot listen on {address}, port {port}: {cause}. Choose another {{parameter}} or {{parameter}}."
        raise BaobianError(message, ("port", "host")) from None
    # asyncio does not set TCP_NODELAY on the connections of a socket that it did not create.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def get_listener_url(listener: socket.socket) -> str:
    """Return the base URL of `listener`, with a trailing slash."""
    address, port = listener.getsockname()[:2]
    return f"http://{f'[{address}]' if ':' in address else address}:{port}/"


def create_server(app: Gateway, limits: Limits) -> uvicorn.Server:
    """Return a server for `app`. At shutdown it waits up to `limits.upload_seconds` for active requests."""
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # Its warnings quote malformed bodies.
    config = uvicorn.Config(
        app,
        http=HttpProtocol,
        lifespan="off",
        ws="none",
        access_log=False,  # A URL may contain reviews or tokens.
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than proxies' idle timeouts, so that the proxy closes first.
        timeout_graceful_shutdown=int(limits.upload_seconds),
    )
    return uvicorn.Server(config)
