import pytest

import baobian


@pytest.mark.parametrize(
    "text",
    ["NULL", " None ", "\\N", "N/A", "nan", "<NA>", "#VALUE!", "#NAME?", "[removed]", "[deleted]", "无", "-"],
)
def test_assess_gives_missing_value_status_empty(text):
    assessment = baobian.load().assess([text, "此用户没有填写评价。", "Terrible, it broke"])
    assert assessment.statuses.tolist() == ["empty", "placeholder", "ok"]
    assert assessment.sentiments.tolist() == [None, None, "negative"]


@pytest.mark.parametrize("text", ["Value!", "Deleted.", "None of it works", "无语", "!!!"])
def test_assess_labels_review_that_resembles_missing_value(text):
    assert baobian.load().assess(text).sentiments[0] is not None
