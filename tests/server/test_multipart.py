import gzip
import json

import httpx
import pytest
from serving import get_status_and_error_code, start_test_server

from baobian.server.multipart import parse_upload_form

CONTENT = "编号,评论\r\n1,很好\r\n2,太差\r\n".encode("gbk")


def encode_form(**arguments):
    request = httpx.Request("POST", "http://localhost/", **arguments)
    return request.headers["content-type"].encode(), bytearray(request.read())


@pytest.mark.parametrize(
    ("file_name", "fields", "expected_parameters"),
    [
        ("店.csv", {"sheet": "", "text_column": "评论"}, {"name": "店.csv", "text_column": "评论"}),
        ("a.csv", {"name": "b.tsv"}, {"name": "b.tsv"}),
        ("a" * 300 + ".csv", {}, {"name": "a" * 251 + ".csv"}),
        (None, {}, {}),
    ],
)
def test_parse_upload_form_returns_exact_bytes_and_parameters(file_name, fields, expected_parameters):
    content = CONTENT * 100_000  # Over the size at which the parser would otherwise use a temporary file.
    form = parse_upload_form(*encode_form(files={"file": (file_name, content)}, data=fields))
    assert (form.files[0].content, dict(form.parameters)) == (content, expected_parameters)


def test_form_upload_uses_file_extension_and_prefers_query_to_fields(client):
    response = client.post(
        "/table/labelled",
        params={"format": "jsonl"},
        data={"format": "xlsx", "text_column": "b"},
        files={"file": ("reviews.jsonl.gz", gzip.compress(b'{"a": "great", "b": "awful"}'))},
    )
    assert json.loads(response.content)["sentiment"] == "negative"


@pytest.mark.parametrize(
    ("arguments", "expected_detail"),
    [
        ({"files": {"upload": CONTENT}}, "field 'upload'"),
        ({"files": {"sheet": (None, b"1")}}, "0 files"),
        ({"files": {"file": CONTENT}, "data": {"colum": "1"}}, "Unknown field 'colum'"),
        ({"content": CONTENT, "headers": {"content-type": "multipart/form-data"}}, "boundary"),
        ({"content": CONTENT, "headers": {"content-type": "multipart/form-data; boundary=x"}}, "boundary"),
        ({"content": CONTENT, "headers": {"content-type": "multipart/mixed; boundary=x"}}, "form-data"),
    ],
)
def test_invalid_form_returns_bad_request_without_log_output(client, arguments, expected_detail, caplog):
    response = client.post("/table/labelled", **arguments)
    assert get_status_and_error_code(response) == (422, "bad_request")
    assert expected_detail in response.json()["detail"]
    assert not caplog.records


def test_truncated_form_returns_bad_request(client):
    content_type, body = encode_form(files={"file": CONTENT})
    response = client.post("/table/labelled", content=bytes(body[:-45]), headers={"content-type": content_type})
    assert get_status_and_error_code(response) == (422, "bad_request")


@pytest.mark.parametrize(
    "parts",
    [[("file", b"")] * 25, [("sheet", (None, b"1"))] * 100, [("theme_file", (None, bytes(5_000_001)))]],
    ids=["files", "fields", "field size"],
)
def test_form_over_file_field_or_field_size_limit_returns_too_large(client, parts):
    response = client.post("/table/labelled", files=parts)
    assert get_status_and_error_code(response) == (413, "too_large")


def test_form_upload_releases_its_buffered_bytes(model):
    with start_test_server(model, upload_bytes=1000, waiting_uploads=1) as client:
        for _ in range(5):
            response = client.post("/table/labelled", files={"file": bytes(600)}, data={"format": "pdf"})
            assert get_status_and_error_code(response) == (422, "bad_request")
