import random

import numpy as np
import pytest
from reviews import make_reviews

import baobian
from baobian import BaobianError
from baobian.methods.ensemble import Member
from baobian.methods.registry import METHODS
from baobian.stats import blending
from baobian.stats.calibration import compute_softmax

# `linear` ignores word order, and `tfidf` ignores punctuation.
COMPLEMENTARY_MEMBERS = {"members": "tfidf, linear", "linear.ngrams": 1, "tfidf.letters_only": True}


def generate_reviews(count, seed):
    """Encode the label as punctuation in two thirds of the texts, and as word order in the rest."""
    generator = random.Random(seed)
    labels = [generator.randrange(2) for _ in range(count)]
    signals = [generator.choice([f"x {'?!'[label]}", f"x {'?!'[label]}", ("a b", "b a")[label]]) for label in labels]
    return [f"o o o o o o {signal} {seed}n{row}" for row, signal in enumerate(signals)], labels


@pytest.fixture(scope="module")
def ensemble_model():
    return baobian.train(*generate_reviews(900, 0), "ensemble", **COMPLEMENTARY_MEMBERS)


def test_ensemble_of_complementary_members_is_accurate_after_reload(ensemble_model, tmp_path):
    texts, labels = generate_reviews(300, 1)
    ensemble_model.save(tmp_path / "model")
    loaded = baobian.load(tmp_path / "model")
    assert [member.name for member in loaded.method.members] == ["linear", "tfidf"]
    assert (baobian.train(*generate_reviews(900, 0), "linear", ngrams=1).predict(texts) == labels).mean() < 0.9
    assert (loaded.predict(texts) == labels).mean() > 0.99
    np.testing.assert_array_equal(
        loaded.predict_proba(texts[:9]), [ensemble_model.predict_proba(text)[0] for text in texts[:9]]
    )


def test_confident_texts_skip_second_member(ensemble_model, monkeypatch):
    texts_by_member, original = {}, Member.compute_log_probabilities
    monkeypatch.setattr(
        Member,
        "compute_log_probabilities",
        lambda member, texts: texts_by_member.update({member.name: texts.strings}) or original(member, texts),
    )
    texts = generate_reviews(300, 2)[0]
    ensemble_model.predict(texts)
    assert texts_by_member["linear"] == texts
    assert len(texts_by_member["tfidf"]) < 130
    assert {text for text in texts if " x " not in text} <= set(texts_by_member["tfidf"])


def test_dropped_member_does_not_require_its_extra(tmp_path, monkeypatch):
    degenerate_gru = {"gru.vocabulary_size": 1, "gru.ngram_weight": 0, "gru.hidden_size": 2, "gru.epochs": 1}
    baobian.train(*make_reviews(400, noise=0.3), "ensemble", members="linear,gru", **degenerate_gru).save(
        tmp_path / "model"
    )
    monkeypatch.setitem(METHODS, "gru", METHODS["gru"]._replace(extra="absent", packages=("absent",)))
    assert [member.name for member in baobian.load(tmp_path / "model").method.members] == ["linear"]


def test_member_is_dropped_when_every_row_exits_early():
    model = baobian.train(*generate_reviews(900, 0), "ensemble", tolerance=1, kept_gain=0, **COMPLEMENTARY_MEMBERS)
    assert [member.name for member in model.method.members] == ["linear"]


def test_kept_gain_preserves_accuracy_under_large_tolerance():
    model = baobian.train(*generate_reviews(900, 0), "ensemble", tolerance=1, **COMPLEMENTARY_MEMBERS)
    texts, labels = generate_reviews(300, 1)
    assert (model.predict(texts) == labels).mean() > 0.95


def test_fit_blend_weights_recovers_generating_weights():
    generator = np.random.default_rng(0)
    log_probs = np.log([compute_softmax(generator.normal(0, 2, (2, 20_000))).T for _ in range(3)])
    classes = (
        generator.random(20_000) < np.exp(blending.blend_log_probabilities(log_probs, np.array([1, 0, 0.4])))[:, 1]
    ).astype(np.int64)
    np.testing.assert_allclose(blending.fit_blend_weights(log_probs, classes), [1, 0, 0.4], atol=0.04)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"members": "linear,ensemble"}, "cannot be a member"),
        ({"members": "linear", "gru.epochs": 1}, "must start with one of linear"),
        ({"lstm.speed": 1}, "no setting 'speed'"),
    ],
)
def test_ensemble_rejects_invalid_member_settings(settings, message):
    with pytest.raises(BaobianError, match=message):
        baobian.train(["a", "b"], [0, 1], "ensemble", **settings)
