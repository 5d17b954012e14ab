"""The decision rule: calibration, class selection and the confidence threshold."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from baobian.stats import thresholds
from baobian.stats.calibration import Calibration, fill_probabilities
from baobian.utils.array_types import Float32Array, Float64Array, Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.jit import interpret_or_compile
from baobian.utils.settings import Settings, declare_parameter
from baobian.utils.state import State

_UNREACHABLE_THRESHOLD = 2.0


@dataclass(frozen=True)
class DecisionSettings(Settings):
    """The settings that every method accepts."""

    objective: str = declare_parameter(
        "macro_f1", "metric that the decision rule maximises", choices=("macro_f1", "accuracy", "raw")
    )
    precision: float = declare_parameter(
        0.0, "required fraction of correct `ok` labels; 0 uses the default threshold", high=1
    )


@dataclass(frozen=True)
class Decision:
    """Converts a method's scores to probabilities and predicted classes.

    Attributes:
        calibration: Maps scores to probabilities.
        offsets: Scale and shift of each class's probability before the argmax, of shape (2, classes).
        precision_curve: Rows of (threshold, worst-case held-out precision at that threshold).
        confidence_threshold: A prediction with a lower confidence has the status "unsure".
    """

    calibration: Calibration
    offsets: Float64Array
    precision_curve: Float64Array
    confidence_threshold: float

    @classmethod
    def fit(
        cls,
        scores: Float32Array,
        classes: Int64Array,
        settings: DecisionSettings,
        is_calibrated: bool = False,
        class_weights: Float64Array | None = None,
    ) -> Self:
        """Fit the decision rule to held-out scores.

        Args:
            scores: Array of shape (rows, classes). It may have no rows.
            classes: The true class index of each row.
            settings: The objective and the required precision.
            is_calibrated: Whether `scores` are log-probabilities, so that only a temperature is fitted.
            class_weights: Positive factors by which to multiply the prior probability of each class.

        Returns:
            The fitted decision rule.
        """
        class_count = scores.shape[1]
        calibration = Calibration.fit(scores, classes, preserve_ranking=is_calibrated or settings.objective == "raw")
        if class_weights is not None:
            calibration = replace(calibration, bias=calibration.bias + np.log(class_weights))
        probabilities = calibration.compute_probabilities(scores)
        if settings.objective == "macro_f1":
            offsets = thresholds.fit_macro_f1_offsets(probabilities)
        else:
            offsets = thresholds.create_identity_offsets(class_count)
        predicted_classes = thresholds.select_classes(probabilities, offsets)
        confidences = probabilities[np.arange(len(classes)), predicted_classes]
        curve = thresholds.compute_precision_curve(confidences, predicted_classes == classes, classes)
        decision = cls(calibration, offsets, curve, thresholds.get_default_threshold(class_count))
        return decision.at_precision(settings.precision) if settings.precision else decision

    def select_classes(self, probabilities: Float64Array) -> Int64Array:
        """Return the predicted class index for each row of `probabilities`."""
        return thresholds.select_classes(probabilities, self.offsets)

    def classify_scores(self, scores: Float32Array) -> tuple[Float64Array, Int64Array]:
        """Return the calibrated probabilities of `scores` and their `select_classes`, in one kernel call."""
        calibration = self.calibration
        probabilities, classes = calibration.allocate_probabilities(scores), np.zeros(len(scores), np.int64)
        scores = np.ascontiguousarray(scores)
        _fill_decisions(scores, calibration.weights, calibration.bias, self.offsets, probabilities, classes)
        return probabilities, classes

    def at_precision(self, precision: float) -> Self:
        """Return a copy whose confidence threshold targets `precision`. See `Model.at_precision`."""
        if not 0 < precision <= 1:
            raise BaobianError(f"precision must be above 0 and at most 1, such as 0.95, not {precision}.")
        threshold = thresholds.find_precision_threshold(precision, self.precision_curve)
        if threshold is None:
            from baobian.utils.logging import log_info  # Deferred: `logging` adds 4% to a first prediction.

            threshold, max_precision = _UNREACHABLE_THRESHOLD, self.precision_curve[:, 1].max(initial=0)
            log_info(
                f"No confidence threshold reaches precision {precision} (the maximum is {max_precision:.3f}), "
                "so every label is unsure."
            )
        return replace(self, confidence_threshold=threshold)

    def get_state(self) -> State:
        """Return the values and arrays to save."""
        arrays = {"offsets": self.offsets, "precision_curve": self.precision_curve}
        return State({"cut": self.confidence_threshold}, arrays | self.calibration.get_state().arrays)

    @classmethod
    def from_state(cls, state: State, class_count: int) -> Self:
        """Restore the result of `get_state`, validating its array shapes against `class_count`."""
        return cls(
            Calibration.from_state(state, class_count),
            state.get_array("offsets", np.float64, 2, class_count),
            state.get_array("precision_curve", np.float64, None, 2),
            float(state.values["cut"]),
        )


@interpret_or_compile(microseconds_per_item=6)
def _fill_decisions(
    scores: Float32Array,
    weights: Float64Array,
    bias: Float64Array,
    offsets: Float64Array,
    probabilities: Float64Array,
    classes: Int64Array,
) -> None:
    fill_probabilities(scores, weights, bias, probabilities)
    thresholds.fill_predicted_classes(probabilities, offsets, classes)
