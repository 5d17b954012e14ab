"""Alignment of the tables of several sheets, for outputs that hold a single table."""

from collections import Counter
from collections.abc import Sequence

from baobian.tables.table import Rows, Table, check_column_count
from baobian.utils.logging import log_info


class SheetUnion:
    """The union of the columns of several tables, matched by name, followed by a column of sheet names.

    A single table keeps its columns and gets no `sheet` column.

    Args:
        tables: The result of `open_tables`.
        keep_hidden: Whether to include hidden columns.

    Attributes:
        columns: The column names, in order of first occurrence.
        hidden_columns: Indices in `columns` of the columns that are hidden in any table.

    Raises:
        BaobianError: If there are too many columns.
    """

    def __init__(self, tables: Sequence[Table], keep_hidden: bool) -> None:
        self._is_identity = len(tables) == 1 and (keep_hidden or not tables[0].hidden_columns)
        self._has_sheet_column = len(tables) > 1
        names: dict[tuple[str, int], str] = {}  # By normalized name and occurrence in its table.
        self._indices: dict[Table, dict[tuple[str, int], int]] = {table: {} for table in tables}
        for table, indices in self._indices.items():
            occurrences: Counter[str] = Counter()
            for index, name in enumerate(table.columns):
                if keep_hidden or index not in table.hidden_columns:
                    normalized_name = name.strip().casefold()
                    occurrences[normalized_name] += 1
                    key = normalized_name, occurrences[normalized_name]
                    names.setdefault(key, name)
                    indices[key] = index
        self._keys, self.columns = list(names), list(names.values())
        hidden_keys = {
            key for table in tables for key, index in self._indices[table].items() if index in table.hidden_columns
        }
        self.hidden_columns = [index for index, key in enumerate(self._keys) if key in hidden_keys]
        if self._has_sheet_column:
            self.columns += make_names_unique(["sheet"], self.columns)
            check_column_count(tables[0].name, len(self.columns))

    def align_rows(self, table: Table, rows: Rows) -> Rows:
        """Return the `rows` of `table` with one cell per element of `columns`. An absent cell is ""."""
        if self._is_identity:
            return rows
        indices = list(map(self._indices[table].get, self._keys))
        suffix = [table.sheet_name] if self._has_sheet_column else []
        return [["" if index is None else row[index] for index in indices] + suffix for row in rows]


def make_names_unique(names: list[str], existing_names: list[str]) -> list[str]:
    """Add numeric suffixes so that `names` differ, ignoring case, from each other and `existing_names`."""
    used_keys = {name.strip().casefold() for name in existing_names}
    unique_names = []
    collision_counts: Counter[str] = Counter()
    for name in names:
        unique_name = name
        while unique_name.strip().casefold() in used_keys:
            collision_counts[name] += 1
            unique_name = f"{name}_{collision_counts[name] + 1}"
        if unique_name != name:
            log_info(f"There is already a column {name!r}, so the new one is {unique_name!r}.")
        used_keys.add(unique_name.strip().casefold())
        unique_names.append(unique_name)
    return unique_names
