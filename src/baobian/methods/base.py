"""The interface of a method, on which calibration, serialization, evaluation and tuning depend."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from baobian.text.batch import TextBatch
from baobian.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from baobian.utils.progress import ProgressCallback, ignore_progress
from baobian.utils.settings import Settings, SettingValue, declare_parameter
from baobian.utils.state import State

RATING_COUNT = 5

type Scores = Float32Array  # Shape (texts, classes); a higher score means a more likely class.


@dataclass(frozen=True)
class TrainerSettings(Settings):
    """Settings shared by all methods that train a PyTorch network."""

    epochs: int = declare_parameter(10, "maximum number of epochs", low=1)
    patience: int = declare_parameter(4, "epochs without a lower validation loss before stopping", low=1)
    learning_rate: float = declare_parameter(0.005, "learning rate of AdamW", low=1e-8, high=1)
    validation: float = declare_parameter(0.1, "fraction of rows held out for validation", low=0.01, high=0.5)


class Scorer(Hashable, Protocol):
    """An immutable trained model used as a teacher. Its classes can differ from the training set's."""

    @property
    def class_names(self) -> list[str]: ...

    @property
    def method(self) -> Method[Any]: ...

    @property
    def settings(self) -> dict[str, SettingValue]: ...

    def compute_probabilities(self, texts: TextBatch) -> Float64Array:
        """Return the calibrated probabilities of `texts`, with shape (texts, classes)."""


@dataclass(frozen=True)
class TrainingSet:
    """The input of `Method.fit`.

    Attributes:
        texts: Labelled texts.
        classes: Class index of each text.
        class_count: Number of classes.
        positions: Split position of each text in [0, 1), uniform within each class and equal for duplicates.
            Every split is an interval of positions, so the validation sets of different methods are nested.
        seed: Random seed.
        unlabelled: Additional texts without labels.
        progress: Callback that receives progress events.
        checkpoint_directory: Directory for checkpoints, created on demand. None disables checkpoints.
        teacher: Model to distil or adapt.
        class_names: Name of each class, for alignment with the teacher's classes.
    """

    texts: TextBatch
    classes: Int64Array
    class_count: int
    positions: Float64Array
    seed: int = 0
    unlabelled: TextBatch = field(default_factory=lambda: TextBatch([]))
    progress: ProgressCallback = ignore_progress
    checkpoint_directory: Path | None = None
    teacher: Scorer | None = None
    class_names: Sequence[str] = ()

    def get_fold_indices(self, fold_count: int) -> Int64Array:
        """Return the cross-validation fold of each row, in `range(fold_count)`."""
        return (self.positions * fold_count).astype(np.int64)

    def get_validation_mask(self, fraction: float) -> BoolArray:
        """Return a mask that selects about `fraction` of the rows, and none of a class with one distinct text."""
        return self.positions < fraction

    def split_rows(self, validation_fraction: float) -> tuple[Int64Array, Int64Array]:
        """Return the indices of the training rows and of the validation rows. The latter can be empty."""
        is_validation = self.get_validation_mask(validation_fraction)
        return np.flatnonzero(~is_validation), np.flatnonzero(is_validation)

    def scatter_validation_scores(self, rows: Int64Array, scores: Scores) -> Scores:
        """Return an array with one row per text that contains `scores` at `rows` and NaN elsewhere."""
        all_scores = np.full((len(self.classes), self.class_count), np.nan, np.float32)
        all_scores[rows] = scores
        return all_scores


class Method[SettingsT: Settings](ABC):
    """A trained classifier that maps texts to class scores.

    Attributes:
        settings_type: Class that declares the method's settings.
        is_calibrated: Whether the scores are already log-probabilities. Calibrating those again on a small
            validation set would only add variance.
    """

    settings_type: ClassVar[type[Settings]]
    is_calibrated: ClassVar[bool] = False

    @property
    def is_multithreaded(self) -> bool:
        """Whether `compute_scores` manages its own threads, so callers should pass large batches serially."""
        return False

    @property
    def has_rating_head(self) -> bool:
        """Whether the method also predicts a rating of 1 to 5 stars."""
        return False

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingSet, settings: SettingsT) -> tuple[Self, Scores]:
        """Train the method.

        Args:
            data: Texts, classes and split positions.
            settings: An instance of `settings_type`.

        Returns:
            The trained method, and the held-out scores on which the model is calibrated: each row is scored by
            a fit that excludes its label. Cross-validated methods score every row. The others score the rows
            of `data.get_validation_mask` and return NaN for the rest.

        Raises:
            BaobianError: If training diverges, or the data or teacher is unsuitable for the method.
        """

    @abstractmethod
    def compute_scores(self, texts: TextBatch) -> Scores:
        """Return finite scores for `texts`, including empty ones. Scores are independent of the batch."""

    def compute_scores_and_rating_logits(self, texts: TextBatch) -> tuple[Scores, Float32Array | None]:
        """Return the scores and, with a rating head, calibrated logits of shape (texts, RATING_COUNT)."""
        return self.compute_scores(texts), None

    @abstractmethod
    def get_state(self) -> State:
        """Return the JSON values and arrays that `from_state` requires, excluding the settings."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, settings: SettingsT, class_count: int) -> Self:
        """Rebuild a trained method.

        Args:
            state: Result of `get_state`. It is untrusted input: read its arrays with `State.get_array`.
            settings: Settings with which the method was trained.
            class_count: Number of classes.

        Raises:
            BaobianError: If `state` is inconsistent with `settings` or `class_count`.
        """


@runtime_checkable
class SupportsEmbeddings(Protocol):
    """A method whose embeddings can initialize a student's, which improves those of rare words."""

    def compute_embeddings(self, texts: TextBatch) -> Float32Array:
        """Return one embedding per text, with shape (texts, dimensions)."""


@runtime_checkable
class SupportsPerplexities(Protocol):
    """A method with one language model per class."""

    def compute_perplexities(self, texts: TextBatch) -> Float64Array:
        """Return the perplexity of each text under each class, with shape (texts, classes)."""
