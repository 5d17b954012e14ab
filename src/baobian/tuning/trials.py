"""Execution of trials."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from baobian.model.training import TrainingExamples, fit_model
from baobian.text.batch import TextBatch
from baobian.tuning.plan import SearchPlan
from baobian.tuning.ranges import SettingValues
from baobian.tuning.study import Trial, encode_predictions
from baobian.utils.devices import InvalidDeviceError
from baobian.utils.errors import BaobianError
from baobian.utils.progress import ProgressCallback, ignore_progress


@dataclass(frozen=True)
class TrialContext:
    """The data and plan that all trials share, including cached tokens and features."""

    training_examples: TrainingExamples
    test_texts: TextBatch
    plan: SearchPlan

    def run_trial(self, settings: SettingValues, progress: ProgressCallback = ignore_progress) -> Trial:
        """Train and score one model.

        Args:
            settings: The settings to evaluate.
            progress: Callback that receives training progress, without per-epoch metrics.

        Returns:
            The finished trial. A `BaobianError` or `MemoryError` during training gives a failed trial.
        """
        start_time = time.monotonic()
        try:
            model = fit_model(
                self.training_examples,
                self.plan.method,
                settings,
                lambda event: progress(replace(event, figures={})),
            )
            held_out = model.training["held_out"]
            if not held_out["rows"]:
                raise BaobianError("The validation set is empty. Add labelled rows.")
        except InvalidDeviceError:  # Not a property of `settings`, so the study must not record it.
            raise
        except (BaobianError, MemoryError) as error:
            return Trial(settings, time.monotonic() - start_time, error=str(error) or "Out of memory.")
        predicted_classes = model.decision.select_classes(model.compute_probabilities(self.test_texts))
        score, answers = held_out["model"][self.plan.metric], encode_predictions(predicted_classes)
        return Trial(settings, time.monotonic() - start_time, score, answers=answers)


class TrialRunner:
    """An executor that runs trials sequentially in this process. Subclasses may run them in parallel."""

    @property
    def worker_count(self) -> int:
        """The maximum number of trials per call of `run_trials`."""
        return 1

    def run_trials(
        self, context: TrialContext, proposals: list[SettingValues], progress: ProgressCallback
    ) -> Iterator[Trial]:
        """Run one trial per element of `proposals`, and yield the results in the same order."""
        return (context.run_trial(settings, progress) for settings in proposals)
