"""A scikit-learn classifier for every training method."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from baobian.methods.base import Scorer
from baobian.methods.registry import DEFAULT_METHOD, get_method_class
from baobian.model.decision import DecisionSettings
from baobian.model.model import parse_settings
from baobian.model.training import fit_model, prepare_examples
from baobian.model.weighting import compute_class_weights, resample_by_weight
from baobian.utils.array_types import AnyArray, Float64Array
from baobian.utils.devices import use_device
from baobian.utils.errors import BaobianError
from baobian.utils.estimator import TextEstimator, flatten_single_column
from baobian.utils.progress import ProgressCallback, ignore_progress

# The macro-F1 rule rebalances the classes itself, which would counteract their weights.
_CLASS_WEIGHT_OBJECTIVE = "accuracy"


class SentimentClassifier(ClassifierMixin, TextEstimator):
    """A scikit-learn classifier of raw texts.

    Args:
        method: The method name.
        seed: The random seed.
        random_state: An integer or a `RandomState`. If set, it overrides `seed`.
        class_weight: "balanced", or a dict from label to weight. Each class's calibrated probability is
            multiplied by its weight and renormalized, and `objective` defaults to "accuracy", so `predict`
            minimizes the expected weighted error.
        unlabelled: Additional texts, as for `baobian.train`.
        teacher: A loaded model, as for `baobian.train`.
        progress: A progress callback, as for `baobian.train`.
        checkpoints: A checkpoint directory, as for `baobian.train`.
        device: The PyTorch device, as for `baobian.train`.
        **settings: The method's settings, `objective` and `precision`.

    Attributes:
        model_: The fitted `Model`, which can be saved.
        classes_: The labels, in the column order of `predict_proba`.

    Examples:
        >>> classifier = SentimentClassifier(method="linear", epochs=5).fit(["love it", "hate it"], [1, 0])
        >>> classifier.predict(["love"]).tolist()
        [1]
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        seed: int = 0,
        *,
        random_state: int | np.random.RandomState | None = None,
        class_weight: str | dict[Any, float] | None = None,
        unlabelled: Any = (),
        teacher: Scorer | None = None,
        progress: ProgressCallback = ignore_progress,
        checkpoints: str | os.PathLike[str] | None = None,
        device: str | None = None,
        **settings: Any,
    ) -> None:
        self.method, self.seed, self.random_state, self.class_weight = (
            method,
            seed,
            random_state,
            class_weight,
        )
        self.unlabelled, self.teacher, self.progress, self.checkpoints = (
            unlabelled,
            teacher,
            progress,
            checkpoints,
        )
        self.device = device
        self._setting_names = tuple(settings)
        self.__dict__.update(settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name.

        Args:
            deep: Whether to include the defaults of the method's unset settings. `clone` omits them, so that
                a search over `method` uses each method's own defaults.
        """
        params = super().get_params(deep=False) | self._get_explicit_settings()
        if deep:
            with suppress(BaobianError):  # `fit` reports an unknown method or a missing extra.
                return _get_default_settings(params) | params
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters and return the classifier.

        Raises:
            BaobianError: If a name is neither a parameter nor a setting of the resulting `method`.
        """
        current = self.get_params(deep=False)
        if new_names := [name for name in params if name not in current]:
            valid_names = [*current, *_get_default_settings(current | params)]
            if invalid_names := [name for name in new_names if name not in valid_names]:
                raise BaobianError(
                    f"Invalid parameter {invalid_names[0]!r} for SentimentClassifier. "
                    f"Choose from: {', '.join(sorted(set(valid_names)))}."
                )
        self._setting_names += tuple(new_names)
        self.__dict__.update(params)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train and calibrate a model.

        Args:
            X: The texts: a list, a column, or a table with one column.
            y: One label per text.
            sample_weight: One non-negative weight per text. The rows are resampled in proportion to their
                weights, so a row of below-average weight may be omitted, and one of weight 0 always is.

        Returns:
            The classifier.

        Raises:
            BaobianError: If a parameter or the input is invalid.
        """
        settings, seed = self._get_explicit_settings(), self._resolve_seed()
        if self.class_weight is not None and settings.get("objective") is None:
            settings["objective"] = _CLASS_WEIGHT_OBJECTIVE
        parse_settings(self.method, settings)  # Reject invalid settings before tokenizing.
        texts = flatten_single_column(X)
        if sample_weight is not None:
            texts, y = resample_by_weight(texts, y, sample_weight, seed)
        examples = prepare_examples(texts, y, seed, self.unlabelled).attach_teacher(self.teacher)
        if self.class_weight is not None:
            weights = compute_class_weights(self.class_weight, examples.labels, examples.training_set.classes)
            examples = replace(examples, class_weights=weights)
        with use_device(self.device):
            self.model_ = fit_model(examples, self.method, settings, self.progress, self.checkpoints)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> AnyArray:
        """Return the predicted label of each text in `X`."""
        check_is_fitted(self)
        return self.model_.predict(flatten_single_column(X))

    def predict_proba(self, X: Any) -> Float64Array:
        """Return the class probabilities of the texts in `X`, with columns in the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.predict_proba(flatten_single_column(X))

    def _get_explicit_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._setting_names}


def _get_default_settings(params: dict[str, Any]) -> dict[str, Any]:
    """Return the default of every setting that is valid with the classifier parameters `params`."""
    parameters = get_method_class(params["method"]).settings_type.get_parameters()
    if "members" in parameters:
        for member in map(str.strip, str(params.get("members") or parameters["members"].default).split(",")):
            member_parameters = get_method_class(member).settings_type.get_parameters()
            parameters = parameters | {f"{member}.{name}": value for name, value in member_parameters.items()}
    defaults = {name: value.default for name, value in (parameters | DecisionSettings.get_parameters()).items()}
    return defaults if params["class_weight"] is None else defaults | {"objective": _CLASS_WEIGHT_OBJECTIVE}
