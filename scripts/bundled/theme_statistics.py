"""Corpus statistics of the theme terms."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from baobian.features.vocabulary import Vocabulary
from baobian.text.tokens import tokenize_texts

_CHUNK_SIZE = 100_000
_WINDOW_SIZE = 3  # In terms that have a vector.
_MIN_PAIR_COUNT = 3
_SPAN_PRIOR_COUNT = 10


def _iter_terms(texts: list[str], vocabulary: Vocabulary) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each chunk of `texts`, the index of every term and the index of its text."""
    for start in range(0, len(texts), _CHUNK_SIZE):
        terms, offsets, _ = vocabulary.encode_longest_matches(tokenize_texts(texts[start : start + _CHUNK_SIZE]))
        yield terms, start + np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def count_terms(texts: list[str], vocabulary: Vocabulary) -> np.ndarray:
    """Return the number of occurrences of each term."""
    chunks = _iter_terms(texts, vocabulary)
    return sum(np.bincount(terms, minlength=len(vocabulary) + 1)[:-1] for terms, _ in chunks)


def estimate_span_rates(corpus: pd.DataFrame, vocabulary: Vocabulary, vectors: np.ndarray) -> np.ndarray:
    """Estimate how often each term is inside an annotated aspect or opinion.

    A ridge regression on `vectors` gives the prior, which decides for a term that the annotations lack.
    """
    annotated = corpus[corpus.opinions.notna()]
    spans = [
        text[start:end]
        for text, cell in zip(annotated.text, annotated.opinions, strict=True)
        for start, end in {tuple(item[index : index + 2]) for item in json.loads(cell) for index in (0, 2)}
    ]
    totals = count_terms(annotated.text.tolist(), vocabulary)
    inside = np.minimum(count_terms(spans, vocabulary), totals)
    features = np.column_stack([vectors, np.ones(len(vectors), np.float32)])
    is_frequent = (totals >= 5) & vectors.any(axis=1)
    known = features[is_frequent]
    coefficients = np.linalg.solve(
        known.T @ known + np.eye(known.shape[1]), known.T @ (inside[is_frequent] / totals[is_frequent])
    )
    priors = (features @ coefficients).clip(0.02, 1)
    return (inside + _SPAN_PRIOR_COUNT * priors) / (totals + _SPAN_PRIOR_COUNT)


def compute_associations(texts: list[str], vocabulary: Vocabulary, has_vector: np.ndarray) -> sparse.csr_array:
    """Return the positive pointwise mutual information of the terms that occur near each other."""
    shape = (len(vocabulary), len(vocabulary))
    counts = sparse.csr_array(shape, dtype=np.float32)
    for all_terms, all_rows in _iter_terms(texts, vocabulary):
        mask = np.append(has_vector, False)[all_terms]
        terms, rows = all_terms[mask], all_rows[mask]
        for distance in range(1, _WINDOW_SIZE + 1):
            left, right = terms[:-distance], terms[distance:]
            is_pair = (rows[:-distance] == rows[distance:]) & (left != right)
            counts += sparse.csr_array((np.ones(is_pair.sum(), np.float32), (left[is_pair], right[is_pair])), shape)
    pairs = (counts + counts.T).tocoo()
    totals = pairs.sum(axis=1)
    context_shares = totals**0.75 / (totals**0.75).sum()
    information = np.log(pairs.data / (totals[pairs.row] * context_shares[pairs.col]))
    values = information * np.log(pairs.data)
    mask = (information > 0) & (pairs.data >= _MIN_PAIR_COUNT)
    return sparse.csr_array((values[mask].astype(np.float32), (pairs.row[mask], pairs.col[mask])), shape)
