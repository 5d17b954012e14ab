"""Tokenization of batches of texts into ragged arrays of token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from baobian.text import scanner
from baobian.utils.array_types import BoolArray, Int64Array, IntegerArray, UInt64Array
from baobian.utils.jit import interpret_or_compile
from baobian.utils.parallel import map_parallel, split_row_ranges

# Small enough that the code points and ids of a chunk fit in the CPU cache.
CHUNK_CHARACTERS = 1 << 17
CHUNK_TOKENS = 1 << 16
_BOM_BYTES = 4
_NO_SPANS = np.empty((0, 2), np.int64)


def lengths_to_offsets(lengths: IntegerArray | BoolArray) -> Int64Array:
    """Return the prefix sums of `lengths`, starting with 0 and ending with the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def compute_text_offsets(strings: Sequence[str]) -> Int64Array:
    """Return the offset of each of `strings` in their concatenation, followed by its total length."""
    if len(strings) == 1:
        return np.array((0, len(strings[0])), np.int64)
    return np.add.accumulate(np.fromiter(chain((0,), map(len, strings)), np.int64, len(strings) + 1))


@dataclass  # Not frozen: that would add 3% to the time of predicting one text.
class TokenBatch:
    """The tokens of a batch of texts.

    Attributes:
        ids: Concatenated token ids, in the encoding of `baobian.text.scanner`.
        offsets: Text `i` has the tokens `ids[offsets[i]:offsets[i + 1]]`.
    """

    ids: UInt64Array
    offsets: Int64Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Int64Array:
        """The token count of each text."""
        return self.offsets[1:] - self.offsets[:-1]

    def take_rows(self, rows: IntegerArray) -> TokenBatch:
        """Return a copy of the texts at the indices `rows`."""
        starts = self.offsets[:-1][rows]
        offsets = lengths_to_offsets(self.offsets[1:][rows] - starts)
        ids = np.empty(offsets[-1], np.uint64)
        _gather_ids(self.ids, starts, offsets, ids)
        return TokenBatch(ids, offsets)

    def filter_tokens(self, mask: BoolArray) -> TokenBatch:
        """Return every text with only the tokens for which `mask` is true."""
        return TokenBatch(self.ids[mask], lengths_to_offsets(mask)[self.offsets])

    def keep_letter_tokens(self) -> TokenBatch:
        """Return every text without its punctuation, emoji and numbers."""
        is_word = self.ids & scanner.NUMBER_MASK == scanner.WORD
        return self.filter_tokens(is_word | (self.ids & scanner.CATEGORY_MASK == scanner.HAN))

    def slice_rows(self, rows: slice) -> TokenBatch:
        """Return the texts from `rows.start` to `rows.stop`, with a view of their ids."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return TokenBatch(self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])

    def compute_fingerprints(self) -> UInt64Array:
        """Return a hash of each text that ignores case, spacing and punctuation."""
        fingerprints = np.empty(len(self), np.uint64)
        scanner.hash_texts(self.ids, self.offsets, fingerprints)
        return fingerprints

    @staticmethod
    def concatenate(batches: Sequence[TokenBatch]) -> TokenBatch:
        """Return the texts of one or more `batches` as one batch."""
        if len(batches) == 1:
            return batches[0]
        lengths = np.concatenate([batch.lengths for batch in batches])
        return TokenBatch(np.concatenate([batch.ids for batch in batches]), lengths_to_offsets(lengths))


def tokenize_texts(strings: Sequence[str]) -> TokenBatch:
    """Tokenize texts on the thread pool.

    Args:
        strings: The texts.

    Returns:
        One token per Chinese character, word in another script, punctuation character or emoji.
    """
    offsets = compute_text_offsets(strings)
    if len(strings) == 1 or offsets[-1] <= CHUNK_CHARACTERS:
        return _scan_strings(strings, offsets, _NO_SPANS)

    def scan_chunk(rows: slice) -> TokenBatch:
        chunk = _scan_strings(strings[rows], offsets[rows.start : rows.stop + 1] - offsets[rows.start], _NO_SPANS)
        return TokenBatch(chunk.ids.copy(), chunk.offsets)  # Release the unused part of the buffer.

    return TokenBatch.concatenate(map_parallel(scan_chunk, split_row_ranges(offsets, CHUNK_CHARACTERS)))


def tokenize_with_spans(strings: Sequence[str]) -> tuple[TokenBatch, Int64Array]:
    """Tokenize texts and locate their tokens.

    Args:
        strings: The texts.

    Returns:
        The tokens, and the (start, end) character offsets of each token in its original text.
    """
    offsets = compute_text_offsets(strings)
    spans = np.empty((offsets[-1], 2), np.int64)
    tokens = _scan_strings(strings, offsets, spans)
    return tokens, spans[: len(tokens.ids)]


def _scan_strings(strings: Sequence[str], offsets: Int64Array, spans: Int64Array) -> TokenBatch:
    """Tokenize `strings`. The result takes over `offsets`, which are their character offsets on entry."""
    code_points = np.frombuffer("".join(strings).encode("utf-32", "surrogatepass"), np.uint32, -1, _BOM_BYTES)
    ids, (character_table, entities) = np.empty(len(code_points), np.uint64), scanner.load_character_tables()
    return TokenBatch(ids[: scanner.scan_tokens(code_points, offsets, character_table, entities, ids, spans)], offsets)


@interpret_or_compile(microseconds_per_item=0.5)
def _gather_ids(ids: UInt64Array, starts: Int64Array, offsets: Int64Array, output_ids: UInt64Array) -> None:
    for row in range(len(starts)):
        shift = starts[row] - offsets[row]
        for index in range(offsets[row], offsets[row + 1]):
            output_ids[np.uint64(index)] = ids[np.uint64(index + shift)]
