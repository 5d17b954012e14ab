"""The validated configuration and budget of a search."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from baobian.model.model import parse_settings
from baobian.tuning.proposals import NON_ADAPTIVE_ALGORITHMS, SEARCH_ALGORITHMS, propose_values
from baobian.tuning.ranges import SearchRanges, SettingValues
from baobian.tuning.study import Trial
from baobian.utils.errors import BaobianError

_DEFAULT_TRIAL_COUNT = 20
_MAX_TIMED_TRIAL_COUNT = 500  # More trials would overfit the validation set.
_MIN_ROUND_COUNT = 5


class SearchPlan:
    """A search configuration, validated before any data is read.

    Args:
        method: Name of the method to tune.
        settings: Fixed settings.
        ranges: Overrides of the method's search ranges; see `SearchRanges`.
        search: One of `SEARCH_ALGORITHMS`.
        trials: Maximum number of trials, or None for the default.
        minutes: Time after which no trial starts, or None for no limit.

    Raises:
        BaobianError: If an argument is invalid.
    """

    def __init__(
        self,
        method: str,
        settings: dict[str, Any],
        ranges: Mapping[str, Any],
        search: str,
        trials: int | None,
        minutes: float | None,
    ) -> None:
        if search not in SEARCH_ALGORITHMS:
            raise BaobianError(f"There is no search {search!r}. Choose from: {', '.join(SEARCH_ALGORITHMS)}.")
        if trials is not None and not (isinstance(trials, Integral) and trials >= 2):
            raise BaobianError(f"trials must be 2 or more (the first uses the defaults), not {trials!r}.")
        if minutes is not None and not (isinstance(minutes, Real) and minutes > 0):
            raise BaobianError(f"minutes must be a number above 0, not {minutes!r}.")
        method_settings, decision_settings = parse_settings(method, settings)
        self.method, self.search = method, search
        self.defaults = method_settings.as_dict() | {"objective": decision_settings.objective}
        self.precision = decision_settings.precision  # Affects no label, so only the final model uses it.
        self.metric = "accuracy" if decision_settings.objective == "accuracy" else "macro_f1"
        self.metric_name = self.metric.replace("_f1", "-F1")
        self.ranges = SearchRanges(method_settings.get_parameters(), settings, ranges)
        self.timeout_seconds = math.inf if minutes is None else 60 * minutes
        default_trial_count = _MAX_TIMED_TRIAL_COUNT if minutes else _DEFAULT_TRIAL_COUNT
        self.max_trial_count = trials or (math.inf if search == "grid" else default_trial_count)

    def is_eligible(self, settings: SettingValues) -> bool:
        """Return whether the searched `settings` are within the ranges and the others equal the defaults."""
        searched_values = {name: settings[name] for name in self.ranges.space}
        return searched_values in self.ranges and settings == self.defaults | searched_values

    def propose_round(
        self, trials: Sequence[Trial], elapsed_seconds: float, seed: int, worker_count: int
    ) -> list[SettingValues]:
        """Propose the settings to evaluate in parallel.

        Args:
            trials: The finished trials.
            elapsed_seconds: Time since the search started.
            seed: Seed of the search.
            worker_count: Maximum number of proposals. An adaptive algorithm may use fewer, so that its
                budget lasts `_MIN_ROUND_COUNT` rounds.

        Returns:
            Distinct settings, or an empty list if the budget or the search space is exhausted.
        """
        if self.search not in NON_ADAPTIVE_ALGORITHMS:
            worker_count = min(worker_count, max(2, int(self.max_trial_count) // _MIN_ROUND_COUNT))
        running_trials: list[Trial] = []
        while len(running_trials) < worker_count and (
            settings := self._propose_settings([*trials, *running_trials], elapsed_seconds, seed)
        ):
            running_trials.append(Trial(settings, 0))
        return [trial.settings for trial in running_trials]

    def _propose_settings(self, trials: Sequence[Trial], elapsed_seconds: float, seed: int) -> SettingValues | None:
        if not trials:
            return self.defaults
        eligible_trials = [trial for trial in trials if self.is_eligible(trial.settings)]
        if not eligible_trials:  # The result needs one eligible trial, even if that exceeds the budget.
            return self.defaults | self.ranges.snap_values(self.defaults)
        if len(trials) >= self.max_trial_count or elapsed_seconds >= self.timeout_seconds:
            return None
        values = propose_values(self.search, self.ranges, eligible_trials, seed)
        return None if values is None else self.defaults | values
