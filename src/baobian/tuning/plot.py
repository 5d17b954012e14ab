"""The plot of a search history."""

import itertools
from pathlib import Path

from matplotlib.ticker import MaxNLocator

from baobian.tuning.search import TuningResult
from baobian.utils.plotting import create_figure


def plot_search(result: TuningResult, path: Path) -> None:
    """Plot the score and each varied setting against the trial number.

    Args:
        result: The finished search.
        path: Output file. Its suffix selects the format.
    """
    trials, names, plan = result.trials, result.varied_settings, result.plan
    trial_numbers = range(1, len(trials) + 1)
    scores = [float("nan") if trial.score is None else trial.score for trial in trials]
    eligible_scores = {
        trial_number: trial.score
        for trial_number, trial in enumerate(trials, 1)
        if trial.score is not None and plan.is_eligible(trial.settings)
    }
    running_best = list(itertools.accumulate(eligible_scores.values(), max))
    with create_figure(path, 8, 3 + 1.4 * len(names)) as figure:
        score_axes, *setting_axes = figure.subplots(1 + len(names), sharex=True, height_ratios=[2] + [1] * len(names))
        score_axes.set(title=f"{plan.method}, {plan.search} search", ylabel=f"validation {plan.metric_name}")
        score_axes.step(list(eligible_scores), running_best, where="post", label="best so far")
        score_axes.scatter(trial_numbers, scores, c=scores, label="trial")
        score_axes.legend(loc="lower right")
        for axes, name in zip(setting_axes, names, strict=True):
            values = [trial.settings[name] for trial in trials]
            values = [str(value) if isinstance(value, bool) else value for value in values]
            axes.plot(trial_numbers, values, color="silver", zorder=0)
            axes.scatter(trial_numbers, values, c=scores)
            axes.set_ylabel(name)
            numeric_values = [value for value in values if not isinstance(value, str)]
            if numeric_values and 0 < 100 * min(numeric_values) <= max(numeric_values):
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")
        for axes in (score_axes, *setting_axes):
            axes.axvline(trials.index(result.best) + 1, color="crimson", linestyle=":", zorder=0)
        setting_axes[-1].set_xlabel("trial (the dotted line marks the best)")
        setting_axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
