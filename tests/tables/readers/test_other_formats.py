import io
import zipfile

import pytest

from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from baobian.utils.errors import BaobianError


def create_zip(*part_names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in part_names:
            archive.writestr(name, "text\ngreat\n")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0", "an image"),
        (b"GIF89a\x01\0\x01\0", "an image"),
        (b"RIFF\x10\0\0\0WEBPVP8 ", "an image"),
        (b"\0\0\0\x18ftypheic", "an image"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "an image"),
        (b"\xef\xbb\xbf<?xml version='1.0'?>\n<!-- a > b -->\n<!DOCTYPE svg>\n<svg/>", "an image"),
        (b"\0\0\0\x18ftypmp42", "audio or video"),
        (create_zip("reviews.csv"), "an archive"),
        (create_zip(), "an archive"),
        (create_zip("[Content_Types].xml", "word/document.xml"), "a document"),
    ],
    ids=range(10),
)
def test_open_table_names_other_format_and_lists_accepted_formats(tmp_path, content, description):
    (path := tmp_path / "in.csv").write_bytes(content)
    with (
        pytest.raises(BaobianError, match=f"in.csv is {description}, not a table.*Excel, CSV"),
        open_table(path, ReadOptions()),
    ):
        pass


@pytest.mark.parametrize("first_name", ["BMW model", "GIF89a", "ID3", "RIFF"])
def test_open_table_reads_text_that_starts_like_a_signature(tmp_path, first_name):
    (path := tmp_path / "in.csv").write_text(f"{first_name},review\n1,great\n")
    with open_table(path, ReadOptions()) as table:
        assert table.columns == [first_name, "review"]
