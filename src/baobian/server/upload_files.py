"""The files of one upload, opened as tables within the server's limits. Only the worker process uses it."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from baobian.insight.report.builder import FileTables
from baobian.model.scoring import score_polarities
from baobian.server.limits import Limits
from baobian.server.multipart import UploadedFile
from baobian.server.uploads import create_limit_error
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_tables
from baobian.tables.readers.streams import COMPRESSION_SUFFIXES, DECOMPRESSION_ERRORS, open_decompressed
from baobian.tables.table import Rows, Table

_EXTENSION_PATTERN = re.compile(rf"(?:\.[a-z0-9]{{1,8}})?(?:{'|'.join(map(re.escape, COMPRESSION_SUFFIXES))})?\Z")


class UploadFiles:
    """Stores uploaded files under generated names, and opens them any number of times.

    Args:
        files: The name and content of each file.
        directory: An empty directory.
        limits: The limits on decompressed bytes, rows and cells, which apply to all files together.
    """

    def __init__(self, files: list[UploadedFile], directory: Path, limits: Limits) -> None:
        self._limits = limits
        # Only an alphanumeric extension of the client's file name becomes part of a path.
        self._files = {
            directory / f"uploaded-file-{index:02}{_EXTENSION_PATTERN.findall(file.name.lower())[0]}": file
            for index, file in enumerate(files)
        }

    def write_files(self) -> None:
        """Write the files to the directory.

        Raises:
            HttpError: If they decompress to more than the limit.
        """
        max_bytes, total_bytes = self._limits.unpacked_bytes, 0
        for path, file in self._files.items():
            total_bytes += _measure_decompressed_size(file.content, max_bytes - total_bytes)
            if total_bytes > max_bytes:
                raise create_limit_error(f"The file decompresses to over {max_bytes:,} bytes.")
            path.write_bytes(file.content)

    def restore_names(self, text: str) -> str:
        """Replace the generated file names in `text` with the client's."""
        names = {path.name: file.name for path, file in self._files.items()}
        return re.sub("|".join(map(re.escape, names)), lambda match: names[match[0]], text)

    @contextmanager
    def open_files(
        self, read_options: ReadOptions, sheets: list[str] | None, max_rows: int, keep_hidden: bool = False
    ) -> Iterator[list[FileTables]]:
        """Yield the client's name and the tables of each file.

        Args:
            read_options: Overrides for format and header detection.
            sheets: The sheets to read from each workbook; None reads those that hold reviews.
            max_rows: Total row count above which reading a table raises `HttpError`.
            keep_hidden: See `open_tables`.
        """
        with ExitStack() as stack:
            files: list[FileTables] = []
            for path, file in self._files.items():
                tables = {
                    table.sheet_name: table
                    for sheet in (dict.fromkeys(sheets) if sheets else [None])
                    for table in stack.enter_context(
                        open_tables(path, replace(read_options, sheet=sheet), score_polarities, keep_hidden)
                    )
                }
                for sheet_name, table in tables.items():
                    table.name = f"{file.name} [{sheet_name}]" if len(tables) > 1 else file.name
                files.append((file.name, list(tables.values())))
            _limit_rows([table for _, tables in files for table in tables], max_rows, self._limits.cells)
            yield files


def read_sheet_names(content: bytearray) -> list[str]:
    """Return the sheet names of a workbook, or an empty list for another format."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(content)).sheet_names
    except CalamineError:
        return []


def _measure_decompressed_size(content: bytearray, max_bytes: int) -> int:
    """Detect a decompression bomb early. One that misstates its size hits the memory or time limit instead."""
    # The table readers report corrupt archives with better messages.
    with suppress(zipfile.BadZipFile, *DECOMPRESSION_ERRORS, ValueError, NotImplementedError):
        if content.startswith(b"PK"):
            return sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if (source := open_decompressed(stream := io.BufferedReader(io.BytesIO(content)))) is not stream:
            return source.seek(max_bytes + 1)
    return 0


def _limit_rows(tables: list[Table], max_rows: int, max_cells: int) -> None:
    """Make `tables` raise as soon as their total row count or cell count exceeds its limit."""
    max_rows = min(max_rows, max_cells // max(len(table.columns) for table in tables))
    row_count = 0

    def iter_limited_batches(batches: Iterator[Rows]) -> Iterator[Rows]:
        nonlocal row_count
        for rows in batches:
            if (row_count := row_count + len(rows)) > max_rows:
                raise create_limit_error(f"A file with this many columns may have at most {max_rows:,} rows.")
            yield rows

    for table in tables:
        table.wrap_batches(iter_limited_batches)
