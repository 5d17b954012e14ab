import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from reviews import make_reviews
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import baobian
from baobian import BaobianError, SentimentClassifier
from baobian.model.weighting import resample_by_weight

TEXTS, LABELS = make_reviews(200, noise=0.2)


def fit_probabilities(sample_weight=None, texts=TEXTS, labels=LABELS, **params):
    return SentimentClassifier("linear", **params).fit(texts, labels, sample_weight).predict_proba(TEXTS)


@pytest.mark.parametrize("method", ["auto", "linear", "tfidf"])
def test_get_params_lists_every_setting_of_method(method):
    classifier = SentimentClassifier(method, epochs=2)
    expected = classifier.fit(TEXTS, LABELS).model_.settings | {"random_state": None, "class_weight": None}
    assert classifier.get_params().items() >= expected.items()


@pytest.mark.parametrize(
    "params",
    [{"epohcs": 3}, {"components": 3}, {"method": "ensemble", "members": "linear", "linear.epohcs": 3}],
)
def test_set_params_rejects_name_that_method_lacks(params):
    classifier = SentimentClassifier("linear")
    with pytest.raises(ValueError, match=f"Invalid parameter '{list(params)[-1]}'"):
        classifier.set_params(**params)
    assert classifier.get_params() == SentimentClassifier("linear").get_params()


def test_set_params_accepts_ensemble_member_settings():
    classifier = SentimentClassifier().set_params(method="ensemble", members="linear,tfidf", **{"tfidf.ngrams": 1})
    assert clone(classifier).get_params().items() >= {"tfidf.ngrams": 1, "linear.ngrams": 3}.items()


def test_fit_rejects_misspelt_constructor_keyword():
    with pytest.raises(BaobianError, match="epohcs"):
        clone(SentimentClassifier(epohcs=3)).fit(TEXTS, LABELS)


def test_clone_does_not_fix_defaults_of_previous_method():
    classifier = clone(SentimentClassifier("linear", rate=0.1)).set_params(method="tfidf")
    assert classifier.get_params().items() >= {"epochs": 10, "rate": 0.1}.items()
    assert repr(classifier) == "SentimentClassifier(method='tfidf', rate=0.1)"


def test_random_state_overrides_seed_and_matches_train():
    expected = baobian.train(TEXTS, LABELS, "linear", seed=7).predict_proba(TEXTS)
    np.testing.assert_array_equal(fit_probabilities(seed=1, random_state=7), expected)
    assert (fit_probabilities(seed=1) != expected).any()


def test_fit_passes_train_keywords():
    events = []
    classifier = SentimentClassifier("tfidf", unlabelled=["splendid"], progress=events.append).fit(TEXTS, LABELS)
    expected = baobian.train(TEXTS, LABELS, "tfidf", unlabelled=["splendid"])
    np.testing.assert_array_equal(classifier.predict_proba(TEXTS), expected.predict_proba(TEXTS))
    assert len(events) == len(expected.history)


def test_predict_requires_fit():
    with pytest.raises(NotFittedError):
        SentimentClassifier().predict(TEXTS)


def test_pickled_classifier_predicts_identically():
    classifier = SentimentClassifier(epochs=2).fit(TEXTS, LABELS)
    restored = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(restored.predict_proba(TEXTS), classifier.predict_proba(TEXTS))
    assert restored.get_params() == classifier.get_params()


def test_class_weight_multiplies_probabilities_and_is_saved(tmp_path):
    classifier = SentimentClassifier("linear", class_weight={"neutral": 4, "positive": 0}).fit(TEXTS, LABELS)
    classifier.model_.save(tmp_path / "model")
    expected = fit_probabilities() * [1, 4, 0]
    actual = baobian.load(tmp_path / "model").predict_proba(TEXTS)
    np.testing.assert_allclose(actual, expected / expected.sum(axis=1, keepdims=True), atol=1e-12)
    np.testing.assert_array_equal(classifier.predict(TEXTS), classifier.classes_[actual.argmax(axis=1)])


def test_balanced_class_weight_raises_mean_recall_on_imbalanced_data():
    training_set, (texts, labels) = (make_reviews(3000, seed, noise=0.7, weights=(1, 1, 8)) for seed in (0, 1))
    unweighted, balanced = (
        recall_score(labels, SentimentClassifier("linear", **params).fit(*training_set).predict(texts), average="macro")
        for params in ({"objective": "accuracy"}, {"class_weight": "balanced"})
    )
    assert balanced > unweighted + 0.1


@pytest.mark.parametrize("class_weight", ["balance", {"nuetral": 2}, {"neutral": -1}, {"neutral": "high"}, [1, 2, 3]])
def test_fit_rejects_invalid_class_weight(class_weight):
    with pytest.raises(BaobianError, match="class_weight"):
        fit_probabilities(class_weight=class_weight)


def test_zero_sample_weight_equals_removing_rows():
    mask = np.random.default_rng(0).random(len(TEXTS)) < 0.7
    expected = fit_probabilities(None, np.array(TEXTS)[mask], np.array(LABELS)[mask])
    np.testing.assert_array_equal(fit_probabilities(mask), expected)


@pytest.mark.parametrize("weight", [0.1, 1, 300])
def test_uniform_sample_weight_equals_no_weight(weight):
    np.testing.assert_array_equal(fit_probabilities([weight] * len(TEXTS)), fit_probabilities())


@pytest.mark.parametrize("method", ["auto", "linear", "tfidf"])
@pytest.mark.parametrize(("weights", "expected"), [((0.9, 0.2), "positive"), ((0.2, 0.9), "negative")])
def test_sample_weight_decides_between_conflicting_labels(method, weights, expected):
    texts, labels = make_reviews(100, classes=("negative", "positive"))
    texts += [f"widget {index}" for index in range(40)]
    labels += ["positive", "negative"] * 20
    classifier = SentimentClassifier(method).fit(texts, labels, [0.5] * 100 + [*weights] * 20)
    assert classifier.predict(["widget"]).tolist() == [expected]


def test_resample_by_weight_is_proportional_for_fractional_weights():
    _, labels = resample_by_weight(["text"] * 2000, [0, 1] * 1000, [1, 1.5] * 1000, seed=0)
    assert Counter(labels) == {0: pytest.approx(800, abs=20), 1: pytest.approx(1200, abs=20)}


def test_resample_by_weight_bounds_row_count_and_keeps_every_label():
    _, labels = resample_by_weight(["text"] * 100, [0, 1] * 50, [1e300, 1e-9] * 50, seed=0)
    assert Counter(labels) == {0: 100, 1: 1}


@pytest.mark.parametrize("weights", [[1], [0, 0], [1, -1], [1, np.nan], [1, None], [1, "high"], [[1], [1]]])
def test_fit_rejects_invalid_sample_weight(weights):
    with pytest.raises(BaobianError, match="sample_weight"):
        fit_probabilities(weights, ["good", "bad"], [1, 0])


def test_pipeline_cross_validates_with_probability_metric():
    texts, labels = make_reviews(200)
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), SentimentClassifier())
    assert cross_val_score(pipeline, np.array(texts), labels, cv=2, scoring="roc_auc_ovr").min() > 0.95


def test_pipeline_passes_selected_column_and_sample_weight():
    frame, weights = pd.DataFrame({"text": TEXTS, "price": 1.0}), np.arange(len(TEXTS)) % 3
    pipeline = make_pipeline(ColumnTransformer([("review", "passthrough", ["text"])]), SentimentClassifier("linear"))
    pipeline.fit(frame, LABELS, sentimentclassifier__sample_weight=weights)
    np.testing.assert_array_equal(pipeline.predict_proba(frame), fit_probabilities(weights))


def test_grid_search_varies_method_and_unset_settings():
    texts, labels = [f"{index} {'a b' if index % 2 else 'b a'}" for index in range(40)], np.arange(40) % 2
    grid = {"method": ["auto", "tfidf"], "ngrams": [1, 2]}
    search = GridSearchCV(SentimentClassifier(epochs=5), grid, cv=2, error_score="raise").fit(texts, labels)
    assert search.best_estimator_.model_.settings.items() >= {"ngrams": 2, "epochs": 5}.items()


@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize("classes", [("negative", "positive"), ("negative", "neutral", "positive")])
def test_calibrated_classifier_cv_fits_weighted_texts(ensemble, classes):
    texts, labels = make_reviews(200, classes=classes)
    calibrated = CalibratedClassifierCV(SentimentClassifier("linear"), cv=2, ensemble=ensemble)
    calibrated.fit(texts, labels, sample_weight=1 + np.arange(200) % 2)
    assert calibrated.score(*make_reviews(200, seed=1, classes=classes)) > 0.95
