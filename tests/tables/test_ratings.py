import pytest

from baobian.tables.datasets import read_labelled_texts
from baobian.tables.options import ReadOptions
from baobian.tables.ratings import FIVE_STAR_MAPPING
from baobian.utils.errors import BaobianError


@pytest.mark.parametrize("rating", ["4", "4.0", "4星", "四星", "４", "4 stars", "4.0 out of 5 stars", "★★★★☆", "star4"])
def test_rating_mapping_parses_each_notation(read_dataset, rating):
    assert read_dataset(f"text,评分\na,{rating}\nb,-\n", "keep").labels == ["4", None]


def test_rating_mapping_assigns_default_custom_and_identity_labels(read_dataset):
    content = "text,stars\n" + "".join(f"a,{stars}\n" for stars in range(1, 6))
    assert read_dataset(content).labels == ["negative", "negative", "neutral", "positive", "positive"]
    assert read_dataset(content, "1=差,2-3=skip, 4-5=好").labels == ["差", None, None, "好", "好"]
    assert read_dataset("text,label,stars\na,x,2\n", "keep").labels == ["2"]


@pytest.mark.parametrize(
    ("rating", "ratings", "message"),
    [
        ("8", None, "row 2 .* outside the mapping"),
        ("4/10", None, "outside the mapping"),
        ("lots", None, "not a number of stars"),
        ("1", "1-3=a,3-5=b", "overlap"),
        ("1", "low=a", "Cannot parse"),
    ],
)
def test_rating_mapping_rejects_invalid_rating_or_intervals(read_dataset, rating, ratings, message):
    with pytest.raises(BaobianError, match=message):
        read_dataset(f"text,stars\na,5\nb,{rating}\n", ratings)


def format_ratings(cells, name="评分"):
    return f"text\t{name}\n" + "".join(f"Good fan\t{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "expected_codes"),
    [
        (["0.5", "1.5", "2.5", "3.5", "4,5", "0"], "nnn=p-"),
        (["很差", "较差", "还行", "推荐", "力荐"], "nn=pp"),
        (["s-star1", "allstar30 rating", "a-icon a-star-4-5", "sml-str50"], "n=pp"),
        (["1 out of 5", "Rated 3 out of 5 stars", "Four stars", "三星半", "5 of 5 bubbles"], "n=p=p"),
        (["1 star", "2 stars", "3 stars"], "nn="),
        (["2.5", "5", "6.3", "7.1", "10"], "n==pp"),
        (["2/10", "5/10"], "n="),
        (["10", "30", "45", "50"], "n=pp"),
        (["0", "1"], "np"),
        (["-1", "0", "1"], "n=p"),
        (["5", "差评", "未评分"], "pn-"),
    ],
)
def test_read_labelled_texts_detects_rating_scale(read_dataset, cells, expected_codes):
    labels = {"n": "negative", "=": "neutral", "p": "positive", "-": None}
    assert read_dataset(format_ratings(cells)).labels == [labels[key] for key in expected_codes]


@pytest.mark.parametrize("cells", [[1, 2, 3], [0, 1, 2], [1, 2, 3, 4] * 5, [1, 4, 6, 7], [20, 60, 95], [1, 2] * 5])
def test_read_labelled_texts_asks_for_mapping_of_unknown_scale(read_dataset, cells):
    with pytest.raises(BaobianError, match=r"does not identify their scale.*`ratings`"):
        read_dataset(format_ratings(cells))


def test_scale_error_gives_five_star_mapping_that_reads_filtered_export(read_dataset):
    with pytest.raises(BaobianError, match=FIVE_STAR_MAPPING):
        read_dataset(format_ratings([1, 2, 3]))
    assert read_dataset(format_ratings([1, 2, 3]), FIVE_STAR_MAPPING).labels == [
        "negative",
        "negative",
        "neutral",
    ]


def test_read_labelled_texts_pools_scale_of_files_split_by_class(write_file):
    paths = [write_file(format_ratings([stars] * 10), f"{stars}.csv") for stars in (1, 5)]
    assert read_labelled_texts(paths, ReadOptions()).labels == ["negative"] * 10 + ["positive"] * 10


@pytest.mark.parametrize("name", ["label", "unknown"])
def test_star_notation_is_rating_under_any_column_name(read_dataset, name):
    assert read_dataset(format_ratings(["s-star5", "s-star1"], name)).labels == ["positive", "negative"]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("Rating (1-10)", ["2", "5"], ["negative", "neutral"]),
        ("评分（满分10分）", ["4", "6", "7"], ["negative", "neutral", "positive"]),
        ("Rating (1-5)", ["1", "2", "3"], ["negative", "negative", "neutral"]),
        ("Rating (1-3)", ["1", "2", "3"], ["negative", "neutral", "positive"]),
        ("Would you return? (1 to 7)", ["3", "4", "5"], ["negative", "neutral", "positive"]),
        ("NPS 0-10", ["0", "9"], ["negative", "positive"]),
        ("How would you rate your stay?", ["1", "3", "5"], ["negative", "neutral", "positive"]),
        ("星级", ["1.0 颗星，最多 5 颗星", "5分（非常满意）"], ["negative", "positive"]),
        ("rating", ["1 - Poor", "FIVE", "Average"], ["negative", "positive", "neutral"]),
        ("rating", ["Scored 3.0", "Scored 9.0", "Scored 7.5"], ["negative", "positive", "positive"]),
    ],
)
def test_read_labelled_texts_uses_scale_in_column_name_and_rating_captions(read_dataset, name, cells, expected):
    rows = "".join(f"It is a fan,{cell}\n" for cell in cells * 10)
    assert read_dataset(f"review,{name}\n{rows}").labels == expected * 10


def test_read_labelled_texts_asks_for_mapping_of_stated_scale_without_standard_one(read_dataset):
    with pytest.raises(BaobianError, match="`ratings`"):
        read_dataset("review,Rating (1-6)\nGood,5\nBad,1\n")
