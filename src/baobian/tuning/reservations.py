"""Reservation of proposed points, so that parallel Optuna workers do not evaluate the same one.

Optuna stores a parameter only when the objective requests it, so a running trial's `params` can be
incomplete. As in Optuna's `TPESampler`, each proposal is therefore also written to the trial's system
attributes, which are visible to every thread and process that shares the storage.
"""

from collections.abc import Callable
from typing import Any

from optuna.study import Study
from optuna.trial import FrozenTrial

from baobian.tuning.space import Point, SearchSpace

_ATTRIBUTE_PREFIX = "baobian:proposal:"


def reserve_point(
    study: Study,
    trial: FrozenTrial,
    space: SearchSpace,
    propose_point: Callable[[list[FrozenTrial], list[Point]], dict[str, Any]],
) -> dict[str, Any]:
    """Propose and record a point, and retry if another worker selected it concurrently.

    Each worker writes before it reads, so at least one of two conflicting workers detects the conflict.

    Args:
        study: The study of `trial`.
        trial: The running trial.
        space: The distributions of the parameters to propose.
        propose_point: Takes the finished trials and the points of the other running trials. Returns a
            value for each parameter of `space`, or an empty dict.

    Returns:
        The last result of `propose_point`.
    """
    space_so_far = {**trial.distributions, **space}

    def get_points(trials: list[FrozenTrial]) -> list[Point]:
        points = (_get_known_params(other, space_so_far) for other in trials if other.number != trial.number)
        return [point for point in points if point.keys() >= space.keys()]

    while True:
        trials = study.get_trials(deepcopy=False)
        finished = {other.number: other for other in trials if other.state.is_finished()}
        running_points = get_points([other for other in trials if other.number not in finished])
        proposal = propose_point(list(finished.values()), running_points)
        for name, value in proposal.items():
            # Samplers have no public setter for system attributes.
            study._storage.set_trial_system_attr(
                trial._trial_id, _ATTRIBUTE_PREFIX + name, space[name].to_internal_repr(value)
            )
        trials = study.get_trials(deepcopy=False)
        current_points = get_points([other for other in trials if other.number not in finished])
        point = trial.params | proposal
        if not proposal or current_points.count(point) <= running_points.count(point):
            return proposal


def _get_known_params(trial: FrozenTrial, space: SearchSpace) -> Point:
    """Return the value of each parameter of `space` that `trial` has requested or reserved."""
    params = {}
    for name, distribution in space.items():
        if trial.distributions.get(name) == distribution:
            params[name] = trial.params[name]
        elif (internal_value := trial.system_attrs.get(_ATTRIBUTE_PREFIX + name)) is not None:
            params[name] = distribution.to_external_repr(internal_value)
    return params
