import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from report_tables import (
    COLUMNS,
    NEGATIVE_TEXT,
    POSITIVE_TEXT,
    build_test_report,
    generate_annual_reviews,
    train_test_model,
)
from reviews import make_reviews

import baobian
from baobian import BaobianError
from baobian.cli.app import app
from baobian.insight.report import phrases, report, storage

EXAMPLE_PATH = Path(__file__).parents[3] / "examples" / "reviews.csv"


def test_report_detects_worsening_group_and_its_rising_aspect():
    rows = (
        generate_annual_reviews("steady", 400, 0.3, 0.3)
        + generate_annual_reviews("failing", 400, 0.05, 0.7)
        + generate_annual_reviews("improved", 400, 0.6, 0.05)
    )
    result = build_test_report(rows)
    groups = {group.name: group for group in result.groups}
    assert list(groups) == ["improved", "steady", "failing"]
    assert [group.change.verdict for group in result.groups] == ["better", "unclear", "worse"]
    assert [group.stands_out for group in result.groups] == [True, False, False]
    assert (result.trend.unit, result.trend.recent_from, groups["failing"].rising) == (
        "month",
        "2024-10-01",
        "noise",
    )
    quote = groups["failing"].quotes[0]
    assert rows[quote.row - 1] == ["failing", quote.date, NEGATIVE_TEXT, "1"]
    assert quote.date >= "2024-10-01"
    complaint_count = sum(row[2] == NEGATIVE_TEXT for row in rows)
    assert result.shares["negative"].count == result.aspects[0].complaints.count == complaint_count
    assert sum(period.shares["negative"].count for period in result.trend.periods) == complaint_count


def test_report_flags_no_group_when_negative_rates_are_equal():
    rows = [row for shop in range(60) for row in generate_annual_reviews(f"shop {shop}", 60, 0.3, 0.3, seed=shop)]
    result = build_test_report(rows + generate_annual_reviews("tiny", 5, 1, 1))
    assert (result.groups[-1].name, result.groups[-1].ranked) == ("tiny", False)
    assert {group.change.verdict for group in result.groups[:-1]} == {"unclear"}
    assert not any(group.stands_out for group in result.groups)
    assert result.trend.peak is None


def test_trend_reports_peak_in_earlier_period():
    rows = generate_annual_reviews("fan", 1200, 0.1, 0.1)
    for row in rows:
        row[2] = NEGATIVE_TEXT if row[1].startswith("2024-06") else row[2]
    trend = build_test_report(rows).trend
    assert (trend.change.verdict, trend.peak.period, trend.peak.rising) == ("better", "2024-06", "noise")


@pytest.mark.parametrize(
    ("days", "unit", "period_count"),
    [
        ([f"2024-03-{day:02}" for day in range(1, 11)], "day", 10),
        ([f"2024-{month:02}-{day:02}" for month in (1, 2, 3) for day in (1, 9, 17, 25)], "week", 13),
        (["2024年1月", "2024年2月", "2024年3月"], "month", 3),
        ([f"{year}-06-15" for year in range(2010, 2025)], "year", 15),
        (["2024-03-05"], "day", 1),
    ],
)
def test_trend_unit_matches_date_range_and_ignores_outlier_date(days, unit, period_count):
    result = build_test_report([["fan", day, POSITIVE_TEXT, "5"] for day in days * 30 + ["2062-01-01"]])
    assert (result.trend.unit, len(result.trend.periods)) == (unit, period_count)
    assert sum(period.reviews for period in result.trend.periods) == result.reviews - 1
    assert (result.misdated, result.undated) == ([result.rows], 1)


def test_report_counts_the_labels_of_predict():
    rows = [[text] for text in make_reviews(300, seed=3)[0]]
    biased_model = replace(
        train_test_model(),
        decision=replace(train_test_model().decision, offsets=np.array([[1.0] * 3, [0, 5.0, 0]])),
    )
    assert set(biased_model.predict([row[0] for row in rows])) == {"neutral"}
    for model in (biased_model, train_test_model()):
        predicted = build_test_report(rows, ["text"], model).predicted
        label_counts = Counter({name: sum(counts.values()) for name, counts in predicted.items()})
        assert label_counts == Counter(model.predict([row[0] for row in rows]))


def test_report_counts_or_excludes_every_row():
    long_row = ["fan", "2024-05-01 10:00", "空调很好，师傅很好，这次满意，推荐", "5"]
    rows = [
        *[long_row, long_row, ["other", *long_row[1:]]],
        *[["fan", "2024-05-01", POSITIVE_TEXT, "5"]] * 2,  # Too short to count as a duplicate.
        ["fan", "2024-05-01", " ", "1"],
        ["fan", "2024-05-01", "此用户未填写评价内容", "1"],
        ["fan", "2024-05-01", "Очень хороший кондиционер", "5"],
        [" FAN ", "3天前", NEGATIVE_TEXT, "?"],
        ["", "2024-05-02", NEGATIVE_TEXT, ""],
    ]
    result = build_test_report(rows, batch_size=1, by="product", date="date")
    assert result.left_out == {"empty": 1, "placeholder": 1, "repeated": 1, "unsure": 1}
    assert (result.rows, result.reviews, result.undated, result.ungrouped, result.unfamiliar) == (
        10,
        6,
        1,
        1,
        1,
    )
    assert {group.name: group.reviews for group in result.groups} == {"fan": 4, "other": 1}
    assert build_test_report(rows, keep_repeats=True).reviews == 7


def test_report_counts_are_independent_of_batch_and_sample_size(monkeypatch):
    rows = generate_annual_reviews("a", 300, 0.2, 0.7) + generate_annual_reviews("b", 300, 0.4, 0.4)
    expected = build_test_report(rows)
    assert build_test_report(rows, batch_size=70).as_dict() == expected.as_dict()
    monkeypatch.setattr(phrases, "SAMPLE_SIZE_PER_CLASS", 40)
    monkeypatch.setattr(storage, "BATCH_BYTES", 500)
    sampled = build_test_report(rows, batch_size=70)
    assert (sampled.shares, sampled.trend) == (expected.shares, expected.trend)
    assert sampled.phrases["negative"][0].inside.total == 40


def test_phrases_contain_whole_words_and_exclude_pure_sentiment():
    negative_texts = ["太差，遥控器失灵", "awful. The remote stopped working", "太差了，空调退货"]
    positive_texts = ["很好，满意，空调漂亮", "great, love it. The remote is handy"]
    model = baobian.train((negative_texts + positive_texts) * 20, (["bad"] * 3 + ["good"] * 2) * 20, method="linear")
    phrases = build_test_report([[text] for text in (negative_texts + positive_texts) * 20], ["text"], model).phrases[
        "negative"
    ]
    assert {"遥控器失灵", "remote stopped working"} <= {item.phrase for item in phrases}
    assert not {"太差", "awful", "空调", "remote", "控器"} & {item.phrase for item in phrases}
    assert all(item.phrase in quote.text.lower() for item in phrases for quote in item.quotes)
    only_complaints = build_test_report([[text] for text in negative_texts * 20], ["text"], model).phrases["negative"]
    assert "遥控器失灵" in [item.phrase for item in only_complaints]


def test_report_lists_reviews_that_contradict_their_rating():
    rows = generate_annual_reviews("fan", 100, 0.5, 0.5)
    stars = build_test_report([*rows, ["fan", "", "漏水，退货，太差", "5"], ["fan", "", "", "1"]]).stars
    complaint = stars.contradictions["complaint"]
    assert (complaint.reviews.count, complaint.quotes[0].row, stars.opposite.count) == (1, 101, 1)
    assert (stars.contradictions["praise"].reviews.count, stars.silent_negative) == (0, 1)
    assert "disagrees" in build_test_report([[*row[:3], str(6 - int(row[3]))] for row in rows]).notices


@pytest.mark.parametrize(
    ("low_rating", "high_rating", "options"),
    [
        ("★☆☆☆☆", "4.0 out of 5 stars", {}),
        ("差评", "好评", {}),
        ("0", "1", {}),
        ("2", "9", {"ratings": "1-4=bad,5-6=fair,7-10=good"}),
        ("2", "9", {}),
        ("2", "7", None),
        ("0", "2", None),
    ],
)
def test_report_compares_ratings_only_when_scale_is_known(low_rating, high_rating, options):
    result = build_test_report(
        [["fan", "", NEGATIVE_TEXT, low_rating], ["fan", "", POSITIVE_TEXT, high_rating]] * 20,
        **options or {},
    )
    if options is None:
        assert (result.stars, result.notices) == (None, ["scale"])
    else:
        assert (result.stars.opposite.count, result.stars.opposite.total) == (0, 40)


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        (
            ["商品ID", "购买时间", "评论时间", "商品名称"],
            ["17", "2021/8/1", "2021/8/9", "空调"],
            ("商品名称", "评论时间"),
        ),
        (
            ["Crawl date", "Price", "unixReviewTime", "asin"],
            ["2021-08-01", "44418", "1628580600", "B01"],
            ("asin", "unixReviewTime"),
        ),
        (
            ["price", "username", "version", "on"],
            ["44418", "anna", "8.10.21", "Aug 9, 2021"],
            ("version", "on"),
        ),
    ],
)
def test_report_detects_group_and_date_columns(columns, cells, expected):
    result = build_test_report(
        [
            [
                cell + "1" * (index % 2) if name == expected[0] else cell
                for name, cell in zip(columns, cells, strict=True)
            ]
            + [NEGATIVE_TEXT if index % 2 else POSITIVE_TEXT]
            for index in range(20)
        ],
        [*columns, "review"],
    ).columns
    assert (result["group"], result["date"]) == expected


def test_report_accepts_explicit_columns_and_rejects_invalid_ones():
    rows = generate_annual_reviews("fan", 50, 0.5, 0.5)
    result = build_test_report(rows, by="4", date="none", label_column="none", aspects="none")
    assert ([group.name for group in result.groups], result.trend, result.stars, result.aspects) == (
        ["1", "5"],
        None,
        None,
        [],
    )
    with pytest.raises(BaobianError, match="No date can be read"):
        build_test_report(rows, date="product")
    with pytest.raises(BaobianError, match=r"no column 'shop'.*`by`"):
        build_test_report(rows, by="shop")
    with pytest.raises(BaobianError, match="no review"):
        build_test_report([["fan", "", "", "5"]], COLUMNS)


def test_report_requires_date_order_for_ambiguous_dates():
    rows = [["fan", day, POSITIVE_TEXT, "5"] for day in ("01/02/2024", "01/03/2024")]
    with pytest.raises(BaobianError, match="`date_order`"):
        build_test_report(rows)
    assert build_test_report(rows, date_order="dmy").trend.periods[0].start == "2024-02-01"


@pytest.mark.parametrize("class_labels", [("差评", "中评", "好评"), (-1, 0, 1), (0, 0, 1), ("1", "2", "5")])
def test_report_maps_custom_labels_to_polarities(class_labels):
    result = build_test_report(generate_annual_reviews("fan", 100, 0.2, 0.9), model=train_test_model(*class_labels))
    assert (
        result.shares["negative"] == build_test_report(generate_annual_reviews("fan", 100, 0.2, 0.9)).shares["negative"]
    )
    assert (result.labels[str(class_labels[0])], result.aspects[0].name, result.notices) == (
        "negative",
        "noise",
        [],
    )


def test_report_keeps_labels_without_polarity_until_mapped():
    rows, model = (
        generate_annual_reviews("a", 50, 0.9, 0.9) + generate_annual_reviews("b", 90, 0.1, 0.1),
        train_test_model(0, 1, 2),
    )
    result = build_test_report(rows, model=model)
    assert (list(result.shares), result.notices, result.aspects) == (["0", "1", "2"], ["labels"], [])
    assert "labels do not say which one is a complaint" in result.html("en")
    mapped_result = build_test_report(rows, model=model, negative=["0"])
    assert (list(mapped_result.shares), mapped_result.groups[0].name, mapped_result.notices) == (
        ["negative", "1", "2"],
        "a",
        [],
    )
    assert "Positive" not in mapped_result.html("en")
    with pytest.raises(BaobianError, match="no label '7'"):
        build_test_report(rows, model=model, negative=["7"])


def test_report_excludes_out_of_domain_texts_and_adds_notice():
    result = build_test_report([["Очень хороший кондиционер"]] * 40, ["text"])
    assert (result.reviews, result.notices[0]) == (0, "unfamiliar")
    assert "unlike those that the model learned from" in result.html()


def test_report_command_finds_worsening_product_in_example_file(tmp_path, capsys):
    app(["report", str(EXAMPLE_PATH), "-o", str(tmp_path / "report.html"), "--json"], standalone_mode=False)
    report_json = json.loads(capsys.readouterr().out)
    assert report_json == report(EXAMPLE_PATH, baobian.load(), text_column="评论内容").as_dict()
    worse_groups = [
        group for group in report_json["groups"] if group["change"] and group["change"]["verdict"] == "worse"
    ]
    assert [(group["name"], group["rising"]) for group in worse_groups] == [("Breeze 35", "noise")]
    assert (report_json["groups"][0]["name"], report_json["notices"]) == ("Roam 09", [])
    assert "评论分析报告" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "-o report.html"),
        (["-o", "report.pdf"], "End the name in .html"),
        (["--json", "--period", "decade"], "day, week, month, quarter, year"),
        (["--json", "--language", "fr"], "en or zh"),
        (["--json", "--date-order", "dym"], "dmy, mdy or ymd"),
    ],
)
def test_report_command_rejects_invalid_options(flags, message):
    with pytest.raises(BaobianError, match=message):
        app(["report", str(EXAMPLE_PATH), *flags], standalone_mode=False)
