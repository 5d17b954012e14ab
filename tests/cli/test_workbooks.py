"""Workbooks through the commands: sheet selection, merged and hidden cells, and xlsx to xlsx."""

import csv
import datetime
import json
import logging
import shutil
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
import xlwt
from openpyxl.styles import Font
from reviews import make_reviews

import baobian
from baobian import BaobianError
from baobian.cli.app import app
from baobian.cluster.folders import FileLabeller, label_folder
from baobian.model.annotation import Annotator
from baobian.tables.datasets import read_labelled_texts, read_texts
from baobian.tables.options import ReadOptions

GOOD, BAD = "Great quality, I love it", "Terrible, it broke after one day"
HEADER = ["product", "review", "rating"]
ROWS = [HEADER, ["Fan", GOOD, 5], ["Heater", BAD, 1]]
ADDED_NAMES = ["sentiment", "confidence", "p_negative", "p_positive", "status"]


@pytest.fixture(scope="module")
def model():
    texts = [f"{text} {index}" for index in range(50) for text in (GOOD, BAD)]
    return baobian.train(texts, ["positive", "negative"] * 50, "linear")


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch, model, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "baobian")
    model.save("m.baobian")


def run_command(command):
    app(command.split(), standalone_mode=False)


def label_workbook(workbook=None, flags=""):
    if workbook:
        workbook.save("in.xlsx")
    run_command(f"predict in.xlsx -m m.baobian -o out.xlsx {flags}")
    return openpyxl.load_workbook("out.xlsx")


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


def get_values(cells):
    return [cell.value for cell in cells]


def read_csv_rows(path):
    return list(csv.reader(Path(path).read_text("utf-8-sig").splitlines()))


def find_changed_parts():
    with zipfile.ZipFile("in.xlsx") as before, zipfile.ZipFile("out.xlsx") as after:
        assert after.namelist() == before.namelist()
        return {name for name in before.namelist() if before.read(name) != after.read(name)}


def write_formatted_workbook():
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "dd/mm/yyyy"}) as workbook:
        workbook.add_worksheet("cover").write("A1", "Export")
        sheet = workbook.add_worksheet("data")
        sheet.merge_range("A1:P1", "Reviews of March")
        sheet.write_row("A2", [*HEADER, "date", "double", "cost"], workbook.add_format({"bg_color": "yellow"}))
        sheet.merge_range("A3:A4", "Fan")
        for number, text in (3, GOOD), (4, BAD):
            sheet.write_row(f"B{number}", [text, number, datetime.date(2024, 3, number)])
            sheet.write_formula(f"E{number}", f"=C{number}*2", value=2 * number)
            sheet.write(f"F{number}", 7.5)
        sheet.write_row("A5", ["Total", None, 7])
        sheet.write_url("B3", "https://example.com/", string=GOOD)
        sheet.write_comment("B4", "Call back")
        sheet.set_row(3, options={"hidden": True})
        sheet.set_column("B:B", 50)
        sheet.set_column("F:F", options={"hidden": True})
        sheet.autofilter("A2:F4")
        sheet.filter_column_list("C", [3])


def test_predict_xlsx_to_xlsx_preserves_workbook_and_adds_styled_columns():
    write_formatted_workbook()
    sheet = label_workbook()["data"]
    assert get_values(sheet[2])[6:11] == ADDED_NAMES
    assert get_values(sheet["G"]) == [None, "sentiment", "positive", "negative", None]
    assert (sheet["G2"].font.b, sheet["G2"].fill.fgColor.rgb, sheet["F2"].font.b) == (True, "FFFFFF00", False)
    assert (sheet["E4"].value, sheet["D4"].number_format, sheet["B4"].comment.text) == (
        "=C4*2",
        "dd/mm/yyyy",
        "Call back",
    )
    assert openpyxl.load_workbook("out.xlsx", data_only=True)["data"]["E4"].value == 8
    assert sheet["B3"].hyperlink.target == "https://example.com/"
    assert set(map(str, sheet.merged_cells)) == {"A1:P1", "A3:A4"}
    columns = sheet.column_dimensions
    assert (sheet.row_dimensions[4].hidden, columns["F"].hidden, columns["G"].hidden) == (True, True, False)
    assert columns["B"].width > 50 > columns["H"].width > len("confidence")
    assert (sheet.auto_filter.ref, sheet.auto_filter.filterColumn[0].colId) == ("A2:K4", 2)
    assert b"data!$A$2:$K$4" in zipfile.ZipFile("out.xlsx").read("xl/workbook.xml")
    assert find_changed_parts() == {"xl/worksheets/sheet2.xml", "xl/styles.xml", "xl/workbook.xml"}


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_reads_output_and_its_copy_can_be_labelled_again(tmp_path):
    write_formatted_workbook()
    label_workbook()
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "out.xlsx"],
        check=True,
    )
    shutil.copy("saved/out.xlsx", "in.xlsx")
    sheet = label_workbook()["data"]
    assert get_values(sheet["G"])[1:4] == ["sentiment", "positive", "negative"]
    assert get_values(sheet["L"])[1:4] == ["sentiment_2", "positive", "negative"]


def test_predict_reuses_bold_header_style_without_changing_styles():
    workbook = build_workbook(data=ROWS)
    workbook["data"]["C1"].font = Font(bold=True, color="FF0000")
    assert label_workbook(workbook)["data"]["D1"].font.color.rgb == "00FF0000"
    assert find_changed_parts() == {"xl/worksheets/sheet1.xml"}


def test_predict_extends_adjacent_excel_table_and_skips_totals_row():
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        columns = [{"header": name} for name in HEADER]
        columns[0]["total_string"], columns[2]["total_function"] = "Total", "sum"
        workbook.add_worksheet("data").add_table("B2:D5", {"columns": columns, "data": ROWS[1:], "total_row": True})
    sheet = label_workbook()["data"]
    table = sheet.tables["Table1"]
    assert (table.ref, table.autoFilter.ref) == ("B2:I5", "B2:I4")
    assert table.column_names == get_values(sheet[2])[1:] == HEADER + ADDED_NAMES
    assert [column.id for column in table.tableColumns] == list(range(1, 9))
    assert get_values(sheet["E"])[2:] == ["positive", "negative", None]


def test_predict_appends_after_side_content_and_reports_narrower_filter(caplog):
    workbook = build_workbook(data=[["Export", *[None] * 20, "March"], *ROWS])
    workbook["data"]["E3"], workbook["data"].auto_filter.ref = "=1+1", "A2:C4"
    workbook["data"].merge_cells("E4:F4")
    sheet = label_workbook(workbook)["data"]
    assert (sheet["E3"].value, sheet["G3"].value, sheet.auto_filter.ref) == ("=1+1", "positive", "A2:C4")
    assert "does not include the added columns" in caplog.text


@pytest.mark.parametrize(("blank_rows", "expected_names"), [([], []), ([[]], ["sentiment"])])
def test_predict_without_header_keeps_rows_in_position(blank_rows, expected_names):
    sheet = label_workbook(build_workbook(data=[*blank_rows, [GOOD], [BAD]]))["data"]
    assert get_values(sheet["B"]) == [*expected_names, "positive", "negative"]


def test_predict_rejects_sheet_without_free_columns():
    workbook = build_workbook(data=ROWS)
    workbook["data"]["XFC2"] = 1
    with pytest.raises(BaobianError, match="16,384 columns"):
        label_workbook(workbook)
    assert not Path("out.xlsx").exists()


def build_monthly_workbook():
    workbook = build_workbook(
        cover=[["Export of 2024"], ["Author", "Shop"]],
        march=[["Reviews of March"], HEADER, *ROWS[1:] * 10],
        summary=[["product", "reviews", "rating"], ["Fan", 11, 4.5], ["Heater", 11, 1.5]],
        april=[["评分", "评论内容", "product"], [1, BAD, "Kettle"]],
        old=ROWS,
    )
    workbook["old"].sheet_state = "hidden"
    return workbook


def test_predict_labels_every_review_sheet_unless_sheet_is_set():
    workbook = label_workbook(build_monthly_workbook())
    assert [sheet.max_column for sheet in workbook] == [2, 8, 3, 8, 3]
    assert (workbook["march"]["D3"].value, workbook["april"]["D2"].value) == ("positive", "negative")
    assert [sheet.max_column for sheet in label_workbook(flags="--sheet april")] == [2, 3, 3, 8, 3]


def test_predict_to_csv_aligns_sheets_by_column_name():
    build_monthly_workbook().save("in.xlsx")
    run_command("predict in.xlsx -m m.baobian -o out.csv")
    header, first_row, *_, last_row = read_csv_rows("out.csv")
    assert header == [*HEADER, "评分", "评论内容", "sheet", *ADDED_NAMES]
    assert first_row[:7] == ["Fan", GOOD, "5", "", "", "march", "positive"]
    assert last_row[:7] == ["Kettle", "", "", "1", BAD, "april", "negative"]


def test_datasets_audit_and_report_read_every_review_sheet(model, capsys):
    build_monthly_workbook().save("in.xlsx")
    dataset = read_labelled_texts([Path("in.xlsx")], ReadOptions())
    assert dataset.texts == read_texts([Path("in.xlsx")], ReadOptions()) == [GOOD, BAD] * 10 + [BAD]
    assert dataset.labels == ["positive", "negative"] * 10 + ["negative"]
    report = baobian.report("in.xlsx", model, keep_repeats=True)
    assert (report.rows, report.reviews) == (21, 21)
    run_command("report in.xlsx -m m.baobian --json --keep-repeats")
    assert json.loads(capsys.readouterr().out)["reviews"] == 21


def test_audit_numbers_rows_across_sheets_and_omits_hidden_columns():
    texts, labels = make_reviews(60)
    rows = [[text, label, "secret"] for text, label in zip(texts, labels, strict=True)]
    workbook = build_workbook(a=[["text", "label", "cost"], *rows], b=[["标签", "评论"], [labels[0], texts[0]]])
    workbook["a"].column_dimensions["C"].hidden = True
    workbook.save("in.xlsx")
    run_command("audit in.xlsx -o out.csv")
    header, *flagged_rows = read_csv_rows("out.csv")
    assert header[:5] == ["text", "label", "标签", "评论", "sheet"]
    assert [row[-2:] for row in flagged_rows if row[4] == "b"] == [["61", "1"]]


def test_training_data_skips_sheet_without_labels(caplog):
    build_workbook(new=[["review"], [GOOD]], labelled=ROWS).save("in.xlsx")
    assert read_labelled_texts([Path("in.xlsx")], ReadOptions()).texts == [GOOD, BAD]
    assert "Skipped in.xlsx [new]" in caplog.text


def test_merged_cell_gives_its_value_to_each_row():
    workbook = build_workbook(data=[["Reviews"], HEADER, ["Fan", GOOD, 5], [None, BAD, 1], [], [None, BAD, 2]])
    workbook["data"].merge_cells("A1:C1")
    workbook["data"].merge_cells("A3:A5")
    workbook.save("in.xlsx")
    run_command("predict in.xlsx -m m.baobian -o out.csv")
    assert [row[0] for row in read_csv_rows("out.csv")] == ["product", "Fan", "Fan", ""]


def test_xls_merged_cells_are_filled_and_hidden_columns_are_not_chosen():
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for number, row in enumerate([["review", "body"], [BAD, GOOD], [BAD + "!", GOOD + "!"]]):
        for column, value in enumerate(row, 1):
            sheet.write(number, column, value)
    sheet.write(0, 0, "product")
    sheet.write_merge(1, 2, 0, 0, "Fan")
    sheet.col(1).hidden = True
    workbook.save("in.xls")
    run_command("predict in.xls -m m.baobian -o out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (get_values(sheet["A"])[1:], get_values(sheet["D"])[1:]) == (["Fan"] * 2, ["positive"] * 2)
    assert sheet.column_dimensions["B"].hidden


def test_hidden_column_is_read_only_if_named_and_never_reaches_report(model):
    rows = [[f"Secret{index % 2}", f"{BAD} Secret{index}", f"{GOOD} {index}"] for index in range(40)]
    workbook = build_workbook(data=[["product", "review", "body"], *rows])
    workbook["data"].column_dimensions.group("A", "B", hidden=True)
    assert label_workbook(workbook)["data"]["D2"].value == "positive"
    assert label_workbook(flags="--text-column review")["data"]["D2"].value == "negative"
    report = baobian.report("in.xlsx", model)
    assert "secret" not in (report.html() + json.dumps(report.as_dict())).lower()
    run_command("predict in.xlsx -m m.baobian -o out.csv")
    assert read_csv_rows("out.csv")[1][:3] == rows[0]


@pytest.mark.parametrize("producer", ["openpyxl", "xlsxwriter"])
def test_uncached_formula_is_kept_and_reported(producer, caplog):
    rows = [*ROWS, ["Fan", '=B2&"!"', 3]]
    if producer == "openpyxl":
        build_workbook(data=rows).save("in.xlsx")
    else:
        with xlsxwriter.Workbook("in.xlsx") as workbook:
            sheet = workbook.add_worksheet("data")
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    sheet = label_workbook()["data"]
    assert (sheet["B4"].value, sheet["H4"].value) == ('=B2&"!"', "empty")
    assert "no cached value" in caplog.text and "1 cell of column 'review'" in caplog.text


def test_stray_cell_is_an_error_only_in_a_sheet_that_is_read():
    workbook = build_workbook(notes=[["x"]], march=ROWS, april=ROWS)
    workbook["notes"]["XFD1048576"] = "x"
    workbook.save("in.xlsx")
    run_command("predict in.xlsx -m m.baobian -o out.xlsx")
    assert "xl/worksheets/sheet1.xml" not in find_changed_parts()
    workbook["april"]["Z1048576"] = "x"
    workbook.save("in.xlsx")
    with pytest.raises(BaobianError, match=r"\[april\].*stray cell"):
        read_texts([Path("in.xlsx")], ReadOptions())
    assert read_texts([Path("in.xlsx")], ReadOptions(sheet="march")) == [GOOD, BAD]


@pytest.mark.parametrize("cell", ["D3", "A3", "Z1"])
def test_rerun_replaces_labelled_workbook_until_it_is_edited(cell):
    label_workbook(build_monthly_workbook())
    first_output = Path("out.xlsx").read_bytes()
    workbook = label_workbook()
    assert Path("out.xlsx").read_bytes() == first_output
    workbook["march"][cell] = "neutral"
    workbook.save("out.xlsx")
    with pytest.raises(BaobianError, match="already exists"):
        label_workbook()
    assert label_workbook(flags="--overwrite")["march"][cell].value != "neutral"


def test_part_added_without_changing_archive_comment_counts_as_edit():
    label_workbook(build_workbook(data=ROWS))
    with zipfile.ZipFile("out.xlsx", "a") as archive:
        archive.writestr("xl/comments1.xml", "<comments/>")
    with pytest.raises(BaobianError, match="already exists"):
        label_workbook()


def test_label_folder_copies_workbooks_and_can_be_rerun(model):
    Path("in").mkdir()
    build_monthly_workbook().save("in/a.xlsx")
    for _ in range(2):
        assert label_folder(FileLabeller(Annotator(model)), "in", "out").total() == 21
    assert [sheet.max_column for sheet in openpyxl.load_workbook("out/a.xlsx")] == [2, 8, 3, 8, 3]
