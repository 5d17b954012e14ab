import asyncio
import csv
import gzip
import io
import json
import re
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import psutil
import pytest
from serving import (
    create_workbook,
    get_metric_value,
    get_status_and_error_code,
    send_partial_request,
    start_test_server,
    wait_until,
)

from baobian.server import worker
from baobian.server.schemas import Columns, LabelQuery, ReportQuery, UploadQuery

SHOP_CSV = "商品名称,评论时间,评分,评论内容\r\n" + "".join(
    f"{name},2024-0{month}-15,{stars},{text}\r\n"
    for month in (1, 2, 3)
    for name, stars, text in [
        ("空调", 5, "物流很好，满意"),
        ("风扇", 1, "客服太差，退货"),
        ("风扇", 5, "系统默认好评"),
    ]
)


@pytest.fixture
def temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def replace_zip_members(content, **members):
    stream = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            target.writestr(name, members.get(Path(name).stem, source.read(name)))
    return stream.getvalue()


def test_labelled_upload_returns_predictions_and_leaves_no_files(client, temporary_directory, capfd):
    response = client.post("/table/labelled", params={"name": "../../店.csv"}, content=SHOP_CSV.encode("gbk"))
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
    assert [row["sentiment"] for row in rows] == ["positive", "negative", ""] * 3
    assert rows[1]["评论内容"] == "客服太差，退货"
    summary = json.loads(response.headers["baobian-summary"])
    assert summary["statuses"] == {"ok": 6, "placeholder": 3}
    assert any(re.search(r"\.\./\.\./店\.csv as GB18030.*`encoding`", note) for note in summary["notes"])
    assert not any(temporary_directory.iterdir())
    assert capfd.readouterr() == ("", "")


def test_columns_of_workbook_are_detected_and_sheets_listed(run_job):
    content = create_workbook(cover=[["Report"]], data=[line.split(",") for line in SHOP_CSV.splitlines()])
    result = Columns.model_validate_json(run_job(UploadQuery(), content).body)
    assert (result.by, result.date, result.label_column, result.text_column) == (1, 2, 3, 4)
    assert (result.sheets, len(result.rows), result.rows[0][3]) == (["cover", "data"], 5, "物流很好，满意")


def test_undetected_text_column_requires_query_parameter(run_job):
    content = b'{"product": "great \\ud83d item", "shop": "awful shop"}'
    result = json.loads(run_job(UploadQuery(name="a.jsonl"), content).body)
    assert (result["columns"], result["text_column"], result["sheets"]) == (["product", "shop"], None, [])
    error = run_job(LabelQuery(name="a.jsonl"), content)
    assert (error.code, "`text_column`" in error.detail) == ("bad_file", True)
    response = run_job(LabelQuery(name="a.jsonl", text_column=["2"], format="jsonl"), content)
    assert json.loads(response.body)["sentiment"] == "negative"


def test_labelled_workbook_upload_keeps_sheets_and_labels_each_review_sheet(run_job):
    rows = [line.split(",") for line in SHOP_CSV.splitlines()]
    content = create_workbook(cover=[["Report"]], march=rows, april=[row[::-1] for row in rows])
    assert json.loads(run_job(UploadQuery(), content).body)["selected_sheets"] == ["march", "april"]
    workbook = openpyxl.load_workbook(io.BytesIO(run_job(LabelQuery(format="xlsx"), content).body))
    assert [sheet["E3"].value for sheet in workbook] == [None, "negative", "negative"]
    assert run_job(ReportQuery(), content).status_code == 200
    assert run_job(LabelQuery(format="xlsx"), content, rows=17).code == "too_large"


def test_formula_message_omits_parameter_that_the_api_lacks(run_job):
    response = run_job(LabelQuery(), b"text\n=1+1 great\n")
    [message] = [note for note in json.loads(response.headers["baobian-summary"])["notes"] if "formula" in note]
    assert "xlsx" in message
    assert "escape_formulas" not in message


def test_report_applies_query_parameters_and_escapes_file_name(run_job):
    html = run_job(ReportQuery(name="<b>.csv", language="en"), SHOP_CSV.encode()).body.decode()
    assert ("风扇" in html, 'lang="en"' in html, "<b>.csv" in html) == (True, True, False)
    assert "风扇" not in run_job(ReportQuery(by="none"), SHOP_CSV.encode()).body.decode()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"%PDF-1.7",
        b"PK\x03\x04 cut off",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1 cut",
        b"\x1f\x8b cut",
        bytes(999),
    ],
    ids=range(6),
)
def test_corrupt_file_returns_bad_file(run_job, content):
    assert run_job(UploadQuery(), content).code == "bad_file"


@pytest.mark.parametrize("name", ["", "..", "-", "NUL", "C:\\a\\b.csv", "/etc/x", "a\0.csv", "x." + "y" * 200])
def test_client_file_name_is_not_used_as_path(run_job, name, tmp_path):
    assert run_job(LabelQuery(name=name), b"text\ngreat\n").status_code == 200
    assert {path.stem for path in tmp_path.iterdir()} == {"uploaded-file-00", "labelled"}


def test_upload_over_decompressed_size_or_row_limit_is_rejected(run_job):
    bomb = replace_zip_members(create_workbook(data=[["text"], ["great"]]), styles=bytes(2_000_000))
    for content in (bomb, gzip.compress(b"great\n" * 400_000)):
        assert "decompresses to over" in run_job(UploadQuery(), content, unpacked_bytes=1_000_000).detail
    assert run_job(LabelQuery(), gzip.compress(SHOP_CSV.encode()), rows=9).status_code == 200
    assert "at most 8 rows" in run_job(LabelQuery(), SHOP_CSV.encode(), rows=8).detail
    assert "at most 5 rows" in run_job(ReportQuery(), SHOP_CSV.encode(), cells=20).detail


def test_worker_internal_error_omits_file_content(run_job, monkeypatch):
    monkeypatch.setattr(worker, "detect_report_columns", lambda table, *_: {}[table.sample_rows[0][3]])
    log_message = str(run_job(UploadQuery(), SHOP_CSV.encode()))
    assert ("KeyError" in log_message, "物流" in log_message) == (True, False)


@pytest.mark.parametrize("limit", [{"upload_memory": -(10**12)}, {"upload_seconds": 0.2}])
def test_worker_over_memory_or_time_limit_is_killed(model, temporary_directory, limit, monkeypatch):
    _replace_worker(monkeypatch, "open(os.environ['TMPDIR'] + '/left', 'w'); time.sleep(600)")
    with start_test_server(model, **limit) as client:
        assert get_status_and_error_code(client.post("/table/labelled", content=SHOP_CSV.encode())) == (
            413,
            "too_large",
        )
    assert not any(temporary_directory.iterdir())


def test_worker_crash_returns_bad_file(client, monkeypatch):
    _replace_worker(monkeypatch, "os._exit(134)")
    assert get_status_and_error_code(client.post("/table/columns", content=SHOP_CSV.encode())) == (
        422,
        "bad_file",
    )


def test_slow_upload_does_not_block_server_and_stops_on_disconnect(model, temporary_directory, monkeypatch):
    worker_pids = _replace_worker(monkeypatch, "time.sleep(600)")
    with start_test_server(model, waiting_uploads=1, upload_bytes=1000) as client:
        assert get_status_and_error_code(client.post("/table/labelled", content=bytes(1001))) == (
            413,
            "too_large",
        )
        with send_partial_request(client.base_url, "/table/labelled", 5, b"great"):
            wait_until(lambda: worker_pids)
            assert client.get("/health").status_code == 200
            assert client.post("/predict", json={"texts": ["great"]}).status_code == 200
            assert get_status_and_error_code(client.post("/table/labelled", content=b"great")) == (
                503,
                "busy",
            )
        wait_until(lambda: get_metric_value(client, "baobian_waiting_requests") == 0)
    assert not psutil.pid_exists(worker_pids[0])
    assert not any(temporary_directory.iterdir())


def _replace_worker(monkeypatch, code):
    create_subprocess, worker_pids = asyncio.create_subprocess_exec, []

    async def create_stub_subprocess(python, *_, **options):
        process = await create_subprocess(python, "-c", f"import os, time; {code}", **options)
        worker_pids.append(process.pid)
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", create_stub_subprocess)
    return worker_pids
