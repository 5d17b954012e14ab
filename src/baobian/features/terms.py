"""Extracts the terms of TF-IDF and doc2vec: tokens and token n-grams, each identified by a 64-bit hash."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from baobian.features.vocabulary import UNKNOWN_INDEX, Vocabulary
from baobian.text.batch import TOKEN_TYPES, TextBatch
from baobian.text.hashing import HASH_MULTIPLIER
from baobian.text.scanner import HAN
from baobian.text.tokens import CHUNK_TOKENS, TokenBatch, lengths_to_offsets, tokenize_with_spans
from baobian.utils.array_types import Int64Array, UInt64Array
from baobian.utils.jit import compile_kernel
from baobian.utils.parallel import map_parallel, split_row_ranges
from baobian.utils.settings import Settings, declare_parameter


@dataclass(frozen=True)
class TermSettings(Settings):
    """The settings that define a text's terms."""

    tokens: str = declare_parameter("characters", "token unit for Chinese", choices=TOKEN_TYPES)
    letters_only: bool = declare_parameter(False, "drop punctuation, emoji and numbers")
    ngrams: int = declare_parameter(2, "maximum n-gram length", low=1, high=6)


def extract_terms(texts: TextBatch, settings: TermSettings) -> TokenBatch:
    """Compute the term ids of each text.

    Args:
        texts: The texts.
        settings: The token type, the token filter and the maximum n-gram length.

    Returns:
        Per text, each token's id followed by the ids of the n-grams that end with it, shortest first.
    """
    tokens = _select_tokens(texts, settings)
    if settings.ngrams == 1:
        return tokens
    offsets = lengths_to_offsets(
        sum(
            (np.maximum(tokens.lengths - distance, 0) for distance in range(1, settings.ngrams)),
            tokens.lengths,
        )
    )
    term_ids = np.empty(offsets[-1], np.uint64)

    def hash_chunk(rows: slice) -> None:
        chunk = tokens.slice_rows(rows)
        _fill_term_ids(chunk.ids, chunk.offsets, settings.ngrams, term_ids[offsets[rows.start] :])

    map_parallel(hash_chunk, split_row_ranges(tokens.offsets, CHUNK_TOKENS))
    return TokenBatch(term_ids, offsets)


def recover_term_strings(texts: TextBatch, settings: TermSettings, vocabulary: Vocabulary) -> list[str]:
    """Recover the text of hashed terms from their first occurrences.

    Args:
        texts: The texts that `vocabulary` was built from.
        settings: The settings that `vocabulary` was built with.
        vocabulary: The terms to recover.

    Returns:
        One lowercase string per vocabulary entry. The tokens of an n-gram are separated by spaces, except for
        adjacent Chinese characters when `settings.tokens` is "characters".
    """
    token_strings = _map_token_ids_to_strings(texts, settings.tokens)
    tokens = _select_tokens(texts, settings)
    indices, first_terms = np.unique(vocabulary.get_indices(extract_terms(texts, settings).ids), return_index=True)
    first_terms = first_terms[indices != UNKNOWN_INDEX]
    # Invert the layout of `extract_terms`: the token at position p of a text ends min(p + 1, ngrams) terms.
    positions = np.arange(len(tokens.ids)) - np.repeat(tokens.offsets[:-1], tokens.lengths)
    term_offsets = lengths_to_offsets(np.minimum(positions + 1, settings.ngrams))
    ends = np.searchsorted(term_offsets, first_terms, side="right")
    starts = ends - 1 - (first_terms - term_offsets[ends - 1])

    def join_tokens(ids: list[int]) -> str:
        term = token_strings[ids[0]]
        for previous, current in pairwise(ids):
            is_unspaced = settings.tokens == "characters" and previous & 3 == current & 3 == HAN
            term += ("" if is_unspaced else " ") + token_strings[current]
        return term

    return [
        join_tokens(tokens.ids[start:end].tolist()) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
    ]


def get_surface_forms(texts: TextBatch, starts: Int64Array, ends: Int64Array) -> list[str]:
    """Return the original text of token ranges, in lowercase.

    Args:
        texts: The texts.
        starts: The index in `texts.get_tokens().ids` of each range's first token.
        ends: The exclusive end index of each range. A range lies within one text.
    """
    offsets = texts.get_tokens().offsets
    rows = np.searchsorted(offsets, starts, side="right") - 1
    distinct_rows, inverse = np.unique(rows, return_inverse=True)
    tokens, spans = tokenize_with_spans([texts.strings[row] for row in distinct_rows.tolist()])
    shifts = tokens.offsets[inverse] - offsets[rows]
    fields = zip(rows.tolist(), spans[starts + shifts, 0].tolist(), spans[ends - 1 + shifts, 1].tolist(), strict=True)
    return [texts.strings[row][start:end].lower() for row, start, end in fields]


def _map_token_ids_to_strings(texts: TextBatch, token_type: str) -> dict[int, str]:
    ids, starts = np.unique(texts.get_tokens(token_type).ids, return_index=True)
    ends = starts + 1
    if token_type == "words":
        from baobian.text.segmentation import find_word_boundaries  # Deferred: loads the Chinese dictionary.

        boundaries = find_word_boundaries(texts.get_tokens())
        starts, ends = boundaries[starts], boundaries[ends]
    return dict(zip(ids.tolist(), get_surface_forms(texts, starts, ends), strict=True))


def _select_tokens(texts: TextBatch, settings: TermSettings) -> TokenBatch:
    tokens = texts.get_tokens(settings.tokens)
    return tokens.keep_letter_tokens() if settings.letters_only else tokens


@compile_kernel
def _fill_term_ids(ids: UInt64Array, offsets: Int64Array, max_ngram_length: int, term_ids: UInt64Array) -> None:
    count = 0
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            ngram = np.uint64(0)
            for distance in range(min(max_ngram_length, index - offsets[row] + 1)):
                ngram = ngram * HASH_MULTIPLIER
                ngram = (ngram ^ ngram >> np.uint64(29)) + ids[np.uint64(index - distance)]
                term_ids[np.uint64(count)] = ngram
                count += 1
