import random

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from baobian import BaobianError, Tfidf
from baobian.text.tokens import tokenize_texts

WORDS = [f"w{index}" for index in range(60)] + ["差", "好"]


def make_texts(count, seed):
    generator = random.Random(seed)
    return [
        " ".join(["always", *generator.choices(WORDS, range(62, 0, -1), k=generator.randint(0, 15))])
        for _ in range(count)
    ]


def test_transform_matches_formula_on_seen_and_new_texts():
    train, test = make_texts(80, 0), [*make_texts(20, 1), "unknown", "", "W1 unknown w2"]
    terms = sorted({term for text in train for term in text.split()})
    counts = np.array([[text.lower().split().count(term) for term in terms] for text in train + test])
    document_frequencies = np.count_nonzero(counts[: len(train)], axis=0)
    expected = normalize(counts * np.log2(len(train) / document_frequencies))
    tfidf = Tfidf(ngrams=1, sublinear=False)
    actual = np.vstack([tfidf.fit_transform(train).toarray(), tfidf.transform(test).toarray()])
    columns = tfidf.extractor_.vocabulary.get_indices(tokenize_texts(terms).ids)
    np.testing.assert_allclose(actual[:, columns], expected, atol=1e-6)


def test_transform_counts_bigrams_with_sublinear_scaling():
    tfidf = Tfidf(ngrams=2).fit(["a a b", "b a c"])
    assert tfidf.extractor_.feature_count == len(["a", "b", "c", "a a", "a b", "b a", "a c"])
    weights = np.sort(tfidf.transform(["a a a b"]).toarray()[0])
    assert weights[-1] / weights[-2] == pytest.approx(1 + np.log(2))


def test_components_match_dense_centred_pca():
    train, test = make_texts(120, 0), make_texts(20, 1)
    sparse = Tfidf().fit(train)
    reference = PCA(12, svd_solver="full").fit(sparse.transform(train).toarray().astype(np.float64))
    actual, expected = (
        Tfidf(components=12).fit(train).transform(test),
        reference.transform(sparse.transform(test).toarray()),
    )
    np.testing.assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=1e-3)


def test_fit_reports_maximum_when_components_is_too_large():
    with pytest.raises(BaobianError, match="at most 9"):
        Tfidf(components=500).fit(make_texts(10, 0))
