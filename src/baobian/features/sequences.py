"""Encodes texts as sequences of vocabulary indices, with longest-match segmentation of Chinese words."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from baobian.features.terms import get_surface_forms
from baobian.features.vocabulary import MAX_WORD_LENGTH, Vocabulary, compute_word_ids
from baobian.text.batch import TextBatch
from baobian.text.scanner import HAN
from baobian.text.tokens import TokenBatch, compute_text_offsets, tokenize_texts
from baobian.utils.array_types import Int32Array, Int64Array

_REPEATED_LETTER = re.compile(r"([a-z])\1\1+")
# The first two characters of a UTF-8 sequence that was decoded as Windows-1252.
_MOJIBAKE = re.compile("â€|Ã¢|ðŸ")
_MIN_VECTORIZED_CHARACTERS = 500  # Below this, the overhead of the NumPy calls dominates.
_LATIN_WORD = re.compile(r"[a-z']+")


class EncodedSequences(NamedTuple):
    """A batch of vocabulary index sequences.

    Attributes:
        indices: The concatenated sequences. An unknown token has the index `len(vocabulary)`.
        offsets: Sequence i is `indices[offsets[i]:offsets[i + 1]]`.
    """

    indices: Int32Array
    offsets: Int64Array


def build_vocabulary(texts: TextBatch, min_count: int, max_size: int) -> tuple[Vocabulary, list[str]]:
    """Select the most frequent tokens and Chinese words.

    Args:
        texts: The training texts.
        min_count: The minimum number of occurrences of an entry.
        max_size: The maximum number of entries.

    Returns:
        The vocabulary in descending order of frequency, and the surface form of each entry.
    """
    from baobian.text.words import segment_chinese_words  # Deferred: loads the Chinese dictionary.

    tokens = texts.get_tokens()
    _, first_indices, counts = np.unique(tokens.ids, return_index=True, return_counts=True)
    first_indices, counts = first_indices[counts >= min_count], counts[counts >= min_count]
    entry_counts = Counter(
        dict(zip(get_surface_forms(texts, first_indices, first_indices + 1), counts.tolist(), strict=True))
    )
    is_han = tokens.ids & np.uint64(3) == HAN
    # Keep the token after each Han sequence as a separator.
    words = segment_chinese_words(tokens.filter_tokens(is_han | np.roll(is_han, 1)))
    entry_counts.update(word for word in words if 1 < len(word) <= MAX_WORD_LENGTH and "," not in word)
    entries = [entry for entry, count in entry_counts.most_common(max_size) if count >= min_count]
    return Vocabulary(compute_word_ids(tokenize_texts(entries))), entries


def encode_texts(texts: TextBatch, vocabulary: Vocabulary, normalize: bool = True) -> EncodedSequences:
    """Convert texts to vocabulary indices.

    In a text with an unknown word, repeated letters are collapsed first: "baaaad" is encoded as "bad".

    Args:
        texts: The texts to encode.
        vocabulary: The result of `build_vocabulary`.
        normalize: Whether to omit final full stops and to repair mojibake such as "doesnâ€™t".
            Networks of model format 1 were trained without it.

    Returns:
        One sequence per text.
    """
    tokens = texts.get_tokens()
    indices, offsets, needs_repair = vocabulary.encode_longest_matches(tokens, normalize)
    [candidate_rows] = needs_repair.nonzero()
    strings = [texts.strings[row] for row in candidate_rows.tolist()]
    if strings and (repaired := _repair_texts(strings, vocabulary, normalize)):
        rows = np.arange(len(tokens))
        rows[candidate_rows[list(repaired)]] = len(tokens) + np.arange(len(repaired))
        tokens = TokenBatch.concatenate([tokens, tokenize_texts(list(repaired.values()))]).take_rows(rows)
        indices, offsets, _ = vocabulary.encode_longest_matches(tokens, normalize)
    return EncodedSequences(indices, offsets)


def _repair_texts(strings: list[str], vocabulary: Vocabulary, fix_mojibake: bool) -> dict[int, str]:
    """Return the repaired form of each string that has mojibake or repeated letters, by index."""
    repaired = {}
    if fix_mojibake:
        damaged = [index for index, text in enumerate(strings) if not text.isascii() and _MOJIBAKE.search(text)]
        if damaged:
            from ftfy import fix_encoding  # Deferred: few inputs need it.

            repaired = {index: fix_encoding(strings[index]) for index in damaged}
    if matches := _find_texts_with_repeated_letters(strings):
        lowered = [repaired.get(index, strings[index]).lower() for index in matches]
        repaired.update(zip(matches, _collapse_repeated_letters(lowered, vocabulary), strict=True))
    return repaired


def _find_texts_with_repeated_letters(strings: list[str]) -> list[int]:
    """Return the indices of the strings that may match `_REPEATED_LETTER`, ten times faster than it does."""
    if len(strings) == 1 and len(strings[0]) < _MIN_VECTORIZED_CHARACTERS:
        return [0] if _REPEATED_LETTER.search(strings[0].lower()) else []
    codes = np.frombuffer("".join(strings).encode("ascii", "replace").lower(), np.uint8)
    is_repeat = codes[1:] == codes[:-1]
    starts = np.flatnonzero(is_repeat[1:] & is_repeat[:-1] & (codes[2:] >= ord("a")))
    return np.unique(np.searchsorted(compute_text_offsets(strings), starts, side="right") - 1).tolist()


def _collapse_repeated_letters(strings: list[str], vocabulary: Vocabulary) -> list[str]:
    """Reduce three or more equal letters to one or two, whichever gives the more frequent word."""
    words = list(
        {word: None for text in strings for word in _LATIN_WORD.findall(text) if _REPEATED_LETTER.search(word)}
    )
    candidates = [_REPEATED_LETTER.sub(template, word) for word in words for template in (r"\1", r"\1\1")]
    # As uint32, UNKNOWN_INDEX ranks last.
    ranks = vocabulary.get_indices(compute_word_ids(tokenize_texts(candidates))).astype(np.uint32)
    best = ranks.reshape(-1, 2).argmin(axis=1).tolist()
    replacements = {word: candidates[2 * index + best[index]] for index, word in enumerate(words)}
    return [_LATIN_WORD.sub(lambda match: replacements.get(match[0], match[0]), text) for text in strings]
