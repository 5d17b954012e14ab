import re

import pytest
from browser import chromium, page  # noqa: F401
from report_tables import (
    FIND_WRONG_LINKS,
    NEGATIVE_TEXT,
    POSITIVE_TEXT,
    build_test_report,
    generate_annual_reviews,
)

from baobian.insight.report import embedding

LONG_NAME = "美的(Midea) 1.5匹 风酷 新一级能效 变频冷暖 自清洁 壁挂式空调挂机 KFR-35GW/N8XHC1"
FIND_OVERFLOWS = """() => [...document.querySelectorAll("body, th, td, dd, cite")]
  .filter((element) => element.clientWidth && element.scrollWidth > element.clientWidth + 1)
  .map((element) => element.outerHTML.slice(0, 200))"""


@pytest.fixture(scope="module")
def result():
    rows = generate_annual_reviews(LONG_NAME, 400, 0.05, 0.7) + generate_annual_reviews("Roam", 400, 0.3, 0.3)
    rows += [["Roam", "2024-12-01", f"{NEGATIVE_TEXT}，漏水，退货 Leak", "5"]] * 2
    return build_test_report([*rows, ["Roam", "", "Очень хороший кондиционер", "5"]], aspects="product")


@pytest.mark.parametrize("width", [390, 1200])
@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_figure_opens_exactly_its_reviews(page, result, language, width):  # noqa: F811
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(result.html(language))
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    assert (page.evaluate(FIND_WRONG_LINKS), page.evaluate(FIND_OVERFLOWS)) == ([], [])

    page.locator("#groups .group", has_text="Roam").locator("[data-label]").first.click()
    [group] = [group for group in result.groups if group.name == "Roam"]
    assert re.search(rf"\b{group.shares['negative'].count}\b", page.inner_text("#review-count"))
    assert page.locator("#review-list blockquote").count() == 50
    page.click("#show-more")
    assert page.locator("#review-list blockquote").count() == 100
    page.fill("#review-search", "leak")
    assert page.locator("#review-list blockquote").count() == 1
    assert (page.inner_text("#review-list mark"), "801" in page.inner_text("#review-list cite")) == (
        "Leak",
        True,
    )
    page.click("#close")

    page.locator(".chart a").last.press("Enter")
    assert "2024-12-01" in page.inner_text("#review-title")
    assert page.evaluate("dialog.scrollWidth") <= width
    assert page.problems == []


def test_capped_page_states_the_cap_and_keeps_reviews_of_each_period(page, result, monkeypatch):  # noqa: F811
    monkeypatch.setattr(embedding, "MAX_EMBEDDED_ROWS", 200)
    page.set_content(result.html("en"))
    assert "the text of only 200 of 803 reviews" in page.inner_text("#trust")
    page.locator(".totals [data-count]").last.click()
    assert "of which this page contains" in page.inner_text("#review-count")
    assert page.evaluate("new Set(selection.reviews.map((review) => review.date.slice(0, 7))).size") == 12


def test_each_of_700_products_is_found_and_printed(page):  # noqa: F811
    page.set_content(
        build_test_report([[f"item {index:03}", "", POSITIVE_TEXT, "5"] for index in range(700)] * 2).html("en")
    )
    assert "item 650" not in page.inner_text("#groups")
    page.emulate_media(media="print")
    assert len(set(re.findall(r"item \d+", page.inner_text("#groups")))) == 700
    page.emulate_media(media="screen")
    page.fill("#group-search", "ITEM 650")
    page.locator("#groups .group:visible [data-count]").click()
    assert page.inner_text("#review-count") == "2 reviews."


def test_page_reads_without_script(chromium, result):  # noqa: F811
    with chromium.new_context(java_script_enabled=False) as context:
        static_page = context.new_page()
        static_page.set_content(result.html("en"))
        text = static_page.inner_text("body")
    assert LONG_NAME in text
    assert "Select any underlined figure" not in text


def test_notebook_frame_has_a_working_drill_down(page, result):  # noqa: F811
    page.set_content(result._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator(".totals [data-count]").first.click()
    assert frame.locator("#review-list blockquote").count() == 50
