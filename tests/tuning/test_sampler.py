import itertools
import math

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.testing import pytest_samplers as suite

from baobian.tuning.sampler import PseudoGradientSampler
from baobian.tuning.space import SearchSpaceEncoder

UNIT_CUBE = {name: FloatDistribution(0, 1) for name in "xyz"}
MIXED_SPACE = {
    "rate": FloatDistribution(1e-5, 1, log=True),
    "keep": FloatDistribution(0.1, 1, step=0.1),
    "width": IntDistribution(8, 512, log=True),
    "layers": IntDistribution(1, 7, step=2),
    "mode": CategoricalDistribution(["a", None, 3]),
}


class TestOptunaSuite(suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.SingleOnlySamplerTestCase):
    @pytest.fixture
    def sampler(self):
        return lambda: PseudoGradientSampler(seed=0)


class TestOptunaSuiteWithPaperRule(suite.BasicSamplerTestCase, suite.SingleOnlySamplerTestCase):
    # The relative cases expect a step after one trial, and the paper's rule needs three.
    @pytest.fixture
    def sampler(self):
        return lambda: PseudoGradientSampler(refine=False, seed=0)


def run_study(loss, space, trial_count, starting_points=(), direction="minimize", **options):
    study = optuna.create_study(direction=direction, sampler=PseudoGradientSampler(**{"seed": 0, **options}))
    for starting_point in starting_points:
        study.enqueue_trial(dict(zip(space, starting_point, strict=True)))
    return run_trials(study, loss, space, trial_count)


def run_trials(study, loss, space, trial_count):
    for _ in range(trial_count):
        trial = study.ask(space)
        value = loss(**trial.params)
        study.tell(trial, value, optuna.trial.TrialState.FAIL if value is None else None)
    return study


def compute_quadratic_loss(x, y, z):
    return (x - 0.8) ** 2 + (y - 0.3) ** 2 + (z - 0.7) ** 2


def compute_mixed_loss(rate, keep, width, layers, mode):
    numeric_loss = (math.log10(rate) + 4) ** 2 / 4 + (keep - 0.8) ** 2 + math.log(width / 200) ** 2 / 4
    return numeric_loss + (layers - 3) ** 2 / 16 + (mode is not None)


def get_points(study):
    return [tuple(trial.params.values()) for trial in study.trials]


def test_sampler_finds_quadratic_optimum_in_both_directions():
    minimized = run_study(compute_quadratic_loss, UNIT_CUBE, 20)
    maximized = run_study(lambda **point: -compute_quadratic_loss(**point), UNIT_CUBE, 20, direction="maximize")
    assert minimized.best_value < 1e-3
    assert get_points(maximized) == get_points(minimized)


def test_sampler_optimizes_log_stepped_and_categorical_parameters():
    study = run_study(compute_mixed_loss, MIXED_SPACE, 30, starting_points=[(0.1, 0.5, 32, 7, "a")])
    assert study.best_params["mode"] is None
    assert study.best_value < 0.1


@pytest.mark.parametrize("start_z", [0.2, 0.0], ids=["plane", "bound"])
def test_refined_sampler_leaves_plane_of_starting_points(start_z):
    starting_points = [(0.2, 0.2, start_z), (0.5, 0.9, start_z), (0.9, 0.4, start_z)]
    assert {
        z for _, _, z in get_points(run_study(compute_quadratic_loss, UNIT_CUBE, 20, starting_points, refine=False))
    } == {start_z}
    assert run_study(compute_quadratic_loss, UNIT_CUBE, 20, starting_points).best_value < 5e-3


def test_sampler_leaves_plateau_after_tied_scores():
    study = run_study(
        lambda x, y, z: min(compute_quadratic_loss(x, y, z), 0.3),
        UNIT_CUBE,
        25,
        starting_points=[(0.1, 0.9, 0.1)],
    )
    assert {trial.value for trial in study.trials[:3]} == {0.3}
    assert study.best_value < 0.05


def test_sampler_repeats_no_point_until_space_is_exhausted():
    space = {"a": IntDistribution(1, 6, log=True), "b": CategoricalDistribution("pqr")}
    study = run_study(lambda a, b: abs(a - 2) + (b != "q"), space, 20)
    assert sorted(get_points(study)[:18]) == list(itertools.product(range(1, 7), "pqr"))


def test_sampler_assigns_distinct_points_to_running_trials():
    space = {name: IntDistribution(0, 5) for name in "xyz"}
    study = run_study(compute_quadratic_loss, space, 5)
    for _ in range(8):
        study.ask(space)
    assert len(set(get_points(study))) == 13


@pytest.mark.parametrize("failure_value", [None, math.inf, 1e30])
def test_sampler_avoids_region_of_failed_trials(failure_value):
    study = run_study(
        lambda x, y, z: failure_value if x > 0.85 or y > 0.55 else compute_quadratic_loss(x, y, z),
        UNIT_CUBE,
        30,
    )
    assert 0 < sum(trial.value == failure_value for trial in study.trials) < 10
    assert study.best_value < 0.02


def test_sampler_converges_with_noisy_objective():
    def compute_regret(seed):
        random_generator = np.random.default_rng(seed)
        study = run_study(
            lambda **point: compute_quadratic_loss(**point) + random_generator.normal(0, 0.02),
            UNIT_CUBE,
            25,
            seed=seed,
        )
        return compute_quadratic_loss(**study.best_params)

    assert np.median([compute_regret(seed) for seed in range(5)]) < 0.02


@pytest.mark.parametrize("refine", [True, False])
def test_new_sampler_resumes_study_with_identical_proposals(refine):
    study = run_study(compute_mixed_loss, MIXED_SPACE, 2, refine=refine)
    for _ in range(2):
        study.sampler = PseudoGradientSampler(refine, seed=0)
        run_trials(study, compute_mixed_loss, MIXED_SPACE, 4)
    assert get_points(study) == get_points(run_study(compute_mixed_loss, MIXED_SPACE, 10, refine=refine))
    assert get_points(study) != get_points(run_study(compute_mixed_loss, MIXED_SPACE, 10, refine=refine, seed=1))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-2, 2), min_size=7, max_size=7))
def test_encoder_snaps_any_coordinates_to_valid_point(coordinates):
    encoder = SearchSpaceEncoder(MIXED_SPACE)
    (snapped,) = encoder.snap_coordinates(np.array([coordinates]))
    point = encoder.decode_point(snapped)
    assert encoder.encode_point(point) == pytest.approx(snapped)
    # `create_trial` validates each value. A study would silently replace an invalid one.
    assert optuna.create_trial(params=point, distributions=MIXED_SPACE, value=0).params == point
