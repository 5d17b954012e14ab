import csv
from datetime import date, timedelta

import pandas as pd
import pytest
from report_tables import (
    COLUMNS,
    NEGATIVE_TEXT,
    POSITIVE_TEXT,
    build_test_report,
    generate_annual_reviews,
    train_test_model,
)

import baobian

LONG_TEXT = "空调很好，师傅很好，这次满意，推荐"


def write_csv(path, rows, columns=COLUMNS):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([columns, *rows])
    return path


@pytest.mark.parametrize(
    ("column", "ids", "expected_count"),
    [
        ("order_id", range(1000, 1020), 20),
        ("订单号", [f"A{index}" for index in range(20)], 20),
        ("user", [f"u{index // 2}" for index in range(20)], 10),
        ("用户ID", [f"{index:08}" for index in range(20)], 1),
        ("user_id", [7 * index % 20 + 1 for index in range(20)], 1),
        ("order_id", ["A1"] + [""] * 19, 1),
        ("序号", range(1000, 1020), 1),
    ],
)
def test_equal_texts_are_repeats_unless_an_id_differs(column, ids, expected_count):
    rows = [[str(value), "2024-05-01", LONG_TEXT] for value in ids]
    result = build_test_report(rows, [column, "date", "review"], batch_size=7)
    assert (result.reviews, result.left_out["repeated"]) == (expected_count, 20 - expected_count)


def test_short_texts_are_never_repeats_within_a_file():
    assert build_test_report([["u1", "2024-05-01", POSITIVE_TEXT]] * 5, ["user", "date", "review"]).reviews == 5


def test_overlapping_files_give_the_counts_of_the_whole_export(tmp_path):
    rows = generate_annual_reviews("a", 900, 0.3, 0.3)
    paths = [write_csv(tmp_path / f"{start}.csv", rows[start : start + 400]) for start in (0, 250, 500)]
    merged, expected = baobian.report(paths, train_test_model()), build_test_report(rows)
    assert (merged.shares, merged.left_out["repeated"]) == (expected.shares, 300)
    assert [(source.name, source.first_row) for source in merged.sources] == [
        ("0.csv", 1),
        ("250.csv", 401),
        ("500.csv", 801),
    ]


def test_overlap_ignores_date_format_and_ids_that_number_the_first_file(tmp_path):
    rows = [
        [index + 1, date(2024, 1, 1) + timedelta(index), POSITIVE_TEXT, 5 if index < 5 else 4] for index in range(60)
    ]
    columns = ["order_id", "date", "review", "stars"]
    later_rows = [[number, f"{day:%Y/%m/%d} 0:00", text, stars] for number, day, text, stars in rows[20:]]
    paths = [
        write_csv(tmp_path / "a.csv", rows[:40], columns),
        write_csv(tmp_path / "b.csv", later_rows, columns),
    ]
    result = baobian.report(paths, train_test_model())
    assert (result.reviews, result.stars.low.total, result.notices) == (60, 60, [])


def test_short_text_in_two_unrelated_files_counts_twice(tmp_path):
    paths = [
        write_csv(
            tmp_path / f"{index}.csv",
            [["a", "2024-05", text, "5"] for text in [POSITIVE_TEXT] + [f"{POSITIVE_TEXT}{word}"] * 9],
        )
        for index, word in enumerate("好赞")
    ]
    assert baobian.report(paths, train_test_model()).left_out["repeated"] == 0


def test_report_reads_every_sheet_and_groups_by_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        for name, text in (("May", POSITIVE_TEXT), ("June", NEGATIVE_TEXT)):
            pd.DataFrame({"review": [text] * 30}).to_excel(writer, sheet_name=name, index=False)
    result = baobian.report(tmp_path / "a.xlsx", train_test_model(), by="sheet")
    assert [(group.name, group.reviews) for group in result.groups] == [("June", 30), ("May", 30)]
    assert (result.source, result.groups[0].quotes[0].row) == ("a.xlsx", 31)


def test_by_file_compares_files_with_equal_names_and_different_headers(tmp_path):
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
    paths = [
        write_csv(tmp_path / "ours" / "a.csv", [[POSITIVE_TEXT]] * 30, ["review"]),
        write_csv(tmp_path / "theirs" / "a.csv", [["1", NEGATIVE_TEXT]] * 30, ["评分", "评论内容"]),
    ]
    result = baobian.report(paths, train_test_model(), by="file")
    assert [(group.name, group.shares["negative"].count) for group in result.groups] == [
        (str(paths[1]), 30),
        (str(paths[0]), 0),
    ]
