"""Writing all tables of one input file, with added columns, to one output."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from baobian.tables.sheets import SheetUnion, make_names_unique
from baobian.tables.table import OutputColumn, Rows, Table
from baobian.tables.writers import TableWriter, open_writer
from baobian.utils.files import open_atomic_writer
from baobian.utils.logging import log_info

type TableWriters = Iterator[tuple[Table, TableWriter]]


@contextmanager
def open_table_writers(
    path: Path | None, tables: Sequence[Table], added_names: list[str], escape_formulas: bool = True
) -> Iterator[TableWriters]:
    """Open the output of one input file. It is created only if the context exits without an error.

    From xlsx to xlsx, the output is the same workbook with added columns. Otherwise it is a `SheetUnion`.

    Args:
        path: See `open_writer`.
        tables: The result of `open_tables` with `keep_hidden`.
        added_names: See `open_writer`.
        escape_formulas: See `open_writer`.

    Yields:
        An iterator over the tables and their writers, which the caller exhausts. A writer accepts the
        batches of its table, in order, until the iterator advances.

    Raises:
        BaobianError: If `path` is invalid, or a table exceeds a limit of the format.
    """
    if path and path.suffix.lower() == ".xlsx" and tables[0].sheet_name is not None:
        from baobian.tables.readers.excel_sheet import SheetTable
        from baobian.tables.writers.excel_copy import WorkbookCopier

        sheets = [table for table in tables if isinstance(table, SheetTable)]
        if sheets and (package := sheets[0].package) and package.is_xlsx():
            copier = WorkbookCopier(package, {sheet: make_names_unique(added_names, sheet.columns) for sheet in sheets})
            with open_atomic_writer(path) as stream, closing(copier.iter_writers(stream)) as writers:
                yield writers
            return
        log_info(f"{path.name} gets only the values. To keep formats and other sheets, save the input as xlsx.")
    union = SheetUnion(tables, keep_hidden=True)
    with open_writer(path, union.columns, added_names, escape_formulas, union.hidden_columns) as writer:
        yield ((table, _AligningWriter(writer, union, table)) for table in tables)


@dataclass
class _AligningWriter:
    writer: TableWriter
    union: SheetUnion
    table: Table

    def write_rows(self, rows: Rows, added_columns: Sequence[OutputColumn]) -> None:
        self.writer.write_rows(self.union.align_rows(self.table, rows), added_columns)
