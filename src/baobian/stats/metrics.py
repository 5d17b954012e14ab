"""Classification metrics in [0, 1]. A `confusion` argument is a result of `compute_confusion_matrix`."""

import numpy as np

from baobian.utils.array_types import Float64Array, Int64Array

_CALIBRATION_BIN_COUNT = 10
_RESAMPLE_COUNT = 1000


def compute_confusion_matrix(true_classes: Int64Array, predicted_classes: Int64Array, class_count: int) -> Int64Array:
    """Count the pairs of true and predicted classes.

    Args:
        true_classes: True class indices.
        predicted_classes: Predicted class indices.
        class_count: Number of classes.

    Returns:
        A square matrix with one row per true class and one column per predicted class.
    """
    cells = true_classes * class_count + predicted_classes
    return np.bincount(cells, minlength=class_count**2).reshape(class_count, -1)


def divide_counts(counts: Int64Array, totals: Int64Array | np.integer) -> Float64Array:
    """Return `counts / totals`, which is 0 where both are 0."""
    return counts / np.maximum(totals, 1)


def compute_accuracy(confusion: Int64Array) -> float:
    """Return the fraction of correct predictions."""
    return float(divide_counts(confusion.trace(), confusion.sum()))


def compute_precisions(confusion: Int64Array) -> Float64Array:
    """Return the precision of each class."""
    return divide_counts(confusion.diagonal(), confusion.sum(axis=0))


def compute_recalls(confusion: Int64Array) -> Float64Array:
    """Return the recall of each class."""
    return divide_counts(confusion.diagonal(), confusion.sum(axis=1))


def compute_f1_scores(confusion: Int64Array) -> Float64Array:
    """Return the F1 score of each class."""
    return divide_counts(2 * confusion.diagonal(), confusion.sum(axis=0) + confusion.sum(axis=1))


def compute_macro_f1(confusion: Int64Array) -> float:
    """Return the mean F1 score of the classes that occur as true or predicted, as scikit-learn does."""
    observed_count = np.count_nonzero(confusion.sum(axis=0) + confusion.sum(axis=1))
    return float(compute_f1_scores(confusion).sum() / (observed_count or 1))


def compute_mean_recall(confusion: Int64Array) -> float:
    """Return the mean recall of the classes that have true rows (balanced accuracy)."""
    return float(compute_recalls(confusion).sum() / (np.count_nonzero(confusion.sum(axis=1)) or 1))


def compute_macro_f1_interval(confusion: Int64Array) -> tuple[float, float]:
    """Return a 95% bootstrap interval of macro-F1. Resampling rows is a multinomial draw of the cells."""
    random_generator = np.random.default_rng(0)
    # Spread a total pseudocount of 2 over the cells of the observed classes, so that an error-free
    # confusion matrix has an interval of nonzero width.
    is_observed = confusion.sum(axis=0) + confusion.sum(axis=1) > 0
    cells = confusion + np.outer(is_observed, is_observed) * 2 / is_observed.sum() ** 2
    samples = (
        random_generator.multinomial(confusion.sum(), cells.ravel() / cells.sum()).reshape(confusion.shape)
        for _ in range(_RESAMPLE_COUNT)
    )
    low, high = np.quantile(list(map(compute_macro_f1, samples)), [0.025, 0.975])
    estimate = compute_macro_f1(confusion)
    return min(float(low), estimate), max(float(high), estimate)


def compute_calibration_error(probabilities: Float64Array, true_classes: Int64Array) -> float:
    """Compute the expected calibration error (ECE) over ten equal-width bins.

    Args:
        probabilities: Shape (texts, classes).
        true_classes: True class indices.

    Returns:
        The weighted mean absolute difference between a bin's top probability and its accuracy.
    """
    confidences, is_correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == true_classes
    bins = np.minimum((confidences * _CALIBRATION_BIN_COUNT).astype(np.int64), _CALIBRATION_BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, confidences - is_correct)).sum() / len(true_classes))


METRICS = {"accuracy": compute_accuracy, "macro_f1": compute_macro_f1}
