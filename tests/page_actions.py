"""Actions on the web page, and a file of reviews whose slang the test model does not know."""

import random

from playwright.sync_api import expect

PHONE_VIEWPORT = {"width": 360, "height": 700}
SLANG_LABELS = {"拉胯": "negative", "绝绝子": "positive"}


def make_slang_rows(count):
    """Return `count` pairs of a product and a distinct review, whose slang word determines its label."""
    generator = random.Random(0)
    nouns = ["空调", "物流", "客服", "包装", "师傅", "遥控器", "外观", "价格"]
    return [
        (
            generator.choice(["空调", "风扇"]),
            f"{'和'.join(generator.sample(nouns, 2))}真是{list(SLANG_LABELS)[index % 2]}，第{index}次买",
        )
        for index in range(count)
    ]


def get_slang_label(text):
    return next(label for word, label in SLANG_LABELS.items() if word in text)


def format_slang_csv(rows):
    return "".join(f"{product},{text}\n" for product, text in [("商品名称", "评论内容"), *rows]).encode()


def upload_file(page, name, content):
    """Choose a file by keyboard."""
    expect(page.locator("#file")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        page.locator("#file").press("Space")
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def drop_files(page, content_by_name):
    expect(page.locator("#drop-zone")).to_be_visible()
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, content] of Object.entries(files)) transfer.items.add(new File([content], name));
            return transfer;
        }""",
        content_by_name,
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": transfer})


def download_file(page, button_id):
    """Press a download button by keyboard, and return the path of the file."""
    with page.expect_download() as download:
        page.locator(f"#{button_id}").press("Enter")
    return download.value.path()


def wait_for_rows(page, row_count):
    expect(page.locator("#file-message")).to_contain_text(f"Done. Rows: {row_count:,}.")


def assert_no_horizontal_overflow(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
