"""Division of a prediction call into chunks of texts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baobian.methods.base import Method
from baobian.text.batch import TextBatch
from baobian.text.tokens import CHUNK_CHARACTERS, compute_text_offsets
from baobian.text.validation import convert_to_strings
from baobian.utils.array_types import AnyArray
from baobian.utils.parallel import get_thread_count, map_parallel, split_row_ranges

_MULTITHREADED_CHUNK_CHARACTERS = 1 << 22
_MIN_CHUNK_CHARACTERS = 1 << 14  # A smaller chunk takes less time than waking a worker thread.


def map_chunks[T](function: Callable[[TextBatch], T], texts: Any, method: Method[Any]) -> list[T]:
    """Apply `function`, which runs `method`, to chunks of `texts`. One thread processes a whole chunk."""
    strings = convert_to_strings(texts)
    if len(strings) == 1:
        return [function(TextBatch(strings))]
    offsets = compute_text_offsets(strings)
    if method.is_multithreaded:
        chunks = split_row_ranges(offsets, _MULTITHREADED_CHUNK_CHARACTERS)
        return [function(TextBatch(strings[rows])) for rows in chunks]
    chunk_size = min(max(int(offsets[-1]) // get_thread_count() + 1, _MIN_CHUNK_CHARACTERS), CHUNK_CHARACTERS)
    return map_parallel(lambda rows: function(TextBatch(strings[rows])), split_row_ranges(offsets, chunk_size))


def concatenate_chunks(chunks: Sequence[AnyArray]) -> AnyArray:
    """Return the concatenation of `chunks`, without copying a single one."""
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
