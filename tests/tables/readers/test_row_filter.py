import pytest

from baobian.tables import limits
from baobian.utils.errors import BaobianError


@pytest.mark.parametrize(
    "last_line",
    ["Total rubbish,1", "合计花了三百,2", "共24个坏了5个,", "Total,1", "text,5", "Sum of all fears,"],
)
def test_row_filter_keeps_review_that_resembles_totals_or_header(read_rows, last_line):
    assert read_rows(f"text,stars\nGood,5\nBad,1\n{last_line}\n")[-1] == last_line.split(",")


def test_row_filter_keeps_total_when_it_is_a_column_value(read_rows):
    assert len(read_rows("brand,text,stars\nTotal,Good oil,5\nTotal,,4\n")) == 3


def test_row_filter_pads_short_row_and_keeps_duplicate_column_names(read_rows):
    assert read_rows("note,text,note\na,good\n") == [["note", "text", "note"], ["a", "good", ""]]


@pytest.mark.parametrize(
    "footer",
    [
        "平均分,,3.3",
        "3.3,,Average\n10,3条评论,合计",
        "-----",
        "Average rating,,3.3\nCount,3,",
        "合计,3条评论,10\n\n导出时间：2024-03-01",
        "Exported on 1 March 2024",
        "Exported by,admin,",
        "Confidential - for internal use,,",
        "(3 rows affected)",
    ],
)
@pytest.mark.parametrize("batch_rows", [1, 1000])
def test_row_filter_drops_trailing_statistics_and_notes(read_rows, monkeypatch, footer, batch_rows):
    monkeypatch.setattr(limits, "BATCH_CELLS", 3 * batch_rows)
    assert len(read_rows(f"id,review,stars\n1,Good fan,5\n2,Bad fan,1\n3,Fine,4\n{footer}\n")) == 4


@pytest.mark.parametrize(
    ("content", "row_count"),
    [
        ("review,stars\nGood fan,5\nBad fan,1\nAverage,3\n", 3),
        ("review,stars\nGood fan,5\nBad fan,1\nAverage,3.0\n", 3),
        ("review,stars\nGood fan,5\nBad fan,2\nAverage,3.5\nFine,4\n", 4),
        ("review,stars\nGood fan,5\nBad fan,2\nFine fan,4\nAverage,3.67\n", 3),
        ("id,review,stars\n1,Good fan,5\n2,Bad fan,1\nA3,,4\n", 3),
        ("user,review,stars\nann,Good fan,5\nbob,Bad fan,1\ncat,,4\n", 3),
        ("user,review,stars\nann1,Good fan,5\nbob2,Bad fan,1\ncat,,4\n", 3),
        ("user,review,stars\nann,Good fan,5\nbob,Bad fan,1\nMax,,4\n", 3),
    ],
)
def test_row_filter_distinguishes_last_data_row_from_footer(read_rows, content, row_count):
    assert len(read_rows(content)) == row_count + 1


@pytest.mark.parametrize("batch_rows", [2, 1000])
def test_row_filter_aligns_columns_by_name_after_each_header(read_rows, monkeypatch, batch_rows):
    monkeypatch.setattr(limits, "BATCH_CELLS", 3 * batch_rows)
    content = "id,review,stars\n1,a,5\n\ufeffStars,id,review\n4,2,b\nreview,id\nc,3\nid,review,stars\n4,d,1\n"
    assert read_rows(content)[1:] == [["1", "a", "5"], ["2", "b", "4"], ["3", "c", ""], ["4", "d", "1"]]


def test_row_filter_raises_with_line_for_second_header_with_new_column(read_rows):
    with pytest.raises(BaobianError, match=r"Line 3 .* second header.*'date'"):
        read_rows("id,review,stars\n1,a,5\ndate,stars,review\n2024-01-01,4,b\n")
