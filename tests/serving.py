"""Helpers that run a real server on loopback, in a thread of the test process."""

import io
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import httpx
import openpyxl

from baobian.server.access import AccessPolicy
from baobian.server.app import create_app
from baobian.server.limits import Limits
from baobian.server.runner import create_listener, create_server, get_listener_url

TOKEN = "correct-horse-battery"
AUTH_HEADERS = {"authorization": f"Bearer {TOKEN}"}


@contextmanager
def start_test_server(model, access=None, aspects=None, middleware=lambda app: app, **limits):
    """Yield a client of a running server. It binds 127.0.0.1 regardless of `access.address`."""
    limits = Limits(**limits)
    server = create_server(middleware(create_app(model, access or AccessPolicy(), limits, aspects)), limits)
    with create_listener("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        with httpx.Client(base_url=get_listener_url(listener), timeout=120, trust_env=False) as client:
            thread.start()
            try:
                yield client
            finally:
                server.should_exit = True
                thread.join()


def create_workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def get_status_and_error_code(response):
    return response.status_code, response.json()["error"]


def get_metric_value(client, series):
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(series))


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def send_partial_request(url, path, content_length, body_prefix=b"", headers=None):
    """Send the headers and `body_prefix` of a POST request, and return the open socket."""
    headers = {"host": "localhost", "content-length": content_length} | (headers or {})
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection = socket.create_connection((url.host, url.port), timeout=120)
    connection.sendall(f"POST {path} HTTP/1.1\r\n{header_lines}\r\n".encode() + body_prefix)
    return connection


class BlockingMethodStub:
    """Blocks until `unblocked` is set. A text containing `crash` raises a KeyError that quotes the batch."""

    def __init__(self, method):
        self.method, self.unblocked = method, threading.Event()
        self.unblocked.set()

    def __getattr__(self, name):
        return getattr(self.method, name)

    def compute_scores(self, texts):
        assert self.unblocked.wait(120)
        if "crash" in "".join(texts.strings):
            raise KeyError(texts.strings)
        return self.method.compute_scores(texts)

    def compute_scores_and_rating_logits(self, texts):
        return self.compute_scores(texts), None


def create_blocking_model(model):
    return replace(model, method=BlockingMethodStub(model.method))
