"""Starting the servers under test on loopback."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from benchmarks.measurement import BAOBIAN_COMMAND, get_peer_python

HOST = "127.0.0.1"
TOKEN = "a-token-for-the-benchmark"
AUTHORIZATION = f"Bearer {TOKEN}"


class Server(NamedTuple):
    """A running server."""

    port: int
    process: psutil.Process

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


def start_baobian_server(model_path: Path | None) -> AbstractContextManager[Server]:
    """Run `baobian serve` inside a block, with the bundled model if `model_path` is None."""
    return _start_server(*BAOBIAN_COMMAND, "serve", *(["-m", model_path] if model_path else []), "--port")


def start_fasttext_server(model_path: Path) -> AbstractContextManager[Server]:
    """Run the FastAPI server for the fastText model at `model_path` inside a block."""
    return _start_server(get_peer_python(), "-m", "benchmarks.peers.fasttext_server", model_path)


@contextmanager
def _start_server(*command: Any) -> Iterator[Server]:
    """Run `command` with a free port as its last argument, and wait until it accepts requests."""
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen([*command, str(port)], env=os.environ | {"BAOBIAN_TOKEN": TOKEN}) as process:
        try:
            server = Server(port, psutil.Process(process.pid))
            with httpx.Client(transport=httpx.HTTPTransport(retries=7), timeout=60) as client:
                client.get(f"{server.url}/health")
            yield server
        finally:
            process.terminate()
