"""Pseudo-gradient search as an Optuna sampler."""

import zlib
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from baobian.tuning.pseudo_gradient import STARTUP_TRIAL_COUNT, compute_pseudo_gradient_step
from baobian.tuning.reservations import reserve_point
from baobian.tuning.space import Point, SearchSpaceEncoder
from baobian.tuning.trust_region import compute_trust_region_step
from baobian.utils.errors import BaobianError

_MAX_RANDOM_DRAWS = 100


class PseudoGradientSampler(BaseSampler):
    """A single-objective Optuna sampler that steps from the best trial away from worse ones.

    Enqueued trials are the starting points. A proposal depends only on `seed` and the study's trials, so a
    stored study resumes exactly. Parallel workers avoid the points of each other's running trials.

    Args:
        refine: If False, use the rule of 张玉环 and 钱江 (2018). If True, add a trust region and a surrogate
            model, which handle ties, noise and failed trials, adapt the step size and repeat no point.
        seed: Seed of all random choices.

    Examples:
        >>> import optuna
        >>> study = optuna.create_study(sampler=PseudoGradientSampler(seed=0))
        >>> study.optimize(lambda trial: (trial.suggest_float("x", -10, 10) - 3) ** 2, n_trials=10)
        >>> round(study.best_params["x"])
        3
    """

    def __init__(self, refine: bool = True, seed: int | None = None) -> None:
        self._refine = refine
        self._seed = np.random.SeedSequence(seed).generate_state(1).item()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """Return the non-constant distributions that all completed trials share."""
        space = intersection_search_space(study.get_trials(deepcopy=False))
        return {name: distribution for name, distribution in space.items() if not distribution.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Return the next point, or an empty dict, for which Optuna calls `sample_independent`."""
        _check_single_objective(study)

        def propose_point(finished_trials: list[FrozenTrial], running_points: list[Point]) -> dict[str, Any]:
            history = [old for old in finished_trials if search_space.items() <= old.distributions.items()]
            scores = np.array([_get_score(old, study.direction) for old in history])
            scored_indices = np.flatnonzero(~np.isnan(scores))
            if not len(scored_indices):
                return {}
            points: list[Point] = [old.params for old in history]
            if self._refine:
                encoder = SearchSpaceEncoder(search_space)
                coordinates = np.array([encoder.encode_point(point) for point in points + running_points])
                random_generator = np.random.default_rng([self._seed, trial.number])
                step = compute_trust_region_step(
                    coordinates[: len(points)], scores, coordinates, encoder, random_generator
                )
                return encoder.decode_point(step)
            # The paper's rule is deterministic: it would repeat the point of a failed or running trial.
            if len(scored_indices) < STARTUP_TRIAL_COUNT or np.isnan(scores[-1]):
                return {}
            point = compute_pseudo_gradient_step(
                [points[index] for index in scored_indices], scores[scored_indices].tolist(), search_space
            )
            return {} if any(point.items() <= other.items() for other in running_points) else point

        return reserve_point(study, trial, search_space, propose_point) if search_space else {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Return a random value or, in the first trial of a refined search, the centre of a numeric range."""
        _check_single_objective(study)
        space = {param_name: param_distribution}
        is_numeric = not isinstance(param_distribution, CategoricalDistribution)

        def propose_point(_: list[FrozenTrial], running_points: list[Point]) -> dict[str, Any]:
            # Only a running trial that has the same values so far can end at the same point.
            used_values = [point[param_name] for point in running_points if trial.params.items() <= point.items()]
            values = []
            if self._refine and trial.number == 0 and is_numeric:
                encoder = SearchSpaceEncoder(space)
                values.append(encoder.decode_point(encoder.lengths / 2)[param_name])
            sampler = RandomSampler(zlib.crc32(f"{self._seed} {trial.number} {param_name}".encode()))
            while len(values) < _MAX_RANDOM_DRAWS and (not values or values[-1] in used_values):
                values.append(sampler.sample_independent(study, trial, param_name, param_distribution))
            return {param_name: min(values, key=used_values.count)}

        return reserve_point(study, trial, space, propose_point)[param_name]


def _check_single_objective(study: Study) -> None:
    if len(study.directions) > 1:
        raise BaobianError(f"PseudoGradientSampler supports one objective, but the study has {len(study.directions)}.")


def _get_score(trial: FrozenTrial, direction: StudyDirection) -> float:
    """Return the value to maximize, or NaN if `trial` failed, was pruned or has an infinite value."""
    if trial.state != TrialState.COMPLETE or trial.value is None or not np.isfinite(trial.value):
        return np.nan
    return trial.value if direction == StudyDirection.MAXIMIZE else -trial.value
