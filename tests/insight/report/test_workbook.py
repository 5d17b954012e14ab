import zipfile

import openpyxl
import pandas as pd
import pytest
from report_tables import NEGATIVE_TEXT, build_test_report, generate_annual_reviews

from baobian import BaobianError
from baobian.tables import limits


@pytest.fixture(scope="module")
def result():
    rows = generate_annual_reviews("=1+1", 200, 0.1, 0.8) + generate_annual_reviews("<r>b</r>", 200, 0.3, 0.3)
    rows += [["c", "2024-05-01", f"=A1{NEGATIVE_TEXT * 3}", "1"]] * 2
    return build_test_report([*rows, ["c", "", "", "1"], ["c", "", "Очень хороший кондиционер", "5"]])


def test_filtering_the_review_sheet_reproduces_every_count(tmp_path, result):
    result.save(tmp_path / "report.xlsx", "en")
    sheets = pd.read_excel(tmp_path / "report.xlsx", None, engine="openpyxl")
    reviews = sheets["Reviews"]
    assert reviews["Row"].tolist() == list(range(1, result.rows + 1))
    assert reviews["Left out"].value_counts().to_dict() == {"empty": 1, "repeated": 1, "unsure": 1}
    negative = reviews[reviews["Left out"].isna() & (reviews["Sentiment"] == "negative")]
    assert len(negative) == result.shares["negative"].count
    for sheet_name, column in (("Groups", "product"), ("Periods", "Period")):
        assert negative[column].value_counts().to_dict() == sheets[sheet_name].set_index(column)["Negative"].to_dict()


@pytest.mark.parametrize("language", ["en", "zh"])
def test_workbook_has_native_charts_and_no_formula(tmp_path, result, language):
    result.save(tmp_path / "report.xlsx", language)
    with zipfile.ZipFile(tmp_path / "report.xlsx") as archive:
        assert sum(name.startswith("xl/charts/chart") for name in archive.namelist()) >= 2
    workbook = openpyxl.load_workbook(tmp_path / "report.xlsx")
    assert not any(cell.data_type == "f" for sheet in workbook for row in sheet for cell in row)


def test_save_replaces_own_workbook_but_not_an_edited_one(tmp_path, result):
    for _ in range(2):
        result.save(tmp_path / "report.xlsx")
    openpyxl.load_workbook(tmp_path / "report.xlsx").save(tmp_path / "report.xlsx")
    with pytest.raises(BaobianError, match="not an unedited baobian report"):
        result.save(tmp_path / "report.xlsx")


def test_reviews_beyond_the_row_limit_continue_on_another_sheet(tmp_path, result, monkeypatch):
    monkeypatch.setattr(limits, "MAX_XLSX_ROWS", 301)
    result.save(tmp_path / "report.xlsx", "en")
    sheets = pd.read_excel(tmp_path / "report.xlsx", ["Reviews", "Reviews 2"], engine="openpyxl")
    assert [len(sheet) for sheet in sheets.values()] == [300, result.rows - 300]
