"""Recognition of a table file that an earlier run wrote."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from baobian.tables.detection.column_names import DUPLICATE_SUFFIX
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from baobian.tables.table import Table
from baobian.tables.xlsx.signature import is_new_workbook
from baobian.utils.logging import suppress_logging
from baobian.utils.outputs import OutputKind

_DELIMITERS = {"": ",", ".csv": ",", ".tsv": "tab"}


def match_tables(path: Path, predicate: Callable[[Table], bool], known_column: str) -> bool:
    """Return whether `predicate` holds for the table in `path`. A workbook must be as baobian wrote it.

    Args:
        path: An existing file, whose extension is one that the table writer supports.
        predicate: Tests one table, and may consume its rows.
        known_column: A column name that identifies the header row.

    Raises:
        BaobianError: If the file cannot be read as a table.
    """
    suffix = path.suffix.lower()
    options = ReadOptions(text_column=known_column, delimiter=_DELIMITERS.get(suffix))
    if suffix == ".xlsx" and not is_new_workbook(path):
        return False
    with suppress_logging(), open_table(path.absolute(), options) as table:
        return predicate(table)


def create_table_kind(description: str, added_columns: Sequence[str]) -> OutputKind:
    """Return the kind of the tables whose last columns are `added_columns`."""
    patterns = [re.escape(name) + DUPLICATE_SUFFIX for name in added_columns]

    def has_added_columns(table: Table) -> bool:
        names = table.columns[-len(patterns) :]
        return len(names) == len(patterns) and all(map(re.fullmatch, patterns, names, strict=True))

    matcher = partial(match_tables, predicate=has_added_columns, known_column=added_columns[0])
    return OutputKind(description, matcher)
