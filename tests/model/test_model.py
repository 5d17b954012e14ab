import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from reviews import make_reviews

import baobian
from baobian import BaobianError
from baobian.insight.evaluation import evaluate

PLACEHOLDER = "此用户未填写评价内容"


@pytest.mark.parametrize("labels", [("差评", "好评"), (0, 1), (2, 10), (False, True), (-1.0, 1.5)])
def test_saved_model_preserves_label_values_and_types(labels, tmp_path):
    baobian.train(["太差", "很好"], pd.Series(labels)).save(tmp_path / "model")
    predictions = baobian.load(tmp_path / "model").predict(["太差", "很好"]).tolist()
    assert [(prediction, type(prediction)) for prediction in predictions] == [(label, type(label)) for label in labels]


def test_train_ignores_empty_placeholder_and_unlabelled_rows():
    texts, labels = make_reviews(100)
    model = baobian.train(
        [*texts, "", None, PLACEHOLDER, "很好"], [*labels, "neutral", "neutral", "other", float("nan")]
    )
    assert model.training["left_out"] == {"empty": 2, "placeholder": 1, "unlabelled": 1}
    np.testing.assert_array_equal(model.predict_proba(texts), baobian.train(texts, labels).predict_proba(texts))


def test_assess_assigns_status_by_content_and_domain(model):
    texts = ["很好 满意", " <br /> ", PLACEHOLDER, "Das Gerät ist wirklich sehr great und billig", "。"]
    result = model.assess(texts)
    assert result.statuses.tolist() == ["ok", "empty", "placeholder", "unsure", "unsure"]
    assert [label is None for label in result.sentiments] == np.isnan(result.confidences).tolist() == [0, 1, 1, 0, 0]
    assert None not in model.predict(texts).tolist()


def test_precision_threshold_holds_on_new_rows():
    def make_ambiguous_reviews(seed):
        texts, labels = make_reviews(4000, seed)
        is_ambiguous = np.random.default_rng(seed).random(4000) < 0.3  # These texts are independent of their labels.
        return [f"the item {n % 7} {seed}x{n}" if is_ambiguous[n] else text for n, text in enumerate(texts)], np.array(
            labels
        )

    texts, labels = make_ambiguous_reviews(1)
    result = baobian.train(*make_ambiguous_reviews(0), precision=0.95).assess(texts)
    is_ok = result.statuses == "ok"
    assert (result.sentiments == labels).mean() < 0.85
    assert (result.sentiments == labels)[is_ok].mean() > 0.93
    assert is_ok.mean() > 0.6


def test_unreachable_precision_marks_every_text_unsure():
    texts, labels = make_reviews(300, noise=0.8)
    assert set(baobian.train(texts, labels, precision=0.999).assess(texts).statuses) == {"unsure"}


def test_macro_f1_objective_beats_accuracy_objective_on_imbalanced_data():
    texts, labels = make_reviews(3000, noise=0.7, weights=(1, 1, 8))
    macro_f1_model, accuracy_model = (
        baobian.train(texts, labels, objective=objective) for objective in ("macro_f1", "accuracy")
    )
    test_set = make_reviews(6000, 1, noise=0.7, weights=(1, 1, 8))
    assert (
        accuracy_model.predict(test_set[0]).tolist()
        == accuracy_model.classes_[accuracy_model.predict_proba(test_set[0]).argmax(axis=1)].tolist()
    )
    assert evaluate(macro_f1_model, *test_set).macro_f1 > evaluate(accuracy_model, *test_set).macro_f1 + 0.03
    assert evaluate(macro_f1_model, *test_set).ece < 0.03


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([0], {}, "2 texts but 1 labels"),
        ([1, 1], {}, "one class"),
        ([0, 1], {"epoch": 3}, "no setting 'epoch'.*epochs.*objective"),
        ([0, 1], {"epochs": 0}, "whole number from 1"),
        ([0, 1], {"rate": "nan"}, "rate must be a number"),
        ([0, 1], {"method": "svm"}, "Choose from: linear"),
        ([0, 1], {"seed": -1}, "seed"),
    ],
)
def test_train_rejects_invalid_arguments(labels, settings, message):
    with pytest.raises(BaobianError, match=message):
        baobian.train(["a", "b"], labels, **settings)


@pytest.mark.parametrize("class_count", [50, 400])
def test_train_separates_many_classes(class_count):
    labels = np.arange(20 * class_count) % class_count
    model = baobian.train([f"{label}topic row{row}" for row, label in enumerate(labels)], labels)
    assert model.predict([f"{label}topic" for label in range(class_count)]).tolist() == list(range(class_count))


def test_predict_proba_is_thread_safe(model):
    texts = make_reviews(9000, seed=5)[0]
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(model.predict_proba, [texts] * 12):
            np.testing.assert_array_equal(result, model.predict_proba(texts))


@pytest.mark.parametrize(
    ("code", "forbidden_modules"),
    [
        ("import baobian.cli.app", {"numpy", "numba", "sklearn", "torch", "optuna", "matplotlib"}),
        (
            "import baobian; baobian.load(sys.argv[1]).assess('好')",
            {"sklearn", "torch", "optuna", "matplotlib"},
        ),
    ],
)
def test_import_and_prediction_do_not_load_heavy_libraries(code, forbidden_modules, model, tmp_path):
    model.save(tmp_path / "model")
    program = f"import sys; {code}; print(*sys.modules)"
    assert not forbidden_modules & set(
        subprocess.check_output([sys.executable, "-c", program, tmp_path / "model"], text=True).split()
    )
