import io

import openpyxl
import pytest

from baobian.utils.errors import BaobianError


@pytest.mark.parametrize("name", ["reviews.csv", "reviews.txt", "reviews.tsv"])
@pytest.mark.parametrize(
    "reviews",
    [
        ["很好", "太差了", "合计"],
        ["Great review", "Bad", "Total"],
        ["Content.", "Bad"],
        ["Good, fast", "Bad, slow", "Fine, cheap, late"],
        ["[赞] 很好", "{ok}", "5"],
    ],
)
def test_single_column_without_header_keeps_every_row(read_rows, name, reviews):
    assert read_rows("\n".join(reviews), name) == [["text"], *([review] for review in reviews)]


def test_find_header_accepts_name_from_text_column_option(read_rows):
    assert read_rows("买家心得\n很好\n", text_column="买家心得") == [["买家心得"], ["很好"]]


@pytest.mark.parametrize(
    "content",
    [
        "很好,1\n太差,0\n还行,1\n",
        "很好,\n太差,0\n还行,1\n",
        "很好,NA\n太差,0\n还行,1\n",
        "fine,neutral\ngood,positive\nbad,negative\n",
        "good,a\nbad,b\ncomment,a\n",
    ],
)
def test_table_without_header_gets_numbered_columns_and_keeps_every_row(read_rows, content):
    assert read_rows(content) == [["column_1", "column_2"], *(line.split(",") for line in content.split())]


@pytest.mark.parametrize("title", ["", "My shop\n", "Reviews\n"])
def test_find_header_detects_unknown_names_by_content(read_rows, title):
    assert read_rows(title + "blurb;stars\nGood one;5\nBad one;1\nMeh;3\n")[0] == ["blurb", "stars"]


@pytest.mark.parametrize(
    ("preamble", "header"),
    [
        ("Customer voice,,\n", "Ref,Who,What they told us"),
        ("", "Ref,Who,What they told us"),
        ("十二月汇总,,\n制表人：,小李,2024-12-31\n\n", "工单,来电人,原话"),
        ("Case,,Voice\n", "Ref,Who,Words"),
        (
            "",
            "Total_Number_of_Reviews_This_Reviewer_Has_Given,Who,What would you like to tell us about your stay?",
        ),
    ],
)
def test_find_header_detects_unknown_names_below_preamble(read_rows, preamble, header):
    body = "T-1,Buyer 1,The fan rattles all night long.\nT-2,Buyer 2,It arrived early and it works well.\n"
    rows = read_rows(f"{preamble}{header}\n{body}")
    assert (rows[0], len(rows)) == (header.split(","), 3)


def test_find_header_keeps_short_first_review_above_long_ones(read_rows):
    assert len(read_rows("ann,Good\nbob,The fan rattles all night.\ncat,It arrived early and works.\n")) == 4


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
def test_header_row_option_overrides_detection_and_counts_blank_rows(read_rows, delimiter):
    content = '"two\nlines"\n\nreview,stars\n2023,2024\nGood,Bad\n'.replace(",", delimiter)
    assert read_rows(content.replace('"two\nlines"', "Title"), header_row=4) == [
        ["2023", "2024"],
        ["Good", "Bad"],
    ]
    assert read_rows(content, header_row=4) == [["2023", "2024"], ["Good", "Bad"]]


def test_header_row_option_applies_to_plain_text_and_workbooks(read_rows):
    assert read_rows("Title\n心得\n很好\n", "a.txt", header_row=2) == [["心得"], ["很好"]]
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    for address, value in {"A3": "Title\nof two lines", "A5": "心得", "A6": "很好"}.items():
        workbook.active[address] = value
    workbook.save(stream)
    assert read_rows(stream.getvalue(), "a.xlsx", header_row=5) == [["心得"], ["很好"]]


def test_header_row_zero_reads_first_row_as_data(read_rows):
    assert read_rows("review,stars\nGood,5\n", header_row=0)[:2] == [
        ["column_1", "column_2"],
        ["review", "stars"],
    ]
    assert read_rows("review\nGood\n", "a.txt", header_row=0) == [["text"], ["review"], ["Good"]]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize("header_row", [-1, 2, 9])
def test_header_row_option_raises_for_negative_blank_or_absent_row(read_rows, name, header_row):
    with pytest.raises(BaobianError, match="`header_row`"):
        read_rows("Title\n\nreview,stars\nGood,5\n", name, header_row=header_row)


@pytest.mark.parametrize(
    "header", ["Timestamp,Please tell us why you gave that score.", "答卷号,请留下您的意见，谢谢！"]
)
def test_find_header_accepts_survey_statement_beside_name_of_typed_column(read_rows, header):
    rows = read_rows(f"{header}\n2024-01-05,It broke.\n2024-01-06,I love it.\n")
    assert (rows[0], len(rows)) == (header.split(","), 3)


@pytest.mark.parametrize("first_cell", ["N/A", "unrated", "", "5 stars"])
def test_find_header_keeps_first_review_with_irregular_rating(read_rows, first_cell):
    assert len(read_rows(f'{first_cell},"It broke, sadly."\n5,I love it.\n1,It is awful.\n')) == 4


@pytest.mark.parametrize(
    "head",
    [
        "Positive,Negative,Score",
        'StartDate,Q1,Q2\nStart Date,Why?,How many?\n"{""ImportId"":""startDate""}",,',
        "StartDate,Q1,Q2\nStart Date,Why?,How many?",
        "Start Date,Any other comments?,Score\n,Open-Ended Response,Response",
    ],
)
def test_open_table_reads_only_data_below_class_names_or_survey_subheaders(read_rows, head):
    rows = read_rows(f"{head}\nMonday,It broke.,1\nFriday,I love it.,9\n")
    assert rows == [head.splitlines()[0].split(","), ["Monday", "It broke.", "1"], ["Friday", "I love it.", "9"]]


@pytest.mark.parametrize("header", ["short_review,full_review", "What guests liked,What guests disliked"])
def test_find_header_accepts_names_with_keywords_above_text_columns(read_rows, header):
    assert read_rows(f"{header}\nThe view,It was noisy.\nNice staff,It was cold.\n")[0] == header.split(",")
