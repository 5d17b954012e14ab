import pytest

from baobian.tables.datasets import read_texts
from baobian.tables.options import ReadOptions
from baobian.utils.errors import BaobianError

POSITIVE_TEXT, NEGATIVE_TEXT = "Works well and came early", "Broke on the second day"


@pytest.mark.parametrize(
    ("header", "other_cell"),
    [
        ("Review Text,title,Label", "A much longer title than any review ever had"),
        ("评论内容,评论时间,情感倾向", "2024-01-01"),
        ("body,comments,sentiment", "3"),
        ("blurb,link,verdict", "https://example.com/a/very/long/address/of/the/review"),
        ("review,stars,label", "5"),
        ("内容,商品名称,评价", "空调"),
    ],
)
def test_text_and_label_columns_are_detected_by_name_or_content(read_dataset, info_log, header, other_cell):
    result = read_dataset(f"{header}\n{POSITIVE_TEXT},{other_cell},positive\n{NEGATIVE_TEXT},{other_cell},negative\n")
    assert (result.texts, result.labels) == ([POSITIVE_TEXT, NEGATIVE_TEXT], ["positive", "negative"])
    assert f"Text column: {header.split(',')[0]!r}" in info_log.text


@pytest.mark.parametrize("header", ["review,comment,id", "text,text,id"])
def test_find_review_columns_reads_two_named_columns_together(write_file, info_log, header):
    path = write_file(f"{header}\n{POSITIVE_TEXT},{NEGATIVE_TEXT},1\n")
    [text] = read_texts([path], ReadOptions())
    assert text.startswith(POSITIVE_TEXT) and text.endswith(NEGATIVE_TEXT)
    assert "Text columns, read together" in info_log.text
    assert read_texts([path, path], ReadOptions(text_column="2")) == [NEGATIVE_TEXT, NEGATIVE_TEXT]


def test_find_column_lists_existing_columns_for_unknown_name(read_dataset):
    with pytest.raises(BaobianError, match=r"no column 'x'.*'text', 'label'"):
        read_dataset("text,label\ngood,1\n", label_column="x")


def test_find_label_column_prefers_rating_to_category(read_dataset):
    assert read_dataset("category,text,总打分数,打分\nbooks,good,9,5\ntoys,bad,3,1\n").labels == [
        "positive",
        "negative",
    ]


def test_find_label_column_ignores_predictions_unless_named(read_dataset):
    added = "sentiment,confidence,p_a,p_b,status"
    assert read_dataset(f"text,stars,{added}\ngood,1,positive,1,1,0,ok\n").labels == ["negative"]
    with pytest.raises(BaobianError, match="is a prediction"):
        read_dataset(f"text,{added}\ngood,positive,1,1,0,ok\n")
    assert read_dataset(f"text,{added}\ngood,a,1,1,0,ok\n", label_column="sentiment").labels == ["a"]
