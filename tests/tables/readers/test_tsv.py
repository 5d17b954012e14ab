import pytest


@pytest.mark.parametrize("text_first", [True, False])
def test_tsv_reader_keeps_unnecessary_quotes_as_text(read_rows, text_first):
    texts = ['"Great" it is not', '"Never closed', "plain", 'ends with 5"', '"Wow"', 'a "b" c', '"Last']
    table = [["text", "label"], *([text, "x"] for text in texts)]
    table = table if text_first else [row[::-1] for row in table]
    assert read_rows("".join("\t".join(row) + "\n" for row in table), "a.tsv") == table


def test_tsv_reader_unquotes_csv_style_cells(read_rows):
    assert read_rows('label\ttext\nx\t"a\nb ""c"""\ny\td\n', "a.tsv")[1:] == [["x", 'a\nb "c"'], ["y", "d"]]
    assert read_rows('"label"\t"text"\n"x"\t"a"\n', "a.tsv")[1:] == [["x", "a"]]
