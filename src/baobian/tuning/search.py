"""The tuning workflow: search on a training split, compare on a test split, and refit on all rows."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from baobian.methods.registry import DEFAULT_METHOD
from baobian.model.model import Model
from baobian.model.training import TrainingExamples, fit_model, prepare_examples
from baobian.stats.metrics import METRICS
from baobian.stats.permutation_test import PermutationTestResult, run_paired_permutation_test
from baobian.tuning.plan import SearchPlan
from baobian.tuning.study import STUDY_OUTPUT, Study, Trial
from baobian.tuning.trials import TrialContext, TrialRunner
from baobian.utils.devices import use_device
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info
from baobian.utils.outputs import check_outputs
from baobian.utils.progress import ProgressCallback, ignore_progress


@dataclass(frozen=True)
class TuningResult:
    """The result of `tune`.

    Attributes:
        model: The model trained on all rows with the best settings.
        trials: All trials, in order. The first uses the default settings.
        best: The trial with the highest validation score within the search ranges.
        gain: The comparison of the default and best settings on the test split, or None if the trial with
            the default settings failed.
        plan: The search configuration.
    """

    model: Model
    trials: list[Trial]
    best: Trial
    gain: PermutationTestResult | None
    plan: SearchPlan

    @property
    def varied_settings(self) -> list[str]:
        """Names of the settings searched in this run or in an earlier run of the study."""
        return [
            name
            for name, default in self.plan.defaults.items()
            if name in self.plan.ranges.space or any(trial.settings[name] != default for trial in self.trials)
        ]


def tune(
    texts: Any,
    labels: Any,
    method: str = DEFAULT_METHOD,
    seed: int = 0,
    *,
    search: str = "pseudo-gradient",
    trials: int | None = None,
    minutes: float | None = None,
    ranges: Mapping[str, Any] | None = None,
    study: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    unlabelled: Any = (),
    progress: ProgressCallback = ignore_progress,
    runner: TrialRunner | None = None,
    device: str | None = None,
    **settings: Any,
) -> TuningResult:
    """Search a method's settings, and train a model with the best ones.

    Args:
        texts: Training texts.
        labels: One label per text.
        method: Name of the method to tune.
        seed: Seed of the splits, the search and the training.
        search: "pseudo-gradient", "paper", "random", "tpe" or "grid".
        trials: Maximum number of trials. Defaults to 20, to 500 with `minutes`, or to the whole grid.
        minutes: Time after which no trial starts.
        ranges: Per setting, a (low, high) tuple or a list of choices that replaces its default range.
        study: JSON file that stores the trials. If it exists, the search resumes from it.
        overwrite: Whether to replace a file at `study` that is not a study.
        unlabelled: Additional texts without labels.
        progress: Callback that receives training progress.
        runner: Executor of the trials, such as `RayRunner`. By default, they run sequentially.
        device: The PyTorch device, as for `baobian.train`.
        **settings: Settings to fix and exclude from the search.

    Returns:
        The final model, the trials and the gain over the default settings.

    Raises:
        BaobianError: If an argument is invalid, `study` belongs to another search, or every trial fails.
    """
    plan = SearchPlan(method, settings, ranges or {}, search, trials, minutes)
    study_path = None if study is None else Path(study)
    check_outputs([(study_path, STUDY_OUTPUT)], overwrite=overwrite)
    examples = prepare_examples(texts, labels, seed, unlabelled)
    with use_device(device):
        return run_search(examples, plan, study_path, progress, runner)


def run_search(
    examples: TrainingExamples,
    plan: SearchPlan,
    study_path: Path | None,
    progress: ProgressCallback = ignore_progress,
    runner: TrialRunner | None = None,
) -> TuningResult:
    """Run `tune` on prepared examples.

    Args:
        examples: All labelled rows, of which 20% form the test split.
        plan: The search configuration.
        study_path: JSON file that stores the trials, already validated by `check_outputs`, or None.
        progress: Callback that receives training progress.
        runner: Executor of the trials. By default, they run sequentially.

    Returns:
        The final model, the trials and the gain over the default settings.

    Raises:
        BaobianError: If there are too few rows, the study belongs to another search, or every trial fails.
    """
    training_examples, test_texts, test_classes = examples.split_train_test()
    study = Study(study_path, examples, plan.method, plan.defaults)
    log_info(f"Searching {plan.ranges}. {len(test_texts):,} rows are reserved for measuring the gain.")
    _run_rounds(TrialContext(training_examples, test_texts, plan), study, runner or TrialRunner(), progress)

    eligible_trials = [trial for trial in study.trials if plan.is_eligible(trial.settings)]
    best = max(eligible_trials, key=lambda trial: -1 if trial.score is None else trial.score)
    if best.score is None:
        raise BaobianError(f"Every trial within the ranges failed. First error: {best.error}")
    baseline, gain = study.trials[0], None
    if baseline.score is not None:
        gain = run_paired_permutation_test(
            test_classes,
            baseline.decode_predictions(),
            best.decode_predictions(),
            test_texts.get_tokens().compute_fingerprints(),
            METRICS[plan.metric],
        )
    log_info(f"Training on all {len(examples.training_set.classes):,} rows with the best settings.")
    model = fit_model(examples, plan.method, best.settings | {"precision": plan.precision}, progress)
    return TuningResult(model, study.trials, best, gain, plan)


def _run_rounds(context: TrialContext, study: Study, runner: TrialRunner, progress: ProgressCallback) -> None:
    """Store each round's trials in proposal order, so that no result depends on completion order."""
    plan, seed, start_time = context.plan, context.training_examples.training_set.seed, time.monotonic()
    while proposals := plan.propose_round(study.trials, time.monotonic() - start_time, seed, runner.worker_count):
        for trial in runner.run_trials(context, proposals, progress):
            study.add_trial(trial)
            values = ", ".join(f"{name}={trial.settings[name]}" for name in plan.ranges.space)
            outcome = f"failed: {trial.error}" if trial.score is None else f"scored {trial.score:.4f}"
            log_info(f"Trial {len(study.trials)} ({values}) {outcome}")
