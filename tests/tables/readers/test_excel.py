import datetime
import io

import openpyxl
import pytest
import xlwt

from baobian.tables import limits
from baobian.utils.errors import BaobianError

EXPECTED_ROWS = [["id", "text"], ["007", "很好"], [8, "太差"]]


def serialize_workbook(workbook):
    stream = io.BytesIO()
    workbook.save(stream)
    return stream.getvalue()


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


def test_read_workbook_preserves_cell_types(read_rows):
    row = ["007", "NA", 5, 4.5, True, datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3, 4), "#N/A"]
    cells = read_rows(
        serialize_workbook(build_workbook(data=[["id", "text", *"abcdefg"], [*row, 1.23456789012346e17]])),
        "a.xlsx",
    )[1]
    assert cells == [*row, 123456789012346000]
    assert type(cells[2]) is int


def test_read_workbook_skips_titles_blank_rows_and_totals(read_rows):
    rows = [
        [],
        ["评论导出"],
        [],
        EXPECTED_ROWS[0],
        EXPECTED_ROWS[1],
        [],
        EXPECTED_ROWS[0],
        EXPECTED_ROWS[2],
        ["合计", 2],
    ]
    assert read_rows(serialize_workbook(build_workbook(data=rows)), "a.xlsx") == EXPECTED_ROWS


def test_read_workbook_selects_data_sheet_unless_sheet_is_set(read_rows, info_log):
    workbook = build_workbook(
        empty=[], old=[["text"], ["hidden"]], cover=[["About"], ["Made by us"]], data=EXPECTED_ROWS
    )
    workbook["old"].sheet_state = "hidden"
    assert read_rows(serialize_workbook(workbook), "a.xlsx") == EXPECTED_ROWS
    assert "Not read: 'cover'" in info_log.text
    assert (
        read_rows(serialize_workbook(workbook), sheet="old")
        == read_rows(serialize_workbook(workbook), sheet="2")
        == [["text"], ["hidden"]]
    )
    with pytest.raises(BaobianError, match="Choose from: 'empty', 'old'"):
        read_rows(serialize_workbook(workbook), sheet="new")
    with pytest.raises(BaobianError, match="empty"):
        read_rows(serialize_workbook(workbook), sheet="empty")


def test_open_table_rejects_workbook_with_several_review_sheets(read_rows):
    with pytest.raises(BaobianError, match="several sheets"):
        read_rows(serialize_workbook(build_workbook(a=EXPECTED_ROWS, b=EXPECTED_ROWS)), "a.xlsx")


def test_open_table_reads_xls_and_tsv_with_xls_extension(read_rows):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for index, row in enumerate(EXPECTED_ROWS):
        for column, cell in enumerate(row):
            sheet.write(index, column, cell)
    assert read_rows(serialize_workbook(workbook), "a.xls") == EXPECTED_ROWS
    assert read_rows("id\ttext\n007\t很好\n", "a.xls") == EXPECTED_ROWS[:2]


def test_read_workbook_rejects_sheet_over_cell_limit(read_rows):
    workbook = build_workbook(data=EXPECTED_ROWS)
    workbook["data"]["XFD1048576"] = "x"
    with pytest.raises(BaobianError, match="stray cell"):
        read_rows(serialize_workbook(workbook), "a.xlsx")


def test_read_workbook_rejects_corrupt_or_oversized_archive(read_rows, monkeypatch):
    content = serialize_workbook(build_workbook(data=EXPECTED_ROWS))
    with pytest.raises(BaobianError, match="corrupt"):
        read_rows(content[:-50], "a.xlsx")
    monkeypatch.setattr(limits, "MAX_WORKBOOK_UNCOMPRESSED_BYTES", len(content))
    with pytest.raises(BaobianError, match="unpacks"):
        read_rows(content, "a.xlsx")
