import gzip
import io
import sys
from pathlib import Path

import pytest

from baobian.tables import limits
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from baobian.utils.errors import BaobianError

HEADER = "id,评论内容,stars\n"
BODY = '007,"物流很快,包装完整",5\n008,"质量太差了\n不会再买",1\n009,NA,3\n'
CLEAN_CSV = HEADER + BODY
EXPECTED_ROWS = [
    ["id", "评论内容", "stars"],
    ["007", "物流很快,包装完整", "5"],
    ["008", "质量太差了\n不会再买", "1"],
    ["009", "NA", "3"],
]


def replace_delimiter(delimiter):
    return CLEAN_CSV.replace(",", delimiter).replace(f"快{delimiter}", "快,")


FORMAT_VARIANTS = {
    "clean": CLEAN_CSV,
    "bom": CLEAN_CSV.encode("utf-8-sig"),
    "gbk": CLEAN_CSV.encode("gbk"),
    "utf-16": CLEAN_CSV.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN_CSV).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN_CSV.encode("gbk")),
    "semicolons": replace_delimiter(";"),
    "tabs": replace_delimiter("\t"),
    "spaces": 'id, 评论内容, stars\n007, "物流很快,包装完整", 5\n008, "质量太差了\n不会再买", 1\n009, NA, 3',
    "sep line": "sep=|\n" + replace_delimiter("|"),
    "crlf": CLEAN_CSV.replace("\n", "\r\n").replace("了\r", "了"),
    "cr": CLEAN_CSV.replace("\n", "\r").replace("了\r", "了\n"),
    "title": "京东评论导出\n\n" + CLEAN_CSV,
    "title that is a column name": "Reviews,,\n" + CLEAN_CSV,
    "export details": "Shop,Acme\nExported,2024-01-05\n" + CLEAN_CSV,
    "blank rows": "\n" + HEADER + "\n,,\n   \n" + BODY + "\n\n",
    "repeated header": CLEAN_CSV.replace("009", '\ufeff"id","评论内容","stars"\n009'),
    "repeated title": "导出\n" + CLEAN_CSV.replace("009", f"导出\n{HEADER}009"),
    "totals": CLEAN_CSV + "合计,,9\n",
    "totals in the text column": CLEAN_CSV + ",Grand Total:,3.0\n",
    "row count": CLEAN_CSV + "共 3 条记录\n",
    "trailing delimiters": CLEAN_CSV.replace("3\n", "3,,\n"),
}


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_open_table_reads_format_variant_like_clean_csv(read_rows, variant):
    assert read_rows(FORMAT_VARIANTS[variant]) == EXPECTED_ROWS


def test_open_table_logs_encoding_and_skipped_row_counts(read_rows, info_log):
    read_rows(("导出\n" + CLEAN_CSV + "\n" + CLEAN_CSV + "合计,,18\n").encode("gbk"))
    for fragment in ["GB18030", "1 title row", "1 blank row", "1 repeated header", "1 totals row"]:
        assert fragment in info_log.text


def test_single_column_csv_keeps_commas_and_quoted_empty_cells(read_rows):
    assert read_rows('review\ngood,cheap\n""\n\n"a\nb"\n') == [["review"], ["good,cheap"], [""], ["a\nb"]]


def test_plain_text_keeps_quotes_and_unicode_line_breaks(read_rows):
    assert read_rows('"Good\n\na\u2028b\x0cc\n', "a.txt") == [["text"], ['"Good'], ["a\u2028b\x0cc"]]


def test_txt_file_with_tab_on_every_line_is_read_as_tsv(read_rows):
    assert read_rows("1\t很好\n0\t太差\n", "a.txt")[1:] == [["1", "很好"], ["0", "太差"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN_CSV + '010,"never closed,1\n011,fine,2\n', "line 6 .* unclosed quote"),
        (CLEAN_CSV + '010,"never closed,1\n011,"fine",2\n', "line 6 .* quote"),
        (CLEAN_CSV + "010,good, but dear,1\n", "Line 6 .* 4 cells"),
        (gzip.compress(CLEAN_CSV.encode())[:-6], "truncated or corrupt at about line 6"),
        (b"", "empty"),
        ("\n,,\n", "empty"),
        (CLEAN_CSV.encode("utf-16-le"), "`encoding`"),
        ("<html><table>", "web page"),
        (b"%PDF-1.7", "a document, not a table"),
        ("text" + "," * limits.MAX_COLUMNS, "columns"),
    ],
    ids=lambda value: ascii(value)[-20:],
)
def test_open_table_raises_with_cause_for_invalid_file(read_rows, content, message):
    with pytest.raises(BaobianError, match=message):
        read_rows(content)


@pytest.mark.parametrize("row", ["a" * 9000, '"' + "a\n" * 9000, '"a\n",' * 9000], ids=["line", "cell", "row"])
def test_open_table_rejects_row_over_character_limit(read_rows, small_blocks, monkeypatch, row):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 2000)
    with pytest.raises(BaobianError, match=r"ine 2 .* over 2,000 characters"):
        read_rows("text,label\n" + row)


@pytest.mark.parametrize(
    "options", [{"encoding": "klingon"}, {"encoding": "base64"}, {"encoding": "utf7"}, {"delimiter": "ab"}]
)
def test_open_table_names_invalid_option_value(read_rows, options):
    with pytest.raises(BaobianError, match=next(iter(options.values()))):
        read_rows(CLEAN_CSV, **options)


def test_read_options_override_detected_encoding_and_delimiter(read_rows):
    assert read_rows(replace_delimiter("|").encode("utf-16-le"), delimiter="|", encoding="utf-16-le") == EXPECTED_ROWS
    assert read_rows("a,1\nb,2\nc,3\n", delimiter="none")[1] == ["a,1"]


def test_open_table_rejects_missing_file_and_directory(tmp_path):
    for path, message in [(tmp_path / "no.csv", "no file"), (tmp_path, "directory")]:
        with pytest.raises(BaobianError, match=message), open_table(path, ReadOptions()):
            pass


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (CLEAN_CSV, EXPECTED_ROWS[1]),
        ("Good,fast\nBad,slow\nFine,late\n", ["Good,fast"]),
        ('{"text": "好", "id": 1}\n{"text": "差"}\n', ["好", 1]),
    ],
)
def test_open_table_reads_standard_input_without_closing_it(monkeypatch, content, first):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    with open_table(Path("-"), ReadOptions()) as table:
        assert next(table.iter_batches())[0] == first
    assert not sys.stdin.closed


def test_open_table_streams_input_in_bounded_batches(monkeypatch, small_blocks):
    source = io.BytesIO(b"text,label\n" + b"a good thing,1\n" * 20_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(source))
    with open_table(Path("-"), ReadOptions()) as table:
        # BufferedReader reads ahead by one buffer, whatever the block size.
        assert source.tell() <= io.DEFAULT_BUFFER_SIZE + 20_000 < len(source.getvalue())
        sizes = list(map(len, table.iter_batches()))
    assert sum(sizes) == 20_000
    assert max(sizes) < 1000
