"""A batch of texts that caches its tokens."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from baobian.text.tokens import TokenBatch, compute_text_offsets, tokenize_texts
from baobian.utils.array_types import Int64Array, IntegerArray, UInt64Array
from baobian.utils.parallel import split_row_ranges

TOKEN_TYPES = ("characters", "words")
# Above this size, the tokens and features of a whole batch can occupy a gigabyte.
LARGE_BATCH_CHARACTERS = 1 << 25
BLOCK_CHARACTERS = 1 << 22


class TextBatch:
    """Strings with lazily computed tokens, so that a model, its method and all trials tokenize only once.

    Args:
        strings: The texts.
        max_characters: The total length above which the batch `is_large`. None is `LARGE_BATCH_CHARACTERS`.
            It also limits the size of a block.
    """

    def __init__(self, strings: list[str], max_characters: int | None = None) -> None:
        self._max_characters = max_characters or LARGE_BATCH_CHARACTERS
        self._block_characters = min(self._max_characters, BLOCK_CHARACTERS)
        self._strings: list[str] | Callable[[], list[str]] = strings
        self._tokens_by_type: dict[str, TokenBatch] = {}
        self._lengths_and_fingerprints: tuple[Int64Array, UInt64Array] | None = None
        self._feature_cache: dict[str, tuple[Hashable, Any]] = {}

    @staticmethod
    def from_tokens(tokens: TokenBatch, build_strings: Callable[[], list[str]]) -> TextBatch:
        """Create a batch from texts that are already tokenized.

        Args:
            tokens: Tokens of the type "characters".
            build_strings: Returns the matching strings. It is called only if `strings` is read.

        Returns:
            The batch.
        """
        batch = TextBatch([])
        batch._strings, batch._tokens_by_type = build_strings, {"characters": tokens}
        return batch

    @property
    def strings(self) -> list[str]:
        """The texts."""
        if callable(self._strings):
            self._strings = self._strings()
        return self._strings

    def __len__(self) -> int:
        return len(self.get_tokens() if callable(self._strings) else self._strings)

    def get_tokens(self, token_type: str = "characters") -> TokenBatch:
        """Return the cached tokens, with Chinese split into "characters" or "words" as `token_type` says."""
        if token_type not in self._tokens_by_type:
            if token_type == "words":
                from baobian.text.words import merge_chinese_words  # Deferred: the import loads a dictionary.

                self._tokens_by_type[token_type] = merge_chinese_words(self.get_tokens())
            else:
                self._tokens_by_type[token_type] = tokenize_texts(self.strings)
        return self._tokens_by_type[token_type]

    @property
    def is_large(self) -> bool:
        """Whether callers should process the batch in blocks instead of calling `get_tokens`."""
        return sum(map(len, self.strings)) > self._max_characters

    def iter_token_chunks(self) -> Iterator[TokenBatch]:
        """Yield the tokens of consecutive row ranges. The tokens of a large batch are not cached."""
        if self._tokens_by_type or not self.is_large:
            yield self.get_tokens()
        else:
            for rows in split_row_ranges(compute_text_offsets(self.strings), self._block_characters):
                yield tokenize_texts(self.strings[rows])

    def iter_random_blocks(self, token_type: str) -> Iterator[tuple[Int64Array, TokenBatch]]:
        """Partition the rows at random, so that each block is representative even if labels are sorted.

        Args:
            token_type: One of `TOKEN_TYPES`.

        Yields:
            The sorted row indices of a block of up to about `BLOCK_CHARACTERS` characters, and its tokens.
        """
        block_count = min(-(-sum(map(len, self.strings)) // self._block_characters), len(self))
        for rows in np.array_split(np.random.default_rng(0).permutation(len(self)), block_count):
            rows.sort()
            yield rows, TextBatch(self._take_strings(rows)).get_tokens(token_type)

    def get_lengths_and_fingerprints(self) -> tuple[Int64Array, UInt64Array]:
        """Return the cached token count and fingerprint of each text."""
        if self._lengths_and_fingerprints is None:
            chunks = [(chunk.lengths, chunk.compute_fingerprints()) for chunk in self.iter_token_chunks()]
            lengths, fingerprints = chunks[0] if len(chunks) == 1 else map(np.concatenate, zip(*chunks, strict=True))
            self._lengths_and_fingerprints = lengths, fingerprints
        return self._lengths_and_fingerprints

    def get_or_compute[T](self, name: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Return a cached value derived from these texts. Concurrent calls may each compute it.

        Args:
            name: Name of the cache entry, which holds one value.
            key: Everything else that the value depends on. A different key evicts the value.
            compute: Computes the value on a cache miss.

        Returns:
            The cached or computed value.
        """
        # The entry is read once, so a concurrent call with another key cannot change the result.
        entry = self._feature_cache.get(name)
        if entry is None or entry[0] != key:
            del entry  # Free the old value before computing the new one.
            self._feature_cache.pop(name, None)
            entry = self._feature_cache[name] = key, compute()
        return entry[1]

    def take_rows(self, rows: IntegerArray) -> TextBatch:
        """Return the texts at the indices `rows`, with their cached tokens and fingerprints."""
        subset = TextBatch([], self._max_characters)
        subset._strings = (lambda: self._take_strings(rows)) if callable(self._strings) else self._take_strings(rows)
        subset._tokens_by_type = {name: tokens.take_rows(rows) for name, tokens in self._tokens_by_type.items()}
        if self._lengths_and_fingerprints is not None:
            lengths, fingerprints = self._lengths_and_fingerprints
            subset._lengths_and_fingerprints = lengths[rows], fingerprints[rows]
        return subset

    def _take_strings(self, rows: IntegerArray) -> list[str]:
        return list(map(self.strings.__getitem__, rows.tolist()))
