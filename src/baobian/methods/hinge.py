"""The one-vs-rest hinge-loss classifier shared by `linear`, `tfidf` and `doc2vec`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched
from typing import Self

import numpy as np

from baobian.features.blocks import DiskBlockStore, FeatureBlock
from baobian.features.matrix import FeatureMatrix
from baobian.methods import hinge_kernels
from baobian.methods.base import Scores, TrainingSet
from baobian.methods.hinge_kernels import LANES
from baobian.utils.array_types import Float32Array, Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.parallel import get_thread_count, map_parallel
from baobian.utils.progress import ProgressEvent
from baobian.utils.settings import SearchRange, Settings, declare_parameter
from baobian.utils.simd import allocate_aligned_zeros
from baobian.utils.state import State, is_in_safe_range

FOLD_COUNT = LANES - 1  # The last lane trains on every row.
BIAS_GAIN = 0.1  # Every row updates the bias, which would oscillate at the full learning rate.
_MAX_CONCURRENT_FEATURES = 1 << 23  # Summed over all parameter tables in memory: 512 MB.
_MAX_CACHED_ROW_ORDERS = 8
_INACTIVE_MARGIN, _FULL_EPOCH_INTERVAL = 1.5, 3
# Row `fold + LANES * is_positive` has the target of each lane: +1 or -1, and 0 in the lane of that fold.
_LANE_TARGETS = np.vstack([np.eye(LANES, dtype=np.float32) - 1, 1 - np.eye(LANES, dtype=np.float32)])

# Given (features, lane targets) blocks, writes the initial weights and gains (see `hinge_kernels`) to two arrays of
# zeros that have no bias row.
type TableInitializer = Callable[[Iterable[tuple[FeatureMatrix, Float32Array]], Float32Array, Float32Array], None]


@dataclass(frozen=True)
class HingeSettings(Settings):
    """Settings of stochastic gradient descent on the hinge loss."""

    optimizer: str = declare_parameter("sgd", "update rule", choices=("sgd", "momentum"))
    rate: float = declare_parameter(
        0.35, "learning rate of the first epoch", low=1e-9, high=1000, search=SearchRange(0.03, 3, log=True)
    )
    momentum: float = declare_parameter(0.9, "momentum coefficient of optimizer=momentum", high=0.999)
    epochs: int = declare_parameter(3, "classifier epochs", low=1, high=10_000, search=SearchRange(1, 12))
    regularisation: float = declare_parameter(0.0, "L2 coefficient λ; a row's loss includes λ/2·|w|²", high=1)


@dataclass(frozen=True)
class HingeClassifier:
    """A linear classifier.

    Attributes:
        weights: Shape (features + 1, classes); the last row is the bias. Binary classifiers have one column.
    """

    weights: Float32Array

    @classmethod
    def fit(
        cls,
        features: FeatureMatrix | DiskBlockStore,
        data: TrainingSet,
        settings: HingeSettings,
        initialize_table: TableInitializer | None = None,
        is_shrinking: bool = False,
    ) -> tuple[Self, Scores]:
        """Train the classifier and its cross-validation folds in the same passes over the data.

        Args:
            features: One row per text of `data`.
            data: Classes, folds, seed and progress callback.
            settings: Optimizer settings.
            initialize_table: Sets the initial weights and gains. The defaults are 0 and 1.
            is_shrinking: Whether two of every three epochs skip the rows whose last margin was 1.5 or more in
                every lane, like LIBLINEAR's shrinking. It has no effect with momentum or regularisation.

        Returns:
            The classifier, and the out-of-fold scores of every row.

        Raises:
            BaobianError: If training diverges.
        """
        positive_classes = [1] if data.class_count == 2 else list(range(data.class_count))
        output_count, folds = len(positive_classes), data.get_fold_indices(FOLD_COUNT)
        blocks = [FeatureBlock(slice(None), features)] if isinstance(features, FeatureMatrix) else features
        weights = np.empty((features.column_count + 1, output_count), np.float32)
        held_out = np.empty((len(folds), output_count), np.float32)
        history = _TrainingHistory(data, settings.epochs)
        # Every class uses the same row orders. The cache is bounded, because there can be thousands of epochs.
        get_row_order = lru_cache(_MAX_CACHED_ROW_ORDERS)(
            lambda size, epoch: generate_row_order(size, data.seed, epoch)
        )

        def fit_output(output: int) -> Float32Array:
            target_indices = folds + LANES * (data.classes == positive_classes[output])
            problem = _BinaryProblem(blocks, target_indices, is_shrinking)
            table, gains = allocate_aligned_zeros(2 * len(weights), LANES).reshape(2, -1, LANES)
            if initialize_table:
                initialize_table(((block.matrix, targets) for block, targets in problem), table[:-1], gains[:-1])
            else:
                gains[:] = 1
            gains[-1] = BIAS_GAIN
            online_scores = _run_sgd(problem, table, gains, settings, get_row_order)
            for rows, matrix in blocks:
                held_out[rows, output] = _score_out_of_fold(matrix, table, folds[rows])
            weights[:, output] = table[:, LANES - 1]
            return online_scores

        # Train the classes in groups, so that peak memory is independent of the class count.
        group_size = min(2 * get_thread_count(), max(_MAX_CONCURRENT_FEATURES // len(weights), 1))
        for outputs in batched(range(output_count), group_size, strict=False):
            for output, online_scores in zip(outputs, map_parallel(fit_output, outputs), strict=True):
                history.add_scores(positive_classes[output], online_scores)
        if not (is_in_safe_range(weights) and is_in_safe_range(held_out)):
            raise BaobianError("Training diverged. Lower rate or regularisation.")
        history.report_progress(output_count)
        return cls(weights), np.hstack([-held_out, held_out]) if output_count == 1 else held_out

    def allocate_scores(self, row_count: int) -> Scores:
        """Return an uninitialized array of shape (`row_count`, classes)."""
        return np.empty((row_count, max(self.weights.shape[1], 2)), np.float32)

    def compute_scores(self, features: FeatureMatrix) -> Scores:
        """Return the class scores of each row of `features`."""
        scores = self.allocate_scores(features.row_count)
        hinge_kernels.fill_class_scores(features, self.weights, scores)
        return scores

    def get_state(self) -> State:
        """Return the weights for serialization."""
        return State(arrays={"weights": self.weights})

    @classmethod
    def from_state(cls, state: State, feature_count: int, class_count: int) -> Self:
        """Rebuild a classifier from the result of `get_state`, and validate the shape of its weights."""
        output_count = 1 if class_count == 2 else class_count
        return cls(state.get_array("weights", np.float32, feature_count + 1, output_count))


def generate_row_order(row_count: int, seed: int, epoch: int) -> Int64Array:
    """Return the permutation of `range(row_count)` that training uses for `seed` and `epoch`."""
    return np.random.default_rng([seed, epoch]).permutation(row_count)


@dataclass(frozen=True)
class _BinaryProblem:
    """A one-vs-rest problem. Iteration yields each feature block with its lane targets."""

    blocks: Iterable[FeatureBlock]
    target_indices: Int64Array  # Each text's row of `_LANE_TARGETS`.
    is_shrinking: bool

    def __iter__(self) -> Iterator[tuple[FeatureBlock, Float32Array]]:
        for block in self.blocks:
            yield block, _LANE_TARGETS.take(self.target_indices[block.row_indices], axis=0)


def _run_sgd(
    problem: _BinaryProblem,
    table: Float32Array,
    gains: Float32Array,
    settings: HingeSettings,
    get_row_order: Callable[[int, int], Int64Array],
) -> Float32Array:
    """Train `table` in place, and return the last lane's scores before each update, with shape (epochs, rows)."""
    momentum = settings.momentum if settings.optimizer == "momentum" else 0.0
    is_lazy = momentum > 0 or settings.regularisation > 0
    velocities = allocate_aligned_zeros(len(table) if is_lazy else 0, LANES)
    last_steps, scratch = np.zeros(len(velocities), np.int64), allocate_aligned_zeros(1, LANES)
    online_scores = np.empty((settings.epochs, len(problem.target_indices)), np.float32)
    margins = np.zeros(len(problem.target_indices), np.float32)
    for epoch in range(settings.epochs):
        # Momentum scales the effective rate by 1 / (1 - momentum). Cancel that, so `rate` suits both optimizers.
        rate = settings.rate * (1 - epoch / settings.epochs) * (1 - momentum)
        for (rows, matrix), targets in problem:
            transitions = np.empty((matrix.row_count + 1 if is_lazy else 0, 4), np.float32)
            if is_lazy:
                hinge_kernels.fill_transitions(momentum, rate * settings.regularisation, transitions)
            order = get_row_order(matrix.row_count, epoch)
            block_scores, block_margins = np.empty(matrix.row_count, np.float32), margins[rows]
            if problem.is_shrinking and not is_lazy and epoch % _FULL_EPOCH_INTERVAL:
                block_scores[:] = online_scores[epoch - 1, rows]
                order = order[block_margins[order] < _INACTIVE_MARGIN]
            optimizer = hinge_kernels.OptimizerState(velocities, last_steps, transitions)
            hinge_kernels.run_epoch(
                matrix, order, targets, rate, table, gains, optimizer, scratch, block_scores, block_margins
            )
            online_scores[epoch, rows], margins[rows] = block_scores, block_margins
    return online_scores


def _score_out_of_fold(matrix: FeatureMatrix, table: Float32Array, folds: Int64Array) -> Float32Array:
    scores = np.empty((len(folds), LANES), np.float32)
    halves = (0, len(folds) // 2), (len(folds) // 2, len(folds))
    map_parallel(lambda bounds: hinge_kernels.fill_lane_scores(matrix, *bounds, table, scores), halves)
    return scores[np.arange(len(folds)), folds]


class _TrainingHistory:
    """The mean loss and accuracy of each epoch, accumulated over the one-vs-rest problems."""

    def __init__(self, data: TrainingSet, epoch_count: int) -> None:
        self.data = data
        self.losses = np.zeros(epoch_count)
        self.true_scores = np.zeros((epoch_count, len(data.classes)), np.float32)
        self.max_other_scores = np.full_like(self.true_scores, -np.inf)
        if data.class_count == 2:  # Class 0 has the constant score 0, and class 1 wins a tie.
            self.max_other_scores[:, data.classes == 1] = np.nextafter(np.float32(0), np.float32(-1))

    def add_scores(self, positive_class: int, scores: Float32Array) -> None:
        is_positive = self.data.classes == positive_class
        margins = np.where(is_positive, scores, -scores)
        self.losses += np.maximum(0, 1 - margins).mean(axis=1, dtype=np.float64)
        np.copyto(self.true_scores, scores, where=is_positive)
        np.maximum(self.max_other_scores, scores, out=self.max_other_scores, where=~is_positive)

    def report_progress(self, problem_count: int) -> None:
        accuracies = (self.true_scores > self.max_other_scores).mean(axis=1)
        for epoch, (loss, accuracy) in enumerate(zip(self.losses, accuracies, strict=True), 1):
            metrics = {"loss": float(loss / problem_count), "training accuracy": float(accuracy)}
            self.data.progress(ProgressEvent("classifier", epoch, len(self.losses), metrics))
