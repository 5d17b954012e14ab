"""Blending of several models' log-probabilities, each of shape (texts, classes)."""

import math
from collections.abc import Iterable

import numpy as np

from baobian.stats.calibration import apply_row_softmax, compute_log_loss, compute_softmax
from baobian.stats.metrics import compute_macro_f1
from baobian.stats.newton import minimize_loss
from baobian.stats.thresholds import fit_macro_f1_offsets, select_classes
from baobian.utils.array_types import Float64Array, Int64Array
from baobian.utils.jit import interpret_or_compile

_MIN_RELATIVE_GAIN = 0.003  # The fraction of the log loss that a model must remove to be kept.
_L2_PENALTY = 10.0  # Shrinks towards uniform weights, which a small validation set cannot improve on.
_MIN_WEIGHT = 0.01
_THRESHOLD_CANDIDATE_COUNT = 100
_UNREACHABLE_THRESHOLD = 2.0


def compute_log_probabilities(probabilities: Float64Array) -> Float64Array:
    """Return the natural logarithm of `probabilities`, clipped below at 1e-12."""
    return np.log(np.maximum(probabilities, 1e-12))


def blend_log_probabilities(log_probabilities: Iterable[Float64Array], weights: Float64Array) -> Float64Array:
    """Combine models by a weighted geometric mean.

    Args:
        log_probabilities: One array of shape (texts, classes) per model.
        weights: One exponent per model.

    Returns:
        Normalized log-probabilities of shape (texts, classes).
    """
    first, *rest = (weight * logs for weight, logs in zip(weights.tolist(), log_probabilities, strict=True))
    blended = np.ascontiguousarray(sum(rest, first))
    apply_row_softmax(blended)
    return compute_log_probabilities(blended)


def find_low_confidence_rows(log_probabilities: Float64Array, threshold: float) -> Int64Array:
    """Return the indices of the rows of `log_probabilities` in which every probability is below `threshold`."""
    rows = np.empty(len(log_probabilities), np.int64)
    return rows[: _fill_low_confidence_rows(log_probabilities, threshold, rows)]


@interpret_or_compile(microseconds_per_item=1)
def _fill_low_confidence_rows(log_probabilities: Float64Array, threshold: float, rows: Int64Array) -> int:
    row_count = 0
    for row in range(len(log_probabilities)):
        row_max = -np.inf
        for class_index in range(log_probabilities.shape[1]):
            row_max = max(row_max, log_probabilities[row, class_index])
        rows[row_count] = row
        row_count += math.exp(row_max) < threshold
    return row_count


def fit_blend_weights(log_probabilities: Float64Array, classes: Int64Array) -> Float64Array:
    """Fit blending weights, with backward elimination of models that do not reduce the log loss.

    Args:
        log_probabilities: Held-out predictions of shape (models, texts, classes), in order of increasing cost.
            The most costly model is considered for elimination first.
        classes: True class indices.

    Returns:
        One weight per model, which is 0 for an eliminated model.
    """
    model_count = len(log_probabilities)
    selected = list(range(model_count))
    weights, loss = _optimize_weights(log_probabilities, classes)
    for candidate in reversed(range(model_count)):
        if subset := [index for index in selected if index != candidate]:
            subset_weights, subset_loss = _optimize_weights(log_probabilities[subset], classes)
            if subset_loss <= loss * (1 + _MIN_RELATIVE_GAIN):
                selected, weights, loss = subset, subset_weights, subset_loss
    return np.bincount(selected, weights, model_count).astype(np.float64)


def _optimize_weights(log_probabilities: Float64Array, classes: Int64Array) -> tuple[Float64Array, float]:
    """Return the weights that minimize the penalized log loss, and their unpenalized log loss."""
    model_count = len(log_probabilities)
    uniform = np.full(model_count, 1 / model_count)
    true_class_sums = log_probabilities[:, np.arange(len(classes)), classes].sum(axis=1)
    inputs = np.ascontiguousarray(log_probabilities.transpose(0, 2, 1))

    def compute_loss(weights: Float64Array) -> tuple[float, Float64Array]:
        probabilities = compute_softmax(np.einsum("m,mkn->kn", weights, inputs))
        penalty = _L2_PENALTY * ((weights - uniform) ** 2).sum()
        return compute_log_loss(probabilities, classes) + penalty, probabilities

    def compute_step(weights: Float64Array, probabilities: Float64Array) -> tuple[Float64Array, Float64Array]:
        weighted = inputs * probabilities
        means = weighted.sum(axis=1)
        gradient = means.sum(axis=1) - true_class_sums + 2 * _L2_PENALTY * (weights - uniform)
        hessian = np.einsum("mkn,lkn->ml", weighted, inputs) - np.einsum("mn,ln->ml", means, means)
        hessian += 2 * _L2_PENALTY * np.eye(model_count)
        is_free, step = (weights > _MIN_WEIGHT) | (gradient < 0), np.zeros(model_count)
        step[is_free] = np.linalg.solve(hessian[is_free][:, is_free], gradient[is_free])
        return gradient, step

    weights, probabilities = minimize_loss(
        compute_loss, compute_step, uniform, tolerance=1e-5, max_iterations=50, lower_bound=_MIN_WEIGHT
    )
    return weights.round(4), compute_log_loss(probabilities, classes)


def fit_cascade_threshold(
    first_stage: Float64Array, blended: Float64Array, tolerance: float, kept_gain: float = 0
) -> float:
    """Find the lowest confidence at which the first model's prediction can replace the blend's.

    Macro-F1 is its expectation under the blend's probabilities, which has far less variance than a count of
    the few predictions that change.

    Args:
        first_stage: Log-probabilities of the lowest-cost model.
        blended: Log-probabilities of the blend.
        tolerance: Maximum loss of macro-F1. If 0, there is no early exit.
        kept_gain: Minimum retained fraction of the blend's gain over the first model.

    Returns:
        The early-exit threshold, or a value above 1 if none qualifies.
    """
    blend_probabilities, first_probabilities = np.exp(blended), np.exp(first_stage)
    offsets, confidences = fit_macro_f1_offsets(blend_probabilities), first_probabilities.max(axis=1)
    blend_classes = select_classes(blend_probabilities, offsets)
    first_classes = select_classes(first_probabilities, offsets)

    def compute_expected_f1(threshold: float) -> float:
        predicted = np.where(confidences >= threshold, first_classes, blend_classes)
        confusion = [np.bincount(predicted, column, blended.shape[1]) for column in blend_probabilities.T]
        return compute_macro_f1(np.array(confusion))

    blend_f1 = compute_expected_f1(_UNREACHABLE_THRESHOLD)
    min_f1 = blend_f1 - min(tolerance, (1 - kept_gain) * (blend_f1 - compute_expected_f1(0)))
    stride = max(len(confidences) // _THRESHOLD_CANDIDATE_COUNT, 1)
    candidates = np.sort(confidences)[::stride].tolist() if tolerance else []
    return next((value for value in candidates if compute_expected_f1(value) >= min_f1), _UNREACHABLE_THRESHOLD)
