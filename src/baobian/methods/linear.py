"""`linear`: the hinge classifier on hashed n-grams with naive Bayes weighting (Wang and Manning 2012)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from baobian.features.blocks import DiskBlockStore
from baobian.features.matrix import FeatureMatrix
from baobian.features.ngrams import NgramIndex, prepare_hasher
from baobian.features.singletons import MergedFeatures, merge_singleton_columns
from baobian.methods.base import Method, Scores, TrainingSet
from baobian.methods.hinge import HingeClassifier, HingeSettings
from baobian.methods.linear_initializer import BayesInitializer
from baobian.methods.linear_kernels import fill_text_scores
from baobian.text.batch import TOKEN_TYPES, TextBatch
from baobian.text.tokens import lengths_to_offsets
from baobian.utils.array_types import Float64Array
from baobian.utils.settings import SearchRange, declare_parameter
from baobian.utils.state import State

_SMALL_DATASET_TOKENS = 300_000  # Above this, singleton n-grams dominate the model size and add no accuracy.
_MIN_CLASSES_TO_SHARE_COUNTS = 5
_MIN_CLASSES_TO_SHRINK = 9  # With this many, most rows of a one-vs-rest problem are far outside the margin.


@dataclass(frozen=True)
class LinearSettings(HingeSettings):
    """Settings of the n-gram features, their weighting and the classifier."""

    tokens: str = declare_parameter("characters", "tokenization of Chinese", choices=TOKEN_TYPES)
    ngrams: int = declare_parameter(3, "maximum n-gram length", low=1, high=6)
    min_count: int = declare_parameter(0, "minimum document frequency; 0 is 1 for small data, else 2", high=255)
    smoothing: float = declare_parameter(
        1.0, "naive Bayes pseudocount", low=1e-3, high=1000, search=SearchRange(0.2, 5, log=True)
    )
    bayes: float = declare_parameter(
        0.25, "scale of the initial naive Bayes weights", high=100, search=SearchRange(0, 0.8)
    )


@dataclass(frozen=True)
class Linear(Method[LinearSettings]):
    """An n-gram index and a linear classifier on its features."""

    settings_type = LinearSettings

    settings: LinearSettings
    index: NgramIndex
    hinge: HingeClassifier

    @classmethod
    def fit(cls, data: TrainingSet, settings: LinearSettings) -> tuple[Self, Scores]:
        texts, token_type, is_large = data.texts, settings.tokens, data.texts.is_large
        is_small = not is_large and len(texts.get_tokens(token_type).ids) < _SMALL_DATASET_TOKENS
        min_count = settings.min_count or (1 if is_small else 2)

        def fit_features() -> tuple[NgramIndex, FeatureMatrix | DiskBlockStore, MergedFeatures | None]:
            if is_large:
                return *NgramIndex.fit_blocks(texts.iter_random_blocks(token_type), settings.ngrams, min_count), None
            index, matrix = NgramIndex.fit(texts.get_tokens(token_type), settings.ngrams, min_count)
            if min_count > 1:
                return index, matrix, None
            merged = merge_singleton_columns(matrix)
            return index, merged.matrix, merged

        cache_key = token_type, settings.ngrams, min_count
        index, features, merged = texts.get_or_compute("n-grams", cache_key, fit_features)
        initializer = BayesInitializer(
            row_count=len(texts),
            feature_count=len(index.buckets),
            multiplicities=merged.multiplicities if merged else np.empty(0, np.float32),
            smoothing=settings.smoothing,
            min_count=min_count,
            scale=settings.bayes,
            shares_counts=not is_large and data.class_count >= _MIN_CLASSES_TO_SHARE_COUNTS,
        )
        hinge, held_out = HingeClassifier.fit(
            features, data, settings, initializer, data.class_count >= _MIN_CLASSES_TO_SHRINK
        )
        if merged:
            hinge = HingeClassifier(merged.expand_weights(hinge.weights))
        return cls(settings, index, hinge), held_out

    def compute_scores(self, texts: TextBatch) -> Scores:
        tokens, index, weights = texts.get_tokens(self.settings.tokens), self.index, self.hinge.weights
        hasher, max_feature_count = prepare_hasher(tokens, index.hash_bits, index.max_ngram_length)
        buckets, scores = np.empty(max_feature_count, np.int32), self.hinge.allocate_scores(len(tokens.offsets) - 1)
        fill_text_scores(tokens.ids, tokens.offsets, hasher, index.rank_table, weights, buckets, scores)
        return scores

    def compute_token_attributions(self, text: TextBatch, direction: Float64Array) -> tuple[Float64Array, float]:
        """Decompose `compute_scores(text) @ direction`, dividing each n-gram's weight evenly among its tokens.

        Args:
            text: A batch of one text.
            direction: One coefficient per class.

        Returns:
            The attribution of each character-level token, and the bias. Their sum is the score.
        """
        from baobian.text.segmentation import find_word_boundaries  # Deferred: it loads the dictionary.

        columns, values, spans = self.index.find_occurrences(text.get_tokens(self.settings.tokens))
        if self.hinge.weights.shape[1] == 1:  # The score of class 0 is the negated score of class 1.
            direction = np.diff(direction)
        starts, ends = spans[:, 0], spans[:, 1] + 1
        if self.settings.tokens == "words":
            boundaries = find_word_boundaries(text.get_tokens())
            starts, ends = boundaries[starts], boundaries[ends]
        lengths = ends - starts
        shifts = starts - lengths_to_offsets(lengths)[:-1]
        token_indices = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
        token_weights = np.repeat(self.hinge.weights[columns] @ direction * values / lengths, lengths)
        attributions = np.bincount(token_indices, token_weights, len(text.get_tokens().ids))
        return attributions.astype(np.float64), float(self.hinge.weights[-1] @ direction)

    def get_state(self) -> State:
        return State.from_children(index=self.index.get_state(), hinge=self.hinge.get_state())

    @classmethod
    def from_state(cls, state: State, settings: LinearSettings, class_count: int) -> Self:
        index = NgramIndex.from_state(state.get_child("index"), settings.ngrams)
        hinge = HingeClassifier.from_state(state.get_child("hinge"), len(index.buckets), class_count)
        return cls(settings, index, hinge)
