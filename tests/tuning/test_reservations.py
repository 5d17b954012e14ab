import threading

import optuna
import pytest
from optuna.distributions import CategoricalDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage

from baobian.tuning.sampler import PseudoGradientSampler

WORKER_COUNT = 4


def compute_loss(x, y, mode):
    return (x - 2) ** 2 + (y - 4) ** 2 + (mode is None)


def suggest_point(trial, after_first_parameter=lambda: None):
    x = trial.suggest_int("x", 0, 3)
    after_first_parameter()
    return x, trial.suggest_int("y", 0, 5), trial.suggest_categorical("mode", ["a", None])


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_sampler_assigns_distinct_points_to_concurrent_threads(refine, seed):
    barrier = threading.Barrier(WORKER_COUNT, timeout=60)

    def objective(trial):
        barrier.wait()  # All workers sample at once, and none has a complete point until all have sampled.
        point = suggest_point(trial, barrier.wait)
        barrier.wait()
        return compute_loss(*point)

    study = optuna.create_study(sampler=PseudoGradientSampler(refine, seed))
    study.optimize(objective, n_trials=5 * WORKER_COUNT, n_jobs=WORKER_COUNT)
    points = [tuple(trial.params.values()) for trial in study.trials]
    for start in range(0, len(points), WORKER_COUNT):
        assert len(set(points[start : start + WORKER_COUNT])) == WORKER_COUNT
    assert not refine or len(set(points)) == len(points)


@pytest.mark.parametrize("refine", [True, False])
def test_separate_samplers_on_shared_storage_propose_distinct_points(refine, tmp_path):
    def open_study():
        storage = JournalStorage(JournalFileBackend(str(tmp_path / "journal.log")))
        sampler = PseudoGradientSampler(refine, seed=0)
        return optuna.create_study(study_name="shared", storage=storage, sampler=sampler, load_if_exists=True)

    open_study().optimize(lambda trial: compute_loss(*suggest_point(trial)), n_trials=5)
    trials = [open_study().ask() for _ in range(WORKER_COUNT)]
    for trial in trials:
        trial.suggest_int("x", 0, 3)
    assert len({suggest_point(trial) for trial in trials}) == WORKER_COUNT


def test_sampler_assigns_distinct_points_before_any_trial_finishes():
    for seed in range(10):
        study = optuna.create_study(sampler=PseudoGradientSampler(seed=seed))
        space = {name: CategoricalDistribution([False, True]) for name in "abc"}
        assert len({tuple(study.ask(space).params.values()) for _ in range(8)}) == 8
