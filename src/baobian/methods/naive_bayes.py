"""Count-based class likelihoods, which the recurrent methods add to those of their networks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from baobian.features.matrix import FeatureMatrix
from baobian.features.ngrams import NgramIndex
from baobian.methods.base import TrainingSet
from baobian.text.tokens import TokenBatch
from baobian.utils.array_types import BoolArray, Float32Array
from baobian.utils.state import State

_MAX_NGRAM_LENGTH = 4
_SMALL_DATASET_TOKENS = 1_000_000  # Above this, singleton n-grams would dominate the model size.


@dataclass(frozen=True)
class NaiveBayes:
    """Multinomial naive Bayes on binary n-gram features."""

    index: NgramIndex
    log_probabilities: Float32Array  # Shape (n-grams, classes), with each row centred on zero.

    @classmethod
    def fit(cls, data: TrainingSet, token_type: str, is_held_out: BoolArray) -> tuple[Self, Float32Array]:
        """Count n-grams by class.

        Args:
            data: Texts and classes.
            token_type: One of `TOKEN_TYPES`.
            is_held_out: Mask of the validation rows.

        Returns:
            The model of all rows, and the validation rows' log-likelihoods under a model of the other rows.
        """
        tokens = data.texts.get_tokens(token_type)
        min_count = 1 if len(tokens.ids) < _SMALL_DATASET_TOKENS else 2
        index, matrix = NgramIndex.fit(tokens, _MAX_NGRAM_LENGTH, min_count)
        presence = _binarize_features(matrix)
        one_hot = np.eye(data.class_count, dtype=np.float32)[data.classes]
        counts = presence.T @ (one_hot * ~is_held_out[:, None])
        counts[counts.sum(axis=1) < min_count] = 0  # These n-grams reach `min_count` only with held-out rows.
        held_out = presence[np.flatnonzero(is_held_out)] @ _estimate_log_probabilities(counts)
        return cls(index, _estimate_log_probabilities(presence.T @ one_hot)), held_out

    def compute_log_likelihoods(self, tokens: TokenBatch) -> Float32Array:
        """Return log-likelihoods with shape (texts, classes), up to an additive constant per text."""
        return _binarize_features(self.index.transform(tokens)) @ self.log_probabilities

    def get_state(self) -> State:
        """Return the index and the log-probabilities for serialization."""
        counts = State({}, {"logs": self.log_probabilities})
        return State.from_children(index=self.index.get_state(), counts=counts)

    @classmethod
    def from_state(cls, state: State, class_count: int) -> Self:
        """Rebuild a model of `class_count` classes from the result of `get_state`."""
        index = NgramIndex.from_state(state.get_child("index"), _MAX_NGRAM_LENGTH)
        counts = state.get_child("counts")
        return cls(index, counts.get_array("logs", np.float32, len(index.buckets), class_count))


def _binarize_features(matrix: FeatureMatrix) -> csr_array:
    ones = np.ones(len(matrix.columns), np.float32)
    return csr_array((ones, matrix.columns, matrix.offsets), shape=(matrix.row_count, matrix.column_count))


def _estimate_log_probabilities(counts: Float32Array) -> Float32Array:
    # Scale every class to the same total before add-one smoothing, so that an unseen n-gram is neutral.
    totals = np.maximum(counts.sum(axis=0, dtype=np.float64), 1)
    log_counts: Float32Array = np.log1p(counts * (totals.mean() / totals).astype(np.float32))
    return log_counts - log_counts.mean(axis=1, keepdims=True)
