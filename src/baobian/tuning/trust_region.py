"""Pseudo-gradient search with a trust region and a Gaussian process surrogate.

The paper steps from the best point x0 along the sum of l_i * (x0 - x_i), with weights l_i derived from the
score gaps. This module changes three things:

1. The sum covers all neighbours of x0, and its weights are regression coefficients fitted to the gaps. No
   ratio of gaps is computed, so ties are handled and noise is averaged.
2. The step is limited to a trust radius that grows after an improvement and shrinks otherwise.
3. The step is the random perturbation of the pseudo-gradient that minimizes a lower confidence bound, so
   the search can leave a bound or the plane of its first three points.
"""

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from baobian.tuning.pseudo_gradient import STARTUP_TRIAL_COUNT
from baobian.tuning.space import SearchSpaceEncoder
from baobian.utils.array_types import Float64Array

_INITIAL_RADIUS, _MIN_RADIUS, _MAX_RADIUS = 0.25, 0.01, 0.5  # Fractions of each parameter's range.
_GROWTH_FACTOR, _SHRINK_FACTOR = 1.5, 0.85
_MAX_NEIGHBOURS = 50
_NOISE_LEVELS = np.array([0.003, 0.03, 0.1, 0.3])  # In median gaps. Selected by marginal likelihood.
_CANDIDATE_COUNT = 256
_EXPLORATION_WEIGHT = 0.7  # Multiplier of the standard deviation in the confidence bound.


def compute_trust_region_step(
    points: Float64Array,
    scores: Float64Array,
    excluded_points: Float64Array,
    encoder: SearchSpaceEncoder,
    random_generator: Generator,
) -> Float64Array:
    """Select the next point to evaluate.

    Args:
        points: Coordinates of the finished trials, oldest first.
        scores: The score of each point, or NaN if its trial failed. Higher is better.
        excluded_points: Coordinates of the finished and running trials.
        encoder: The encoder of the search space.
        random_generator: The source of the candidates.

    Returns:
        Coordinates that are not in `excluded_points`, or those of the best point if no candidate is new.
    """
    best = points[np.nanargmax(scores)]

    def filter_candidates(candidates: Float64Array) -> Float64Array:
        candidates = encoder.snap_coordinates(candidates)
        return candidates[cdist(candidates, excluded_points).min(axis=1) > 1e-9]

    if len(points) < STARTUP_TRIAL_COUNT:
        steps = random_generator.uniform(-_INITIAL_RADIUS, _INITIAL_RADIUS, (20, len(best)))
        if len(candidates := filter_candidates(best + steps)):
            return candidates[cdist(candidates, excluded_points).min(axis=1).argmax()]

    trust_radius = _compute_trust_radius(points, scores)
    surrogate = _GaussianProcessSurrogate(points - best, np.nanmax(scores) - scores, trust_radius)
    # If every candidate is excluded, enlarge the radius, and finally sample the whole space.
    for radius in (trust_radius, 2 * trust_radius, _MAX_RADIUS):
        steps = _sample_candidate_steps(surrogate.pseudo_gradient, radius, random_generator)
        if len(candidates := filter_candidates(best + steps)):
            return candidates[surrogate.compute_lower_confidence_bound(candidates - best).argmin()]
    uniform_points = random_generator.random((16 * _CANDIDATE_COUNT, len(best))) * encoder.lengths
    return next(iter(filter_candidates(uniform_points)), best)


def _compute_trust_radius(points: Float64Array, scores: Float64Array) -> float:
    """Replay the radius updates over the history, so that a resumed search needs no other state."""
    scores = np.nan_to_num(scores, nan=-np.inf)
    radius, best_index = _INITIAL_RADIUS, int(scores[:STARTUP_TRIAL_COUNT].argmax())
    for index in range(STARTUP_TRIAL_COUNT, len(points)):
        if scores[index] > scores[best_index]:
            step_length = np.abs(points[index] - points[best_index]).max()
            radius, best_index = max(_SHRINK_FACTOR * radius, _GROWTH_FACTOR * step_length), index
        else:  # After a tie, the step was too short to change the score.
            radius *= _GROWTH_FACTOR if scores[index] == scores[best_index] else _SHRINK_FACTOR
        if not _MIN_RADIUS <= radius <= _MAX_RADIUS:  # Restart after convergence to a local optimum.
            radius = _MAX_RADIUS
    return radius


def _sample_candidate_steps(direction: Float64Array, radius: float, random_generator: Generator) -> Float64Array:
    """Sample steps of uniform length along `direction`, add Gaussian noise, and clip them to `radius`."""
    lengths, noise_scales = random_generator.random((2, _CANDIDATE_COUNT, 1))
    steps = lengths * direction / (np.abs(direction).max() or 1)
    return radius * (steps + noise_scales * random_generator.normal(size=steps.shape)).clip(-1, 1)


class _GaussianProcessSurrogate:
    """Quadratic-kernel regression of the score gap on the offset from the best point."""

    def __init__(self, offsets: Float64Array, gaps: Float64Array, radius: float) -> None:
        distances = np.linalg.norm(offsets, axis=1)
        neighbours = distances.argsort()[:_MAX_NEIGHBOURS]
        local_count = offsets.shape[1] + 3  # Two more points than determine a linear function.
        self._length_scale = max(distances[neighbours[:local_count]].max(), radius)
        self._offsets = offsets[neighbours] / self._length_scale
        gaps = _normalize_gaps(gaps[neighbours], local_count)

        # The error of a quadratic approximation grows with the cube of the distance.
        approximation_errors = 0.15 * (distances[neighbours] / self._length_scale) ** 3
        noise_variances = approximation_errors**2 + _NOISE_LEVELS[:, None] ** 2
        kernel_matrix = _compute_covariance(self._offsets[:, None], self._offsets)
        covariances = kernel_matrix + noise_variances[:, None] * np.eye(len(gaps))
        inverses = np.linalg.inv(covariances)
        weights = inverses @ gaps
        variances = np.maximum(weights @ gaps / len(gaps), 1e-12)
        level_index = np.argmin(len(gaps) * np.log(variances) + np.linalg.slogdet(covariances).logabsdet)
        self._weights, self._inverse = weights[level_index], inverses[level_index]
        self._variance = variances[level_index]

    @property
    def pseudo_gradient(self) -> Float64Array:
        """The paper's sum of l_i * (x0 - x_i)."""
        return self._weights @ -self._offsets

    def compute_lower_confidence_bound(self, steps: Float64Array) -> Float64Array:
        """Return a lower bound of the score gap after each step. A negative gap is an improvement."""
        steps = steps / self._length_scale
        covariances = _compute_covariance(steps[:, None], self._offsets)
        explained_variances = np.sum(covariances @ self._inverse * covariances, axis=1)
        variances = self._variance * (_compute_covariance(steps, steps) - explained_variances).clip(0)
        return covariances @ self._weights - _EXPLORATION_WEIGHT * np.sqrt(variances)


def _normalize_gaps(gaps: Float64Array, local_count: int) -> Float64Array:
    """Scale `gaps`, sorted by distance, by their local median. NaN becomes larger than any other gap."""
    local_gaps = gaps[gaps > 0][: local_count - 1]
    gaps = gaps / (np.quantile(local_gaps, 0.5, method="lower") if len(local_gaps) else 1)
    # Limit the influence of outliers: compress large gaps, and treat 100 medians or more as a failure.
    gaps = np.where(gaps < 100, 6 * np.log1p(gaps / 6), np.nan)
    return np.nan_to_num(gaps, nan=np.nanmax(gaps) + 1)


def _compute_covariance(first: Float64Array, second: Float64Array) -> Float64Array:
    """Evaluate the kernel: constant, linear, and full, diagonal and isotropic quadratic terms."""
    linear = np.sum(first * second, axis=-1)
    diagonal = np.sum(first**2 * second**2, axis=-1)
    isotropic = np.sum(first**2, axis=-1) * np.sum(second**2, axis=-1)
    return 1 + linear + 0.3 * (linear**2 + diagonal) + 0.5 * isotropic
