import pytest

from baobian.tables import limits
from baobian.utils.errors import BaobianError


def test_decode_stream_detects_gbk_after_ascii_blocks(read_rows, small_blocks):
    assert read_rows(("text\n" + "good\n" * 5000 + "质量太差了，不会再买\n").encode("gbk"))[-1] == [
        "质量太差了，不会再买"
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("It’s good, isn’t it", "gbk"),
        ("Nice café – I’d go again", "cp1252"),
        ("這個產品質量很好，推薦購買", "cp950"),
        ("😡😡😡", "utf-8"),
        ("[赞][赞][赞][赞]", "utf-8"),
        ("Too good♥️", "utf-8"),
        ("好！！！！！★★★★★", "gbk"),
    ],
)
def test_decode_stream_detects_encoding_of_short_text(read_rows, text, encoding):
    assert read_rows(f"{text}\n".encode(encoding) * 3, "a.txt")[1] == [text]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("质量很好，值得购买", "utf-8"),
        ("质量很好，值得购买", "utf-8-sig"),
        ("质量很好，值得购买", "utf-16"),
        ("质量很好，值得购买👍", "gb18030"),
        ("這個產品質量很好，推薦購買", "cp950"),
        ("It’s good", "cp1252"),
    ],
)
@pytest.mark.parametrize("ascii_row_count", [0, 60_000])
def test_decode_stream_detects_encoding_of_multi_block_file(read_rows, text, encoding, ascii_row_count):
    reviews = ["good"] * ascii_row_count + [f"{text} {index}" for index in range(20_000)]
    rows = read_rows("\n".join(reviews).encode(encoding), "a.txt")
    assert rows[1:] == [[review] for review in reviews]


def test_decode_stream_names_encoding_parameter_when_no_candidate_fits(read_rows):
    valid_line = "质量很好\n".encode("gbk")
    content = valid_line * 4 + b"\xff" + valid_line * 2
    with pytest.raises(BaobianError, match="Cannot detect the encoding") as error_info:
        read_rows(content, "a.txt")
    assert error_info.value.parameter_name == "encoding"
    with pytest.raises(BaobianError, match="Line 5 "):
        read_rows(content, "a.txt", encoding="gbk")


@pytest.mark.parametrize(
    ("text", "encoding", "line"),
    [
        ("质量很好", "utf-8", 5),
        ("质量很好", "utf-8", 3000),
        ("café", "utf-8", 5),
        ("café", "utf-8", 3000),
        ("质量很好", "gbk", 3000),
    ],
)
def test_decode_stream_reports_line_number_of_invalid_bytes(read_rows, small_blocks, text, encoding, line):
    valid_line = f"{text}\n".encode(encoding)
    with pytest.raises(BaobianError, match=f"Line {line:,} "):
        read_rows(valid_line * (line - 1) + b"\xff" + valid_line * 2, "a.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("start", ["", "a"])
def test_decode_stream_detects_encoding_when_first_line_exceeds_block(read_rows, small_blocks, encoding, start):
    review = start + "质量很好，值得购买。" * 2000
    assert read_rows(f"{review}\n太差了\n".encode(encoding), "reviews.txt") == [
        ["text"],
        [review],
        ["太差了"],
    ]


@pytest.mark.parametrize("padding", range(8176, 8188))
def test_decode_stream_detects_utf8_when_character_spans_block_boundary(read_rows, monkeypatch, padding):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 4096)
    texts = ["a" * padding, "é很好"]
    assert read_rows(f'["{texts[0]}","{texts[1]}"]', "a.json")[1:] == [[text] for text in texts]
