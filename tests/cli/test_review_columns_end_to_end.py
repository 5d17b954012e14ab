"""Reviews that span columns give the same result through the command, the report and HTTP."""

import csv
import io
import json
from compression import zstd

import pytest
import typer
from serving import start_test_server

import baobian
from baobian.cli.optional_values import OptionalValueCommand
from baobian.cli.predict import predict

EXPORT = """九月评价导出,,,
初评内容,追评内容,商家回复,评分
刚收到，很漂亮，非常满意,用了两天就坏了，质量太差，退货,感谢您的好评,5
质量太差了，非常失望,无,感谢您的支持，祝您生活愉快,1
非常好用，很满意,,,5
NULL,,,5
"""
EXPECTED_RESULTS = ["negative", "negative", "positive", "empty"]


def get_results(csv_text):
    return [row["sentiment"] or row["status"] for row in csv.DictReader(io.StringIO(csv_text))]


@pytest.fixture
def export_path(tmp_path):
    (tmp_path / "export.csv.zst").write_bytes(zstd.compress(EXPORT.encode()))
    return tmp_path / "export.csv.zst"


@pytest.mark.parametrize("flags", [[], ["--header-row", "2", "--text-column", "追评内容", "--text-column", "1"]])
def test_predict_reads_follow_up_and_keeps_input_cells(export_path, tmp_path, flags):
    app = typer.Typer()
    app.command(cls=OptionalValueCommand)(predict)
    app([str(export_path), "-o", str(tmp_path / "out.csv"), *flags], standalone_mode=False)
    output = (tmp_path / "out.csv").read_text("utf-8-sig")
    assert get_results(output) == EXPECTED_RESULTS
    assert output.splitlines()[-1].startswith("NULL,,,5,")


def test_report_reads_nested_review_group_and_rating(tmp_path):
    records = [
        {
            "product": {"name": f"Fan {index % 2}"},
            "review": {"text": f"Terrible, it broke on day {index}", "stars": "1/5"},
        }
        for index in range(10)
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)), "utf-8")
    columns = baobian.report(tmp_path / "a.jsonl").columns
    assert [columns[role] for role in ("text", "group", "stars")] == [
        "review.text",
        "product.name",
        "review.stars",
    ]


def test_upload_accepts_repeated_text_column_and_header_row(export_path):
    query = {"name": export_path.name, "header_row": 2, "text_column": ["1", "2"]}
    with start_test_server(baobian.load()) as client:
        response = client.post("/table/labelled", params=query, content=export_path.read_bytes())
    assert response.status_code == 200, response.text
    assert get_results(response.content.decode("utf-8-sig")) == EXPECTED_RESULTS
