import csv
import datetime
import json

import numpy as np
import openpyxl
import pytest

from baobian.tables import limits
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from baobian.tables.writers import open_writer
from baobian.utils.errors import BaobianError

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", "- poor"]
NON_FORMULAS = [
    "-5",
    "+3.5",
    "-1,200",
    "-5%",
    "-",
    "007",
    "123456789012345678",
    "NA",
    "a=b",
    "http://a.example",
]


def write_table(path, columns, rows, **options):
    with open_writer(path, columns, ["sentiment", "confidence"], **options) as writer:
        writer.write_rows([], [[], np.zeros(0)])
        writer.write_rows(rows, [["好"] * len(rows), np.full(len(rows), 0.98766)])
    return path


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


def test_csv_writer_uses_bom_crlf_and_quoting(tmp_path):
    path = write_table(tmp_path / "a.csv", ["text"], [['很好,"真的"']])
    assert path.read_bytes().decode() == '\ufefftext,sentiment,confidence\r\n"很好,""真的""",好,0.9877\r\n'


def test_open_writer_without_path_prints_csv_without_bom(capsysbinary):
    with open_writer(None, ["text"], ["a", "b"]) as writer:
        writer.write_rows([["好"], [""], ["x"]], [["y", "", "z"], np.array([1, np.nan, -0.25])])
    assert capsysbinary.readouterr().out.decode() == "text,a,b\n好,y,1.0000\n,,\nx,z,-0.2500\n"


def test_csv_writer_escapes_formulas_unless_disabled(tmp_path, info_log):
    rows = [[text] for text in FORMULAS + NON_FORMULAS]
    escaped = read_csv_rows(write_table(tmp_path / "a.csv", ["=text"], rows))
    assert [row[0] for row in escaped] == ["'=text", *("'" + text for text in FORMULAS), *NON_FORMULAS]
    assert "7 cells" in info_log.text
    assert [row[:1] for row in read_csv_rows(write_table(tmp_path / "a.csv", ["a"], rows, escape_formulas=False))][
        1:
    ] == rows


def test_xlsx_writer_stores_strings_as_text_cells(tmp_path):
    texts = [*FORMULAS, *NON_FORMULAS, "<r>a & b</r>", " spaced "]
    sheet = openpyxl.load_workbook(write_table(tmp_path / "a.xlsx", ["text"], [[text] for text in texts])).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(text, "s") for text in texts]
    assert sheet["C2"].value == 0.9877


def test_xlsx_writer_preserves_types_and_long_ids(tmp_path):
    row = [datetime.datetime(2024, 1, 2, 3, 4), datetime.time(3, 4), 5, 4.5, True, None]
    path = write_table(tmp_path / "a.xlsx", list("abcdefg"), [[*row, 123456789012345678]])
    assert [cell.value for cell in openpyxl.load_workbook(path).active[2]][:7] == [*row, "123456789012345678"]


def test_writers_preserve_json_values(tmp_path, write_file):
    line = r'{"text": "=好\ud83d", "%s": 1.10, "id": 123456789012345678901, "x": {"a": [0.1234567890123456789, true]}'
    with open_table(write_file(line + "}\n", "a.jsonl"), ReadOptions()) as table:
        rows = next(table.iter_batches())
    path = write_table(tmp_path / "b.jsonl", table.columns, rows)
    assert path.read_text("utf-8") == line + ', "sentiment": "好", "confidence": 0.9877}\n'
    assert read_csv_rows(write_table(tmp_path / "b.csv", table.columns, rows))[1][1:3] == [
        "1.10",
        "123456789012345678901",
    ]
    assert openpyxl.load_workbook(write_table(tmp_path / "b.xlsx", table.columns, rows)).active["B2"].value == 1.1


def test_open_writer_renames_colliding_columns(tmp_path, info_log):
    path = write_table(tmp_path / "a.jsonl", ["Sentiment", "a", "a", "a_2"], [["w", "x", "y", "z"]])
    record = {"Sentiment": "w", "a": "x", "a_3": "y", "a_2": "z", "sentiment_2": "好", "confidence": 0.9877}
    assert json.loads(path.read_bytes()) == record
    assert "'sentiment_2'" in info_log.text


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.xlsx"])
def test_open_writer_keeps_existing_file_after_exception(tmp_path, write_file, name):
    path = write_file("earlier", name)
    with pytest.raises(KeyboardInterrupt), open_writer(path, ["text"], []) as writer:
        writer.write_rows([["好"]], [])
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_open_writer_rejects_xlsx_overflow_and_unknown_extension(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_XLSX_ROWS", 3)
    for name, rows, message in [
        ("a.xlsx", [["a"], ["😀" * 20_000]], "row 2 .* 32,767"),
        ("a.xlsx", [["a"]] * 3, "at most 3 rows"),
        ("a.pdf", [], r"\.csv, \.tsv"),
    ]:
        with pytest.raises(BaobianError, match=message):
            write_table(tmp_path / name, ["text"], rows)
    assert not list(tmp_path.iterdir())
