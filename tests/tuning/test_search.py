import json
import re
import sys
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import binomtest

import baobian
from baobian.cli.app import main
from baobian.features.ngrams import NgramIndex
from baobian.methods.linear import Linear
from baobian.stats import metrics
from baobian.stats.permutation_test import run_paired_permutation_test
from baobian.text import batch as batch_module
from baobian.tuning import search as search_module
from baobian.tuning.proposals import SEARCH_ALGORITHMS
from baobian.tuning.ranges import SearchRanges
from baobian.utils.errors import BaobianError
from baobian.utils.settings import SearchRange, Settings, declare_parameter

tune = partial(search_module.tune, method="linear")

FILLER_WORDS = [
    "phone",
    "screen",
    "box",
    "price",
    "shop",
    "colour",
    "size",
    "cable",
    "case",
    "strap",
    "lid",
    "app",
]


def make_trigram_reviews(count=400):
    """Return reviews that only word trigrams can classify, with 10% label noise."""
    random_generator = np.random.default_rng(0)
    classes = np.arange(count) % 2
    class_phrases = ["so good so bad so", "so bad so good so"]
    texts = [
        " ".join([*random_generator.choice(FILLER_WORDS, 5), class_phrases[class_index]]) for class_index in classes
    ]
    return texts, [
        ["negative", "positive"][class_index] for class_index in classes ^ (random_generator.random(count) < 0.1)
    ]


TEXTS, LABELS = make_trigram_reviews()


@pytest.fixture
def fit_calls(monkeypatch):
    """The arguments of each `Linear.fit` call. Its `before_fit` hook can raise to simulate a failure."""
    original_fit = Linear.fit

    class FitCalls(list):
        def before_fit(self, settings):
            pass

    def fit(data, settings):
        calls.before_fit(settings)
        calls.append((data, settings))
        return original_fit(data, settings)

    calls = FitCalls()
    monkeypatch.setattr(Linear, "fit", fit)
    return calls


def get_settings_and_scores(result):
    return [(trial.settings, trial.score) for trial in result.trials]


@pytest.mark.parametrize("search", SEARCH_ALGORITHMS)
def test_tune_starts_with_defaults_and_repeats_no_trial(search):
    result = tune(TEXTS, LABELS, search=search, trials=12, ranges={"rate": (0.01, 2)})
    trial_settings = [trial.settings for trial in result.trials]
    assert trial_settings[0].items() <= baobian.train(TEXTS, LABELS, "linear").settings.items()
    assert len({str(settings) for settings in trial_settings}) == len(trial_settings) == 12
    assert all(0.01 <= settings["rate"] <= 2 for settings in trial_settings)
    assert result.best.score == max(trial.score for trial in result.trials)


def test_tune_uses_linear_search_space_for_default_method():
    result = search_module.tune(TEXTS, LABELS, trials=3)
    assert result.model.method_name == "auto"
    assert result.plan.ranges.space == tune(TEXTS, LABELS, trials=2).plan.ranges.space
    assert all(trial.score > 0.8 for trial in result.trials)


def test_tune_excludes_test_rows_from_trials_and_refits_on_all_rows(fit_calls):
    result = tune(TEXTS * 2, LABELS * 2, trials=3)
    *trial_texts, final_texts = (data.texts.strings for data, _ in fit_calls)
    test_texts = [text for text in TEXTS * 2 if text not in set().union(*trial_texts)]
    assert len(trial_texts) == 3
    assert len(test_texts) == result.gain.rows == pytest.approx(160, abs=4)
    assert final_texts == TEXTS * 2
    expected_model = baobian.train(TEXTS * 2, LABELS * 2, "linear", **result.best.settings)
    assert np.array_equal(result.model.predict_proba(TEXTS), expected_model.predict_proba(TEXTS))


def test_tune_computes_tokens_and_features_independently_of_trial_count(monkeypatch):
    calls = Counter()

    def count_calls(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.update([name]) or original(*args, **kwargs))

    count_calls(batch_module, "tokenize_texts")
    count_calls(NgramIndex, "fit")
    tune(TEXTS, LABELS, trials=2)
    two_trial_calls = calls.copy()
    calls.clear()
    tune(TEXTS, LABELS, trials=6)
    assert calls == two_trial_calls
    assert calls.keys() == {"tokenize_texts", "fit"}


def test_tune_scores_but_never_selects_defaults_outside_range():
    result = tune(TEXTS, LABELS, trials=4, ranges={"ngrams": (1, 2)})
    assert result.trials[1].settings == result.trials[0].settings | {"ngrams": 2}
    assert result.model.settings["ngrams"] <= 2
    assert result.gain.tuned < result.gain.defaults - 0.2


def test_tune_distinguishes_significant_gain_from_noise(monkeypatch):
    original_fit = Linear.fit
    # Use unigrams, which cannot separate the classes, when epochs is below 20.
    monkeypatch.setattr(
        Linear,
        "fit",
        lambda data, settings: original_fit(data, replace(settings, ngrams=1 if settings.epochs < 20 else 3)),
    )
    gain = tune(TEXTS, LABELS, trials=4, ranges={"epochs": [1, 20]}).gain
    assert gain.tuned > gain.defaults + 0.2
    assert not gain.within_noise
    assert tune(TEXTS, LABELS, trials=4, epochs=20).gain.within_noise


def test_permutation_test_matches_binomial_test_and_groups_duplicates():
    true_classes = np.arange(100) % 2
    defaults, tuned = true_classes.copy(), true_classes.copy()
    defaults[:14], tuned[14:19] = 1 - true_classes[:14], 1 - true_classes[14:19]
    gain = run_paired_permutation_test(true_classes, defaults, tuned, np.arange(100), metrics.compute_accuracy)
    assert (gain.defaults, gain.tuned) == (0.86, 0.95)
    assert gain.p_value == pytest.approx(binomtest(14, 19).pvalue, abs=0.015)
    assert not run_paired_permutation_test(
        true_classes, defaults, true_classes, np.arange(100), metrics.compute_accuracy
    ).within_noise
    assert (
        run_paired_permutation_test(
            true_classes, defaults, true_classes, np.arange(100) // 14, metrics.compute_accuracy
        ).p_value
        == 1
    )


def test_tune_continues_after_failed_trial(fit_calls):
    def simulate_divergence(settings):
        if settings.rate > 0.01:
            raise BaobianError("Training diverged.")

    fit_calls.before_fit = simulate_divergence
    result = tune(TEXTS, LABELS, trials=10, ranges={"rate": (1e-4, 10)})
    assert len(result.trials) == 10
    assert (result.trials[0].error, result.gain) == ("Training diverged.", None)
    assert result.model.settings["rate"] <= 0.01
    with pytest.raises(BaobianError, match=r"Every trial .* Training diverged"):
        tune(TEXTS, LABELS, trials=3, ranges={"rate": (1, 10)})


def test_tune_stops_at_timeout_or_when_space_is_exhausted():
    assert len(tune(TEXTS, LABELS, minutes=1e-12).trials) == 1
    fixed = {
        name: parameter.default for name, parameter in Linear.settings_type.get_parameters().items() if parameter.search
    }
    fixed.pop("ngrams", None)
    for search in ("pseudo-gradient", "tpe", "grid"):
        result = tune(TEXTS, LABELS, search=search, ranges={"ngrams": [1, 2, 3, 4]}, **fixed)
        assert sorted(trial.settings["ngrams"] for trial in result.trials) == [1, 2, 3, 4]


@pytest.mark.parametrize("search", SEARCH_ALGORITHMS)
def test_interrupted_study_resumes_without_lost_or_repeated_trial(search, fit_calls, tmp_path):
    def interrupt_fifth_trial(settings):
        if len(fit_calls) == 4:
            raise KeyboardInterrupt

    fit_calls.before_fit = interrupt_fifth_trial
    with pytest.raises(KeyboardInterrupt):
        tune(TEXTS, LABELS, search=search, trials=7, study=tmp_path / "study.json")
    del fit_calls.before_fit
    resumed = tune(TEXTS, LABELS, search=search, trials=7, study=tmp_path / "study.json")
    assert len(fit_calls) == 7 + 1
    uninterrupted = tune(TEXTS, LABELS, search=search, trials=7)
    assert (get_settings_and_scores(resumed), resumed.gain) == (
        get_settings_and_scores(uninterrupted),
        uninterrupted.gain,
    )


def test_study_resumes_with_different_ranges(tmp_path):
    first = tune(TEXTS, LABELS, trials=4, study=tmp_path / "study.json", ranges={"min_count": "2:5"})
    second = tune(TEXTS, LABELS, trials=7, study=tmp_path / "study.json", ranges={"rate": "5:9"})
    assert get_settings_and_scores(second)[:4] == get_settings_and_scores(first)
    assert 5 <= second.model.settings["rate"] <= 9
    assert second.model.settings["min_count"] == first.trials[0].settings["min_count"]


@pytest.mark.parametrize(
    ("changed_arguments", "changed_fields", "message"),
    [
        ({"texts": ["another text", *TEXTS[1:]]}, {}, "other data"),
        ({"labels": LABELS[::-1]}, {}, "other data"),
        ({"method": "auto"}, {}, "method=linear, not auto"),
        ({"seed": 1}, {}, "seed=0, not 1"),
        ({"objective": "accuracy"}, {}, "objective=macro_f1, not accuracy"),
        ({}, {"version": 2}, "newer baobian"),
        ({}, {"format": "notes"}, "not a baobian study"),
        ({}, {"trials": [{"settings": {}, "seconds": 1}]}, "damaged"),
    ],
)
def test_incompatible_study_is_rejected_and_unchanged(changed_arguments, changed_fields, message, tmp_path):
    path = tmp_path / "study.json"
    tune(TEXTS, LABELS, trials=2, study=path)
    path.write_text(content := json.dumps(json.loads(path.read_text()) | changed_fields))
    with pytest.raises(BaobianError, match=message):
        tune(**{"texts": TEXTS, "labels": LABELS} | changed_arguments, study=path)
    assert path.read_text() == content


@dataclass(frozen=True)
class ExampleSettings(Settings):
    width: int = declare_parameter(200, "", search=SearchRange(100, 1000, log=True, grid=(100, 200, 400)))
    keep: float = declare_parameter(0.7, "", high=1, search=SearchRange(0.1, 1, step=0.1))
    tied: bool = declare_parameter(True, "", search=(True, False))
    decay: float = declare_parameter(0.0, "")


@pytest.mark.parametrize(
    ("name", "override", "levels"),
    [
        ("width", None, [100, 200, 400]),
        ("width", "10:1000", [10, 100, 1000]),
        ("width", "7, 9", [7, 9]),
        ("keep", (0.2, 0.4), [0.2, 0.3, 0.4]),
        ("keep", "0.25:0.5", [0.25, 0.375, 0.5]),
        ("tied", "no,yes", [False, True]),
        ("decay", "1e-6:1e-2", [1e-6, 1e-4, 1e-2]),
        ("decay", "0:1", [0, 0.5, 1]),
    ],
)
def test_search_ranges_build_expected_grid(name, override, levels):
    fixed_names = ExampleSettings.get_parameters().keys() - {name}
    ranges = SearchRanges(ExampleSettings.get_parameters(), fixed_names, {name: override} if override else {})
    assert ranges.build_grid() == [{name: level} for level in levels]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"depth": "1:2"}}, "cannot be searched"),
        ({"ranges": {"rate": "1:0.1"}}, "lower bound first"),
        ({"ranges": {"rate": 0.5}}, "two different values"),
        ({"ranges": {"epochs": "1:2.5"}}, "whole number"),
        ({"ranges": {"rate": "0.1:1"}, "rate": 0.5}, "both set and given a range"),
        ({"search": "best"}, "no search"),
        ({"trials": 1}, "2 or more"),
        ({"minutes": 0}, "above 0"),
        ({}, "too few"),
    ],
)
def test_tune_rejects_invalid_arguments(options, message):
    with pytest.raises(BaobianError, match=message):
        tune(TEXTS[:20], LABELS[:20], **options)


def test_tune_command_prints_trials_and_saves_model_and_plot(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # `main` installs process-wide signal handlers, which later tests must not inherit.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    rows = [f"{text},{label}\n" for text, label in zip(TEXTS, LABELS, strict=True)]
    (tmp_path / "shop.csv").write_text("".join(["text,label\n", *rows]))

    def run_command(arguments):
        monkeypatch.setattr(sys, "argv", ["baobian", "tune", "shop.csv", "-o", "model", *arguments.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    status, stdout, _ = run_command("--trials 5 --range optimizer=sgd,momentum --study study.json --plot search.svg")
    assert status == 0
    assert [line.split()[0] for line in stdout.splitlines()[2:7]] == ["1", "2", "3", "4", "5"]
    assert int(re.search(r"On (\d+) rows that the search never saw", stdout)[1]) == pytest.approx(80, abs=3)
    assert f"--set rate={baobian.load('model').settings['rate']}" in stdout
    assert "best so far" in (tmp_path / "search.svg").read_text(encoding="utf-8")
    for conflicting_path, message in (("model", "its own file"), ("shop.csv", "also an input")):
        status, _, stderr = run_command(f"--study {conflicting_path}")
        assert status == 1
        assert message in stderr


def test_ensemble_study_without_kept_gain_resumes(tmp_path):
    path, settings = tmp_path / "study", {"members": "linear,tfidf", "kept_gain": 0}
    tune(TEXTS, LABELS, method="ensemble", trials=2, study=path, **settings)
    content = json.loads(path.read_text())
    for record in (content, *content["trials"]):
        del record["settings"]["kept_gain"]
    path.write_text(json.dumps(content))
    resumed = tune(TEXTS, LABELS, method="ensemble", trials=3, study=path, **settings)
    assert [trial.seconds for trial in resumed.trials[:-1]] == [trial["seconds"] for trial in content["trials"]]
