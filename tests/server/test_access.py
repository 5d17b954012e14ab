import os
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest
from serving import (
    AUTH_HEADERS,
    TOKEN,
    get_metric_value,
    get_status_and_error_code,
    send_partial_request,
    start_test_server,
    wait_until,
)

from baobian import BaobianError
from baobian.cli.app import app
from baobian.server import runner
from baobian.server.access import AccessPolicy


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000"])
def test_loopback_host_and_matching_origin_are_accepted(client, host):
    assert client.get("/model", headers={"host": host, "origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize(
    "host",
    [
        "other.example",
        "localhost.other.example",
        "127.0.0.1.example",
        "localhost:80@x.example",
        "0.0.0.0",
        "",
    ],
)
def test_foreign_host_is_rejected_on_every_path(client, host):
    for path in ("/", "/health", "/predict"):
        assert get_status_and_error_code(client.get(path, headers={"host": host})) == (403, "foreign_host")


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1", "http://", ""])
def test_foreign_origin_is_rejected(client, origin):
    response = client.post("/predict", json={"texts": []}, headers={"origin": origin})
    assert get_status_and_error_code(response) == (403, "foreign_origin")


def test_token_is_required_except_for_health_and_static_files(model):
    with start_test_server(model, AccessPolicy("192.0.2.1", TOKEN)) as client:
        client.headers["host"] = "any.example"
        for path in ("/", "/page/page.js", "/health"):
            assert client.get(path).status_code == 200
        paths = client.get("/openapi.json").json()["paths"]
        del paths["/health"]
        for path, [(method, operation)] in ((path, methods.items()) for path, methods in paths.items()):
            assert operation["security"]
            assert get_status_and_error_code(client.request(method, path, params={"token": TOKEN})) == (
                401,
                "bad_token",
            )
        for invalid_header in (TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN}x", "Bearer", "Bearer 令牌"):
            assert client.get("/model", headers={"authorization": invalid_header.encode()}).status_code == 401
        assert client.post("/predict", json={"texts": []}, headers=AUTH_HEADERS).status_code == 200
        assert client.get("/model", headers=AUTH_HEADERS | {"origin": "https://other.example"}).status_code == 403


def test_allowed_host_is_accepted_with_or_without_forwarded_host_header(model):
    with start_test_server(model, AccessPolicy(token=TOKEN, allowed_hosts=("reviews.example",))) as client:
        client.headers.update(AUTH_HEADERS | {"origin": "https://reviews.example:8443"})
        assert client.get("/model").status_code == 200
        assert client.get("/model", headers={"host": "reviews.example"}).status_code == 200
        assert client.get("/model", headers={"host": "other.example"}).status_code == 403


@pytest.mark.parametrize(
    ("arguments", "token", "expected_message"),
    [
        (["--host", "0.0.0.0"], None, "needs a token"),
        (["--host", "0.0.0.0"], "", "needs a token"),
        (["--host", "::"], None, "needs a token"),
        (["--host", "192.0.2.1"], "short", "16 or more"),
        (["--allow-host", "reviews.example"], None, "needs a token"),
        (["--allow-host", "https://reviews.example"], TOKEN, "bare name"),
        (["--token-file", os.devnull], TOKEN, "16 or more"),
        (["-m", "absent.baobian"], None, "absent.baobian"),
    ],
)
def test_serve_rejects_unsafe_configuration_before_listening(arguments, token, expected_message, monkeypatch):
    monkeypatch.setattr(runner, "create_listener", lambda *_: pytest.fail("create_listener must not be called."))
    monkeypatch.setattr(os, "environ", {} if token is None else {"BAOBIAN_TOKEN": token})
    with pytest.raises((BaobianError, FileNotFoundError), match=expected_message):
        app(["serve", *arguments], standalone_mode=False)


def test_oversized_headers_close_the_connection(client):
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=120) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nLong: ")
        with pytest.raises(ConnectionError):
            for _ in range(1000):
                connection.sendall(b"x" * 100_000)
    assert client.get("/health", headers={"cookie": "x" * 30_000}).status_code == 200


def test_create_listener_names_port_parameter_when_port_is_in_use():
    with (
        runner.create_listener("127.0.0.1", 0) as listener,
        pytest.raises(BaobianError, match="another `port`"),
    ):
        runner.create_listener(*listener.getsockname())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM.")
def test_serve_completes_active_requests_after_sigterm(model, tmp_path):
    model.save(tmp_path / "m.baobian")
    (tmp_path / "token").write_text(TOKEN + "\n")
    command = [
        sys.executable,
        "-m",
        "baobian",
        "serve",
        "-m",
        "m.baobian",
        "--port",
        "0",
        "--token-file",
        "token",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(match[0] for line in server.stderr if (match := re.search(r"http://127.0.0.1:\d+", line)))
            with httpx.Client(base_url=url, headers=AUTH_HEADERS, trust_env=False, timeout=120) as client:
                body = b'{"texts": ["great love"]}'
                active_connections = [
                    send_partial_request(client.base_url, path, len(body), body[:5], AUTH_HEADERS)
                    for path in ("/predict", "/table/labelled")
                ]
                wait_until(lambda: get_metric_value(client, "baobian_waiting_requests") == 2)
            server.send_signal(signal.SIGTERM)
            wait_until(lambda: not _accepts_connections(client.base_url))
            for connection in active_connections:
                with connection, connection.makefile("rb") as response_stream:
                    connection.sendall(body[5:])
                    assert re.match(rb"HTTP/1.1 200.*positive", response_stream.read(), re.DOTALL)
            assert server.wait(120) == 0
            assert server.stderr.read() == ""
        finally:
            server.kill()


def _accepts_connections(url):
    with socket.socket() as probe_socket:
        return probe_socket.connect_ex((url.host, url.port)) == 0
