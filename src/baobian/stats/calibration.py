"""Calibration of a method's scores into probabilities."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np

from baobian.stats.newton import minimize_loss
from baobian.utils.array_types import Float64Array, FloatArray, Int64Array
from baobian.utils.jit import compile_strict_inline, interpret_or_compile
from baobian.utils.parallel import limit_blas_threads, map_parallel, split_row_ranges
from baobian.utils.state import State

_MAX_FULL_MATRIX_CLASSES = 8  # With more classes, a full matrix is slow to fit and overfits.
_DEFAULT_SAMPLE_SCORES, _MAX_SAMPLE_SCORES = 60_000, 1_000_000  # Subsample sizes, in rows times classes.
_CHUNK_SCORES = 65_536  # Small enough that the temporary arrays of a Newton step stay in the cache.
_MIN_ROWS_PER_CLASS = 15  # With fewer, only a temperature is fitted.


def compute_softmax(logits: Float64Array) -> Float64Array:
    """Return the softmax of `logits` of shape (classes, texts), a layout that is several times faster in NumPy."""
    exponentials = np.exp(logits - logits.max(axis=0))
    return exponentials / exponentials.sum(axis=0)


@interpret_or_compile(microseconds_per_item=2)
def apply_row_softmax(logits: Float64Array) -> None:
    """Apply softmax in place to `logits` of shape (texts, classes). Rounding does not depend on the batch."""
    for row in range(len(logits)):
        _apply_softmax(logits, row)


@compile_strict_inline
def _apply_softmax(logits: Float64Array, row: int) -> None:
    row_max, total = -np.inf, 0.0
    for column in range(logits.shape[1]):
        row_max = max(row_max, logits[row, column])
    for column in range(logits.shape[1]):
        # Unlike `np.exp`, `math.exp` is the C library's function in both interpreted and compiled code.
        logits[row, column] = 1.0 if logits[row, column] == row_max else math.exp(logits[row, column] - row_max)
        total += logits[row, column]
    for column in range(logits.shape[1]):
        logits[row, column] /= total


@interpret_or_compile(microseconds_per_item=5)
def fill_probabilities(scores: FloatArray, weights: Float64Array, bias: Float64Array, logits: Float64Array) -> None:
    """Apply the affine map and softmax without BLAS, whose rounding depends on the batch size."""
    class_count = len(bias)
    for row in range(len(scores)):
        for class_index in range(class_count):
            is_full_matrix = class_count <= _MAX_FULL_MATRIX_CLASSES
            start, end = (0, class_count) if is_full_matrix else (class_index, class_index + 1)
            logit = bias[class_index]
            for column in range(start, end):
                logit += weights[class_index, np.uint64(column)] * scores[row, np.uint64(column)]
            logits[row, class_index] = logit
        _apply_softmax(logits, row)


@dataclass(frozen=True)
class Calibration:
    """Multinomial logistic regression: `probabilities = softmax(weights @ scores + bias)`.

    Attributes:
        weights: Shape (classes, classes). With more than 8 classes, only the diagonal is used.
        bias: Shape (classes,).
    """

    weights: Float64Array
    bias: Float64Array

    def compute_probabilities(self, scores: FloatArray) -> Float64Array:
        """Return the probabilities for `scores` of shape (texts, classes).

        Raises:
            ValueError: If `scores` does not have one column per class.
        """
        probabilities = self.allocate_probabilities(scores)
        fill_probabilities(np.ascontiguousarray(scores), self.weights, self.bias, probabilities)
        return probabilities

    def allocate_probabilities(self, scores: FloatArray) -> Float64Array:
        """Return the output array of `fill_probabilities`, after checking the column count of `scores`."""
        if scores.shape[1] != len(self.bias):  # The kernel does not check bounds.
            raise ValueError(f"scores has {scores.shape[1]} columns, expected {len(self.bias)}")
        return np.empty(scores.shape)

    def get_state(self) -> State:
        """Return the serializable state."""
        return State(arrays={"weights": self.weights, "bias": self.bias})

    @classmethod
    def from_state(cls, state: State, class_count: int) -> Self:
        """Restore a calibration for `class_count` classes from the result of `get_state`."""
        return cls(
            state.get_array("weights", np.float64, class_count, class_count),
            state.get_array("bias", np.float64, class_count),
        )

    @classmethod
    def fit(cls, scores: FloatArray, classes: Int64Array, preserve_ranking: bool = False) -> Self:
        """Fit a calibration to held-out scores.

        Args:
            scores: Shape (texts, classes).
            classes: True class indices.
            preserve_ranking: Fit only a temperature, so that the highest score stays the most probable.

        Returns:
            The fitted calibration.
        """
        class_count = scores.shape[1]
        max_rows = min(max(_DEFAULT_SAMPLE_SCORES // class_count, 200 * class_count), _MAX_SAMPLE_SCORES // class_count)
        if len(scores) > max_rows:
            rows = np.argsort(classes, kind="stable")[np.linspace(0, len(scores) - 1, max_rows).astype(np.int64)]
            scores, classes = scores[rows], classes[rows]
        inputs = np.ascontiguousarray(scores.T, np.float64)
        if not preserve_ranking and len(scores) >= _MIN_ROWS_PER_CLASS * class_count:
            scale = float((inputs - inputs.mean(axis=0)).std(axis=1).mean()) or 1.0
            # With many classes the Hessian uses BLAS, whose threads spin for longer than these products take.
            with limit_blas_threads() if class_count > _MAX_FULL_MATRIX_CLASSES else nullcontext():
                weights, bias = _fit_logistic_regression(inputs / scale, classes)
            # Without signal, cross-validated scores are anti-correlated with the class. Reject a fit of that.
            if weights.trace() > weights.mean(axis=0).sum():
                return cls(weights / scale, bias)
        return cls(np.eye(class_count) * _fit_inverse_temperature(inputs, classes), np.zeros(class_count))


def compute_log_loss(probabilities: Float64Array, classes: Int64Array) -> float:
    """Return the summed negative log-likelihood of `classes` under `probabilities` of shape (classes, texts)."""
    return -np.log(np.maximum(probabilities[classes, np.arange(len(classes))], 1e-300)).sum()


def _fit_inverse_temperature(inputs: Float64Array, classes: Int64Array) -> float:
    """Grid-search one factor for all scores, with a log-normal prior at 1.5 for small or empty inputs."""
    return min(
        np.geomspace(0.015, 150, 81),
        key=lambda factor: compute_log_loss(compute_softmax(inputs * factor), classes) + 2 * np.log(factor / 1.5) ** 2,
    )


def _fit_logistic_regression(inputs: Float64Array, classes: Int64Array) -> tuple[Float64Array, Float64Array]:
    """Return (weights, bias). The logit of class k is `theta[k] @ features[k]`: its score or all scores, and 1."""
    class_count, row_count = inputs.shape
    is_full_matrix = 2 < class_count <= _MAX_FULL_MATRIX_CLASSES
    scores = np.broadcast_to(inputs, (class_count, *inputs.shape)) if is_full_matrix else inputs[:, None]
    features = np.concatenate([scores, np.ones((class_count, 1, row_count))], 1)
    class_indices = np.arange(class_count)
    one_hot = (classes == class_indices[:, None]).astype(np.float64)
    prior = np.eye(class_count, class_count + 1) if is_full_matrix else np.tile([1.0, 0.0], (class_count, 1))

    # Fixed ranges of rows, so that the sums do not depend on the thread count.
    chunks = split_row_ranges(np.arange(row_count + 1) * class_count, _CHUNK_SCORES)

    def compute_loss(theta: Float64Array) -> tuple[float, Float64Array]:
        probabilities = np.empty(inputs.shape)

        def fill_chunk(rows: slice) -> None:
            probabilities[:, rows] = compute_softmax(np.einsum("kw,kwn->kn", theta, features[..., rows]))

        map_parallel(fill_chunk, chunks)
        return ((theta - prior) ** 2).sum() + compute_log_loss(probabilities, classes), probabilities

    def compute_step(theta: Float64Array, probabilities: Float64Array) -> tuple[Float64Array, Float64Array]:
        def compute_derivatives(rows: slice) -> tuple[Float64Array, Float64Array]:
            chunk, is_large = features[..., rows], class_count > _MAX_FULL_MATRIX_CLASSES
            weighted = chunk * probabilities[:, None, rows]
            hessian = -np.einsum("kvn,lwn->kvlw", weighted, weighted, optimize=is_large)
            hessian[class_indices, :, class_indices] += np.einsum("kvn,kwn->kvw", weighted, chunk)
            return np.einsum("kn,kwn->kw", probabilities[:, rows] - one_hot[:, rows], chunk), hessian

        gradient, hessian = (np.sum(terms, 0) for terms in zip(*map_parallel(compute_derivatives, chunks), strict=True))
        gradient += 2 * (theta - prior)
        hessian = hessian.reshape(theta.size, -1) + 2 * np.eye(theta.size)
        # Rounded, because the last digits of a BLAS result depend on its thread count.
        return gradient, np.linalg.solve(hessian, gradient.ravel()).reshape(theta.shape).round(7)

    theta, _ = minimize_loss(compute_loss, compute_step, prior, tolerance=1e-2, max_iterations=30)
    return (theta[:, :-1] if is_full_matrix else np.diag(theta[:, 0])), theta[:, -1].copy()
