"""Recognition of a workbook that baobian wrote and that no program has saved since."""

import hashlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

# The parts of a new workbook from `open_xlsx_writer`. Other programs write other parts, or another order.
_NEW_WORKBOOK_PARTS = [
    "[Content_Types].xml",
    "_rels/.rels",
    "xl/_rels/workbook.xml.rels",
    "xl/worksheets/sheet1.xml",
    "xl/workbook.xml",
    "xl/styles.xml",
    "xl/theme/theme1.xml",
    "docProps/core.xml",
    "docProps/app.xml",
]


def compute_signature(archive: ZipFile) -> bytes:
    """Return the archive comment of a labelled workbook: a digest of its parts' names, sizes and checksums."""
    parts = sorted((part.filename, part.file_size, part.CRC) for part in archive.infolist())
    return b"baobian predict " + hashlib.sha256(ascii(parts).encode()).hexdigest().encode()


def has_valid_signature(path: Path) -> bool:
    """Return whether `path` is a copy of a workbook with added columns, and none of its parts has changed."""
    try:
        with ZipFile(path) as archive:
            return archive.comment == compute_signature(archive)
    except BadZipFile, NotImplementedError:
        return False


def is_new_workbook(path: Path) -> bool:
    """Return whether `path` has the structure of a workbook that was written from another format."""
    try:
        with ZipFile(path) as archive:
            return not archive.comment and archive.namelist() == _NEW_WORKBOOK_PARTS
    except BadZipFile, NotImplementedError:
        return False
