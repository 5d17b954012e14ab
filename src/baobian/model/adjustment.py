"""Fits an `Adjustment` to labelled rows, under a prior that is centred on the base model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import block_array, csr_array

from baobian.features.ngrams import NgramIndex
from baobian.methods.adjusted import MAX_NGRAM_LENGTH, Adjustment, compute_ngram_features
from baobian.model.decision import Decision
from baobian.model.specificity import compute_specificities
from baobian.stats.calibration import compute_softmax
from baobian.stats.residual import fit_residual_weights
from baobian.text.batch import TextBatch
from baobian.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

_MIN_ANCHOR_ROWS, MAX_ANCHOR_ROWS = 100, 300
# The prior variance that each group of features adds to a logit.
_BIAS_VARIANCE, _LOGIT_VARIANCE, _HIDDEN_VARIANCE, _NGRAM_VARIANCE = 0.2, 0.2, 2.0, 3.0
_SPECIFIC_NGRAM_VARIANCE = 10.0
_MAX_ERRORS_PER_CONFIRMATION = 4  # With more, too few confirmed rows can reveal harm.
# A confirmed prediction accounts for this multiple of the errors that its odds imply. The user sought out the others.
_MAX_ERROR_ODDS_RATIO = 4.0
_ANCHOR_WEIGHT_PER_ERROR = 3.0
_EXPECTED_ERRORS_PER_ERROR = 2.0  # Among the rows that a user is assumed to have read for each correction.
_MIN_MINORITY_FRACTION = 0.2
_FOLD_COUNT = 5
_MIN_CORRECTED_PROBABILITY = 0.7
_LOGIT_STEP, _MAX_LOGIT_STEPS = 0.5, 100


@dataclass(frozen=True)
class FeatureScaler:
    """Centres the dense features of a table, and scales them to their prior standard deviations."""

    means: Float64Array
    scales: Float64Array

    @classmethod
    def fit(cls, features: Float32Array, class_count: int) -> Self:
        """Fit to the result of `compute_dense_features`, which must have at least one row."""
        # Uncentred norms do not vanish in a table of near-identical texts.
        squares = np.square(features).mean(axis=0, dtype=np.float64)
        variances = np.full(len(squares), _HIDDEN_VARIANCE / max(squares[class_count:].sum(), 1e-6))
        variances[:class_count] = _LOGIT_VARIANCE / max(squares[:class_count].sum(), 1)
        return cls(features.mean(axis=0, dtype=np.float64), np.sqrt(variances))


class AdjustmentProblem:
    """The regression problem of one set of labels.

    Labels that were given only to misclassified rows would teach a model to invert its predictions. To the
    extent that errors exceed what the confirmations imply, each unlabelled anchor text therefore adds two rows.
    One confirms its predicted class, which balances the errors in the dense weights. The other has the base
    model's probabilities as its target, and limits the weights of n-grams that are not specific to the labels.

    Args:
        texts: The distinct labelled texts, followed by the anchor texts.
        features: Their dense features.
        classes: The class index of each labelled text. There must be at least one.
        scaler: The scaler of the whole table.
        decision: The base model's decision rule.

    Attributes:
        base_classes: The base model's prediction for each labelled text.
        is_representative: Whether enough labels confirm the base model to estimate the gain.
    """

    def __init__(
        self,
        texts: TextBatch,
        features: Float32Array,
        classes: Int64Array,
        scaler: FeatureScaler,
        decision: Decision,
    ) -> None:
        labelled_count, class_count = len(classes), decision.offsets.shape[1]
        self._decision, self._classes, self._means = decision, classes, scaler.means
        self.base_classes = self._select_classes(features[:labelled_count, :class_count])
        error_count = int((self.base_classes != classes).sum())
        self.is_representative = error_count <= _MAX_ERRORS_PER_CONFIRMATION * (labelled_count - error_count)
        probabilities = compute_softmax(features[:, :class_count].T.astype(np.float64)).T
        confirmed_rows = np.flatnonzero(self.base_classes == classes)
        error_odds = 1 / probabilities[confirmed_rows, classes[confirmed_rows]] - 1
        excess_error_count = max(error_count - _MAX_ERROR_ODDS_RATIO * error_odds.sum(), 0)
        if not excess_error_count:
            texts, features = texts.take_rows(np.arange(labelled_count)), features[:labelled_count]

        self._labelled_texts = texts.take_rows(np.arange(labelled_count))
        self._labelled_features = features[:labelled_count]
        logits = features[:, :class_count].astype(np.float64)
        probabilities, anchor_count = probabilities[: len(texts)], len(texts) - labelled_count
        anchor_classes = decision.select_classes(probabilities[labelled_count:])
        confidences = probabilities[labelled_count + np.arange(anchor_count), anchor_classes]
        self._base_logits = np.vstack([logits, logits[labelled_count:]])
        one_hot = np.eye(class_count)
        self._targets = np.vstack([one_hot[classes], probabilities[labelled_count:], one_hot[anchor_classes]])
        self._row_weights = np.concatenate(
            [
                np.ones(labelled_count),
                np.full(anchor_count, _ANCHOR_WEIGHT_PER_ERROR * excess_error_count / MAX_ANCHOR_ROWS),
                confidences * _EXPECTED_ERRORS_PER_ERROR * excess_error_count / max((1 - confidences).sum(), 1),
            ]
        )

        representative_fraction = 1 - excess_error_count / labelled_count
        # Errors of one class do not show whether the model overpredicts the other classes or the user sought it.
        minority_fraction = 1 - np.bincount(classes).max() / labelled_count
        dense_scale = min(minority_fraction / _MIN_MINORITY_FRACTION, anchor_count / _MIN_ANCHOR_ROWS, 1)
        self._dense_scales = max(representative_fraction, dense_scale) * np.append(
            scaler.scales, np.sqrt(_BIAS_VARIANCE)
        )
        dense = csr_array(np.column_stack([features - scaler.means, np.ones(len(texts))]) * self._dense_scales)
        self._index, _ = NgramIndex.fit(self._labelled_texts.get_tokens(), MAX_NGRAM_LENGTH, 1)
        ngrams = compute_ngram_features(self._index, texts)
        self._ngram_scales = np.full(ngrams.shape[1], representative_fraction * np.sqrt(_NGRAM_VARIANCE))
        if excess_error_count:
            specificities = compute_specificities(self._index, self._labelled_texts.get_tokens(), ngrams)
            self._ngram_scales += (1 - representative_fraction) * np.sqrt(_SPECIFIC_NGRAM_VARIANCE) * specificities
        self._design = block_array([[dense, ngrams * self._ngram_scales], [dense[labelled_count:], None]], format="csr")

    def fit_adjustment(self) -> Adjustment:
        """Fit all rows. The result classifies every labelled text as the user did."""
        weights = self._fit_weights(np.ones(len(self._targets), np.bool_))
        dense_count, class_count = len(self._dense_scales), weights.shape[1]
        dense_weights = weights[:dense_count] * self._dense_scales[:, None]
        dense_weights[-1] -= (self._means[:, None] * dense_weights[:-1]).sum(axis=0)
        dense_weights[:class_count] += np.eye(class_count)  # The base logits are the first features.
        adjustment = Adjustment(
            np.ascontiguousarray(dense_weights.T, np.float32),
            self._index,
            (weights[dense_count:] * self._ngram_scales[:, None]).astype(np.float32),
            np.empty(0, np.uint64),
            np.empty((0, class_count), np.float32),
        )
        return self._add_fingerprint_weights(adjustment)

    def predict_held_out_classes(self) -> Int64Array:
        """Predict each labelled text with a fit that excludes it."""
        _, fingerprints = self._labelled_texts.get_lengths_and_fingerprints()
        folds = np.full(len(self._targets), -1)
        folds[np.argsort(fingerprints)] = np.arange(len(fingerprints)) % _FOLD_COUNT
        logits = self._base_logits.copy()
        for fold in range(folds.max() + 1):
            rows = np.flatnonzero(folds == fold)
            logits[rows] += self._design[rows] @ self._fit_weights(folds != fold)
        return self._select_classes(logits[: len(self._classes)])

    def _fit_weights(self, is_included: BoolArray) -> Float64Array:
        return fit_residual_weights(self._design, self._base_logits, self._targets, self._row_weights * is_included)

    def _select_classes(self, logits: Float32Array | Float64Array) -> Int64Array:
        return self._decision.select_classes(compute_softmax(logits.T.astype(np.float64)).T)

    def _add_fingerprint_weights(self, adjustment: Adjustment) -> Adjustment:
        """Raise the logit of the user's class for each labelled text, until it is predicted confidently."""
        logits = adjustment.compute_logits(self._labelled_features, self._labelled_texts).astype(np.float64)
        weights, rows = np.zeros_like(logits), np.arange(len(logits))
        for _ in range(_MAX_LOGIT_STEPS):
            probabilities = compute_softmax((logits + weights).T).T
            is_pending = probabilities[rows, self._classes] < _MIN_CORRECTED_PROBABILITY
            is_pending |= self._decision.select_classes(probabilities) != self._classes
            if not is_pending.any():
                break
            weights[rows, self._classes] += _LOGIT_STEP * is_pending
        _, fingerprints = self._labelled_texts.get_lengths_and_fingerprints()
        rows = np.argsort(fingerprints)
        rows = rows[weights[rows].any(axis=1)]
        return adjustment._replace(
            fingerprints=fingerprints[rows], fingerprint_weights=weights[rows].astype(np.float32)
        )
