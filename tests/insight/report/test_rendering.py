import re
import tomllib
from importlib.resources import files

import pytest
from browser import chromium, page  # noqa: F401
from report_tables import NEGATIVE_TEXT, build_test_report, generate_annual_reviews, train_test_model

from baobian.insight.report.messages import format_percent

MARKUP = "<img src=x.png onerror=alert(1)><script>alert(2)</script>{{7*7}}"


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("class_labels", [(), (f"{MARKUP}a", "b", "c")], ids=["bundled labels", "custom labels"])
def test_html_escapes_user_markup_and_loads_no_external_resource(page, tmp_path, language, class_labels):  # noqa: F811
    rows = generate_annual_reviews(f"{MARKUP}\ud83d", 300, 0.1, 0.9) + generate_annual_reviews("x" * 250, 300, 0.1, 0.1)
    rows += [["fan", "2024-12-01", f"{NEGATIVE_TEXT * 6}退货漏水 <b>x</b> &lt;hr&gt;", "5"]]
    columns = [f"<u>by</u>{MARKUP}", "date", "review", "stars"]
    result = build_test_report(
        rows, columns, train_test_model(*class_labels), by="1", aspects={"<em>din</em>": ["噪音"]}
    )
    result.save(tmp_path / "report.html", language)
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.problems, page.urls) == ([], [(tmp_path / "report.html").as_uri()])
    page.click("text=" + ("Search all reviews" if language == "en" else "搜索全部评论"))
    page.fill("#review-search", "<b>x")
    assert "<b>x</b> <hr>" in page.inner_text("#review-list")
    page.click("#close")
    assert (page.locator("img, hr, em, bdi *:not(mark, a)").count(), page.locator("script").count()) == (0, 3)
    text = page.inner_text("body")
    assert f"<u>by</u>{MARKUP}" in text
    assert f"\n{MARKUP}" in text
    assert class_labels or "<em>din</em>" in text
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_message_catalogues_have_equal_keys_and_placeholders():
    def load_placeholders(language):
        messages = tomllib.loads((files("baobian.insight.report") / f"templates/{language}.toml").read_text("utf-8"))
        return {
            key: set(re.findall(r"{\w+}", message)) for key, message in messages.items() if not key.endswith("_one")
        }

    assert load_placeholders("en") == load_placeholders("zh")


def test_format_percent_never_rounds_to_zero_or_hundred():
    assert [format_percent(fraction) for fraction in (0, 0.0001, 0.004, 0.5, 0.999, 1)] == [
        "0%",
        "<0.1%",
        "0.4%",
        "50%",
        ">99%",
        "100%",
    ]
