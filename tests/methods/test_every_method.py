"""The `Method` interface, tested on every registered method."""

import pickle

import numpy as np
import pytest
from reviews import make_reviews
from tiny_encoder import get_tiny_encoder_settings

import baobian
from baobian.methods.registry import METHODS, get_method_class
from baobian.utils.settings import SearchRange

SMALL_NETWORK = {"hidden_size": 16, "epochs": 4}
FAST_SETTINGS = {
    "doc2vec": {"dimensions": 24, "epochs": 30, "subsample": 0},
    "lstm": SMALL_NETWORK,
    "gru": SMALL_NETWORK,
    "compact": SMALL_NETWORK,
    "ensemble": {"members": "linear,tfidf"},
}
VARIANTS = [
    *((method, {}) for method in METHODS),
    ("linear", {"tokens": "words", "optimizer": "momentum"}),
    ("tfidf", {"components": 30}),
    ("doc2vec", {"mode": "dm", "epochs": 60, "window": 1}),
]
EDGE_CASE_TEXTS = ["", " ", "\0\ud800", "Ελληνικά", "很好 " * 3000]


def train_model(method, texts, labels, **settings):
    defaults = get_tiny_encoder_settings() if method == "encoder" else FAST_SETTINGS.get(method, {})
    return baobian.train(texts, labels, method, **(defaults | settings))


@pytest.fixture(scope="module", params=VARIANTS, ids=lambda variant: "-".join([variant[0], *variant[1]]))
def trained_model(request):
    method, settings = request.param
    return train_model(method, *make_reviews(400), **settings)


def test_method_generalizes_to_unseen_reviews(trained_model):
    texts, labels = make_reviews(300, seed=1)
    assert (trained_model.predict(texts) == labels).mean() > 0.85
    assert trained_model.history


def test_probabilities_are_normalized_and_independent_of_batch(trained_model):
    texts = make_reviews(5, seed=2)[0] + EDGE_CASE_TEXTS
    batched = trained_model.predict_proba(texts)
    np.testing.assert_allclose(batched.sum(axis=1), 1)
    unbatched = np.vstack([trained_model.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(batched, unbatched, rtol=0, atol=1e-4 if trained_model.method.is_multithreaded else 0)
    assert trained_model.predict_proba([]).shape == (0, 3)


def test_save_and_pickle_round_trips_preserve_probabilities(trained_model, tmp_path):
    texts = make_reviews(20, seed=3)[0]
    trained_model.save(tmp_path / "first")
    loaded = baobian.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    for copy in (loaded, pickle.loads(pickle.dumps(trained_model))):
        np.testing.assert_array_equal(copy.predict_proba(texts), trained_model.predict_proba(texts))


def test_method_supports_aspects_and_explanations(trained_model):
    text = "物流很好，但是噪音太差"
    assert set(trained_model.aspects([text])[0]) == {"delivery", "noise"}
    assert "".join(characters for characters, _ in trained_model.explain(text).segments()) == text


def test_model_file_contains_no_training_text(trained_model, tmp_path):
    if trained_model.method_name == "encoder":
        pytest.skip("The test encoder's pretrained vocabulary contains these words.")
    trained_model.save(tmp_path / "model")
    saved = (tmp_path / "model").read_bytes()
    assert not any(
        word.encode(encoding) in saved for word in ("excellent", "噪音大") for encoding in ("utf-8", "utf-32-le")
    )


@pytest.mark.parametrize(
    ("method", "settings"),
    [variant for variant in VARIANTS if not METHODS[variant[0]].extra and variant[0] != "compact"],
)
def test_model_bytes_depend_on_seed_but_not_thread_count(method, settings, tmp_path, monkeypatch):
    texts, labels = make_reviews(12_000 if method != "doc2vec" else 300, noise=0.2)
    saved = []
    for thread_count, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setenv("BAOBIAN_THREADS", str(thread_count))
        train_model(method, texts, labels, seed=seed, **settings).save(tmp_path / "model")
        saved.append((tmp_path / "model").read_bytes())
    assert saved[0] == saved[1] != saved[2]


@pytest.mark.parametrize("method", METHODS)
def test_held_out_accuracy_is_low_for_random_labels(method):
    texts, labels = make_reviews(400, noise=1.0)
    held_out = train_model(method, texts * 2, labels * 2).training["held_out"]
    assert held_out["model"]["accuracy"] < 0.55


@pytest.mark.parametrize("method", METHODS)
def test_method_overfits_tiny_dataset(method):
    texts, labels = (
        ["很好 很好 great", "很好 love great", "太差 太差 awful", "太差 broken awful"],
        [1, 1, 0, 0],
    )
    settings = get_tiny_encoder_settings() | {"epochs": 30} if method == "encoder" else {}
    assert baobian.train(texts, labels, method, **settings).predict(texts).tolist() == labels


@pytest.mark.parametrize("method", METHODS)
def test_search_range_values_pass_parameter_validation(method):
    parameters = get_method_class(method).settings_type.get_parameters()
    searchable = {name: parameter for name, parameter in parameters.items() if parameter.search}
    assert searchable
    for name, parameter in searchable.items():
        search = parameter.search
        for value in (search.low, search.high, *search.grid) if isinstance(search, SearchRange) else search:
            assert parameter.parse_value(name, value) == value
