"""A trained method with its labels and calibration."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, Self, TypedDict

import numpy as np

from baobian.methods.base import Method, Scores, SupportsPerplexities
from baobian.methods.registry import METHODS, get_method_class
from baobian.model.assessment import (
    STATUSES,
    Assessment,
    RatedAssessment,
    assign_confidence_and_status,
    compute_content_statuses,
    concatenate_assessments,
    fill_ratings,
)
from baobian.model.chunking import concatenate_chunks, map_chunks
from baobian.model.decision import Decision, DecisionSettings
from baobian.model.out_of_domain import OutOfDomainDetector
from baobian.model.serialization import MODEL_OUTPUT, read_state, write_state
from baobian.stats.calibration import apply_row_softmax
from baobian.stats.prevalence import estimate_class_shares
from baobian.text.batch import TextBatch
from baobian.text.validation import convert_to_strings
from baobian.utils.array_types import AnyArray, Float64Array, Int64Array
from baobian.utils.devices import use_device
from baobian.utils.errors import BaobianError
from baobian.utils.nullable import NullableArray
from baobian.utils.outputs import check_outputs
from baobian.utils.settings import Settings, SettingValue
from baobian.utils.state import State

if TYPE_CHECKING:
    from baobian.model.aspects import AspectPredictions, Mention
    from baobian.model.explanation import Explanation
    from baobian.model.packs import PackSource


class TrainingSummary(TypedDict):
    """The training metadata that is stored in a model file."""

    rows: int
    class_rows: list[int]
    left_out: dict[str, int]  # Excluded rows by reason.
    ratings: str | None
    seed: int
    held_out: dict[str, Any]  # The held-out row count, and metrics of the model and the majority baseline.
    history: list[dict[str, Any]]
    bundled: NotRequired[bool]
    corrections: NotRequired[int]  # The labelled texts that the model was adjusted to after training.
    class_priors: NotRequired[list[float]]  # The mix that the probabilities assume, if not that of `class_rows`.


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained classifier, created by `baobian.train` or `baobian.load`. It is immutable and thread-safe.

    Every `texts` argument may be a list, a NumPy array, or a pandas, Polars or Arrow column. A single string
    is one text, and a missing value is an empty text.

    Attributes:
        method_name: The name of the training method.
        method: The trained method, which computes uncalibrated scores.
        settings: The value of every setting.
        labels: The class labels, in class order.
        decision: Converts scores to probabilities and classes.
        out_of_domain_detector: Flags texts that differ from the training data as `unsure`.
        training: Row counts, held-out metrics and per-epoch metrics.
    """

    method_name: str
    method: Method[Any]
    settings: dict[str, SettingValue]
    labels: list[SettingValue]
    decision: Decision
    out_of_domain_detector: OutOfDomainDetector
    training: TrainingSummary

    def __repr__(self) -> str:
        return f"<baobian model: {self.method_name}, classes {self.labels}>"

    @cached_property
    def classes_(self) -> AnyArray:
        """The labels as an array, in the column order of `predict_proba`."""
        return np.array(self.labels, object if any(isinstance(label, str) for label in self.labels) else None)

    @property
    def class_names(self) -> list[str]:
        """The labels as strings."""
        return [str(label) for label in self.labels]

    @property
    def history(self) -> list[dict[str, Any]]:
        """One dict per training epoch, with its `task`, `epoch` and metrics."""
        return self.training["history"]

    @property
    def has_rating_head(self) -> bool:
        """Whether the model predicts stars, as the bundled model does."""
        return self.method.has_rating_head

    def predict(self, texts: Any) -> AnyArray:
        """Predict a label for every text, including empty ones.

        Args:
            texts: The texts to classify.

        Returns:
            An array of labels, of the type that was used in training.
        """
        return self.classes_[concatenate_chunks(map_chunks(self._predict_classes, texts, self.method))]

    def predict_proba(self, texts: Any) -> Float64Array:
        """Predict calibrated class probabilities.

        Args:
            texts: The texts to classify.

        Returns:
            An array of shape (texts, classes), with columns in the order of `classes_`.
        """
        return concatenate_chunks(map_chunks(self.compute_probabilities, texts, self.method))

    def predict_rating(self, texts: Any) -> Int64Array:
        """Predict the most probable number of stars for every text.

        Args:
            texts: The texts to rate.

        Returns:
            An array of integers from 1 to 5.

        Raises:
            BaobianError: If the model has no rating head.
        """
        return self.predict_rating_proba(texts).argmax(axis=1) + 1

    def predict_rating_proba(self, texts: Any) -> Float64Array:
        """Predict the probability of each number of stars.

        Args:
            texts: The texts to rate.

        Returns:
            An array of shape (texts, 5), whose first column is for one star.

        Raises:
            BaobianError: If the model has no rating head.
        """
        if not self.has_rating_head:
            raise BaobianError(
                f"This {self.method_name} model has no rating head. Use the bundled model, or train with each "
                "rating as a class."
            )
        chunks = map_chunks(lambda chunk: self.method.compute_scores_and_rating_logits(chunk)[1], texts, self.method)
        probabilities = np.concatenate(chunks, dtype=np.float64)  # type: ignore[arg-type]
        apply_row_softmax(probabilities)
        return probabilities

    def assess(self, texts: Any) -> Assessment:
        """Predict labels with their confidence and status, as `baobian predict` writes them.

        Args:
            texts: The texts to classify.

        Returns:
            The labels, confidences, probabilities and statuses.
        """
        chunks = map_chunks(
            lambda chunk: self._assess_chunk(chunk, self.method.compute_scores(chunk)), texts, self.method
        )
        return concatenate_assessments(chunks)

    def assess_with_ratings(self, texts: Any) -> RatedAssessment:
        """Compute the results of `assess` and `predict_rating` in one pass.

        Args:
            texts: The texts to classify.

        Returns:
            The fields of `assess`, and `ratings`. A rating is -1 without a review or a rating head.
        """
        return concatenate_assessments(map_chunks(self._assess_and_rate_chunk, texts, self.method))

    def estimate_shares(self, probabilities: Float64Array) -> Float64Array:
        """Estimate the share of each class in a set of reviews, corrected for the model's errors.

        Args:
            probabilities: The result of `predict_proba`, or of `assess`, whose rows of NaN are ignored.

        Returns:
            One share per class, in the order of `classes_`.
        """
        priors = np.array(self.training.get("class_priors", self.training["class_rows"]), np.float64)
        return estimate_class_shares(probabilities[~np.isnan(probabilities[:, 0])], priors / priors.sum())

    def aspects(self, texts: Any, aspects: PackSource = "product") -> list[dict[str, SettingValue]]:
        """Predict a label for each aspect that a text mentions.

        Args:
            texts: The texts to classify.
            aspects: `product`, `restaurant`, `hotel`, the path of a TOML file, or a dict of the same structure.

        Returns:
            For each text, a dict from aspect name to label.

        Raises:
            BaobianError: If `aspects` is not a valid aspect pack.
        """
        return self._predict_aspects(texts, aspects, lambda predictions: predictions.get_sentiments())

    def mentions(self, texts: Any, aspects: PackSource = "product") -> list[dict[str, Mention]]:
        """Predict aspect labels with their confidence and supporting clause.

        Args:
            texts: The texts to classify.
            aspects: The aspect pack, as for `aspects`.

        Returns:
            For each text, a dict from aspect name to `Mention`.

        Raises:
            BaobianError: If `aspects` is not a valid aspect pack.
        """
        return self._predict_aspects(texts, aspects, lambda predictions: predictions.get_mentions())

    def explain(self, text: Any, label: SettingValue | None = None) -> Explanation:
        """Attribute a label's score to the parts of one text.

        Args:
            text: The text to explain.
            label: The label to explain. Defaults to the predicted one.

        Returns:
            The parts of `text` with their weights.

        Raises:
            BaobianError: If `text` is not a single text, or `label` is not one of the model's labels.
        """
        from baobian.model.explanation import explain_prediction  # Deferred: loads the Chinese dictionary.

        strings = convert_to_strings([text])
        return explain_prediction(
            strings[0],
            label,
            method=self.method,
            is_low_latency=METHODS[self.method_name].is_low_latency,
            decision=self.decision,
            labels=self.labels,
            status=self.assess(strings).statuses[0],
        )

    def perplexities(self, texts: Any) -> Float64Array:
        """Compute the perplexity of every text under each class's language model.

        Args:
            texts: The texts to score.

        Returns:
            An array of shape (texts, classes).

        Raises:
            BaobianError: If the method is not `lstm` or `gru`.
        """
        if not isinstance(self.method, SupportsPerplexities):
            raise BaobianError(f"A {self.method_name} model has no perplexities. Train one with method lstm or gru.")
        return concatenate_chunks(map_chunks(self.method.compute_perplexities, texts, self.method))

    def at_precision(self, precision: float) -> Self:
        """Return a copy of the model whose confidence threshold targets `precision`.

        Args:
            precision: Required fraction of correct held-out predictions at or above the threshold, in (0, 1],
                also when any one class becomes half or twice as common.
                If no threshold reaches it, every prediction has the status `unsure`.

        Raises:
            BaobianError: If `precision` is outside (0, 1].
        """
        return replace(self, decision=self.decision.at_precision(precision))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to one file, atomically.

        Args:
            path: The output path. An earlier model at this path is replaced.
            overwrite: Whether to replace a file that is not a model.

        Raises:
            BaobianError: If `path` is another kind of file and `overwrite` is False, or the model exceeds the
                file size limit.
        """
        check_outputs([(Path(path), MODEL_OUTPUT)], overwrite=overwrite)
        write_state(self.get_state(), Path(path))

    def compute_probabilities(self, texts: TextBatch) -> Float64Array:
        """Return the calibrated probabilities of one batch, without input validation or chunking."""
        return self.decision.calibration.compute_probabilities(self.method.compute_scores(texts))

    def get_state(self) -> State:
        """Return the values and arrays to save."""
        metadata = {
            "method": self.method_name,
            "settings": self.settings,
            "labels": self.labels,
            "training": self.training,
        }
        return State.from_children(
            about=State(metadata),
            method=self.method.get_state(),
            decision=self.decision.get_state(),
            familiarity=self.out_of_domain_detector.get_state(),
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the result of `get_state`.

        Raises:
            BaobianError: If `state` is not a valid model.
        """
        if "about" not in state.values:
            raise BaobianError("it contains only a feature extractor, for `baobian embed`")
        metadata = state.values["about"]
        method_name, labels = metadata["method"], metadata["labels"]
        if not all(isinstance(label, str | int | float) for label in labels):
            raise BaobianError("one of its labels is neither a string nor a number")
        method_settings, _ = parse_settings(method_name, metadata["settings"])

        def restore_base(base: State) -> Method[Any]:
            return get_method_class(method_name).from_state(base, method_settings, len(labels))

        if "adjusted_base" in state.values["method"]:
            from baobian.methods.adjusted import restore_method  # Deferred: it imports the compact method.

            method = restore_method(state.get_child("method"), restore_base, len(labels))
        else:
            method = restore_base(state.get_child("method"))
        decision = Decision.from_state(state.get_child("decision"), len(labels))
        detector = OutOfDomainDetector.from_state(state.get_child("familiarity"))
        return cls(method_name, method, metadata["settings"], labels, decision, detector, metadata["training"])

    @cached_property
    def _nullable_labels(self) -> AnyArray:
        """The labels followed by None, which the class index -1 selects."""
        return np.array([*self.labels, None], object).view(NullableArray)

    def _predict_classes(self, texts: TextBatch) -> Int64Array:
        return self.decision.classify_scores(self.method.compute_scores(texts))[1]

    def _assess_chunk(self, texts: TextBatch, scores: Scores) -> Assessment:
        probabilities, classes = self.decision.classify_scores(scores)
        confidences, statuses = np.empty(len(classes)), compute_content_statuses(texts)
        is_out_of_domain = self.out_of_domain_detector.detect_out_of_domain(texts.get_tokens())
        threshold = self.decision.confidence_threshold
        assign_confidence_and_status(is_out_of_domain, threshold, classes, confidences, probabilities, statuses)
        return Assessment(self._nullable_labels[classes], confidences, probabilities, STATUSES[statuses])

    def _assess_and_rate_chunk(self, texts: TextBatch) -> RatedAssessment:
        scores, logits = self.method.compute_scores_and_rating_logits(texts)
        assessment = self._assess_chunk(texts, scores)
        ratings = np.empty(len(scores), np.int64)
        fill_ratings(assessment.confidences, logits, ratings)
        return RatedAssessment(*assessment, ratings)

    def _predict_aspects[T](
        self, texts: Any, aspects: PackSource, get_results: Callable[[AspectPredictions], list[T]]
    ) -> list[T]:
        from baobian.model.aspects import AspectPredictions  # Deferred: `predict` needs neither module.
        from baobian.model.packs import load_pack

        pack = load_pack(aspects)
        chunks = map_chunks(lambda chunk: get_results(AspectPredictions(self, pack, chunk.strings)), texts, self.method)
        return list(chain.from_iterable(chunks))


def load(path: str | os.PathLike[str] | None = None, *, device: str | None = None) -> Model:
    """Load a saved model. A model file contains only arrays and JSON, so loading it executes no code.

    Args:
        path: The model file, or None for the bundled model.
        device: Where a PyTorch method runs: "auto", "cpu", "mps", "cuda" or "cuda:INDEX". Defaults to
            `BAOBIAN_DEVICE`, or else "auto".

    Returns:
        The model.

    Raises:
        BaobianError: If the file is missing, damaged, of a newer format or not a baobian model, or `device` is
            unavailable or out of memory.
    """
    with use_device(device):
        return _load_bundled_model() if path is None else read_state(Path(path), Model.from_state)


@cache
def _load_bundled_model() -> Model:
    return load(Path(__file__).with_name("bundled.baobian"))


def parse_settings(method: str, user_settings: dict[str, Any]) -> tuple[Settings, DecisionSettings]:
    """Validate settings and split them between the method and the decision rule.

    Args:
        method: The method name.
        user_settings: Values by setting name. None selects the default.

    Returns:
        The method's settings and the decision settings.

    Raises:
        BaobianError: If the method, a name or a value is invalid.
    """
    settings_type = get_method_class(method).settings_type
    method_settings = settings_type.from_mapping(user_settings, ignored_names=DecisionSettings.get_parameters())
    return method_settings, DecisionSettings.from_mapping(user_settings, ignored_names=user_settings)
