import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from baobian.features.ngrams import NgramIndex
from baobian.text.tokens import tokenize_texts


def compute_columns(texts, max_ngram_length=3):
    _, matrix = NgramIndex.fit(tokenize_texts(texts), max_ngram_length, min_count=1)
    return [row.tolist() for row in np.split(matrix.columns, matrix.offsets[1:-1])]


@given(st.lists(st.text("好差很不。", max_size=30), min_size=1, max_size=4), st.integers(1, 4))
def test_shared_column_count_equals_shared_ngram_count(texts, max_ngram_length):
    expected = [
        {text[start : start + n] for n in range(1, max_ngram_length + 1) for start in range(len(text))}
        | {("prefix", character) for character in text[:6]}
        for text in texts
    ]
    actual = compute_columns(texts, max_ngram_length)
    assert [len(row) for row in actual] == [len(ngrams) for ngrams in expected]
    assert len(set(actual[0]) & set(actual[-1])) == len(expected[0] & expected[-1])


def test_word_forms_share_stem_feature_unless_negated():
    prefix = "。" * 6
    texts = [
        prefix + text for text in ("", "disappointed", "disappointing", "not so disappointing", "no, disappointing")
    ]
    prefix_columns, base_form, other_form, negated, after_comma = map(set, compute_columns(texts, max_ngram_length=1))
    assert [len(base_form & row - prefix_columns) for row in (other_form, negated, after_comma)] == [1, 0, 1]


def test_transform_drops_unknown_ngrams_but_counts_them_in_norm():
    index, matrix = NgramIndex.fit(tokenize_texts(["好差", "好"]), max_ngram_length=1, min_count=2)
    assert matrix.columns.tolist() in ([0, 1, 0, 1], [1, 0, 1, 0])
    transformed = index.transform(tokenize_texts(["很", "好很"]))
    assert transformed.offsets.tolist() == [0, 0, 2]
    assert transformed.values[1] == 0.5
