"""Decision rules and confidence thresholds for calibrated probabilities."""

import numpy as np

from baobian.utils.array_types import BoolArray, Float64Array, Int64Array
from baobian.utils.jit import interpret_or_compile

_OFFSET_ITERATIONS = 8
_CURVE_POINT_COUNT = 500


def select_classes(probabilities: Float64Array, offsets: Float64Array) -> Int64Array:
    """Predict the class with the highest scaled and shifted probability.

    Args:
        probabilities: Shape (texts, classes).
        offsets: Shape (2, classes): the scale and the shift of each class.

    Returns:
        One class index per text.
    """
    predicted_classes = np.zeros(len(probabilities), np.int64)
    fill_predicted_classes(np.ascontiguousarray(probabilities), offsets, predicted_classes)
    return predicted_classes


@interpret_or_compile(microseconds_per_item=1)
def fill_predicted_classes(probabilities: Float64Array, offsets: Float64Array, predicted: Int64Array) -> None:
    """Write the result of `select_classes` to `predicted`, which must be zero on entry."""
    for row in range(len(predicted)):
        best_gain = -np.inf
        for class_index in range(probabilities.shape[1]):
            gain = probabilities[row, class_index] * offsets[0, class_index] + offsets[1, class_index]
            predicted[row], best_gain = (
                class_index if gain > best_gain else predicted[row],
                max(gain, best_gain),
            )


def fit_macro_f1_offsets(probabilities: Float64Array) -> Float64Array:
    """Fit the offsets under which `select_classes` maximizes the expected macro-F1.

    Assigning one more text to a class raises its F1 by (2p - F1) / (true count + predicted count), so the
    optimal rule selects the class with the largest such gain. The counts are expectations under the
    probabilities, which have far less variance on a small set than counts of the true labels.

    Args:
        probabilities: Held-out probabilities of shape (texts, classes).

    Returns:
        Shape (2, classes): the scale and the shift of each class.
    """
    class_count = probabilities.shape[1]
    offsets = create_identity_offsets(class_count)
    true_counts = probabilities.sum(axis=0)
    for _ in range(_OFFSET_ITERATIONS if len(probabilities) else 0):
        predicted = select_classes(probabilities, offsets)
        true_positives = np.bincount(predicted, probabilities[np.arange(len(predicted)), predicted], class_count)
        denominators = true_counts + np.bincount(predicted, minlength=class_count) + 1
        scale = denominators.mean() / denominators
        # Damped by one half, because full updates can oscillate.
        offsets = (offsets + np.array([scale, -scale * true_positives / denominators])) / 2
    return offsets


def create_identity_offsets(class_count: int) -> Float64Array:
    """Return the offsets under which `select_classes` selects the most probable of `class_count` classes."""
    return np.array([np.ones(class_count), np.zeros(class_count)])


def get_default_threshold(class_count: int) -> float:
    """Return the confidence below which the status is "unsure": 0.6 for 2 classes, 0.5 for 3, tending to 0.3."""
    return 0.3 + 0.6 / class_count


def compute_precision_curve(confidences: Float64Array, is_correct: BoolArray, classes: Int64Array) -> Float64Array:
    """Compute the precision that each confidence threshold guarantees under a shift of the class mix.

    Args:
        confidences: Confidence of each held-out prediction.
        is_correct: Whether each prediction is correct.
        classes: True class index of each prediction.

    Returns:
        Rows of (threshold, precision of the predictions at or above it), by increasing threshold. The precision
        is the lowest that results from halving or doubling the rows of any one class, less one standard error.
    """
    thresholds = np.unique(np.sort(confidences)[:: max(len(confidences) // _CURVE_POINT_COUNT, 1)])
    if not len(thresholds):
        return np.empty((0, 2))
    class_count = classes.max() + 1
    cells = (np.searchsorted(thresholds, confidences, "right") - 1) * class_count + classes
    precisions = []
    # Both have shape (thresholds, classes), and count the predictions at or above each threshold.
    counts, correct_counts = (
        np.bincount(cells, weights, len(thresholds) * class_count).reshape(-1, class_count)[::-1].cumsum(0)[::-1]
        for weights in (None, is_correct)
    )
    for factor in (0.5, 2):
        correct, total = (
            values.sum(axis=1, keepdims=True) + (factor - 1) * values for values in (correct_counts, counts)
        )
        # A pseudocount of one error keeps the precision of a few correct predictions below 1.
        precision = correct / (total + 1)
        precisions.append((precision - np.sqrt(precision * (1 - precision) / (total + 1))).min(axis=1))
    return np.column_stack([thresholds, np.minimum(*precisions)])


def find_precision_threshold(precision: float, curve: Float64Array) -> float | None:
    """Return the lowest threshold of `curve` that reaches `precision`, or None if there is none."""
    thresholds = curve[curve[:, 1] >= precision, 0]
    return float(thresholds[0]) if len(thresholds) else None
