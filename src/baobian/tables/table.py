"""The `Table` type that every reader returns, and conversion of cells to strings."""

import json
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from baobian.tables import limits
from baobian.utils.array_types import Float64Array, Int64Array
from baobian.utils.errors import BaobianError

# Text files yield strings. JSON adds numbers, booleans, None, lists and dicts; workbooks add dates and times.
type Cell = Any
type Row = list[Cell]
type Rows = Sequence[Row]
# Values of a column that a writer appends to the rows. "", NaN and a negative integer are blank cells.
type OutputColumn = list[str] | Float64Array | Int64Array

_encode_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class JsonNumber(str):
    """The source text of a JSON number. A float would drop the zero of 1.10 and round long fractions."""


class NestedIndex(int):
    """The key in `Table.fields` of a value inside a column of objects. It exceeds every column index."""

    column_index: int
    path: tuple[str, ...]


class ColumnarRows(Sequence[Row]):
    """A sequence of rows with column-major storage."""

    @abstractmethod
    def get_column(self, column_index: int) -> list[Cell]:
        """Return the cells of one column without materializing the others."""

    def get_sample(self, row_count: int) -> Rows:
        """Return the first `row_count` rows for column detection, which reads every column."""
        return self[:row_count]


class Table:
    """Column names and a single-pass stream of data rows. The first batch is read on construction.

    Args:
        name: Name of the source, for messages.
        columns: Column names.
        batches: Batches of rows. Every row has one cell per column.

    Attributes:
        sample_rows: Up to `limits.SAMPLE_ROWS` rows of the first batch.
        hidden_columns: Indices of the columns that are hidden in a worksheet.
        sheet_name: Name of the worksheet, or None for another format.

    Raises:
        BaobianError: If `columns` is empty or longer than `limits.MAX_COLUMNS`.
    """

    sheet_name: str | None = None

    def __init__(self, name: str, columns: list[str], batches: Iterator[Rows]) -> None:
        check_column_count(name, len(columns))
        first_batch = next(batches, [])
        self.name = name
        self.columns = columns
        self.sample_rows = (
            first_batch.get_sample(limits.SAMPLE_ROWS)
            if isinstance(first_batch, ColumnarRows)
            else first_batch[: limits.SAMPLE_ROWS]
        )
        self.hidden_columns: frozenset[int] = frozenset()
        self._batches: Iterator[Rows] | None = chain([first_batch] if first_batch else [], batches)

    @cached_property
    def fields(self) -> dict[int, str]:
        """The name of each column, then the dotted path of each nested value in the sample, by index."""
        fields = dict(enumerate(self.columns))
        for column_index, name in enumerate(self.columns):
            for path in _find_leaf_paths(get_column_cells(self.sample_rows, column_index)):
                if len(fields) < limits.MAX_COLUMNS:
                    index = NestedIndex(len(fields))
                    index.column_index, index.path = column_index, path
                    fields[index] = ".".join([name, *map(str, path)])
        return fields

    @property
    def visible_fields(self) -> dict[int, str]:
        """The `fields` to detect among: neither hidden nor a column that holds only objects."""
        parent_indices = {index.column_index for index in self.fields if isinstance(index, NestedIndex)}
        excluded = self.hidden_columns.union(
            index
            for index in parent_indices
            if all(cell is None or type(cell) is dict for cell in get_column_cells(self.sample_rows, index))
        )
        return {index: name for index, name in self.fields.items() if index not in excluded}

    def iter_batches(self) -> Iterator[Rows]:
        """Return an iterator over all rows, in order, in batches of bounded size.

        Raises:
            RuntimeError: If called a second time.
        """
        batches, self._batches = self._batches, None
        if batches is None:
            raise RuntimeError(f"The rows of {self.name} were already read.")
        return batches

    def wrap_batches(self, wrapper: Callable[[Iterator[Rows]], Iterator[Rows]]) -> None:
        """Replace the iterator of `iter_batches` by the result of calling `wrapper` on it."""
        self._batches = wrapper(self.iter_batches())


def _find_leaf_paths(cells: list[Cell]) -> list[tuple[str, ...]]:
    """Return the key sequences that lead from the dicts among `cells` to values that are not dicts."""
    values_by_key: dict[str, list[Cell]] = {}
    for cell in cells if dict in set(map(type, cells)) else ():
        for key, value in cell.items() if type(cell) is dict else ():
            values_by_key.setdefault(key, []).append(value)
    return [(key, *path) for key, values in values_by_key.items() for path in _find_leaf_paths(values) or [()]]


def check_column_count(name: str, column_count: int) -> None:
    """Validate the column count of the table called `name`.

    Raises:
        BaobianError: If `column_count` is 0 or exceeds `limits.MAX_COLUMNS`.
    """
    if not column_count:
        raise BaobianError(f"{name} is empty. Check the export.")
    if column_count > limits.MAX_COLUMNS:
        raise BaobianError(f"{name} has over {limits.MAX_COLUMNS:,} columns. Export only the required ones.")


def get_column_cells(rows: Rows, column_index: int) -> list[Cell]:
    """Return the cells of one column of `rows` as a new list. `column_index` is a key of `Table.fields`."""
    if isinstance(column_index, NestedIndex):
        cells = get_column_cells(rows, column_index.column_index)
        for key in column_index.path:
            cells = [cell.get(key) if isinstance(cell, dict) else None for cell in cells]
        return cells
    if isinstance(rows, ColumnarRows):
        return list(rows.get_column(column_index))
    return [row[column_index] for row in rows]


def get_column_strings(rows: Rows, column_index: int) -> list[str]:
    """Return the cells of one column of `rows`, converted by `format_cell`, as a new list."""
    cells = get_column_cells(rows, column_index)
    return cells if set(map(type, cells)) <= {str} else list(map(format_cell, cells))


def format_cell(cell: Cell) -> str:
    """Return `cell` as a string: "" for None and NaN, and JSON for booleans, lists and dicts."""
    if cell is None or cell != cell:
        return ""
    return format_cell_as_json(cell) if isinstance(cell, bool | list | dict) else str(cell)


def format_cell_as_json(cell: Cell) -> str:
    """Serialize `cell` as standard JSON: NaN becomes null, and an infinity becomes a string."""
    if isinstance(cell, JsonNumber):
        return str(cell)
    if isinstance(cell, float) and not math.isfinite(cell):
        return "null" if cell != cell else f'"{cell}"'
    if isinstance(cell, list | tuple):
        return f"[{', '.join(map(format_cell_as_json, cell))}]"
    if isinstance(cell, dict):
        members = (f"{_encode_json(key)}: {format_cell_as_json(value)}" for key, value in cell.items())
        return f"{{{', '.join(members)}}}"
    return _encode_json(cell)


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quote_value(text: str) -> str:
    """Return the `repr` of `text`, truncated to 40 characters for use in a message."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def convert_output_cells(column: OutputColumn) -> Sequence[str | float | None]:
    """Return the values of `column`, with floats rounded to four decimals and None for a blank number."""
    if isinstance(column, list):
        return column
    if column.dtype.kind == "i":
        return [None if value < 0 else value for value in column.tolist()]
    return [value if value == value else None for value in column.astype(float).round(4).tolist()]
