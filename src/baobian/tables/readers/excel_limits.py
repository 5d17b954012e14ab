"""Size checks that run before calamine allocates a sheet, since a failed allocation aborts the process."""

import io
import re
import struct
from typing import BinaryIO
from zipfile import ZipFile

from baobian.tables import limits
from baobian.utils.errors import BaobianError

# The BIFF8 Dimensions record, which has the row and column range of an xls sheet.
_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00(..\x00\x00..[\x00\x01]\x00.\x00.[\x00\x01])\x00\x00", re.DOTALL)


def read_workbook_bytes(name: str, stream: BinaryIO) -> bytes:
    """Return the content of a workbook that is safe to open. The sheets of an xlsx file are checked later.

    Args:
        name: File name, for messages.
        stream: An xlsx or xls file.

    Raises:
        BaobianError: If the file size, the uncompressed size or an xls file's cell count exceeds its limit.
    """
    buffer = io.BytesIO()  # A single bounded `read` would allocate the entire limit.
    while buffer.write(stream.read(limits.BLOCK_BYTES)):
        if buffer.tell() > limits.MAX_WORKBOOK_FILE_BYTES:
            raise BaobianError(f"{name} has over {limits.MAX_WORKBOOK_FILE_BYTES:,} bytes. Save it as CSV.")
    content = buffer.getvalue()
    if content.startswith(b"PK"):
        check_uncompressed_size(name, sum(part.file_size for part in ZipFile(buffer).infolist()))
    else:  # calamine loads every sheet of an xls file when it opens it.
        ranges = (struct.unpack("<IIHH", record) for record in _DIMENSIONS.findall(content))
        check_cell_count(name, sum(max(0, bottom - top) * max(0, right - left) for top, bottom, left, right in ranges))
    return content


def check_cell_count(name: str, cell_count: int) -> None:
    """Validate the total area of the sheets to load. calamine allocates each sheet's bounding rectangle.

    Raises:
        BaobianError: If `cell_count` exceeds `limits.MAX_WORKBOOK_CELLS`.
    """
    if cell_count > limits.MAX_WORKBOOK_CELLS:
        problem = f"The rows and columns of {name} span over {limits.MAX_WORKBOOK_CELLS:,} cells."
        raise BaobianError(f"{problem} Delete any stray cell far from the table, or save it as CSV.")


def check_uncompressed_size(name: str, byte_count: int) -> None:
    """Validate the size of an archive's parts, or of the strings that calamine copies into cells.

    Raises:
        BaobianError: If `byte_count` exceeds `limits.MAX_WORKBOOK_UNCOMPRESSED_BYTES`.
    """
    if byte_count > (max_bytes := limits.MAX_WORKBOOK_UNCOMPRESSED_BYTES):
        raise BaobianError(f"{name} unpacks to over {max_bytes:,} bytes. Save it as CSV.")
