import html
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baobian import BaobianError
from baobian.text.batch import TextBatch
from baobian.text.placeholders import is_placeholder
from baobian.text.tokens import CHUNK_CHARACTERS, tokenize_texts, tokenize_with_spans
from baobian.text.validation import convert_to_strings

EDGE_CASE_TEXTS = st.lists(
    st.sampled_from([*"ab'’ <>/&#;x1好這。😀\0\ud800\u200d\u0301", "<br", "&amp", "&#x", "br />"]) | st.characters(),
    max_size=25,
).map("".join)


def get_token_ids(text):
    return tokenize_texts([text]).ids.tolist()


def get_token_strings(text):
    return [text[start:end] for start, end in tokenize_with_spans([text])[1]]


@pytest.mark.parametrize(
    ("text", "equivalent_text"),
    [
        ("GREAT Café ΣΟΦΟΣ", "great cafe\u0301 σοφος"),
        ("ＯＫ１２３！，", "ok123!,"),
        ("這個東西質量很差", "这个东西质量很差"),
        ("don’t", "don't"),
        ("don&#39;t &#x597D;&hellip;&nbsp;&lt;", "don't 好… <"),
        ("a<br />b<BR>c<br/>d\r\ne", "a b c d e"),
        ("a\0b\ud800c", "a b c"),
        ("👍🏽❤️", "👍❤"),
        ("ze\u200bro", "zero"),
    ],
)
def test_tokenize_gives_equal_ids_to_equivalent_surface_forms(text, equivalent_text):
    assert get_token_ids(text) == get_token_ids(equivalent_text) != []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3<5, a<b>", ["3", "<", "5", ",", "a", "<", "b", ">"]),
        ("很好iPhone15用😀", ["很", "好", "iPhone15", "用", "😀"]),
        ("'It’s' dogs'", ["'", "It’s", "'", "dogs", "'"]),
        ("R&D &nosuch; 差&hellip;", ["R", "&", "D", "&", "nosuch", ";", "差", "&hellip;"]),
        ("&#99999999999;", ["&", "#", "99999999999", ";"]),
        ("очень плохо", ["очень", "плохо"]),
    ],
)
def test_tokenize_with_spans_indexes_original_text(text, expected):
    assert get_token_strings(text) == expected


def test_token_ids_match_values_frozen_by_model_format():
    assert get_token_ids("好 wonderful 42") == [91636, 12899543181616480001, 12280101262191215925]


def test_tokenize_decodes_every_single_character_html_entity():
    names = [f"&{name}" for name, text in html.entities.html5.items() if name.endswith(";") and len(text) == 1]
    assert get_token_ids(" ".join(names)) == get_token_ids(" ".join(map(html.unescape, names)))


@given(st.text("abAB1' .,!好差<", max_size=40))
def test_tokenize_matches_reference_regex_on_text_without_markup(text):
    assert get_token_strings(text) == re.findall(r"[abAB1]+(?:'[abAB1]+)*|\S", text)


@given(st.lists(EDGE_CASE_TEXTS, max_size=5))
def test_tokenize_result_is_independent_of_batch(texts):
    tokens = tokenize_texts(texts)
    assert tokens.ids.tolist() == [token for text in texts for token in get_token_ids(text)]
    assert tokens.lengths.tolist() == [len(get_token_ids(text)) for text in texts]


@given(EDGE_CASE_TEXTS)
def test_tokenizing_a_span_returns_exactly_its_token(text):
    assert [get_token_ids(substring) for substring in get_token_strings(text)] == [
        [token] for token in get_token_ids(text)
    ]


def test_tokenize_concatenates_chunks_of_large_input_in_order():
    texts = ["好 good " * (CHUNK_CHARACTERS // 5), "", "差", "x " * CHUNK_CHARACTERS, ""]
    assert tokenize_texts(texts).ids.tolist() == [token for text in texts for token in get_token_ids(text)]


def test_word_tokens_keep_single_character_ids_and_normalize_traditional_chinese():
    words = TextBatch(["手机质量差, ok", "手機質量差, OK", "", "质", "量"]).get_tokens("words")
    assert words.lengths.tolist() == [5, 5, 0, 1, 1]
    assert words.ids[:5].tolist() == words.ids[5:10].tolist()
    assert words.ids[2:5].tolist() == get_token_ids("差,ok")


def test_keep_letter_tokens_drops_punctuation_emoji_and_numbers():
    assert tokenize_texts(["差! 2021 mp3 😀 ok"]).keep_letter_tokens().ids.tolist() == get_token_ids("差 mp3 ok")


def test_is_placeholder_matches_only_whole_texts():
    texts = [
        "此用户未填写评价内容",
        "評價方未及時做出評價,系統默認好評!",
        "n/a",
        "此用户未填写评价内容？我写了，很差",
        "没有内容",
        "",
    ]
    assert is_placeholder(tokenize_texts(texts).compute_fingerprints()).tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    "create_column",
    [list, tuple, iter, np.array, pd.Series, pl.Series, pa.array, lambda texts: pd.array(texts, "string")],
)
def test_convert_to_strings_accepts_each_column_type_with_missing_value(create_column):
    assert convert_to_strings(create_column(["好", None, "bad"])) == ["好", "", "bad"]


def test_convert_to_strings_treats_single_string_as_one_text():
    assert convert_to_strings("很好") == ["很好"]


@pytest.mark.parametrize("texts", [pd.DataFrame({"a": ["x"]}), [["a", "b"]], [b"x"], {"a": 1}, {"a"}, b"x", object()])
def test_convert_to_strings_rejects_unsupported_input(texts):
    with pytest.raises(BaobianError, match="Pass"):
        convert_to_strings(texts)


@given(st.lists(EDGE_CASE_TEXTS, min_size=1, max_size=5), st.lists(st.integers(0, 99)))
def test_take_rows_matches_tokenizing_selected_strings(strings, indices):
    rows, texts = np.array(indices, np.int64) % len(strings), TextBatch(strings)
    texts.get_lengths_and_fingerprints()
    subset, expected = texts.take_rows(rows), TextBatch([strings[row] for row in rows])
    np.testing.assert_equal(vars(subset.get_tokens()), vars(expected.get_tokens()))
    np.testing.assert_equal(subset.get_lengths_and_fingerprints(), expected.get_lengths_and_fingerprints())


def test_get_or_compute_reuses_value_until_key_changes():
    batch, counter = TextBatch(["good"]), iter(range(4))
    assert [batch.get_or_compute("features", key, lambda: next(counter)) for key in "aaba"] == [0, 0, 1, 2]
