"""Sample weights and class weights, applied in ways that are independent of the training method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from baobian.tables.labels import normalize_label
from baobian.text.validation import validate_texts_and_labels
from baobian.utils.array_types import Float64Array, Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.settings import SettingValue

_MIN_RELATIVE_CLASS_WEIGHT = 1e-30  # Keeps the logarithm of a zero weight finite.


def resample_by_weight(texts: Any, labels: Any, sample_weight: Any, seed: int) -> tuple[list[str], list[Any]]:
    """Draw a systematic sample in which a row's expected number of copies is its weight divided by the mean.

    Rows of weight 0 are removed first, and the sample has as many rows as remain. A larger sample would drop
    fewer rows, but `linear` overfits repeated texts. Copies of a text share a split position, so they never
    leak into the held-out rows.

    Args:
        texts: The texts.
        labels: One label per text.
        sample_weight: One finite, non-negative number per text.
        seed: The random seed for rounding fractional numbers of copies.

    Returns:
        The resampled texts and labels. Every label that has a positive weight keeps at least one row.

    Raises:
        BaobianError: If `sample_weight` is invalid or all zero.
    """
    strings, raw_labels = validate_texts_and_labels(texts, labels)
    weights = _validate_weights(sample_weight, len(strings), "sample_weight")
    rows = np.flatnonzero(weights)
    weights = weights[rows] / weights[rows].mean()
    # Visit the rows in random order, so that the rounding cannot correlate with a pattern in the input.
    generator = np.random.default_rng(seed)
    order, counts = generator.permutation(len(rows)), np.empty(len(rows), np.int64)
    counts[order] = np.diff(np.floor(weights[order].round(9).cumsum() + generator.random()), prepend=0)
    _, label_indices = np.unique([str(raw_labels[row]) for row in rows.tolist()], return_inverse=True)
    for label_index in np.flatnonzero(np.bincount(label_indices, counts) == 0):
        counts[np.argmax(weights * (label_indices == label_index))] = 1
    selected_rows = np.repeat(rows, counts).tolist()
    return [strings[row] for row in selected_rows], [raw_labels[row] for row in selected_rows]


def compute_class_weights(class_weight: Any, labels: list[SettingValue], classes: Int64Array) -> Float64Array:
    """Convert scikit-learn's `class_weight` parameter to one positive factor per class.

    Args:
        class_weight: "balanced" for the inverse class frequencies, or a mapping from label to weight, in which
            an omitted label has weight 1. Keys match labels as in training: 1, 1.0 and "1" are one label.
        labels: The label of each class index.
        classes: The class index of each training row.

    Returns:
        The weights in class order, scaled to a maximum of 1.

    Raises:
        BaobianError: If `class_weight` has another form or an invalid weight, or names an unknown label while
            omitting a known one.
    """
    if isinstance(class_weight, Mapping):
        weights_by_key = {normalize_label(label): weight for label, weight in class_weight.items()}
        keys = [normalize_label(label) for label in labels]
        # As in scikit-learn, extra keys alone are valid: a cross-validation fold may lack a rare class.
        unknown_labels = [label for label in class_weight if normalize_label(label) not in keys]
        if unknown_labels and not weights_by_key.keys() >= set(keys):
            raise BaobianError(f"class_weight has the key {unknown_labels[0]!r}, but the labels are {labels}.")
        values: Any = [weights_by_key.get(key, 1) for key in keys]
    elif isinstance(class_weight, str) and class_weight == "balanced":
        values = 1 / np.bincount(classes)
    else:
        raise BaobianError(f'class_weight must be "balanced", a dict or None, not {class_weight!r}.')
    return np.maximum(_validate_weights(values, len(labels), "class_weight"), _MIN_RELATIVE_CLASS_WEIGHT)


def _validate_weights(values: Any, count: int, name: str) -> Float64Array:
    """Return `count` weights, scaled to a maximum of 1. `name` is the parameter to name in errors."""
    try:
        weights: Float64Array = np.asarray([values] * count if np.isscalar(values) else values, np.float64)
    except TypeError, ValueError:
        raise BaobianError(f"{name} must contain only numbers.") from None
    if weights.shape != (count,):
        raise BaobianError(f"{name} must have shape ({count},), not {weights.shape}.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise BaobianError(f"{name} must be finite and non-negative, and not all zero.")
    return weights / weights.max()
