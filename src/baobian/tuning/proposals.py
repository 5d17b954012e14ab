"""Stateless selection of the next trial from the trial history, so that a search can resume."""

import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import optuna
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from baobian.tuning.ranges import SearchRanges, SettingValues
from baobian.tuning.sampler import PseudoGradientSampler
from baobian.tuning.study import Trial

_SAMPLER_FACTORIES: dict[str, Callable[[int], BaseSampler]] = {
    "pseudo-gradient": lambda seed: PseudoGradientSampler(seed=seed),
    "paper": lambda seed: PseudoGradientSampler(refine=False, seed=seed),
    "random": lambda seed: RandomSampler(seed=seed),
    "tpe": lambda seed: TPESampler(seed=seed),
}
SEARCH_ALGORITHMS = (*_SAMPLER_FACTORIES, "grid")
NON_ADAPTIVE_ALGORITHMS = ("random", "grid")  # Their proposals do not depend on scores.

_MAX_RANDOM_DRAWS = 1000


def propose_values(search: str, ranges: SearchRanges, trials: Sequence[Trial], seed: int) -> SettingValues | None:
    """Propose values of the searched settings.

    Args:
        search: One of `SEARCH_ALGORITHMS`.
        ranges: The search space.
        trials: Finished and running trials within `ranges`.
        seed: Seed of the search.

    Returns:
        Values that differ from those of every trial, or None if the search space is exhausted.
    """
    used_points = {tuple(trial.settings[name] for name in ranges.space) for trial in trials}
    candidates = _iter_grid(ranges, seed) if search == "grid" else _iter_samples(search, ranges, trials, seed)
    return next((values for values in candidates if tuple(values.values()) not in used_points), None)


def _iter_grid(ranges: SearchRanges, seed: int) -> Iterator[SettingValues]:
    """Yield the grid in random order, so that a truncated search still varies every setting."""
    points = ranges.build_grid()
    return (points[index] for index in np.random.default_rng(seed).permutation(len(points)))


def _iter_samples(search: str, ranges: SearchRanges, trials: Sequence[Trial], seed: int) -> Iterator[SettingValues]:
    """Yield the sampler's proposal, then random points as replacements for a duplicate."""
    seed = zlib.crc32(f"{seed} {len(trials)}".encode())
    study = _create_optuna_study(_SAMPLER_FACTORIES[search](seed))
    for trial in trials:
        final_state = TrialState.FAIL if trial.score is None else TrialState.COMPLETE
        state = TrialState.RUNNING if trial.is_running else final_state
        params = ranges.snap_values(trial.settings)
        study.add_trial(optuna.create_trial(state=state, value=trial.score, params=params, distributions=ranges.space))
    yield ranges.snap_values(study.ask(ranges.space).params)
    study.sampler = RandomSampler(seed)
    for _ in range(_MAX_RANDOM_DRAWS):
        yield ranges.snap_values(study.ask(ranges.space).params)


def _create_optuna_study(sampler: BaseSampler) -> optuna.Study:
    """Create an in-memory study without Optuna's INFO message."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
