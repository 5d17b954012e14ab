import csv
import json
import re
from string import Formatter

import openpyxl
from browser import chromium, page  # noqa: F401
from page_actions import drop_files
from playwright.sync_api import expect
from serving import TOKEN, start_test_server

from baobian.server.access import AccessPolicy
from baobian.server.app import PAGE_DIRECTORY

# ruff: noqa: F811

expect.set_options(timeout=60_000)

MESSAGES = json.loads((PAGE_DIRECTORY / "messages.json").read_text("utf-8"))
SHOP_CSV = (  # No column is named like a review, so the user must choose.
    "订单号,日期,商品,店铺\r\n"
    + "007,01/02/2024,物流很好，满意,客服太差，退货\r\n008,03/04/2024,噪音大，漏水,很好，推荐\r\n"
)


def test_review_form_explains_text_in_both_languages_by_keyboard(page, open_page, client, model):
    open_page(str(client.base_url))
    expect(page.get_by_label("Review", exact=True)).to_be_visible()
    text = "😀物流很好，满意，推荐，喜欢，客服太差 <img src=x onerror=alert(1)>"
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.insert_text(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#prediction strong")).to_have_text("positive")
    percentages = [f"{probability:.0%}" for probability in model.predict_proba([text])[0]]
    assert page.locator("#probabilities .probability").all_inner_texts() == percentages
    assert page.locator("#explanation").text_content() == text
    assert "满意" in page.locator("#explanation mark.positive").all_inner_texts()
    assert "太差" in "".join(page.locator("#explanation mark.opposing").all_inner_texts())
    expect(page.locator("#mentions li.negative")).to_contain_text("service")

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#prediction strong")).to_have_text("好评")
    page.reload()
    page.get_by_label("评论内容").fill("系统默认好评")
    page.get_by_role("button", name="分析", exact=True).click()
    expect(page.locator("#prediction")).to_contain_text("系统默认文字")
    expect(page.locator("#result-details")).to_be_hidden()


def test_upload_form_labels_sheets_with_different_column_orders(page, open_page, client, tmp_path):
    rows = [["评论内容", "评分"], ["客服太差，退货", 1], ["物流很好，满意", 5]]
    workbook = openpyxl.Workbook()
    second_sheet = workbook.create_sheet()
    for row in rows:
        workbook.active.append(row)
        second_sheet.append(row[::-1])
    workbook.save(tmp_path / "in.xlsx")
    open_page(str(client.base_url))
    expect(page.locator("#file")).to_be_visible()
    page.locator("#file").set_input_files(tmp_path / "in.xlsx")
    expect(page.locator("th.selected")).to_have_text("评论内容")
    expect(page.locator("#file-message")).to_contain_text("Done. Rows: 4.")
    with page.expect_download() as download:
        page.locator("#download-labelled").click()
    download.value.save_as(tmp_path / "out.xlsx")
    assert [sheet["C2"].value for sheet in openpyxl.load_workbook(tmp_path / "out.xlsx")] == ["negative"] * 2


def add_path_prefix(app):
    """Emulate a reverse proxy that strips /tools/reviews and serves no other path."""

    async def forward_request(scope, receive, send):
        path = scope["path"]
        inner_path = path.removeprefix("/tools/reviews") if path.startswith("/tools/reviews/") else "/outside"
        await app(scope | {"path": inner_path}, receive, send)

    return forward_request


def test_upload_form_labels_gbk_file_on_narrow_screen_with_prefix_and_token(page, open_page, model, tmp_path):
    (tmp_path / "评论.csv").write_bytes(SHOP_CSV.encode("gbk"))
    page.set_viewport_size({"width": 360, "height": 700})
    with start_test_server(model, AccessPolicy(token=TOKEN), middleware=add_path_prefix) as client:
        open_page(f"{client.base_url}tools/reviews/")
        token = page.get_by_label("Token")
        expect(token).to_be_focused()
        token.fill("wrong")
        token.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not right")
        token.fill(TOKEN)
        token.press("Enter")
        expect(page.get_by_role("alert")).to_be_empty()

        with page.expect_file_chooser() as chooser:
            expect(page.locator("#file")).to_be_visible()
            page.locator("#file").press("Space")
        chooser.value.set_files(tmp_path / "评论.csv")
        expect(page.locator("#file-message")).to_contain_text("not clear which column")
        page.get_by_role("checkbox", name="店铺", exact=True).press("Space")
        expect(page.locator("#file-message")).to_contain_text("Done. Rows: 2.")
        expect(page.get_by_role("checkbox", name="店铺", exact=True)).to_be_focused()
        expect(page.get_by_label("Date column")).to_have_value("2")
        expect(page.locator("th.selected")).to_have_text("店铺")
        page.get_by_label("Save as").select_option("csv")
        with page.expect_download() as download:
            page.locator("#download-labelled").press("Enter")

        page.locator("#open-report").press("Enter")
        expect(page.locator("#download-message")).to_contain_text("Choose the date order")
        expect(page.get_by_label("Date order")).to_be_focused()
        page.get_by_label("Date order").select_option("dmy")
        page.locator("#open-report").press("Enter")
        expect(page.locator("#report-link")).to_be_visible()

    assert download.value.suggested_filename == "评论-labelled.csv"
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    labelled_rows = [(row["订单号"], row["店铺"], row["sentiment"]) for row in rows]
    assert labelled_rows == [("007", "客服太差，退货", "negative"), ("008", "很好，推荐", "positive")]
    with page.expect_popup() as report:
        page.get_by_role("link", name="Open it in a new tab").click()
    expect(report.value.locator("body")).to_contain_text("评论.csv")
    # The content security policy allows the report's inline styles.
    assert report.value.evaluate("getComputedStyle(document.body).maxWidth") != "none"
    report.value.get_by_text("Search all reviews").click()  # It also allows the script.
    expect(report.value.locator("#review-list blockquote").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not any(TOKEN in url for url in page.urls)


def test_oversized_dropped_file_is_not_uploaded(page, open_page, model):
    with start_test_server(model, upload_bytes=10) as client:
        open_page(str(client.base_url))
        expect(page.locator("#drop-zone")).to_be_visible()
        drop_files(page, {"a.csv": "x" * 6, "b.csv": "x" * 5})
        expect(page.locator("#file-message")).to_contain_text("more than this server takes")
    assert not any("table/" in url for url in page.urls)


def test_messages_have_both_languages_with_equal_placeholders():
    for key, translations in MESSAGES.items():
        assert translations.keys() == {"en", "zh"}, key
        english, chinese = (
            {field for _, field, *_ in Formatter().parse(text) if field} for text in translations.values()
        )
        assert english == chinese, key


def test_every_cause_template_uses_only_groups_of_its_pattern():
    for pattern, template in json.loads((PAGE_DIRECTORY / "causes.json").read_text("utf-8")).items():
        assert max(map(int, re.findall(r"\$(\d)", template)), default=0) <= re.compile(pattern).groups, pattern
        assert set(re.findall(r"`(\w+)`", template)) <= MESSAGES.keys(), pattern


def test_every_translated_element_has_a_message(page, open_page, client):
    open_page(str(client.base_url))
    keys = page.locator("[data-i18n]").evaluate_all("elements => elements.map(element => element.dataset.i18n)")
    assert keys
    assert set(keys) <= MESSAGES.keys()
