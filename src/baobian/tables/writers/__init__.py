"""Writers that append columns to a table and save it as CSV, TSV, JSON Lines, xlsx or Parquet."""

import codecs
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from baobian.tables.sheets import make_names_unique
from baobian.tables.table import OutputColumn, Rows
from baobian.tables.writers.text import JsonLinesWriter, open_delimited_writer
from baobian.utils.errors import BaobianError
from baobian.utils.extras import require_extra
from baobian.utils.files import open_atomic_writer

OUTPUT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet")


class TableWriter(Protocol):
    """The interface of the writers that `open_writer` yields."""

    def write_rows(self, rows: Rows, added_columns: Sequence[OutputColumn]) -> None:
        """Write a batch of rows.

        Args:
            rows: Rows of the input table.
            added_columns: For each appended column, one value per row.
        """


def check_output_format(path: Path) -> None:
    """Validate the extension of an output table. A path without one is written as CSV.

    Raises:
        BaobianError: If the extension is unsupported, or requires an extra that is not installed.
    """
    if path.suffix.lower() not in ("", *OUTPUT_SUFFIXES):
        raise BaobianError(f"Cannot write a {path.suffix} file. Use .csv, .tsv, .jsonl, .xlsx or .parquet.")
    if path.suffix.lower() == ".parquet":
        require_extra("pyarrow", "parquet", "Writing Parquet")


@contextmanager
def open_writer(
    path: Path | None,
    columns: list[str],
    added_names: list[str],
    escape_formulas: bool = True,
    hidden_columns: Sequence[int] = (),
) -> Iterator[TableWriter]:
    """Open a table writer. The file is created or replaced only if the context exits without an error.

    Args:
        path: The output file, whose extension selects the format, or None for CSV on standard output.
        columns: Column names of the input table.
        added_names: Names of the appended columns. A name that is already in use gets a numeric suffix.
        escape_formulas: In CSV and TSV, prefix `'` to text that a spreadsheet would evaluate.
        hidden_columns: In xlsx, the indices of the columns to hide.

    Raises:
        BaobianError: If `path` is invalid, or the table exceeds a limit of the format.
    """
    header = columns + make_names_unique(added_names, columns)
    if path is None:
        sys.stdout.flush()
        with open_delimited_writer(sys.stdout.buffer, header, ",", "\n", escape_formulas) as stdout_writer:
            yield stdout_writer
        sys.stdout.buffer.flush()
        return
    check_output_format(path)
    with open_atomic_writer(path) as stream:
        writer_context: AbstractContextManager[TableWriter]
        match path.suffix.lower():
            case ".xlsx":
                from baobian.tables.writers.excel import open_xlsx_writer

                writer_context = open_xlsx_writer(stream, header, hidden_columns)
            case ".parquet":
                from baobian.tables.writers.parquet import open_parquet_writer

                writer_context = open_parquet_writer(stream, _rename_duplicates(header), len(columns))
            case ".jsonl" | ".ndjson":
                writer_context = nullcontext(JsonLinesWriter(stream, _rename_duplicates(header)))
            case ".tsv":
                writer_context = open_delimited_writer(stream, header, "\t", "\n", escape_formulas)
            case _:
                stream.write(codecs.BOM_UTF8)  # Without it, Excel decodes the file with the system code page.
                writer_context = open_delimited_writer(stream, header, ",", "\r\n", escape_formulas)
        with writer_context as writer:
            yield writer


def _rename_duplicates(header: list[str]) -> list[str]:
    """Rename each repeated name after its first occurrence, for formats that require unique names."""
    first_indices = {name: index for index, name in reversed(list(enumerate(header)))}
    duplicates = [name for index, name in enumerate(header) if first_indices[name] != index]
    new_names = iter(make_names_unique(duplicates, header))
    return [name if first_indices[name] == index else next(new_names) for index, name in enumerate(header)]
