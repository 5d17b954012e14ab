"""Recognition of files that are not tables, such as images, documents and archives."""

import io
import re
from zipfile import BadZipFile, ZipFile

from baobian.utils.errors import BaobianError

FORMAT_HINT = "Use an Excel, CSV, TSV, JSON, Parquet or plain text file."

_IMAGE, _ARCHIVE, _DOCUMENT = "an image", "an archive", "a document"
# A printable signature includes the binary fields after it, because a text file can start with the same letters.
_SIGNATURE_PATTERNS = {
    _IMAGE: re.compile(
        rb"\xff\xd8\xff|\x89PNG|GIF8[79]a(?=.{0,9}[\0-\x08])|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}"
        rb"|\0...ftyp(?:hei|mif|avif)",
        re.DOTALL,
    ),
    _DOCUMENT: re.compile(rb"%PDF-|\{\\rtf1"),
    _ARCHIVE: re.compile(rb"Rar!\x1a|7z\xbc\xaf|PK\x05\x06"),
    "a database": re.compile(rb"SQLite format 3\0"),
    "audio or video": re.compile(rb"\0...ftyp|RIFF....(?:WAVE|AVI )|ID3[\x02-\x04]\0|OggS\0", re.DOTALL),
}
_SVG_PATTERN = re.compile(r"\s*+(?:(?:<\?[^>]*+>|<!--(?>.*?-->)|<!doctype[^>]*+>)\s*+)*+<svg\b", re.I | re.S)
_DOCUMENT_PART_PREFIXES = ("word/", "ppt/")
_WORKBOOK_PART_PREFIXES = ("xl/", "_rels/", "[content_types].xml", "content.xml")


def check_signature(name: str, magic_bytes: bytes) -> None:
    """Raise `BaobianError` if `magic_bytes`, the start of the file `name`, identify another binary format."""
    for description, pattern in _SIGNATURE_PATTERNS.items():
        if pattern.match(magic_bytes):
            raise _create_format_error(name, description)


def check_not_svg(name: str, head: str) -> None:
    """Raise `BaobianError` if `head`, the start of the text file `name`, opens an SVG image."""
    if _SVG_PATTERN.match(head):
        raise _create_format_error(name, _IMAGE)


def check_zip_is_workbook(name: str, content: bytes) -> None:
    """Raise `BaobianError` if `content` is an intact zip archive that is not a workbook."""
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            part_names = [part.replace("\\", "/").lstrip("/").lower() for part in archive.namelist()]
    except BadZipFile:  # The workbook reader reports a truncated archive.
        return
    if any(part.startswith(_DOCUMENT_PART_PREFIXES) for part in part_names):
        raise _create_format_error(name, _DOCUMENT)
    if not any(part.startswith(_WORKBOOK_PART_PREFIXES) for part in part_names):
        raise _create_format_error(name, _ARCHIVE)


def _create_format_error(name: str, description: str) -> BaobianError:
    hint = f"Extract it first. {FORMAT_HINT}" if description == _ARCHIVE else FORMAT_HINT
    return BaobianError(f"{name} is {description}, not a table. {hint}")
