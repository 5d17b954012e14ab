"""Running tuning trials as Ray tasks."""

from collections.abc import Iterator

from baobian.cluster.broadcast import MAX_RETRIES, BroadcastObject
from baobian.cluster.session import get_cluster_cpu_count
from baobian.tuning.ranges import SettingValues
from baobian.tuning.study import Trial
from baobian.tuning.trials import TrialContext, TrialRunner
from baobian.utils.progress import ProgressCallback


class RayRunner(TrialRunner):
    """Runs one trial per CPU. A worker receives the data once, and caches its features between trials."""

    _broadcast: tuple[TrialContext, BroadcastObject[TrialContext]] | None = None

    @property
    def worker_count(self) -> int:
        """The number of trials to run concurrently."""
        return max(2, get_cluster_cpu_count())  # A pending task makes an autoscaling cluster grow.

    def run_trials(
        self, context: TrialContext, proposals: list[SettingValues], progress: ProgressCallback
    ) -> Iterator[Trial]:
        """Run all `proposals` concurrently and yield their trials in order. `progress` is not called."""
        import ray

        if self._broadcast is None or self._broadcast[0] is not context:
            self._broadcast = context, BroadcastObject(context)
        remote_trial = ray.remote(num_cpus=1, max_retries=MAX_RETRIES)(_run_trial)
        for object_ref in [remote_trial.remote(self._broadcast[1], settings) for settings in proposals]:
            yield ray.get(object_ref)


def _run_trial(context: BroadcastObject[TrialContext], settings: SettingValues) -> Trial:
    return context.load_on_worker().run_trial(settings)
