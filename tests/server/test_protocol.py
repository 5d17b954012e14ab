import re
import socket
from contextlib import ExitStack

import pytest
from serving import (
    get_metric_value,
    get_status_and_error_code,
    send_partial_request,
    start_test_server,
    wait_until,
)

UPGRADE_HEADERS = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABk"}
ACTIVE_UPLOADS_SERIES = 'baobian_waiting_requests{lane="files"}'


def build_upgrade_request(text, connection="upgrade", is_chunked=False):
    body = b'{"texts": ["%s"]}' % text.encode()
    framing = b"content-length: %d" % len(body)
    if is_chunked:
        framing, body = b"transfer-encoding: chunked", b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    head = f"POST /predict HTTP/1.1\r\nhost: localhost\r\nconnection: {connection}\r\nUpgrade: h2c\r\n"
    return b"%s%s\r\n\r\n%s" % (head.encode(), framing, body)


@pytest.mark.parametrize("segment_size", [1, 50, 10_000])
def test_pipelined_upgrade_requests_keep_their_bodies(client, segment_size):
    data = (
        build_upgrade_request("great")
        + build_upgrade_request("awful", is_chunked=True)
        + build_upgrade_request("great", "close, upgrade")
    )
    with socket.create_connection((client.base_url.host, client.base_url.port), 120) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for start in range(0, len(data), segment_size):
            connection.sendall(data[start : start + segment_size])
        responses = connection.makefile("rb").read()
    assert re.findall(rb'"sentiment":"(\w+)"', responses) == [b"positive", b"negative", b"positive"]


@pytest.mark.parametrize("protocol", ["h2c", "websocket"])
def test_upgrade_request_is_served_as_http_1_without_log_output(client, protocol, capfd):
    response = client.get("/health", headers=UPGRADE_HEADERS | {"upgrade": protocol})
    assert (response.status_code, response.http_version) == (200, "HTTP/1.1")
    assert capfd.readouterr() == ("", "")


def test_upgrade_request_is_subject_to_access_checks(client):
    response = client.post("/predict", json={"texts": []}, headers=UPGRADE_HEADERS | {"host": "example.com"})
    assert get_status_and_error_code(response) == (403, "foreign_host")


def test_stalled_uploads_do_not_block_another_upload(model):
    with start_test_server(model, upload_bytes=1000) as client, ExitStack() as stack:
        for prefix_size in [999] * 4 + [1] * 20:
            stack.enter_context(send_partial_request(client.base_url, "/table/columns", 1000, bytes(prefix_size)))
        wait_until(lambda: get_metric_value(client, ACTIVE_UPLOADS_SERIES) == 24)
        assert client.post("/table/columns", content=b"text\n" + b"great\n" * 150).status_code == 200


@pytest.mark.parametrize(
    ("limit", "expected_detail"), [("body_seconds", b"No part of the body"), ("upload_seconds", b"took over")]
)
def test_stalled_upload_times_out_and_releases_its_buffer(model, limit, expected_detail):
    with start_test_server(model, **{limit: 0.2}) as client:
        with send_partial_request(client.base_url, "/table/columns", 1000, b"text") as connection:
            response = connection.makefile("rb").read()
        assert (response[:12], expected_detail in response) == (b"HTTP/1.1 408", True)
        assert get_metric_value(client, ACTIVE_UPLOADS_SERIES) == 0
