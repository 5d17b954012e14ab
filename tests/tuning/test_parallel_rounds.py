import pytest
from reviews import make_reviews

from baobian.tuning.proposals import SEARCH_ALGORITHMS
from baobian.tuning.search import tune
from baobian.tuning.trials import TrialRunner


class RecordingRunner(TrialRunner):
    worker_count = 4

    def __init__(self):
        self.round_sizes = []

    def run_trials(self, context, proposals, progress):
        self.round_sizes.append(len(proposals))
        return super().run_trials(context, proposals, progress)


@pytest.mark.parametrize("search", SEARCH_ALGORITHMS)
def test_parallel_rounds_repeat_no_trial_and_respect_budget(search):
    rows, runner = make_reviews(150, noise=0.3), RecordingRunner()
    settings = [trial.settings for trial in tune(*rows, "linear", search=search, trials=7, runner=runner).trials]
    assert len(set(map(str, settings))) == 7
    if search in ("grid", "random"):
        assert runner.round_sizes == [4, 3]
        assert settings == [trial.settings for trial in tune(*rows, "linear", search=search, trials=7).trials]
    else:
        assert runner.round_sizes == [2, 2, 2, 1]
