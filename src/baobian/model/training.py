"""Trains and calibrates a model from texts and labels."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from baobian.methods.base import Scorer, TrainingSet
from baobian.methods.registry import DEFAULT_METHOD, METHODS, get_method_class
from baobian.model.assessment import EMPTY, OK, PLACEHOLDER, compute_content_statuses
from baobian.model.decision import Decision, DecisionSettings
from baobian.model.model import Model, TrainingSummary, load, parse_settings
from baobian.model.out_of_domain import OutOfDomainDetector
from baobian.stats import metrics
from baobian.stats.splits import compute_split_positions
from baobian.tables.labels import encode_labels
from baobian.text.batch import TextBatch
from baobian.text.validation import convert_to_strings, validate_texts_and_labels
from baobian.utils.array_types import Float32Array, Float64Array, Int64Array
from baobian.utils.devices import use_device
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info
from baobian.utils.progress import ProgressCallback, ProgressEvent, ignore_progress
from baobian.utils.settings import SettingValue, parse_seed

_TRAIN_FRACTION = 0.8
_MIN_TEST_ROWS = 10


@dataclass(frozen=True)
class TrainingExamples:
    """Validated and encoded rows, which any method can be trained on.

    Attributes:
        training_set: The texts, class indices and split positions.
        labels: The label of each class index.
        excluded_counts: The number of rows excluded as `empty`, `placeholder` or `unlabelled`.
        ratings: The user's mapping from ratings to labels, which evaluation must apply too.
        class_weights: Positive factors by which to multiply the prior probability of each class.
    """

    training_set: TrainingSet
    labels: list[SettingValue]
    excluded_counts: dict[str, int]
    ratings: str | None = None
    class_weights: Float64Array | None = None

    def attach_teacher(self, teacher: Scorer | None) -> Self:
        """Return a copy whose training set has `teacher`.

        Raises:
            BaobianError: If `teacher` is a path instead of a loaded model.
        """
        if isinstance(teacher, str | os.PathLike):
            raise BaobianError("The teacher must be a model. Open the file with baobian.load.")
        return replace(self, training_set=replace(self.training_set, teacher=teacher))

    def split_train_test(self) -> tuple[Self, TextBatch, Int64Array]:
        """Make a stratified 80/20 split that keeps duplicate texts together.

        Returns:
            The training examples, the test texts and the test class indices.

        Raises:
            BaobianError: If the test set would have fewer than 10 rows.
        """
        data = self.training_set
        is_train = data.positions < _TRAIN_FRACTION
        train_rows, test_rows = np.flatnonzero(is_train), np.flatnonzero(~is_train)
        if len(test_rows) < _MIN_TEST_ROWS:
            raise BaobianError(f"{len(is_train):,} rows are too few to compare models. Label more, or use `train`.")
        training_set = replace(
            data,
            texts=data.texts.take_rows(train_rows),
            classes=data.classes[train_rows],
            positions=data.positions[train_rows] / _TRAIN_FRACTION,
        )
        return (
            replace(self, training_set=training_set),
            data.texts.take_rows(test_rows),
            data.classes[test_rows],
        )


def train(
    texts: Any,
    labels: Any,
    method: str = DEFAULT_METHOD,
    seed: int = 0,
    *,
    unlabelled: Any = (),
    teacher: Scorer | None = None,
    progress: ProgressCallback = ignore_progress,
    checkpoints: str | os.PathLike[str] | None = None,
    device: str | None = None,
    **settings: Any,
) -> Model:
    """Train and calibrate a model.

    Args:
        texts: A list, a NumPy array, or a pandas, Polars or Arrow column. Empty and placeholder texts are
            excluded.
        labels: One string or number per text. A text whose label is None or NaN is added to `unlabelled`.
        method: The method name.
        seed: The random seed, from 0 to 2**32 - 1.
        unlabelled: Additional texts for `tfidf`, `doc2vec` and `compact`.
        teacher: A loaded model. `compact` distils it, and `auto` uses it instead of the bundled model.
        progress: Called with each progress event, which has `task`, `done`, `total` and `figures`.
        checkpoints: A directory in which the PyTorch methods save checkpoints. Repeating the call resumes
            from them.
        device: Where a PyTorch method runs: "auto", "cpu", "mps", "cuda" or "cuda:INDEX". Defaults to
            `BAOBIAN_DEVICE`, or else "auto".
        **settings: The method's settings, `objective` and `precision`.

    Returns:
        The trained model.

    Raises:
        BaobianError: If an argument is invalid, or the labelled texts have fewer than two classes.

    Examples:
        >>> model = train(["很好用", "great value", "太差了", "awful"], ["good", "good", "bad", "bad"])
        >>> model.predict(["很好", "Awful!"]).tolist()
        ['good', 'bad']
    """
    parse_settings(method, settings)  # Reject invalid settings before tokenizing.
    examples = prepare_examples(texts, labels, seed, unlabelled).attach_teacher(teacher)
    with use_device(device):
        return fit_model(examples, method, settings, progress, checkpoints)


def prepare_examples(
    texts: Any, labels: Any, seed: int = 0, unlabelled: Any = (), ratings: str | None = None
) -> TrainingExamples:
    """Encode the labels, exclude unusable rows and assign each row its split position.

    Args:
        texts: The texts, as for `train`.
        labels: One label per text.
        seed: The random seed of the splits and of training.
        unlabelled: Additional texts without labels.
        ratings: The rating mapping that produced `labels`, to store in the model.

    Returns:
        The examples, in input order.

    Raises:
        BaobianError: If the input is invalid, or no text contains a review.
    """
    strings, raw_labels = validate_texts_and_labels(texts, labels)
    return encode_examples(TextBatch(strings), raw_labels, seed, unlabelled, ratings)


def encode_examples(
    all_texts: TextBatch, raw_labels: list[Any], seed: int, unlabelled: Any = (), ratings: str | None = None
) -> TrainingExamples:
    """Like `prepare_examples`, for validated input. `all_texts` keeps the tokens or fingerprints that it computes."""
    seed, strings = parse_seed(seed), all_texts.strings
    statuses = compute_content_statuses(all_texts)
    has_review = statuses == OK
    if not has_review.any():
        raise BaobianError("There is no review to train on. Check that the right column holds the texts.")
    if not has_review.all():  # A label that occurs only on excluded rows must not become a class.
        raw_labels = [label if keep else None for label, keep in zip(raw_labels, has_review.tolist(), strict=True)]
    class_labels, classes = encode_labels(raw_labels)
    labelled_rows, unlabelled_rows = np.flatnonzero(classes >= 0), np.flatnonzero(has_review & (classes < 0))
    excluded_counts = {
        "empty": int((statuses == EMPTY).sum()),
        "placeholder": int((statuses == PLACEHOLDER).sum()),
        "unlabelled": len(unlabelled_rows),
    }
    if summary := ", ".join(f"{count:,} {reason}" for reason, count in excluded_counts.items() if count):
        log_info(f"Rows left out of the examples: {summary}.")
    labelled_texts = all_texts if len(labelled_rows) == len(strings) else all_texts.take_rows(labelled_rows)
    _, fingerprints = labelled_texts.get_lengths_and_fingerprints()
    training_set = TrainingSet(
        texts=labelled_texts,
        classes=classes[labelled_rows],
        class_count=len(class_labels),
        positions=compute_split_positions(fingerprints, classes[labelled_rows], seed),
        seed=seed,
        unlabelled=TextBatch([strings[row] for row in unlabelled_rows.tolist()] + convert_to_strings(unlabelled)),
        class_names=list(map(str, class_labels)),
    )
    return TrainingExamples(training_set, class_labels, excluded_counts, ratings)


def fit_model(
    examples: TrainingExamples,
    method: str,
    settings: dict[str, Any],
    progress: ProgressCallback = ignore_progress,
    checkpoints: str | os.PathLike[str] | None = None,
) -> Model:
    """Train a method and calibrate it on its held-out scores.

    Args:
        examples: The result of `prepare_examples`.
        method: The method name.
        settings: The method's settings and the decision settings, by name.
        progress: Receives progress events.
        checkpoints: The checkpoint directory.

    Returns:
        The trained model.

    Raises:
        BaobianError: If a setting is invalid, or `examples` has a teacher that `method` does not accept.
    """
    method_settings, decision_settings = parse_settings(method, settings)
    history = []

    def record_progress(event: ProgressEvent) -> None:
        if event.figures:
            history.append({"task": event.task, "epoch": round(event.done), **event.figures})
        progress(event)

    teacher = examples.training_set.teacher
    if teacher and not METHODS[method].accepts_teacher:
        raise BaobianError(f"The {method} method does not accept a teacher. Choose compact, or omit the teacher.")
    data = replace(
        examples.training_set,
        progress=record_progress,
        checkpoint_directory=None if checkpoints is None else Path(checkpoints),
        teacher=teacher or (load() if METHODS[method].uses_bundled_teacher else None),
    )
    trained_method, held_out_scores = get_method_class(method).fit(data, method_settings)
    decision, held_out_metrics = fit_decision(
        held_out_scores, data, decision_settings, trained_method.is_calibrated, examples.class_weights
    )
    summary = TrainingSummary(
        rows=len(data.classes),
        class_rows=np.bincount(data.classes, minlength=data.class_count).tolist(),
        left_out=examples.excluded_counts,
        ratings=examples.ratings,
        seed=data.seed,
        held_out=held_out_metrics,
        history=history,
    )
    if examples.class_weights is not None:
        summary["class_priors"] = (examples.class_weights * summary["class_rows"]).tolist()
    all_settings = method_settings.as_dict() | decision_settings.as_dict()
    detector = OutOfDomainDetector.fit(data.texts.iter_token_chunks())
    return Model(method, trained_method, all_settings, examples.labels, decision, detector, summary)


def fit_decision(
    held_out_scores: Float32Array,
    training_set: TrainingSet,
    settings: DecisionSettings,
    is_calibrated: bool = False,
    class_weights: Float64Array | None = None,
) -> tuple[Decision, dict[str, Any]]:
    """Fit the decision rule and evaluate it on the same held-out scores.

    Args:
        held_out_scores: Array of shape (rows, classes), with NaN in the rows that were not held out.
        training_set: Supplies the true classes.
        settings: The objective and the required precision.
        is_calibrated: Whether the scores are log-probabilities.
        class_weights: Positive factors by which to multiply the prior probability of each class.

    Returns:
        The decision rule, and the accuracy and macro-F1 of the `model` and of the `majority` baseline.
    """
    is_held_out = ~np.isnan(held_out_scores[:, 0])
    scores, classes = held_out_scores[is_held_out], training_set.classes[is_held_out]
    decision = Decision.fit(scores, classes, settings, is_calibrated, class_weights)
    predictions = {
        "model": decision.select_classes(decision.calibration.compute_probabilities(scores)),
        "majority": np.full_like(classes, np.bincount(training_set.classes).argmax()),
    }
    summary: dict[str, Any] = {"rows": len(classes)}
    for name, predicted_classes in predictions.items():
        confusion = metrics.compute_confusion_matrix(classes, predicted_classes, training_set.class_count)
        summary[name] = {
            "accuracy": metrics.compute_accuracy(confusion),
            "macro_f1": metrics.compute_macro_f1(confusion),
        }
    return decision, summary
