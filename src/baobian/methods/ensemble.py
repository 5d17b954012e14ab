"""`ensemble`: a weighted geometric mean of other methods' probabilities (Mesnil et al. 2015).

The members form a cascade: the one with the lowest prediction cost scores every text, and the others score only
the texts on which its confidence is below a threshold.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from baobian.methods.base import Method, Scores, TrainingSet
from baobian.methods.registry import METHODS, get_method_class, group_settings_by_method
from baobian.stats import blending
from baobian.stats.calibration import Calibration
from baobian.text.batch import TextBatch
from baobian.utils.array_types import Float64Array
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info
from baobian.utils.progress import ProgressEvent
from baobian.utils.settings import SearchRange, Settings, SettingValue, declare_parameter
from baobian.utils.state import State

type FittedMember = tuple[Member, Float64Array]  # With its held-out log-probabilities, NaN in unscored rows.


@dataclass(frozen=True)
class CascadeSettings(Settings):
    """Limits on the macro-F1 that the early exit may cost."""

    tolerance: float = declare_parameter(
        0.002, "maximum macro-F1 loss from early exits", high=1, search=SearchRange(0, 0.01)
    )
    kept_gain: float = declare_parameter(0.85, "minimum retained fraction of the ensemble's gain", high=1)


@dataclass(frozen=True)
class EnsembleSettings(CascadeSettings):
    """The member list, and the members' settings under qualified names such as `lstm.epochs`."""

    members: str = declare_parameter("linear,doc2vec,lstm", "methods to combine; configure as lstm.epochs=3")
    member_settings: dict[str, SettingValue] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        allowed = [name for name, spec in METHODS.items() if not spec.is_ensemble]
        if invalid := [name for name in self.members.split(",") if name.strip() not in allowed]:
            raise BaobianError(f"{invalid[0]!r} cannot be a member. Choose from: {', '.join(allowed)}.")
        self.group_member_settings()  # Validates the prefixes.

    def group_member_settings(self) -> dict[str, dict[str, Any]]:
        """Return the unparsed settings of each member, in ascending order of prediction cost."""
        names = [name for name in METHODS if name in map(str.strip, self.members.split(","))]
        return group_settings_by_method(self.member_settings, names)

    @classmethod
    def from_mapping(cls, user_settings: Mapping[str, Any], ignored_names: Iterable[str] = ()) -> Self:
        qualified = {name: str(value) for name, value in user_settings.items() if "." in name}
        settings = super().from_mapping(user_settings, [*ignored_names, *qualified])
        return replace(settings, member_settings=dict(qualified))

    def as_dict(self) -> dict[str, SettingValue]:
        return super().as_dict() | self.member_settings


@dataclass(frozen=True)
class Member:
    """A trained method in a cascade, with its registry name, settings and calibration."""

    name: str
    settings: Settings
    method: Method[Any]
    calibration: Calibration

    @classmethod
    def fit(cls, name: str, settings: Settings, data: TrainingSet) -> FittedMember:
        """Train and calibrate the method `name`. Progress events are prefixed with `name`."""

        def report_progress(event: ProgressEvent) -> None:
            data.progress(event if event.task == name else replace(event, task=f"{name} {event.task}"))

        method, scores = get_method_class(name).fit(replace(data, progress=report_progress), settings)
        return cls.from_method(name, settings, method, scores, data)

    @classmethod
    def from_method(
        cls, name: str, settings: Settings, method: Method[Any], scores: Scores, data: TrainingSet
    ) -> FittedMember:
        """Create a member from a trained `method`, calibrated on its held-out `scores` for `data`."""
        is_scored = ~np.isnan(scores[:, 0])
        calibration = Calibration.fit(scores[is_scored], data.classes[is_scored])
        log_probs = blending.compute_log_probabilities(calibration.compute_probabilities(scores))
        return cls(name, settings, method, calibration), log_probs

    def compute_log_probabilities(self, texts: TextBatch) -> Float64Array:
        """Return the calibrated log-probabilities of `texts`, with shape (texts, classes)."""
        probabilities = self.calibration.compute_probabilities(self.method.compute_scores(texts))
        return blending.compute_log_probabilities(probabilities)

    def get_state(self) -> State:
        """Return the member's settings, method state and calibration."""
        settings, calibration = State(self.settings.as_dict()), self.calibration.get_state()
        return State.from_children(settings=settings, method=self.method.get_state(), calibration=calibration)

    @classmethod
    def from_state(cls, name: str, state: State, class_count: int) -> Self:
        """Rebuild a member of the method `name` from the result of `get_state`."""
        method_class = get_method_class(name)
        settings = method_class.settings_type.from_mapping(state.values["settings"])
        method = method_class.from_state(state.get_child("method"), settings, class_count)
        calibration = Calibration.from_state(state.get_child("calibration"), class_count)
        return cls(name, settings, method, calibration)


@dataclass(frozen=True)
class Cascade[SettingsT: CascadeSettings](Method[SettingsT]):
    """A weighted combination of members with an early exit. Subclasses train the members in `fit`.

    Attributes:
        members: In ascending order of prediction cost.
        weights: Exponent of each member in the geometric mean.
        early_exit_threshold: Confidence of the first member at or above which the others are skipped.
    """

    members: list[Member]
    weights: Float64Array
    early_exit_threshold: float

    @cached_property
    def is_multithreaded(self) -> bool:
        return any(member.method.is_multithreaded for member in self.members)

    @classmethod
    def from_members(
        cls, candidates: list[FittedMember], data: TrainingSet, settings: CascadeSettings
    ) -> tuple[Self, Scores]:
        """Fit the weights and the early-exit threshold, and drop members that do not contribute.

        Args:
            candidates: Trained members, in ascending order of prediction cost.
            data: The set on which they were trained.
            settings: Limits on the cost of the early exit.

        Returns:
            The cascade and its held-out scores, as in `Method.fit`.
        """
        log_probs = np.array([held_out for _, held_out in candidates])
        is_scored = ~np.isnan(log_probs[:, :, 0]).any(axis=0)  # Only rows that every member held out.
        weights = blending.fit_blend_weights(log_probs[:, is_scored], data.classes[is_scored])
        kept = np.flatnonzero(weights)
        first, blended = log_probs[kept[0]], blending.blend_log_probabilities(log_probs[kept], weights[kept])
        is_scored = ~np.isnan(blended[:, 0])
        threshold = blending.fit_cascade_threshold(
            first[is_scored], blended[is_scored], settings.tolerance, settings.kept_gain
        )
        if threshold <= np.exp(first[is_scored].max(axis=1)).min(initial=1):  # Every row exits early.
            kept, weights, blended, threshold = kept[:1], np.ones(len(weights)), first, 0.0
        names = [member.name for member, _ in candidates]
        if dropped := [name for index, name in enumerate(names) if index not in kept]:
            log_info(f"Dropped members that do not improve the held-out score: {', '.join(dropped)}.")
        exits_early = is_scored.copy()
        exits_early[blending.find_low_confidence_rows(first, threshold)] = False
        if len(kept) > 1:
            summary = ", ".join(f"{names[index]} {weights[index]:.2f}" for index in kept)
            exit_rate = exits_early.sum() / (is_scored.sum() or 1)
            log_info(f"Weights: {summary}. {names[kept[0]]} classifies {exit_rate:.0%} of texts alone.")
        cascade = cls([candidates[index][0] for index in kept], weights[kept], threshold)
        return cascade, np.where(exits_early[:, None], first, blended).astype(np.float32)

    def compute_scores(self, texts: TextBatch) -> Scores:
        log_probs = self.members[0].compute_log_probabilities(texts)
        rows = blending.find_low_confidence_rows(log_probs, self.early_exit_threshold)
        if 0 < len(rows) < len(log_probs):
            log_probs[rows] = self._blend_members(log_probs[rows], texts.take_rows(rows))
        elif len(rows):
            log_probs = self._blend_members(log_probs, texts)
        return log_probs.astype(np.float32)

    def _blend_members(self, first_log_probs: Float64Array, texts: TextBatch) -> Float64Array:
        remaining = (member.compute_log_probabilities(texts) for member in self.members[1:])
        return blending.blend_log_probabilities([first_log_probs, *remaining], self.weights)

    def get_state(self) -> State:
        members = {member.name: member.get_state() for member in self.members}
        values = {"members": list(members), "sure_from": self.early_exit_threshold}
        return State.from_children(own=State(values, {"weights": self.weights}), **members)

    @classmethod
    def from_state(cls, state: State, settings: SettingsT, class_count: int) -> Self:
        metadata = state.get_child("own")
        if not (names := metadata.values["members"]):
            raise BaobianError("its ensemble has no members")
        members = [Member.from_state(name, state.get_child(name), class_count) for name in names]
        weights = metadata.get_array("weights", np.float64, len(members))
        return cls(members, weights, float(metadata.values["sure_from"]))


class Ensemble(Cascade[EnsembleSettings]):
    """A cascade of the methods in the `members` setting."""

    settings_type = EnsembleSettings
    is_calibrated = True

    @classmethod
    def fit(cls, data: TrainingSet, settings: EnsembleSettings) -> tuple[Self, Scores]:
        # Validate every member's settings before training any of them.
        grouped = settings.group_member_settings().items()
        specs = [(name, get_method_class(name).settings_type.from_mapping(raw)) for name, raw in grouped]
        key = (*specs, data.seed, data.teacher)
        members = data.texts.get_or_compute("members", key, lambda: [Member.fit(*spec, data) for spec in specs])
        return cls.from_members(members, data, settings)
