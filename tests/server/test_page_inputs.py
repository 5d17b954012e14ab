"""Browser tests of unusual files and inputs, by keyboard and at phone width."""

import gzip
import io
import zipfile

import openpyxl
import pytest
from browser import chromium, page  # noqa: F401
from page_actions import (
    PHONE_VIEWPORT,
    assert_no_horizontal_overflow,
    download_file,
    drop_files,
    upload_file,
    wait_for_rows,
)
from playwright.sync_api import expect
from serving import TOKEN, create_workbook, start_test_server

from baobian.server.access import AccessPolicy

# ruff: noqa: F811

expect.set_options(timeout=60_000)

REVIEWS = ["物流很好，满意，推荐", "客服太差，退货"]


@pytest.fixture
def phone_page(page, open_page, client):
    page.set_viewport_size(PHONE_VIEWPORT)
    open_page(str(client.base_url))
    yield page
    assert_no_horizontal_overflow(page)


def test_header_below_title_is_detected_and_its_row_can_be_chosen(phone_page):
    page = phone_page
    rows = [["Autumn survey"], [], ["Ref", "What they wrote"]]
    rows += [[index, f"The item was {word}, and so was the shop."] for index, word in enumerate(["great", "awful"] * 3)]
    upload_file(page, "survey.xlsx", create_workbook(answers=rows))
    wait_for_rows(page, 6)
    expect(page.locator("th.selected")).to_have_text("What they wrote")
    page.get_by_label("Header row").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#file-message")).to_contain_text("Row 2 of survey.xlsx is blank")
    expect(page.locator("#results")).to_be_hidden()
    page.get_by_label("Header row").fill("4")
    page.keyboard.press("Enter")
    wait_for_rows(page, 5)


def test_all_review_sheets_are_read_and_a_subset_can_be_chosen(phone_page):
    page = phone_page
    rows = [["评论内容"], *([text] for text in REVIEWS)]
    upload_file(page, "months.xlsx", create_workbook(Jan=rows, Feb=rows, Mar=rows))
    wait_for_rows(page, 6)
    expect(page.locator("#sheets :checked")).to_have_count(3)
    page.get_by_role("checkbox", name="Feb").press("Space")
    wait_for_rows(page, 4)
    expect(page.get_by_role("checkbox", name="Feb")).to_be_focused()
    workbook = openpyxl.load_workbook(io.BytesIO(download_file(page, "download-labelled").read_bytes()))
    assert [sheet["B3"].value for sheet in workbook] == ["negative", None, "negative"]
    page.get_by_label("Compare by").select_option("sheet")
    expect(page.locator("[name=group] option")).to_have_text(["All", "Jan (2)", "Mar (2)"])
    page.get_by_role("checkbox", name="Jan").press("Space")
    page.get_by_role("checkbox", name="Mar").press("Space")
    expect(page.locator("#file-message")).to_have_text("Choose at least one sheet.")


def test_unusable_file_error_names_cause_in_both_languages(phone_page):
    page = phone_page
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("reviews.csv", "text\ngreat\n")
    cases = [
        ("cut.xlsx", create_workbook(data=[["text"]])[:900], "is corrupt", "已损坏"),
        ("cut.csv.gz", gzip.compress(b"text\ngreat\n" * 9)[:-9], "is truncated", "不完整"),
        ("cut.jsonl", b'{"text": "great"}\n{"text": "aw', "invalid JSON", "不是有效的 JSON"),
        ("empty.csv", b"", "is empty", "是空文件"),
        (
            "a.jpg",
            b"\xff\xd8\xff\xe0\0\x10JFIF\0",
            "not a table. Use an Excel, CSV",
            "不是表格。请使用 Excel、CSV",
        ),
        ("a.zip", stream.getvalue(), "an archive, not a table", "是压缩包，不是表格"),
        ("a.svg", b"<svg xmlns='http://www.w3.org/2000/svg'/>", "an image, not a table", "是图片，不是表格"),
    ]
    message = page.locator("#file-message")
    for name, content, english_cause, chinese_cause in cases:
        upload_file(page, name, content)
        expect(message).to_contain_text(english_cause)
        page.locator("#language").press("Enter")
        expect(message).to_contain_text(chinese_cause)
        expect(message).to_contain_text(name)
        page.locator("#language").press("Enter")


def test_prediction_is_cleared_by_edit_and_by_error(phone_page):
    page = phone_page
    review, prediction = page.get_by_label("Review", exact=True), page.locator("#prediction")
    review.fill(REVIEWS[0])
    review.press("Control+Enter")
    expect(prediction).to_contain_text("positive")
    review.press("Backspace")
    expect(prediction).to_be_empty()
    expect(page.locator("#result-details")).to_be_hidden()
    review.press("Control+Enter")
    expect(prediction).to_contain_text("positive")
    page.route("**/explain", lambda route: route.fulfill(status=413, body=""))
    review.press("Control+Enter")
    expect(page.locator("#review-message")).to_contain_text("more than this server takes")
    expect(prediction).to_be_empty()


def test_explanation_omits_punctuation_with_largest_weight(phone_page):
    page = phone_page

    def increase_comma_weight(route):
        result = route.fetch().json()
        for part in result["parts"]:
            part["weight"] = 50 if part["text"] == "，" else 1
        route.fulfill(json=result)

    page.route("**/explain", increase_comma_weight)
    page.get_by_label("Review", exact=True).fill("好，但是贵")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#legend")).to_contain_text("Strongest: 好")
    assert "，" not in page.locator("#legend").inner_text()
    assert "".join(page.locator("#explanation mark").all_inner_texts()) == "好但是贵"


def test_two_dropped_files_are_both_listed_labelled_and_reported(phone_page):
    page = phone_page
    drop_files(page, {"a.csv": f"评论内容\n{REVIEWS[0]}\n", "b.csv": f"编号,评论内容\n1,{REVIEWS[1]}\n"})
    wait_for_rows(page, 2)
    expect(page.locator("#file-name")).to_have_text("All 2 files are used: a.csv, b.csv")
    page.get_by_label("Save as").select_option("csv")
    with zipfile.ZipFile(download_file(page, "download-labelled")) as archive:
        assert archive.namelist() == ["a-labelled.csv", "b-labelled.csv"]
        assert f"{REVIEWS[1]},negative" in archive.read("b-labelled.csv").decode()
    assert "a.csv, b.csv" in download_file(page, "download-report").read_text("utf-8")


def test_report_applies_rating_scale_and_other_options(phone_page):
    page = phone_page
    rows = [f"2024-0{index % 6 + 1}-15,{(8, 2)[index % 2]},{REVIEWS[index % 2]} {index}" for index in range(40)]
    rows.append("2024-06-15,2,客服太差，退货，电话13812345678")
    upload_file(page, "ten.csv", "\n".join(["日期,评分,评论内容", *rows]).encode())
    wait_for_rows(page, 41)

    def read_report_cells():
        workbook = openpyxl.load_workbook(io.BytesIO(download_file(page, "download-workbook").read_bytes()))
        return " ".join(str(cell) for sheet in workbook for row in sheet.values for cell in row)

    default_cells = read_report_cells()
    page.get_by_label("Rating scale").select_option(label="Out of 10 (5–6 is neutral)")
    page.get_by_label("Trend by").select_option("quarter")
    page.get_by_label("Show phone numbers").press("Space")
    cells = read_report_cells()
    for expected in ("Q2", "13812345678"):
        assert (expected in default_cells, expected in cells) == (False, True)
    assert ("scale" in default_cells, "scale" in cells) == (True, False)
    page.get_by_label("Rating scale").select_option("custom")
    page.get_by_label("Ranges of ratings").fill("ten")
    page.locator("#download-report").press("Enter")
    expect(page.locator("#download-message")).to_contain_text("Cannot parse 'ten' in “Rating scale”")


def test_several_text_columns_are_detected_and_can_be_changed(phone_page):
    page = phone_page
    upload_file(page, "a.csv", b"title,review\nLove it,The item was great\nAwful,The item was broken\n")
    wait_for_rows(page, 2)
    expect(page.locator("#rows .review p").first).to_have_text("Love it.\nThe item was great")
    page.get_by_role("checkbox", name="title").press("Space")
    expect(page.locator("#rows .review p").first).to_have_text("The item was great")


def test_token_error_of_any_form_is_cleared_after_sign_in(page, open_page, model):
    page.set_viewport_size(PHONE_VIEWPORT)
    with start_test_server(model, AccessPolicy(token=TOKEN)) as client:
        open_page(str(client.base_url))
        for token in ("wrong", TOKEN):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(".error")).to_have_count(int(token != TOKEN))
        page.get_by_label("Review", exact=True).fill(REVIEWS[0])
        page.evaluate("sessionStorage.setItem('baobian-token', 'expired')")
        page.keyboard.press("Control+Enter")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("#tools")).to_be_visible()
        expect(page.locator(".error")).to_have_count(0)
