"""Stores the features of a large training set on disk, in blocks of rows."""

import threading
import weakref
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from baobian.features.matrix import FeatureMatrix
from baobian.utils.array_types import Int64Array
from baobian.utils.errors import BaobianError

_EMPTY_COLUMNS = np.empty(0, np.int32)


class FeatureBlock(NamedTuple):
    """The features of a subset of the training set.

    Attributes:
        row_indices: The training set row of each matrix row.
        matrix: The features.
    """

    row_indices: Int64Array | slice
    matrix: FeatureMatrix


class DiskBlockStore:
    """A sequence of feature blocks whose column indices are kept in a temporary file.

    Several threads may iterate over it at once. The operating system deletes the file when the store is
    garbage-collected or the process ends, even if it is killed.
    """

    def __init__(self) -> None:
        import tempfile  # Deferred: prediction does not need it.

        self._directory = tempfile.gettempdir()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (Closed by the finalizer.)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._entries: list[tuple[int, FeatureBlock]] = []  # Byte offset, and the block without its columns.
        self._file_size = 0

    @property
    def column_count(self) -> int:
        """The number of columns of every block."""
        return self._entries[0][1].matrix.column_count

    def append_block(self, block: FeatureBlock) -> None:
        """Write `block` at the end of the store.

        Raises:
            BaobianError: If the temporary directory is full.
        """
        self._entries.append(self._write_block(self._file_size, block))
        self._file_size += block.matrix.columns.nbytes

    def transform_in_place(self, transform: Callable[[FeatureMatrix], FeatureMatrix]) -> None:
        """Replace each block's matrix by `transform(matrix)`, which must not have more stored entries."""
        for index, (row_indices, matrix) in enumerate(self):
            byte_offset, _ = self._entries[index]
            self._entries[index] = self._write_block(byte_offset, FeatureBlock(row_indices, transform(matrix)))

    def __iter__(self) -> Iterator[FeatureBlock]:
        for byte_offset, (row_indices, matrix) in self._entries:
            columns = np.empty(matrix.offsets[-1], np.int32)
            with self._lock:
                self._file.seek(byte_offset)
                self._file.readinto(columns.data)
            yield FeatureBlock(row_indices, matrix._replace(columns=columns))

    def _write_block(self, byte_offset: int, block: FeatureBlock) -> tuple[int, FeatureBlock]:
        try:
            self._file.seek(byte_offset)
            self._file.write(block.matrix.columns.data)
            self._file.flush()
        except OSError as error:
            raise BaobianError(
                f"Cannot write the training features to {self._directory}: they need about 12 bytes per "
                "Chinese character. Free disk space there, or set TMPDIR to another directory."
            ) from error
        return byte_offset, FeatureBlock(block.row_indices, block.matrix._replace(columns=_EMPTY_COLUMNS))
