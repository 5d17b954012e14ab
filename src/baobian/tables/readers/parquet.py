"""Reader for Parquet. A column is converted to Python values only when it is accessed."""

import base64
import io
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import starmap
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from baobian.tables import limits
from baobian.tables.readers.periods import format_periods, get_period_frequency
from baobian.tables.table import Cell, ColumnarRows, JsonNumber, Row, Table, quote_value
from baobian.utils.errors import BaobianError

_SIZE_SAMPLE_ROWS = 16
_MAX_BYTES_PER_CHARACTER = 4


class ArrowRow(list[Cell]):
    """A row with a reference to its record batch, which lets the Parquet writer preserve its types."""

    __slots__ = ("batch", "row_index")
    batch: pa.RecordBatch
    row_index: int


class ArrowRows(ColumnarRows):
    """A lazy view of an Arrow record batch as a sequence of rows.

    Args:
        batch: The record batch.
        is_sample: Whether a column that cannot be converted yields None cells instead of raising.
    """

    def __init__(self, batch: pa.RecordBatch, is_sample: bool = False) -> None:
        self.batch = batch
        self._is_sample = is_sample
        self._column_cache: dict[int, list[Cell]] = {}

    def __len__(self) -> int:
        return self.batch.num_rows

    def get_column(self, column_index: int) -> list[Cell]:
        if column_index not in self._column_cache:
            try:
                cells = _convert_column(self.batch.column(column_index), self.batch.field(column_index))
            except BaobianError:
                if not self._is_sample:
                    raise
                cells = [None] * len(self)
            self._column_cache[column_index] = cells
        return self._column_cache[column_index]

    def get_sample(self, row_count: int) -> ArrowRows:
        return ArrowRows(self.batch[:row_count], is_sample=True)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return ArrowRows(self.batch[index], self._is_sample)
        row_index = range(len(self))[index]
        return self._create_row(row_index, [cells[row_index] for cells in self._iter_columns()])

    def __iter__(self) -> Iterator[Row]:
        return starmap(self._create_row, enumerate(zip(*self._iter_columns(), strict=True)))

    def _iter_columns(self) -> Iterator[list[Cell]]:
        return map(self.get_column, range(self.batch.num_columns))

    def _create_row(self, row_index: int, cells: Iterable[Cell]) -> ArrowRow:
        row = ArrowRow(cells)
        row.batch, row.row_index = self.batch, row_index
        return row


@contextmanager
def open_parquet(name: str, stream: BinaryIO) -> Iterator[Table]:
    """Open a Parquet file as a table whose batches are `ArrowRows`.

    Args:
        name: File name, for messages.
        stream: The file. If it is not seekable, it is copied to a temporary file to reach the footer.

    Raises:
        BaobianError: If the file is corrupt, has no columns or exceeds a limit.
    """
    with ExitStack() as stack:
        if not stream.seekable():
            pipe, stream = stream, stack.enter_context(TemporaryFile())
            shutil.copyfileobj(pipe, stream)
        with _translate_arrow_errors(name):
            file = pq.ParquetFile(
                stream,
                # With `buffer_size` and `pre_buffer`, a row group of any size is read one page at a time.
                buffer_size=io.DEFAULT_BUFFER_SIZE,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",  # Spark's year 9999 would overflow nanoseconds.
                page_checksum_verification=True,
            )
            columns = file.schema_arrow.names
        yield Table(name, columns, _iter_batches(name, file))


@contextmanager
def _translate_arrow_errors(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        problem = f"The Parquet file {name} is truncated or corrupt ({cause})."
        raise BaobianError(f"{problem} Copy or export it again.") from None


def _iter_batches(name: str, file: pq.ParquetFile) -> Iterator[ArrowRows]:
    """Yield validated batches. A file without rows yields one empty batch, which carries the schema."""
    with _translate_arrow_errors(name):
        row_count = 0
        for batch in file.iter_batches(_compute_batch_size(name, file), use_threads=False):
            batch.validate(full=True)
            _check_cell_lengths(name, batch)
            row_count += batch.num_rows
            yield ArrowRows(batch)
        if row_count != file.metadata.num_rows:
            raise OSError(f"it has {row_count:,} of its {file.metadata.num_rows:,} rows")
        if not row_count:
            yield ArrowRows(pa.RecordBatch.from_pylist([], file.schema_arrow))


def _compute_batch_size(name: str, file: pq.ParquetFile) -> int:
    row_groups = map(file.metadata.row_group, range(file.num_row_groups))
    row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in row_groups), default=0)
    if row_bytes > _MAX_BYTES_PER_CHARACTER * limits.MAX_ROW_CHARACTERS:
        raise _create_length_error(f"A row of {name}")
    # Dictionary encoding stores a repeated value once, so the metadata can understate the decoded size.
    if sample := next(file.iter_batches(_SIZE_SAMPLE_ROWS, use_threads=False), None):
        row_bytes = max(row_bytes, sample.nbytes // sample.num_rows)
    max_rows = max(1, limits.PARQUET_BATCH_BYTES // max(row_bytes, 1))
    return min(max_rows, limits.compute_rows_per_batch(file.metadata.num_columns))


def _check_cell_lengths(name: str, batch: pa.RecordBatch) -> None:
    for column_name, column in zip(batch.schema.names, batch.columns, strict=True):
        can_exceed = column.nbytes > limits.MAX_ROW_CHARACTERS and column.type in (pa.utf8(), pa.large_utf8())
        if can_exceed and (pc.max(pc.utf8_length(column)).as_py() or 0) > limits.MAX_ROW_CHARACTERS:
            raise _create_length_error(f"A cell in the column {quote_value(column_name)} of {name}")


def _create_length_error(location: str) -> BaobianError:
    hint = "Export only the required columns."
    return BaobianError(f"{location} has over {limits.MAX_ROW_CHARACTERS:,} characters. {hint}")


def _convert_column(column: pa.Array, field: pa.Field) -> list[Cell]:
    """Convert to the cell types of other readers. A value with no exact Python type becomes a string."""
    try:
        if frequency := get_period_frequency(field):
            return format_periods(column.cast(pa.int64()).to_pylist(), frequency)
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_temporal(column.type):
            return _convert_temporal_column(column)
        if pa.types.is_float32(column.type):  # A direct cast would turn 0.1 into 0.10000000149011612.
            return column.cast(pa.string()).cast(pa.float64()).to_pylist()
        cells = column.to_pylist()
    except MemoryError:
        raise
    except (pa.ArrowException, ValueError, OverflowError, KeyError) as error:
        raise BaobianError(
            f"The column {quote_value(field.name)} has {column.type} values that cannot be converted to "
            f"text ({error}). Write .parquet, or export the table without that column."
        ) from None
    if pa.types.is_decimal(column.type):
        return [None if cell is None else JsonNumber(f"{cell:f}") for cell in cells]
    if "binary" in str(column.type):
        return [_decode_binary_cell(cell) if isinstance(cell, bytes) else cell for cell in cells]
    return cells


def _convert_temporal_column(column: pa.Array) -> list[Cell]:
    dtype = column.type
    if getattr(dtype, "unit", None) == "ns":
        if pa.types.is_timestamp(dtype):
            dtype = pa.timestamp("us", dtype.tz)
        else:
            dtype = pa.time64("us") if pa.types.is_time(dtype) else pa.duration("us")
    try:
        return column.cast(dtype).to_pylist()
    except ValueError, OverflowError:  # Sub-microsecond precision, or a year after 9999.
        return column.cast(pa.string()).to_pylist()


def _decode_binary_cell(cell: bytes) -> str:
    """Decode UTF-8, since Hive and Impala store text as binary. Encode other bytes as Base64."""
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return base64.b64encode(cell).decode()
