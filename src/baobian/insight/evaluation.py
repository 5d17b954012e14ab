"""Evaluation of a model on labelled texts."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from baobian.methods.base import RATING_COUNT
from baobian.model.assessment import OK, compute_content_statuses
from baobian.model.model import Model
from baobian.stats import metrics
from baobian.tables.labels import match_labels, normalize_label
from baobian.tables.polarity import POLARITIES, infer_polarities
from baobian.tables.rating_notation import parse_rating
from baobian.tables.ratings import FIVE_STAR_MAPPING, RatingMapping, detect_rating_mapping
from baobian.text.batch import TextBatch
from baobian.text.validation import convert_to_list, validate_texts_and_labels
from baobian.utils.array_types import BoolArray, Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. Metrics are in [0, 1]. The field names are JSON keys.

    Attributes:
        rows: Number of evaluated rows.
        skipped: Number of unlabelled, empty and placeholder rows.
        labels: The classes, in the order of `confusion`.
        accuracy: Fraction of correct predictions.
        macro_f1: Unweighted mean of the per-class F1 scores.
        macro_f1_interval: 95% interval of `macro_f1`.
        mean_recall: Unweighted mean of the per-class recalls.
        ece: Expected calibration error.
        confusion: Counts, with one row per true class and one column per predicted class.
        per_class: `precision`, `recall`, `f1` and `support` of each class.
    """

    rows: int
    skipped: int
    labels: list[Any]
    accuracy: float
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    mean_recall: float
    ece: float
    confusion: list[list[int]]
    per_class: dict[str, dict[str, float]]

    @property
    def normalized_confusion(self) -> list[list[float]]:
        """`confusion`, with each row divided by its sum."""
        confusion = np.array(self.confusion)
        return metrics.divide_counts(confusion, confusion.sum(axis=1, keepdims=True)).tolist()


def evaluate(model: Model, texts: Any, labels: Any, rating_mapping: RatingMapping | None = None) -> Evaluation:
    """Evaluate a model. As in training, unlabelled, empty and placeholder rows are skipped.

    Args:
        model: The model. For the bundled model, `labels` are mapped to polarities; if only two occur, the
            predictions are restricted to those two. Stars are compared with its rating head.
        texts: Test texts.
        labels: One label per text.
        rating_mapping: The mapping that produced `labels`, if they were converted from ratings.

    Returns:
        The metrics and the confusion matrix.

    Raises:
        BaobianError: If a label is not a class of `model`, or no row has both a review and a label.
    """
    labels, class_labels = convert_to_list(labels, "labels"), model.labels
    star_classes = _map_stars_to_classes(labels, rating_mapping) if model.has_rating_head else None
    if is_bundled := model.training.get("bundled"):
        labels = _convert_to_polarities(labels)
    strings, raw_labels = validate_texts_and_labels(texts, labels)
    classes = match_labels(raw_labels, class_labels)
    # `assess` detects rows without a review, so `select_test_rows` would add a second tokenization.
    labelled_strings = list(compress(strings, (classes >= 0).tolist()))
    probabilities = model.assess(labelled_strings).probabilities
    has_review = ~np.isnan(probabilities[:, 0])
    probabilities, true_classes = probabilities[has_review], classes[classes >= 0][has_review]
    _check_selected_count(len(true_classes), len(strings))
    predicted_classes = model.decision.select_classes(probabilities)
    if star_classes is not None:
        log_info("The labels are ratings, so they are compared with the predicted ratings.")
        probabilities = model.predict_rating_proba(labelled_strings)[has_review] @ star_classes
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        predicted_classes = probabilities.argmax(axis=1)
    if is_bundled and len(present_classes := np.unique(true_classes)) == 2:
        class_labels = [class_labels[index] for index in present_classes]
        log_info(f"The file has two classes, so the model chooses between {class_labels[0]} and {class_labels[1]}.")
        true_classes = np.searchsorted(present_classes, true_classes)
        probabilities = probabilities[:, present_classes]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        predicted_classes = probabilities.argmax(axis=1)
    confusion = metrics.compute_confusion_matrix(true_classes, predicted_classes, len(class_labels))
    class_metrics = {
        "precision": metrics.compute_precisions(confusion),
        "recall": metrics.compute_recalls(confusion),
        "f1": metrics.compute_f1_scores(confusion),
        "support": confusion.sum(axis=1),
    }
    return Evaluation(
        rows=len(true_classes),
        skipped=len(strings) - len(true_classes),
        labels=class_labels,
        accuracy=metrics.compute_accuracy(confusion),
        macro_f1=metrics.compute_macro_f1(confusion),
        macro_f1_interval=metrics.compute_macro_f1_interval(confusion),
        mean_recall=metrics.compute_mean_recall(confusion),
        ece=metrics.compute_calibration_error(probabilities, true_classes),
        confusion=confusion.tolist(),
        per_class={
            str(label): {name: values[index].item() for name, values in class_metrics.items()}
            for index, label in enumerate(class_labels)
        },
    )


def select_test_rows(class_labels: list[Any], texts: Any, labels: Any) -> tuple[list[str], Int64Array]:
    """Select the rows that have both a review and a label.

    Args:
        class_labels: The model's labels.
        texts: Test texts.
        labels: One label per text.

    Returns:
        The selected texts, and the index in `class_labels` of each one's label.

    Raises:
        BaobianError: If a label is not in `class_labels`, or no row is selected.
    """
    strings, raw_labels = validate_texts_and_labels(texts, labels)
    classes = match_labels(raw_labels, class_labels)
    is_selected = (classes >= 0) & (compute_content_statuses(TextBatch(strings)) == OK)
    _check_selected_count(int(is_selected.sum()), len(strings))
    return list(compress(strings, is_selected.tolist())), classes[is_selected]


def _check_selected_count(selected_count: int, row_count: int) -> None:
    """Raise if no row is selected, and log the number of skipped rows otherwise."""
    if not selected_count:
        raise BaobianError("No row has both a review and a label. Check the text and label columns.")
    if selected_count < row_count:
        log_info(f"Rows skipped as unlabelled, empty or placeholders: {row_count - selected_count:,}.")


def _map_stars_to_classes(labels: list[Any], mapping: RatingMapping | None) -> BoolArray | None:
    """Return whether each of 1 to 5 stars counts as each polarity, or None if `labels` are not from stars."""
    if mapping is None or not mapping.intervals:
        keys = Counter(filter(None, map(normalize_label, dict.fromkeys(labels))))
        mapping = detect_rating_mapping(keys) if keys and all(map(parse_rating, keys)) else None
    if mapping is None or (scale := mapping.intervals[-1][1]) < RATING_COUNT:
        return None
    if scale > RATING_COUNT:
        mapping = RatingMapping.from_string(FIVE_STAR_MAPPING)
    star_labels = [
        next((label for low, high, label in mapping.intervals if low <= stars <= high), None)
        for stars in range(1, RATING_COUNT + 1)
    ]
    return np.array(_convert_to_polarities(star_labels), object)[:, None] == np.array(POLARITIES, object)


def _convert_to_polarities(labels: list[Any]) -> list[str | None]:
    keys = {label: normalize_label(label) for label in dict.fromkeys(labels)}
    unique_keys = sorted(set(filter(None, keys.values())))
    polarities: dict[str | None, str | None] = dict(zip(unique_keys, infer_polarities(unique_keys), strict=True))
    if unknown_keys := [key[:40] for key in unique_keys if not polarities[key]]:
        raise BaobianError(
            f"Cannot tell whether the label {unknown_keys[0]!r} is negative, neutral or positive. Rename the "
            "labels, or map numbers with {parameter} 0=negative,1=neutral,2=positive.",
            parameter_name="ratings",
        )
    if mappings := [f"{key} as {polarity}" for key, polarity in polarities.items() if key != polarity]:
        log_info(f"Reading the labels {', '.join(mappings)}.")
    return [polarities.get(keys[label]) for label in labels]
