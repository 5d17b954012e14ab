"""Browser tests of the table and the correction loop."""

import csv
import tomllib

import pytest
from browser import chromium, page  # noqa: F401
from page_actions import (
    PHONE_VIEWPORT,
    assert_no_horizontal_overflow,
    download_file,
    format_slang_csv,
    get_slang_label,
    make_slang_rows,
    upload_file,
    wait_for_rows,
)
from playwright.sync_api import expect
from serving import start_test_server

import baobian

# ruff: noqa: F811

expect.set_options(timeout=60_000)

ROWS = make_slang_rows(120)
SLANG_CSV = format_slang_csv(ROWS)


def label_queued_review(page, model):
    """Press the key of the correct label, and return the review."""
    queue_text = page.locator("#queue-text")
    expect(queue_text).to_contain_text("真是")
    text = queue_text.inner_text()
    page.keyboard.press(str(model.labels.index(get_slang_label(text)) + 1))
    return text


@pytest.mark.parametrize("viewport", [{"width": 1200, "height": 800}, PHONE_VIEWPORT], ids=["desktop", "phone"])
def test_correction_loop_by_keyboard_improves_downloads_and_survives_reload(page, open_page, client, model, viewport):
    page.set_viewport_size(viewport)
    open_page(str(client.base_url))
    upload_file(page, "shop.csv", SLANG_CSV)
    wait_for_rows(page, 120)
    for _ in range(15):
        if not page.evaluate("document.activeElement.id === 'queue-text'"):
            page.keyboard.press("Tab")
    first_text = label_queued_review(page, model)
    page.keyboard.press("s")
    page.keyboard.press("z")
    page.keyboard.press("z")
    expect(page.locator("#queue-text")).to_have_text(first_text)
    expect(page.locator("#correction-count")).to_have_text("Labelled: 0")
    labelled_texts = {label_queued_review(page, model) for _ in range(25)}  # More than one queue holds.
    page.keyboard.press("u")
    expect(page.locator("#held-out")).to_contain_text("Of the 25 reviews")
    page.locator("#show-changed").press("Enter")
    expect(page.locator("#rows .label small").first).to_contain_text("was ")
    changed_count = int(page.locator("#row-range").inner_text().split()[-1])
    assert_no_horizontal_overflow(page)

    page.get_by_label("Save as").select_option("csv")
    rows = list(csv.DictReader(download_file(page, "download-labelled").read_text("utf-8-sig").splitlines()))
    assert {row["评论内容"] for row in rows if not row["confidence"]} == labelled_texts
    labels = {row["评论内容"]: row["sentiment"] for row in rows}
    assert all(labels[text] == get_slang_label(text) for text in labelled_texts)
    other_texts = [text for text in labels if text not in labelled_texts]
    before, after = (
        model.predict(other_texts),
        baobian.load(download_file(page, "download-model")).predict(other_texts),
    )
    expected_labels = list(map(get_slang_label, other_texts))
    assert list(after) == [labels[text] for text in other_texts]
    assert (before != after).sum() == changed_count
    assert (after == expected_labels).sum() > (before == expected_labels).sum()

    page.reload()
    expect(page.locator("#storage")).to_contain_text("25. Choose the file again")
    upload_file(page, "renamed.csv", format_slang_csv(ROWS[::-1]))
    expect(page.locator("#held-out")).to_contain_text("Of the 25 reviews")
    page.locator("#clear").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#correction-count")).to_have_text("Labelled: 0")
    expect(page.locator("#effect")).to_be_hidden()
    assert page.evaluate("localStorage.length") == 0


def test_table_filters_by_sentiment_theme_group_and_text(page, open_page, client, model):
    complaints = ["噪音太大了，太差", "空调漏水严重，退货", "客服态度太差了，退货"]
    rows = [(("空调", "风扇")[index % 2], f"{complaints[index % 3]}，第{index}天") for index in range(90)]
    rows += [("风扇", "<img src=x onerror=alert(1)> 很好，满意"), ("风扇", "系统默认好评")]
    open_page(str(client.base_url))
    upload_file(page, "shop.csv", format_slang_csv(rows))
    wait_for_rows(page, 92)
    row_range, reviews = page.locator("#row-range"), page.locator("#rows .review p")
    page.locator("#next-page").press("Enter")
    expect(row_range).to_have_text("21–40 of 92")
    page.get_by_label("Group").select_option(label="空调 (45)")
    expect(row_range).to_have_text("1–20 of 45")
    theme_name = page.locator("#rows .tag").first.inner_text()
    page.locator("[name=theme]").select_option(
        page.locator("[name=theme] option", has_text=theme_name).first.get_attribute("value")
    )
    expect(page.locator("#rows tbody tr").filter(has_not_text=theme_name)).to_have_count(0)
    assert 0 < int(row_range.inner_text().split()[-1]) < 45
    page.locator("#filters").evaluate("form => form.reset()")
    page.locator("[name=sentiment]").select_option(label="positive")
    page.get_by_label("Search").fill("ALERT(1")
    expect(reviews).to_have_text([rows[90][1]])

    page.get_by_label("Sentiment of row 91").press("ArrowUp")
    expect(page.locator("#rows .label small")).to_have_text("your label · was positive")
    page.get_by_label("Sentiment of row 91").select_option("")
    expect(page.locator("#correction-count")).to_have_text("Labelled: 0")

    theme_file = download_file(page, "download-themes").read_text("utf-8")
    assert theme_name in [theme["name"] for theme in tomllib.loads(theme_file)["theme"]]
    edited_file = theme_file.replace(f'name = "{theme_name}"', 'name = "Renamed"').encode()
    page.locator("#theme-file").set_input_files({"name": "t.toml", "mimeType": "text/plain", "buffer": edited_file})
    expect(page.locator("[name=theme]")).to_contain_text("Renamed")
    assert "Renamed" in download_file(page, "download-report").read_text("utf-8")


def test_table_of_100_000_rows_renders_one_page(page, open_page, client):
    def repeat_rows(route):
        result = client.post("/table/rows", content=format_slang_csv(ROWS[:100])).json()
        names = ("texts", "classes", "confidences", "statuses", "ratings", "groups")
        route.fulfill(json=result | {name: result[name] * 1000 for name in names})

    open_page(str(client.base_url))
    page.route("**/table/rows", repeat_rows)
    upload_file(page, "shop.csv", SLANG_CSV)
    wait_for_rows(page, 100_000)
    page.get_by_label("Search").fill("第77次")
    expect(page.locator("#row-range")).to_have_text("1–20 of 1,000")
    expect(page.locator("#rows tbody tr")).to_have_count(20)


def test_page_reports_correction_limit_row_limit_and_full_storage(page, open_page, model):
    with start_test_server(model, corrections=1, listed_rows=10) as client:
        open_page(str(client.base_url))
        upload_file(page, "large.csv", SLANG_CSV)
        expect(page.locator("#file-message")).to_contain_text("at most 10 rows")
        assert download_file(page, "download-labelled").read_bytes().startswith(b"PK")
        upload_file(page, "small.csv", format_slang_csv(ROWS[:10]))
        wait_for_rows(page, 10)
        page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('quota') } }")
        page.locator("#queue-text").focus()
        label_queued_review(page, model)
        expect(page.locator("#storage")).to_contain_text("storage is full")
        label_queued_review(page, model)
        expect(page.locator("#queue-message")).to_contain_text("no more labels")
