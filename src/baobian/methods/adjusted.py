"""A trained method plus a linear term that was fitted to a user's corrections."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from baobian.methods.base import Method, Scores, TrainingSet
from baobian.methods.compact import Compact
from baobian.methods.compact_kernels import HEAD_SIZE, apply_output_layer
from baobian.stats.calibration import Calibration
from baobian.text.batch import TextBatch
from baobian.utils.array_types import Float32Array, UInt64Array
from baobian.utils.errors import BaobianError
from baobian.utils.settings import Settings
from baobian.utils.state import State

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from baobian.features.ngrams import NgramIndex

MAX_NGRAM_LENGTH = 2
_MIN_PROBABILITY = 1e-6  # Bounds the logits, so that a correction can outweigh any prediction.


def compute_dense_features(
    method: Method[Any], calibration: Calibration, texts: TextBatch
) -> tuple[Float32Array, Float32Array | None]:
    """Run the base method once.

    Returns:
        For each text, its centred calibrated logits, followed by the inputs of the output layer if `method` is
        `compact`; and the rating logits, or None without a rating head.
    """
    if isinstance(method, Compact):
        hidden = method.compute_features(texts)
        scores, rating_logits = method.apply_output_layers(hidden)
    else:
        hidden = np.empty((len(texts), 0), np.float32)
        scores, rating_logits = method.compute_scores_and_rating_logits(texts)
    logits = np.log(np.maximum(calibration.compute_probabilities(scores), _MIN_PROBABILITY))
    logits -= logits.mean(axis=1, keepdims=True)
    return np.concatenate([logits, hidden], axis=1, dtype=np.float32), rating_logits


def compute_ngram_features(index: NgramIndex, texts: TextBatch) -> csr_array:
    """Return the features of `texts` that `index` knows, with shape (texts, features)."""
    from scipy.sparse import csr_array  # Deferred: only adjusted models need SciPy.

    matrix = index.transform(texts.get_tokens())
    values = np.repeat(matrix.values, np.diff(matrix.offsets))
    return csr_array((values, matrix.columns, matrix.offsets), shape=(len(texts), matrix.column_count))


class Adjustment(NamedTuple):
    """Maps the result of `compute_dense_features` and a text's n-grams to adjusted logits.

    Attributes:
        dense_weights: Shape (classes, dense features + 1); the last column is the bias.
        ngram_index: The n-grams of the corrected texts.
        ngram_weights: Shape (n-grams, classes).
        fingerprints: The sorted fingerprints of the corrected texts that the linear terms misclassify.
        fingerprint_weights: Shape (fingerprints, classes): the logits to add for those texts.
    """

    dense_weights: Float32Array
    ngram_index: NgramIndex
    ngram_weights: Float32Array
    fingerprints: UInt64Array
    fingerprint_weights: Float32Array

    def compute_logits(self, dense_features: Float32Array, texts: TextBatch) -> Scores:
        """Return the adjusted logits of `texts`, with shape (texts, classes)."""
        logits = apply_output_layer(dense_features, self.dense_weights)
        logits += compute_ngram_features(self.ngram_index, texts) @ self.ngram_weights
        if len(self.fingerprints):
            _, fingerprints = texts.get_lengths_and_fingerprints()
            indices = self.fingerprints.searchsorted(fingerprints) % len(self.fingerprints)
            is_match = self.fingerprints[indices] == fingerprints
            logits[is_match] += self.fingerprint_weights[indices[is_match]]
        return logits


@dataclass(frozen=True)
class Adjusted(Method[Settings]):
    """A base method with its calibration and an `Adjustment`. Its scores are calibrated logits.

    It is not in the registry: `Corrector` creates it, and the model keeps the name of the base method.
    """

    base: Method[Any]
    calibration: Calibration
    adjustment: Adjustment

    @property
    def is_multithreaded(self) -> bool:
        return self.base.is_multithreaded

    @property
    def has_rating_head(self) -> bool:
        return self.base.has_rating_head

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings) -> tuple[Self, Scores]:
        raise BaobianError("An adjusted method requires a base model. Call baobian.adjust.")

    def compute_scores(self, texts: TextBatch) -> Scores:
        return self.compute_scores_and_rating_logits(texts)[0]

    def compute_scores_and_rating_logits(self, texts: TextBatch) -> tuple[Scores, Float32Array | None]:
        dense_features, rating_logits = compute_dense_features(self.base, self.calibration, texts)
        return self.adjustment.compute_logits(dense_features, texts), rating_logits

    def get_state(self) -> State:
        arrays = self.adjustment._asdict()
        return State.from_children(
            adjusted_base=self.base.get_state(),
            calibration=self.calibration.get_state(),
            index=arrays.pop("ngram_index").get_state(),
            adjustment=State(arrays=arrays),
        )

    @classmethod
    def from_state(cls, state: State, settings: Settings, class_count: int) -> Self:
        raise BaobianError("An adjusted method requires the class of its base method. Call restore_method.")


def restore_method(state: State, restore_base: Callable[[State], Method[Any]], class_count: int) -> Method[Any]:
    """Restore a method together with any adjustments around it.

    Args:
        state: The result of `Method.get_state`.
        restore_base: Restores the innermost method from its state.
        class_count: Number of classes.

    Raises:
        BaobianError: If an array of `state` has the wrong shape or dtype.
    """
    if "adjusted_base" not in state.values:
        return restore_base(state)
    from baobian.features.ngrams import NgramIndex  # Deferred: loading the bundled model does not need it.

    base = restore_method(state.get_child("adjusted_base"), restore_base, class_count)
    index = NgramIndex.from_state(state.get_child("index"), MAX_NGRAM_LENGTH)
    arrays = state.get_child("adjustment")
    fingerprints = arrays.get_array("fingerprints", np.uint64, None)
    dense_feature_count = class_count + (HEAD_SIZE if isinstance(base, Compact) else 0)
    adjustment = Adjustment(
        arrays.get_array("dense_weights", np.float32, class_count, dense_feature_count + 1),
        index,
        arrays.get_array("ngram_weights", np.float32, len(index.buckets), class_count),
        fingerprints,
        arrays.get_array("fingerprint_weights", np.float32, len(fingerprints), class_count),
    )
    return Adjusted(base, Calibration.from_state(state.get_child("calibration"), class_count), adjustment)
