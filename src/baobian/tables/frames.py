"""Reading and extending pandas, Polars and Arrow tables. A library is used only if the caller imported it.

Narwhals is not used: it rejects duplicate column names, and cannot build a nullable pandas integer column.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from baobian.tables.table import Cell, ColumnarRows, Row, Rows, Table
from baobian.utils.array_types import AnyArray
from baobian.utils.errors import BaobianError

_FRAME_NAME = "The frame"
_BATCH_ROW_COUNT = 1 << 16
_FRAME_CLASSES = {"pandas": ["DataFrame"], "polars": ["DataFrame"], "pyarrow": ["Table", "RecordBatch"]}


class FrameColumn(NamedTuple):
    """A column to append to a frame.

    Attributes:
        values: A list with None for a missing value, or an array with NaN or a negative integer.
        value_type: `str`, `int`, `float` or `bool`.
    """

    values: list[Any] | AnyArray
    value_type: type


class _FrameRows(ColumnarRows):
    """A range of a frame's rows. `read_column` converts a slice of one column to cells."""

    def __init__(self, read_column: Callable[[int, slice], list[Cell]], column_count: int, rows: range) -> None:
        self._read_column, self._column_count, self._rows = read_column, column_count, rows
        self._column_cache: dict[int, list[Cell]] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def get_column(self, column_index: int) -> list[Cell]:
        if column_index not in self._column_cache:
            rows = slice(self._rows.start, self._rows.stop, self._rows.step)
            self._column_cache[column_index] = self._read_column(column_index, rows)
        return self._column_cache[column_index]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _FrameRows(self._read_column, self._column_count, self._rows[index])
        return [self.get_column(column_index)[index] for column_index in range(self._column_count)]

    def __iter__(self) -> Iterator[Row]:
        return map(list, zip(*map(self.get_column, range(self._column_count)), strict=True))


def is_frame(value: Any) -> bool:
    """Return whether `value` is a pandas or Polars DataFrame, or an Arrow Table or RecordBatch."""
    return _get_library_name(value) is not None


def convert_frame_to_table(frame: Any) -> Table:
    """Return a view of `frame` that converts a column to Python objects only when it is read.

    The named or datetime levels of a pandas index follow the columns.

    Raises:
        BaobianError: If `frame` is not a frame, or has no column or too many.
    """
    library_name = _get_library_name(frame)
    if library_name == "pyarrow":
        from baobian.tables.readers.parquet import ArrowRows

        arrow_table = sys.modules["pyarrow"].table(frame)
        chunks = (arrow_table.slice(start, _BATCH_ROW_COUNT) for start in range(0, len(frame), _BATCH_ROW_COUNT))
        # `combine_chunks` gives column detection a full sample even if the first chunk is small or empty.
        batches = (batch for chunk in chunks for batch in chunk.combine_chunks().to_batches())
        return Table(_FRAME_NAME, frame.column_names, map(ArrowRows, batches))
    if library_name == "pandas":
        named_columns, convert_column = _get_pandas_columns(frame), _convert_pandas_column
    elif library_name == "polars":
        named_columns, convert_column = [(column.name, column) for column in frame], _convert_polars_column
    else:
        raise BaobianError(
            f"The frame has the type {type(frame).__name__}. Pass a pandas or Polars DataFrame, or an Arrow Table."
        )
    rows = _FrameRows(
        lambda index, row_slice: convert_column(named_columns[index][1][row_slice]),
        len(named_columns),
        range(len(frame)),
    )
    row_batches: Iterator[Rows] = (
        rows[start : start + _BATCH_ROW_COUNT] for start in range(0, len(frame), _BATCH_ROW_COUNT)
    )
    return Table(_FRAME_NAME, [name for name, _ in named_columns], row_batches)


def append_frame_columns(frame: Any, columns: dict[str, FrameColumn]) -> Any:
    """Return a frame of the same type with `columns` appended, whose names must be new. `frame` is unchanged."""
    library_name = _get_library_name(frame) or ""
    library = sys.modules[library_name]
    if library_name == "pandas":
        frame = frame.copy(deep=False)
    for name, (values, value_type) in columns.items():
        if isinstance(values, np.ndarray) and value_type is int:
            values = np.ma.masked_less(values, 0)
        if library_name == "pandas":
            frame[name] = _create_pandas_array(library, values, value_type)
        elif library_name == "polars":
            frame = frame.with_columns(library.Series(name, values, value_type, nan_to_null=True))
        else:
            arrow_type = {str: "string", int: "int64", float: "float64", bool: "bool"}[value_type]
            frame = frame.append_column(name, library.array(values, arrow_type, from_pandas=True))
    return frame


def _get_library_name(value: Any) -> str | None:
    for library_name, class_names in _FRAME_CLASSES.items():
        library = sys.modules.get(library_name)
        if library and isinstance(value, tuple(getattr(library, name) for name in class_names)):
            return library_name
    return None


def _get_pandas_columns(frame: Any) -> list[tuple[str, Any]]:
    """Return the name and the array of each column and index level. MultiIndex names are joined with dots."""
    columns = [
        (".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name), column.array)
        for name, column in frame.items()
    ]
    column_names = {name for name, _ in columns}
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        name = "date" if level.name is None and level.dtype.kind == "M" else level.name
        if name is not None and str(name) not in column_names:
            columns.append((str(name), level.array))
    return columns


def _convert_pandas_column(array: Any) -> list[Cell]:
    cells = np.asarray(array.astype(object)).tolist()
    for row in np.flatnonzero(array.isna()).tolist():
        cells[row] = None
    return cells if array.dtype.name in ("str", "string") else _convert_binary_and_array_cells(cells)


def _convert_polars_column(array: Any) -> list[Cell]:
    return _convert_binary_and_array_cells(array.to_list())


def _convert_binary_and_array_cells(cells: list[Cell]) -> list[Cell]:
    if {bytes, np.ndarray}.isdisjoint(map(type, cells)):
        return cells
    cells = [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells]
    return [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]


def _create_pandas_array(pandas: Any, values: Any, value_type: type) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        return pandas.arrays.IntegerArray(values.data, np.ma.getmaskarray(values))
    if value_type is float:
        return np.asarray(values, float)
    return pandas.array(values, {str: pandas.StringDtype(na_value=np.nan), int: "Int64", bool: "boolean"}[value_type])
