"""Writer for Parquet. Columns read from Parquet keep their types; columns of other formats are strings."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from baobian.tables import limits
from baobian.tables.readers.parquet import ArrowRow, ArrowRows
from baobian.tables.table import OutputColumn, Rows, format_cell
from baobian.utils.array_types import AnyArray


@contextmanager
def open_parquet_writer(stream: BinaryIO, header: list[str], input_width: int) -> Iterator[ParquetWriter]:
    """Yield a `ParquetWriter`, and on exit write its buffered rows and the footer to `stream`."""
    writer = ParquetWriter(stream, header, input_width)
    with writer.exit_stack:
        yield writer
        writer.write_rows([], [[] for _ in header[input_width:]])  # Sets the schema if no batch was written.
        writer.flush()


class ParquetWriter:
    """A `TableWriter` that buffers batches into row groups. The first batch, even if empty, sets the schema.

    Args:
        stream: The output file.
        header: Unique names of the input columns, followed by those of the appended columns.
        input_width: Number of input columns.
    """

    def __init__(self, stream: BinaryIO, header: list[str], input_width: int) -> None:
        self.stream = stream
        self.header = header
        self.input_width = input_width
        self.exit_stack = ExitStack()
        self.file: pq.ParquetWriter = None
        self.buffered_batches: list[pa.RecordBatch] = []
        self.buffered_bytes = 0

    def write_rows(self, rows: Rows, added_columns: Sequence[OutputColumn]) -> None:
        if self.file is not None and not rows:
            return
        input_batch = _convert_to_record_batch(rows, self.input_width)
        added_arrays = [
            _create_string_array([cell or None for cell in column])
            if isinstance(column, list)
            else pa.array(column, mask=column < 0)
            if column.dtype.kind == "i"
            else pa.array(column.astype(np.float64).round(4), from_pandas=True)
            for column in added_columns
        ]
        if self.file is None:
            schema = self._build_schema(input_batch.schema, added_arrays)
            self.file = self.exit_stack.enter_context(pq.ParquetWriter(self.stream, schema))
        batch = pa.record_batch([*input_batch.columns, *added_arrays], schema=self.file.schema)
        self.buffered_batches.append(batch)
        self.buffered_bytes += batch.nbytes
        if self.buffered_bytes > limits.PARQUET_ROW_GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        """Write the buffered batches as a row group."""
        if self.buffered_batches:
            self.file.write_table(pa.Table.from_batches(self.buffered_batches))
        self.buffered_batches, self.buffered_bytes = [], 0

    def _build_schema(self, input_schema: pa.Schema, added_arrays: list[pa.Array]) -> pa.Schema:
        fields = [*input_schema, *(pa.field("", array.type) for array in added_arrays)]
        # Keep only pandas' metadata. Spark's stored schema would hide the appended columns from Spark.
        metadata = {key: value for key, value in (input_schema.metadata or {}).items() if key == b"pandas"}
        names = _create_string_array(self.header).to_pylist()
        return pa.schema([field.with_name(name) for field, name in zip(fields, names, strict=True)], metadata)


def write_parquet_vectors(stream: BinaryIO, vectors: AnyArray) -> None:
    """Write the rows of the 2-D array `vectors` to `stream` as one fixed-size list column, `vector`."""
    column = pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), vectors.shape[1])
    row_group_size = max(1, limits.PARQUET_ROW_GROUP_BYTES // (vectors.itemsize * vectors.shape[1]))
    pq.write_table(pa.table({"vector": column}), stream, row_group_size=row_group_size, use_dictionary=False)


def _convert_to_record_batch(rows: Rows, width: int) -> pa.RecordBatch:
    if isinstance(rows, ArrowRows):
        return rows.batch
    if slices := [row.batch.slice(row.row_index, 1) for row in rows if isinstance(row, ArrowRow)]:
        return pa.concat_batches(slices)
    # A JSON or worksheet column can change type in any later batch, so only a string type is safe.
    columns = list(zip(*rows, strict=True)) or [()] * width
    strings = [[cell if cell is None else format_cell(cell) for cell in column] for column in columns]
    return pa.record_batch(list(map(_create_string_array, strings)), names=[""] * width)


def _create_string_array(values: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:  # JSON input can contain a lone surrogate.
        return pa.array([value and value.encode(errors="backslashreplace") for value in values], pa.string())
