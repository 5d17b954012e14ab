"""The hidden columns of an xls file, which calamine does not expose."""

import io
import re
import struct

# A BIFF8 ColInfo record with a width of zero or with the hidden flag, which is the lowest bit.
_HIDDEN_COLUMN_RECORD = re.compile(
    rb"\x7d\x00\x0c\x00.\x00.[\x00\x01](?:\x00\x00|....[\x01\x03\x05\x07\x09\x0b\x0d\x0f])", re.DOTALL
)


def find_hidden_columns(content: bytes, sheet_name: str) -> set[int]:
    """Return the 1-based numbers of the hidden columns of a sheet in the xls file `content`.

    Raises:
        ValueError: If the file is corrupt.
    """
    if not _HIDDEN_COLUMN_RECORD.search(content):  # xlrd parses every cell of the sheet, in Python.
        return set()
    import xlrd

    try:
        with xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        ) as workbook:
            columns = workbook.sheet_by_name(sheet_name).colinfo_map
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, AssertionError) as error:
        raise ValueError(error) from None
    return {index + 1 for index, column in columns.items() if column.hidden or not column.width}
