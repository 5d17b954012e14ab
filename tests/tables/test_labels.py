import numpy as np
import pandas as pd
import pytest

from baobian.tables.labels import encode_labels, normalize_label
from baobian.utils.errors import BaobianError

POSITIVE_TEXT, NEGATIVE_TEXT = "Works well and came early", "Broke on the second day"


def test_read_labelled_texts_keeps_rows_with_missing_labels(read_dataset):
    assert read_dataset("text,label\na,x\nb,\nc,NA\nd,none\n").labels == ["x", None, None, "none"]


def test_normalize_label_equates_only_equivalent_values():
    assert len({normalize_label(label) for label in [1, 1.0, "1", " 1.0", np.int64(1), "+1"]}) == 1
    assert len({normalize_label(label) for label in [1, 10, 100.0, -1, 0, 0.1, True]}) == 7
    assert {normalize_label(label) for label in [None, np.nan, pd.NA, " "]} == {None}


@pytest.mark.parametrize(
    ("labels", "classes", "class_indices"),
    [
        (["positive ", "Positive", "Positive", "bad", None, ""], ["Positive", "bad"], [0, 0, 0, 1, -1, -1]),
        ([10, 2, np.nan, -1], [-1, 2, 10], [2, 1, -1, 0]),
        ([1.0, 1, 1, "1", np.int64(0)], [0, 1], [1, 1, 1, 1, 0]),
        ([True, False, pd.NA], [False, True], [1, 0, -1]),
        (["10", "2"], ["10", "2"], [0, 1]),
    ],
)
def test_encode_labels_keeps_most_frequent_form_and_type(labels, classes, class_indices):
    result, actual_indices = encode_labels(labels)
    assert (repr(result), actual_indices.tolist()) == (repr(classes), class_indices)


def test_encode_labels_accepts_fifty_classes_of_two_rows():
    assert len(encode_labels([f"topic {index}" for index in range(50)] * 2)[0]) == 50


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["good", "Good "], "one class"),
        ([None, ""], "No row"),
        ([f"{POSITIVE_TEXT} {index}" for index in range(5)], "free text"),
        (list(range(100)), "free text"),
        (list(range(2000)) * 3, "over 1,000"),
        ([[1], [2]], "list"),
        ([float("inf"), 1.0], "finite"),
    ],
)
def test_encode_labels_rejects_invalid_labels(labels, message):
    with pytest.raises(BaobianError, match=message):
        encode_labels(labels)


@pytest.mark.parametrize(
    ("labels", "classes", "class_indices"),
    [
        (["好评", "pos", "5 stars", "差评", "1星", "Negative"], ["negative", "positive"], [1, 1, 1, 0, 0, 0]),
        (["好评", "好评", "正面", "差评"], ["好评", "差评"], [0, 0, 0, 1]),
        (["positive", "negative", "good", "bad", 1, 0], ["negative", "positive"], [1, 0, 1, 0, 1, 0]),
        (["5 stars", "5 stars", "五星", "4 stars"], ["4 stars", "5 stars"], [1, 1, 1, 0]),
        (
            ["neutral", "mixed", "positive", "very positive"],
            ["mixed", "neutral", "positive", "very positive"],
            [1, 0, 2, 3],
        ),
        (["pos", "neg"], ["neg", "pos"], [1, 0]),
    ],
)
def test_encode_labels_merges_only_spellings_of_one_class(labels, classes, class_indices):
    result, actual_indices = encode_labels(labels)
    assert (result, actual_indices.tolist()) == (classes, class_indices)
