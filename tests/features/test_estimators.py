import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reviews import make_reviews
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from baobian import Doc2Vec, Tfidf
from baobian.features.doc2vec import Doc2VecSettings
from baobian.features.tfidf import TfidfSettings
from baobian.model.extractors import save_extractor

TEXTS, LABELS = make_reviews(60)
DENSE_TRANSFORMERS = [Tfidf(components=3), Doc2Vec(dimensions=3, epochs=2)]


@pytest.mark.parametrize(("transformer", "settings"), [(Tfidf(), TfidfSettings()), (Doc2Vec(), Doc2VecSettings())])
def test_get_params_lists_every_setting_with_its_default(transformer, settings):
    expected = settings.as_dict() | {"seed": 0, "random_state": None}
    assert transformer.get_params() == expected | ({"components": None} if "components" in expected else {})


@pytest.mark.parametrize("transformer", DENSE_TRANSFORMERS)
def test_set_params_rejects_misspelt_name(transformer):
    with pytest.raises(ValueError, match="ngramz"):
        clone(transformer).set_params(ngramz=1)


def test_random_state_overrides_seed():
    def fit_vectors(**params):
        return Doc2Vec(dimensions=3, epochs=2, **params).fit_transform(TEXTS).tolist()

    assert fit_vectors(seed=1, random_state=7) == fit_vectors(seed=7) != fit_vectors(seed=1)
    first, second = (fit_vectors(random_state=np.random.RandomState(0)) for _ in range(2))
    assert first == second != fit_vectors()


@pytest.mark.parametrize("settings", [{"ngrams": 1}, {"ngrams": 3}, {"ngrams": 2, "min_count": 2}])
def test_tfidf_feature_names_match_count_vectorizer_columns(settings):
    texts = ["Good value good price", "", "bad value", "good value at last", "Bad"]
    tfidf = Tfidf(**settings).fit(texts)
    reference = CountVectorizer(ngram_range=(1, settings["ngrams"]), vocabulary=tfidf.get_feature_names_out())
    np.testing.assert_array_equal(tfidf.transform(texts).toarray() > 0, reference.transform(texts).toarray() > 0)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "物|流|，|满|意|ok|物流|流 ，|， 满|满意|意 ok"),
        ({"tokens": "words"}, "物流|，|满意|ok|物流 ，|， 满意|满意 ok"),
        ({"tokens": "words", "letters_only": True}, "物流|满意|ok|物流 满意|满意 ok"),
    ],
)
def test_tfidf_feature_names_are_chinese_terms(settings, expected):
    names = Tfidf(**settings).fit(["物流", "物流，满意 OK"]).get_feature_names_out()
    assert sorted(names) == sorted(expected.split("|"))


def test_tfidf_pickle_contains_terms_but_not_training_texts():
    tfidf = Tfidf(ngrams=1).fit(["confidential review", "another review"])
    content = pickle.dumps(tfidf)
    assert b"confidential review" not in content
    assert set(pickle.loads(content).get_feature_names_out()) == {"confidential", "another", "review"}
    assert tfidf.fit(["refitted"]).get_feature_names_out().tolist() == ["refitted"]


def test_saved_extractor_contains_no_terms(tmp_path):
    tfidf = Tfidf().fit(["confidential review", "another review"])
    assert "confidential" in tfidf.get_feature_names_out()
    save_extractor(tfidf.extractor_, tmp_path / "extractor")
    assert b"confidential" not in (tmp_path / "extractor").read_bytes()


@pytest.mark.parametrize("transformer", DENSE_TRANSFORMERS)
def test_get_feature_names_out_requires_fit(transformer):
    with pytest.raises(NotFittedError):
        transformer.get_feature_names_out()


@pytest.mark.parametrize("transformer", DENSE_TRANSFORMERS)
def test_set_output_returns_frames_with_names_and_index(transformer):
    texts = pd.Series(TEXTS, index=range(100, 160))
    names = [f"{type(transformer).__name__.lower()}{index}" for index in range(3)]
    frame = clone(transformer).set_output(transform="pandas").fit_transform(texts)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(clone(transformer).fit_transform(TEXTS), texts.index, names))
    assert clone(transformer).set_output(transform="polars").fit(TEXTS).transform(TEXTS).columns == names


def test_sparse_tfidf_ignores_global_pandas_output_and_rejects_explicit_one():
    with config_context(transform_output="pandas"):
        assert Tfidf().fit_transform(TEXTS).format == "csr"
    with pytest.raises(ValueError, match="sparse"):
        Tfidf().set_output(transform="pandas").fit_transform(TEXTS)


@pytest.mark.parametrize(
    ("frame_type", "column"), [(pd.DataFrame, "text"), (pd.DataFrame, ["text"]), (pl.DataFrame, ["text"])]
)
def test_column_transformer_selects_text_column_and_prefixes_names(frame_type, column):
    frame = frame_type({"text": ["good value", None, "bad value"], "price": [1.0, 2.0, 3.0]})
    transformer = ColumnTransformer([("review", Tfidf(ngrams=1), column)], remainder="passthrough", sparse_threshold=0)
    matrix = transformer.fit_transform(frame)
    columns = dict(zip(transformer.get_feature_names_out(), (matrix > 0).T.tolist(), strict=True))
    assert columns == {
        "review__good": [True, False, False],
        "review__bad": [False, False, True],
        "review__value": [True, False, True],
        "remainder__price": [True, True, True],
    }


def test_grid_search_over_pipeline_selects_bigrams_when_order_matters():
    texts, labels = ["a b", "b a"] * 10, [0, 1] * 10
    search = GridSearchCV(make_pipeline(Tfidf(), LinearSVC()), {"tfidf__ngrams": [1, 2]}, cv=2).fit(texts, labels)
    assert (search.best_params_, search.best_score_) == ({"tfidf__ngrams": 2}, 1)
