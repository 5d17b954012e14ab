"""Scores how specific an n-gram is to a set of corrections, so that slang is learned and common words are not."""

from typing import cast

import numpy as np
from scipy.sparse import csr_array

from baobian.features.ngrams import NgramIndex
from baobian.methods.compact import Compact
from baobian.model.model import load
from baobian.text.tokens import TokenBatch
from baobian.utils.array_types import Float64Array

# An n-gram's rank is the product of its tokens' frequency ranks, which by Zipf's law is its inverse frequency.
_COMMON_RANK, _RARE_RANK = 3_000, 30_000
_SINGLE_OCCURRENCE_SCALE, _RECURRENCE_SCALE = 0.3, 3.0
_MIN_ENRICHMENT = 2  # A table's boilerplate is often somewhat more frequent in the corrected texts by chance.


def compute_specificities(index: NgramIndex, tokens: TokenBatch, ngrams: csr_array) -> Float64Array:
    """Return a factor for the prior standard deviation of each n-gram's weight.

    It is large if the n-gram is rare in the language, recurs in the corrected texts, and is more frequent in
    them than in the other texts.

    Args:
        index: The n-grams of the corrected texts, of at most two tokens.
        tokens: The corrected texts.
        ngrams: The features of the corrected texts, followed by those of a sample of the other texts.
    """
    corrected_count, other_count = len(tokens), ngrams.shape[0] - len(tokens)
    corrected_frequencies, other_frequencies = (
        (part != 0).sum(axis=0) for part in (ngrams[:corrected_count], ngrams[corrected_count:])
    )
    rate_ratios = other_frequencies / max(other_count, 1) / (corrected_frequencies / corrected_count)
    recurrences = _SINGLE_OCCURRENCE_SCALE + _RECURRENCE_SCALE * (corrected_frequencies - 1) / corrected_count
    rarities = np.interp(_compute_log_ranks(index, tokens), np.log([_COMMON_RANK, _RARE_RANK]), [0, 1])
    return np.asarray(rarities * recurrences * np.maximum(1 - _MIN_ENRICHMENT * rate_ratios, 0))


def _compute_log_ranks(index: NgramIndex, tokens: TokenBatch) -> Float64Array:
    """Rank each n-gram by the bundled model's vocabulary, which is sorted by frequency."""
    vocabulary, log_ranks = cast("Compact", load().method).vocabulary, np.zeros(len(index.buckets))
    for row in range(len(tokens)):
        text = tokens.slice_rows(slice(row, row + 1))
        columns, _, spans = index.find_occurrences(text)
        token_log_ranks = np.log1p(vocabulary.get_indices(text.ids) % (len(vocabulary) + 1))  # Unknown is last.
        first, last = spans.T
        log_ranks[columns] = token_log_ranks[first] + token_log_ranks[last] * (last > first)
    return log_ranks
