from compression import bz2, gzip, lzma, zstd

import pytest

from baobian.utils.errors import BaobianError

ROWS = [["id", "review", "stars"], ["1", "Good, fast", "5"], ["2", "Bad", "1"], ["3", "Slow", "2"]]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize("delimiter", ["|", "，"])
@pytest.mark.parametrize("header", [ROWS[0], ["工单", "心得", "星"]])
def test_read_delimited_detects_pipes_and_full_width_commas(read_rows, name, delimiter, header):
    rows = [header, *ROWS[1:]]
    assert read_rows("\n".join(map(delimiter.join, rows)), name) == rows


def test_read_delimited_keeps_full_width_commas_inside_review(read_rows):
    assert read_rows("序号，评论内容，评分\n1，很好用，推荐，5\n2，太差了，1\n")[1] == [
        "1",
        "很好用，推荐",
        "5",
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    "lines",
    [
        ["很好，推荐", "太差，退货", "还行，凑合"],
        ["内容，很空洞", "太差，退货"],
        ["Good | fast", "Bad | slow"],
    ],
)
def test_read_delimited_does_not_split_reviews_at_punctuation(read_rows, name, lines):
    assert read_rows("\n".join(lines), name) == [["text"], *([line] for line in lines)]


@pytest.mark.parametrize(("codec", "suffix"), [(gzip, "gz"), (zstd, "zst"), (lzma, "xz"), (bz2, "bz2")])
def test_open_table_decompresses_and_rejects_truncated_data(read_rows, codec, suffix):
    content = codec.compress("\n".join(map("\t".join, ROWS)).encode())
    assert read_rows(content, f"a.tsv.{suffix}") == read_rows(content, "a.csv") == ROWS
    with pytest.raises(BaobianError, match="truncated or corrupt"):
        read_rows(content[:-9], f"a.tsv.{suffix}")


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "lines",
    [
        ["id,review,stars", '1,"Great TV,5', "2,Awful,1", '3,Small at 32",2', "4,Fine,4"],
        ["review,label", '"Great TV,positive', 'Small at 32",negative'],
        ["stars,review", '5,"Great TV', "1,Awful", '4,Fine at 32"'],
    ],
)
def test_read_delimited_splits_rows_that_stray_quotes_merge(read_rows, lines, line_break):
    assert read_rows(line_break.join(lines)) == [line.split(",") for line in lines]


@pytest.mark.parametrize(
    "content",
    [
        'id,review,stars\n1,"Good, fast\nCheap, light",5\n',
        'stars,review\n5,"优点\n1,外观好\n2,速度快"\n',
        'user,review\nann,"Good\nfast, light\ncheap, small"\n',
    ],
)
def test_read_delimited_keeps_multi_line_review_in_one_cell(read_rows, content):
    assert len(read_rows(content)) == 2


def test_read_delimited_raises_with_line_when_quote_is_ambiguous(read_rows):
    content = 'user,review\nzoe,Fine\nann,"Great TV\nbob,Awful\ncat,Small at 32"\n'
    with pytest.raises(BaobianError, match="quote on line 3 "):
        read_rows(content)
    assert len(read_rows(content, delimiter=",")) == 3
