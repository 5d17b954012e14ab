import re

import pytest
from markupsafe import Markup
from report_tables import NEGATIVE_TEXT, POSITIVE_TEXT, build_test_report, generate_annual_reviews

import baobian
from baobian import BaobianError


def generate_rows(product, day, negative_count, total):
    return [
        [product, day, *((NEGATIVE_TEXT, "1") if index < negative_count else (POSITIVE_TEXT, "5"))]
        for index in range(total)
    ]


def read_summary(result):
    return Markup(re.search(r"<dl.*</dl>", result.html("en"), re.DOTALL)[0]).striptags()


def test_fresh_spike_under_one_percent_of_reviews_keeps_its_own_month():
    rows = [row for month in range(1, 7) for row in generate_rows("fan", f"2024-{month:02}-15", 100, 1000)]
    result = build_test_report(rows + generate_rows("fan", "2024-07-02", 45, 50), period="month")
    assert [period.reviews for period in result.trend.periods] == [1000] * 6 + [50]
    assert (result.trend.peak.period, result.trend.peak.negative.count, result.misdated) == (
        "2024-07",
        45,
        [],
    )


def test_spike_is_dated_by_month_in_a_report_by_quarter():
    rows = [
        row
        for year in (2022, 2023, 2024)
        for month in range(1, 13)
        for product in "ab"
        for row in generate_rows(
            product, f"{year}-{month:02}-15", 40 if (product, year, month) == ("b", 2023, 5) else 10, 100
        )
    ]
    result = build_test_report(rows)
    assert (result.trend.unit, [(spike.group, spike.period) for spike in result.trend.spikes]) == (
        "quarter",
        [("b", "2023-05")],
    )
    assert "b, 2023-05: 40% (40 of 100) negative, against 10% at other times." in read_summary(result)
    assert len(build_test_report(rows, period="month").trend.periods) == 36


def test_early_review_keeps_its_period_unless_years_away():
    rows = [row for month in range(6, 10) for row in generate_rows("fan", f"2024-{month:02}", 10, 100)]
    result = build_test_report(rows + generate_rows("fan", "2023-02", 1, 1) + generate_rows("fan", "2004-08", 1, 1))
    assert [(period.name, period.reviews) for period in result.trend.periods[:2]] == [
        ("2023-02", 1),
        ("2024-06", 100),
    ]
    assert result.misdated == [402]


@pytest.mark.parametrize(("scale", "verdict"), [(1, "unclear"), (20, "worse")])
def test_trend_compares_within_groups_and_names_the_mix(scale, verdict):
    cells = [("good", 1, 4, 40), ("bad", 1, 72, 120), ("good", 2, 11, 70), ("bad", 2, 7, 10)]
    result = build_test_report(
        [
            row
            for name, month, count, total in cells
            for row in generate_rows(name, f"2024-0{month}", scale * count, scale * total)
        ]
    )
    assert (result.trend.change.verdict, result.trend.mix_shift.group) == (verdict, "good")
    assert "The mix changed: good, which is 14% negative, went from 25% to 88% of the reviews." in read_summary(result)


def test_trend_is_worse_when_a_worse_version_replaces_the_old_one():
    result = build_test_report(generate_rows("1.0", "2024-01", 10, 100) + generate_rows("2.0", "2024-02", 60, 100))
    assert (result.trend.change.verdict, result.trend.mix_shift.group) == ("worse", "2.0")


def test_summary_names_small_group_and_period_with_higher_share():
    rows = [
        row for month in (1, 2, 3) for name in "ab" for row in generate_rows(name, f"2024-0{month}", 20 + month, 50)
    ]
    summary = read_summary(build_test_report(rows + generate_rows("tiny", "2024-04", 3, 3)))
    assert "tiny has a higher share on fewer reviews: 100% (3 of 3)." in summary
    assert "2024-04 has a higher share on fewer reviews: 100% (3 of 3)." in summary


def test_small_group_that_is_significantly_worse_stands_out():
    rows = generate_rows("a", "", 10, 100) + generate_rows("b", "", 12, 100) + generate_rows("tiny", "", 12, 12)
    assert "tiny stands out most: 100% (12 of 12)" in read_summary(build_test_report(rows))


def test_group_names_ignore_width_case_and_spacing():
    names = ["Breeze 35", "breeze  35 ", "Ｂreeze　３５", "BREEZE35", "Roam"]
    result = build_test_report([row for name in names for row in generate_rows(name, "", 0, 5)])
    assert {group.name: group.reviews for group in result.groups} == {"Breeze 35": 20, "Roam": 5}


def test_group_detection_skips_constant_and_star_columns():
    rows = [["Play", f"s-star{1 + index % 5}", f"2.{index // 30}", POSITIVE_TEXT] for index in range(60)]
    assert (
        build_test_report(rows, ["product", "level", "version", "review"], batch_size=20).columns["group"] == "version"
    )
    assert build_test_report([[*row[:2], row[3]] for row in rows], ["product", "level", "review"]).groups == []


@pytest.mark.parametrize("cell", ["01.07", "1月7日", "01-07 10:30", "Jan 7"])
def test_dates_without_year_get_a_notice(cell):
    rows = generate_rows("fan", cell, 10, 40)
    assert "Add the missing year" in build_test_report(rows).html("en")
    with pytest.raises(BaobianError, match="year is missing"):
        build_test_report(rows, date="date")


def test_reviews_to_answer_are_the_latest_severe_complaints():
    texts = {
        "2024-12-01": "，冒烟了",
        "2024-12-09": "，要求退款",
        "2024-12-05": "，客服没人理",
        "2024-12-10": "，还好没有冒烟",
        "2024-01-02": "，着火了",
    }
    rows = [["fan", day, NEGATIVE_TEXT + text, "1"] for day, text in texts.items()]
    result = build_test_report(rows + generate_annual_reviews("fan", 50, 0.5, 0.5))
    assert [(review.row, review.reasons) for review in result.to_answer] == [
        (2, ["refund"]),
        (3, ["unanswered"]),
        (1, ["safety"]),
    ]


def test_reviews_to_answer_use_follow_up_and_reply_columns():
    rows = [
        ["很好用，非常满意", "用了一周就坏了，太差了，非常失望", ""],
        ["太差了，要求退款", "", "亲，已为您退款"],
        ["质量太差了，非常失望", "", ""],
        ["很好用，非常满意", "", ""],
    ]
    result = build_test_report(rows, ["初评内容", "追评内容", "商家回复"], baobian.load())
    assert [(review.row, review.reasons) for review in result.to_answer] == [
        (1, ["follow_up", "unanswered"]),
        (3, ["unanswered"]),
    ]


def test_page_of_one_review_shows_it_with_singular_nouns():
    page = build_test_report(generate_rows("fan", "2024-01-01", 1, 1)).html("en").partition("<script")[0]
    assert NEGATIVE_TEXT in page
    assert "1 review counted, of 1 row" in page
    assert not re.search(r"\b1 (reviews|rows)", page)
