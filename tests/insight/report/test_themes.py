import json
import pickle

import pandas as pd
import pytest
from browser import chromium, page  # noqa: F401
from report_tables import FIND_WRONG_LINKS, build_test_report

import baobian
from baobian import BaobianError
from baobian.cli.app import app
from benchmarks.report_alarms import has_alarm, simulate_report

NOISE, LEAK, PRAISE = "The fan is far too noisy", "It leaks water on the floor", "Great value for the price"


@pytest.fixture(scope="module")
def simulation():
    return simulate_report(seed=0, has_fault=True)


def find_theme(result, row):
    return next(theme for theme in result.themes if row in theme.rows)


def test_planted_fault_is_named_with_product_month_and_theme(simulation):
    result, product, month, fault_rows = simulation
    [spike] = result.trend.spikes
    theme = result.themes[spike.rising_themes[0].theme]
    assert (spike.group, spike.period, theme.sentiment) == (product, month, "negative")
    assert set(theme.rows) <= fault_rows
    assert theme.review_count == len(theme.rows) == theme.share.count
    assert spike.quotes[0].row in fault_rows


def test_uniform_reviews_raise_no_alarm():
    assert not has_alarm(simulate_report(seed=1, has_fault=False)[0])


def test_theme_links_open_exactly_their_reviews(page, simulation):  # noqa: F811
    result = simulation[0]
    page.set_content(result.html("en"))
    assert page.evaluate(FIND_WRONG_LINKS) == []
    assert page.locator("#aspects").count() == 0
    page.locator("#comparison td [data-count]").first.click()
    assert page.inner_text("#review-title").startswith(f"{result.themes[0].name} · Product ")


def test_theme_is_concentrated_in_its_group_and_counted_in_the_workbook(tmp_path):
    rows = [["a", NOISE]] * 30 + [["a", PRAISE]] * 30 + [["b", LEAK]] * 20 + [["b", PRAISE]] * 40 + [["b", ""]]
    result = build_test_report(rows, ["product", "review"], baobian.load())
    assert [item.group for item in find_theme(result, 1).concentrated_in] == ["a"]
    assert list(find_theme(result, 61).rows) == list(range(61, 81))
    result.save(tmp_path / "report.xlsx")
    mentions = pd.read_excel(tmp_path / "report.xlsx", "Theme mentions", engine="openpyxl")
    assert mentions["Theme"].value_counts().to_dict() == {theme.name: theme.review_count for theme in result.themes}


def test_theme_that_falls_only_with_the_mix_is_not_better():
    cells = [
        ("a", "2024-01", 80, 160),
        ("b", "2024-01", 0, 40),
        ("a", "2024-02", 10, 20),
        ("b", "2024-02", 0, 180),
    ]
    rows = [
        [name, day, NOISE if index < count else PRAISE] for name, day, count, total in cells for index in range(total)
    ]
    assert find_theme(build_test_report(rows, ["product", "date", "review"], baobian.load()), 1).change.verdict == "mix"


def test_saved_themes_apply_to_the_next_export_and_mark_new_ones(tmp_path, capsys):
    first_path, second_path, theme_path = tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / "themes.toml"
    pd.DataFrame({"review": [NOISE, PRAISE] * 30}).to_csv(first_path, index=False)
    pd.DataFrame({"review": [NOISE, PRAISE, LEAK] * 30}).to_csv(second_path, index=False)
    save_arguments = ["report", str(first_path), "--save-themes", str(theme_path)]
    app(save_arguments, standalone_mode=False)
    with pytest.raises(BaobianError, match="already exists"):
        app(save_arguments, standalone_mode=False)
    app(
        [
            "report",
            str(second_path),
            "--theme-file",
            str(theme_path),
            "--json",
            "-o",
            str(tmp_path / "b.html"),
        ],
        standalone_mode=False,
    )
    themes = json.loads(capsys.readouterr().out)["themes"]
    assert {theme["rows"][0]: theme["new"] for theme in themes} == {1: False, 2: False, 3: True}
    assert "New since the saved themes" in (tmp_path / "b.html").read_text("utf-8")


def test_report_of_a_frame_estimates_shares_and_survives_pickling():
    result = baobian.report(pd.DataFrame({"review": ["Terrible, broke in a week"] * 10 + [PRAISE] * 90}))
    assert sum(share.count for share in result.estimated_shares.values()) == 100
    assert result.estimated_shares["negative"].share == pytest.approx(0.1, abs=0.03)
    assert pickle.loads(pickle.dumps(result)).html() == result.html()


def test_phrases_and_themes_omit_the_follow_up_prefix():
    rows = [[f"{day}天后追评：一直漏水，太差了"] for day in range(3, 30)] + [["制冷效果很好"]] * 30
    result = build_test_report(rows, ["评论内容"], baobian.load())
    names = [item.phrase for item in result.phrases["negative"]] + [theme.name for theme in result.themes]
    assert any("漏水" in name for name in names)
    assert not any("追评" in name or "天后" in name for name in names)
