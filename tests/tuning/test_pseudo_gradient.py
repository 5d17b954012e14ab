import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from baobian.tuning.pseudo_gradient import compute_pseudo_gradient_step
from baobian.tuning.sampler import PseudoGradientSampler

SPACE = {
    "num_steps": IntDistribution(10, 100),
    "hidden_size": IntDistribution(100, 1000),
    "keep_prob": FloatDistribution(0.1, 1, step=0.1),
}
# The paper's tables: num_steps, hidden_size, keep_prob and the score. The first three rows are the starting points.
LSTM_TRIALS = [
    (10, 200, 1.0, 0.825),
    (20, 400, 0.5, 0.8288),
    (40, 100, 0.7, 0.7609),
    (10, 695, 0.3, 0.815),
    (30, 204, 0.56, 0.8107),
    (13, 597, 0.4, 0.826),
    (29, 402, 0.3, 0.796),
    (12, 383, 0.7, 0.848),
]
GRU_TRIALS = [
    (10, 200, 1.0, 0.83),
    (20, 400, 0.5, 0.841),
    (40, 100, 0.7, 0.764),
    (10, 688, 0.3, 0.821),
    (30, 275, 0.5, 0.818),
    (17, 550, 0.3, 0.834),
    (28, 483, 0.2, 0.723),
    (13, 313, 0.8, 0.839),
    (24, 297, 0.6, 0.791),
    (16, 502, 0.4, 0.734),
    (24, 301, 0.6, 0.847),
]
EXAMPLE_STEPS = [
    (trials[:index], trials[index]) for trials in (LSTM_TRIALS, GRU_TRIALS) for index in range(3, len(trials))
]


def build_point(row):
    return dict(zip(SPACE, row[:3], strict=True))


def test_step_reproduces_all_13_examples_of_paper():
    assert len(EXAMPLE_STEPS) == 13
    for earlier, expected in EXAMPLE_STEPS:
        space = dict(SPACE)
        if expected[2] == 0.56:  # The one point that the paper gives with two decimals.
            space["keep_prob"] = FloatDistribution(0.1, 1, step=0.01)
        assert compute_pseudo_gradient_step(
            [build_point(row) for row in earlier], [row[3] for row in earlier], space
        ) == build_point(expected)


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_sampler_reproduces_gru_table_in_both_directions(direction, sign):
    scores = {row[:3]: row[3] for row in GRU_TRIALS}

    def objective(trial):
        steps = trial.suggest_int("num_steps", 10, 100)
        width = trial.suggest_int("hidden_size", 100, 1000)
        return sign * scores[steps, width, trial.suggest_float("keep_prob", 0.1, 1, step=0.1)]

    study = optuna.create_study(direction=direction, sampler=PseudoGradientSampler(refine=False))
    for row in GRU_TRIALS[:3]:
        study.enqueue_trial(build_point(row))
    study.optimize(objective, n_trials=len(GRU_TRIALS))
    assert [trial.params for trial in study.trials] == [build_point(row) for row in GRU_TRIALS]


@pytest.mark.parametrize("scores", [(1, 1, 0), (1, 1, 1)])
def test_step_uses_equal_weights_when_score_gap_is_zero(scores):
    points = [{"x": 50}, {"x": 40}, {"x": 20}]
    assert compute_pseudo_gradient_step(points, scores, {"x": IntDistribution(0, 100)}) == {"x": 70}


def test_step_moves_in_log_space_and_keeps_best_category():
    space = {"rate": FloatDistribution(1e-6, 1, log=True), "mode": CategoricalDistribution(["dm", "dbow"])}
    points = [{"rate": 1e-4, "mode": "dm"}, {"rate": 1e-3, "mode": "dbow"}, {"rate": 1e-4, "mode": "dm"}]
    assert compute_pseudo_gradient_step(points, [0, 1, 0], space) == {
        "rate": pytest.approx(1e-2),
        "mode": "dbow",
    }


def test_paper_sampler_does_not_repeat_failed_point():
    study = optuna.create_study(direction="maximize", sampler=PseudoGradientSampler(refine=False, seed=0))
    for row in GRU_TRIALS[:3]:
        study.add_trial(optuna.create_trial(params=build_point(row), distributions=SPACE, value=row[3]))
    failed = study.ask(SPACE)
    study.tell(failed, state=optuna.trial.TrialState.FAIL)
    assert failed.params == build_point(GRU_TRIALS[3]) != study.ask(SPACE).params
