import csv

import openpyxl
import pytest

from baobian import BaobianError
from baobian.cli.app import app


def test_opinions_numbers_rows_across_sheets_and_indexes_each_cell(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [
        ["title", "body"],
        ["", "I ordered it on Monday."],
        ["Terrible service", "  The room was spotless."],
    ]:
        workbook.active.append(row)
    sheet = workbook.create_sheet("Second")
    for row in [["title", "body"], ["", "屏幕很清晰"]]:
        sheet.append(row)
    workbook.save(tmp_path / "in.xlsx")
    for _ in range(2):  # A rerun replaces the earlier output.
        app(["opinions", str(tmp_path / "in.xlsx"), "-o", str(tmp_path / "out.csv")], standalone_mode=False)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["data_row"], row["text_column"], row["aspect_term"], row["sentiment"]) for row in rows] == [
        ("2", "title", "service", "negative"),
        ("2", "body", "room", "positive"),
        ("3", "body", "屏幕", "positive"),
    ]
    for row in rows:
        assert row[row["text_column"]][int(row["opinion_start"]) : int(row["opinion_end"])] == row["opinion_term"]


def test_opinions_does_not_replace_an_unrelated_table(tmp_path):
    for name in ("in.csv", "other.csv"):
        (tmp_path / name).write_text("text\nGreat screen\n")
    with pytest.raises(BaobianError, match=r"other\.csv"):
        app(["opinions", str(tmp_path / "in.csv"), "-o", str(tmp_path / "other.csv")], standalone_mode=False)
    assert (tmp_path / "other.csv").read_text() == "text\nGreat screen\n"
