"""Readers that open a file of any supported format as a `Table`."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from baobian.tables.options import ReadOptions
from baobian.tables.readers.delimited import read_delimited
from baobian.tables.readers.encoding import decode_stream
from baobian.tables.readers.json import read_json, starts_with_json
from baobian.tables.readers.other_formats import FORMAT_HINT, check_not_svg, check_signature
from baobian.tables.readers.streams import align_to_lines, strip_compression_suffix
from baobian.tables.reviews import PolarityScorer
from baobian.tables.table import Table
from baobian.utils.errors import BaobianError
from baobian.utils.extras import require_extra

_WORKBOOK_MAGIC_BYTES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
_PARQUET_MAGIC_BYTES = b"PAR1\x15"
_MARKUP_PATTERN = re.compile(r"\s*<(?:\?xml|!doctype|html|table|meta)\b", re.IGNORECASE)


@contextmanager
def open_table(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Like `open_tables`, for a file with a single table. Several review sheets are an error."""
    with open_tables(path, options) as tables:
        if len(tables) > 1:
            raise BaobianError(f"{path.name} has several sheets with reviews. Pass {{parameter}}.", "sheet")
        yield tables[0]


@contextmanager
def open_tables(
    path: Path, options: ReadOptions, scorer: PolarityScorer | None = None, keep_hidden: bool = False
) -> Iterator[list[Table]]:
    """Open a file. The content determines the format, because exports often have the wrong extension.

    Args:
        path: The file, or "-" for standard input.
        options: Overrides for format and header detection.
        scorer: Recognizes the sheets that hold reviews, where column names do not.
        keep_hidden: Whether a sheet's hidden columns keep their names and values. Otherwise these are "".

    Yields:
        One table per sheet that holds reviews, or the only table of another format. Their rows are
        readable until the context exits.

    Raises:
        BaobianError: If the file is absent, empty, corrupt, over a limit or in an unsupported format.
    """
    name = "standard input" if str(path) == "-" else path.name
    with _open_binary_stream(path) as stream:
        magic_bytes = stream.peek(16)
        check_signature(name, magic_bytes)
        if magic_bytes.startswith(_PARQUET_MAGIC_BYTES):
            require_extra("pyarrow", "parquet", "Reading Parquet")
            from baobian.tables.readers.parquet import open_parquet

            with open_parquet(name, stream) as table:
                yield [table]
        elif magic_bytes.startswith(_WORKBOOK_MAGIC_BYTES):
            from baobian.tables.readers.excel import read_workbook

            yield read_workbook(name, stream, options, scorer, keep_hidden)
        else:
            suffix = strip_compression_suffix(path).suffix.lower()
            yield [_read_text_table(name, suffix, decode_stream(name, stream, options.encoding), options)]


@contextmanager
def _open_binary_stream(path: Path) -> Iterator[io.BufferedReader]:
    if str(path) == "-":
        stdin_buffer: Any = sys.stdin.buffer
        stream = io.BufferedReader(stdin_buffer)
        try:
            yield stream
        finally:
            stream.detach()  # Otherwise the wrapper closes standard input when it is collected.
        return
    if path.is_dir():
        raise BaobianError(f"{path} is a directory. Pass the path of a file in it.")
    if not path.exists():
        raise BaobianError(f"There is no file {path}. Check the path.")
    with path.open("rb") as file:
        yield file


def _read_text_table(name: str, suffix: str, blocks: Iterator[str], options: ReadOptions) -> Table:
    head = next(blocks)
    if not head:
        raise BaobianError(f"{name} is empty. Check the export.")
    if head.count("\0") > 2 + len(head) // 5:
        message = f"{name} is not text. {FORMAT_HINT} For UTF-16, set {{parameter}} to utf-16-le."
        raise BaobianError(message, "encoding")
    check_not_svg(name, head)
    if _MARKUP_PATTERN.match(head):
        raise BaobianError(f"{name} is a web page or XML. Open it in Excel and save it as xlsx or CSV.")
    blocks = chain([head], blocks)
    if options.delimiter is None and (suffix in (".json", ".jsonl", ".ndjson") or starts_with_json(head)):
        return read_json(name, suffix, head, blocks)
    return read_delimited(name, suffix, align_to_lines(name, blocks), options)
