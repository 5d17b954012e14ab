"""Append-only storage of the columns of a report's input."""

import tempfile
import threading
import weakref
from array import array
from collections.abc import Iterator
from itertools import accumulate, pairwise, repeat
from typing import Any

import numpy as np

from baobian.utils.array_types import AnyArray, BoolArray, Int64Array
from baobian.utils.parallel import split_row_ranges

BATCH_BYTES = 1 << 19


class TextStore:
    """An append-only list of strings in a temporary file, which is deleted with this object."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets = array("q", [0])
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return TextStore, (), None, iter(self.read_range(0, len(self._offsets) - 1))

    def extend(self, texts: list[str]) -> None:
        """Append `texts`. A lone surrogate, which JSON input can contain, becomes a question mark."""
        encoded_texts = [text.encode(errors="replace") for text in texts]
        self._file.seek(self._offsets[-1])
        self._offsets.extend(accumulate(map(len, encoded_texts), initial=self._offsets.pop()))
        self._file.write(b"".join(encoded_texts))

    def pad_to(self, count: int) -> None:
        """Append empty texts until there are `count`."""
        self._offsets.extend(repeat(self._offsets[-1], count + 1 - len(self._offsets)))

    def read_range(self, start: int, stop: int) -> list[str]:
        """Return the texts from index `start` to `stop`, exclusive."""
        offsets = self._offsets[start : stop + 1]
        base = offsets[0]
        with self._lock:
            self._file.seek(base)
            data = self._file.read(offsets[-1] - base)
        return [data[begin - base : end - base].decode() for begin, end in pairwise(offsets)]

    def read_text(self, row: int) -> str:
        """Return the text at index `row`."""
        return self.read_range(row, row + 1)[0]

    def read_masked(self, mask: BoolArray, row_range: slice) -> tuple[Int64Array, list[str]]:
        """Return the indices and texts of the rows in `row_range` for which `mask` is True."""
        rows, texts = np.flatnonzero(mask[row_range]), self.read_range(row_range.start, row_range.stop)
        return rows + row_range.start, [texts[row] for row in rows.tolist()]

    def split_rows(self) -> list[slice]:
        """Partition the rows into ranges of at most about `BATCH_BYTES`."""
        return split_row_ranges(np.frombuffer(self._offsets, np.int64), BATCH_BYTES)

    def iter_batches(self, mask: BoolArray) -> Iterator[tuple[Int64Array, list[str]]]:
        """Yield the indices and texts of the rows in `mask`, in nonempty batches."""
        return (self.read_masked(mask, row_range) for row_range in self.split_rows() if mask[row_range].any())

    def get_byte_lengths(self) -> Int64Array:
        """Return the UTF-8 length of every text."""
        return np.diff(self._offsets)


class ArrayBuilder:
    """Concatenates arrays of one dtype in place. Joining a list of them would need twice the memory."""

    def __init__(self) -> None:
        self._buffer, self._template = bytearray(), np.zeros(0)

    def extend(self, values: AnyArray) -> None:
        """Append `values` along their first axis."""
        self._buffer += values.tobytes()
        self._template = values[:0].copy()

    def get_array(self) -> AnyArray:
        """Return a writable view of all values, after which `extend` must not be called."""
        return np.frombuffer(self._buffer, self._template.dtype).reshape(-1, *self._template.shape[1:])
