from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baobian.text.batch import TextBatch
from baobian.text.clauses import find_clauses
from baobian.text.lexicon import Lexicon, TermAttributes
from baobian.text.phrase_matcher import PhraseMatcher
from baobian.text.segmentation import find_word_boundaries, segment_text
from baobian.text.tokens import tokenize_texts

FOOD, SERVICE, PRICE = 1, 2, 4
TOPIC_INITIALS = {FOOD: "f", SERVICE: "s", PRICE: "p"}
TERMS = {
    "food court, 宝贵": TermAttributes(),
    "food, wine, mac and cheese, 味道": TermAttributes(FOOD),
    "delicious, 好吃": TermAttributes(FOOD, is_opinion=True),
    "service, 服务员": TermAttributes(SERVICE),
    "wait, 态度": TermAttributes(hint_mask=SERVICE),
    "price, prices, 价格": TermAttributes(PRICE),
    "overpriced, 贵": TermAttributes(PRICE, is_opinion=True),
}
LEXICON = Lexicon.from_terms({term: attributes for terms, attributes in TERMS.items() for term in terms.split(", ")})
FRAGMENTS = [
    *"贵和都，。、：()-4.'é\u200d \n",
    "味道",
    "好吃",
    "态度",
    "很好",
    "但是",
    "&amp;",
    "<br>",
    "👍🏻",
]
FRAGMENTS += [" food ", " price", " and ", " but ", " the ", " awful", ", and "]
REVIEWS = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join) | st.text(max_size=20)


def format_clauses(text):
    clauses = find_clauses([text], LEXICON)
    initials = [
        "".join(initial for bit, initial in TOPIC_INITIALS.items() if topics & bit) for topics in clauses.topics
    ]
    strings = clauses.get_strings(np.arange(len(initials)))
    return " | ".join(map("{}:{}".format, initials, strings, strict=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("味道很好，但是价格太高。", "f:味道很好 | p:价格太高"),
        ("味道很好但是价格太高", "f:味道很好 | p:价格太高"),
        ("味道很好价格太高", "f:味道很好 | p:价格太高"),
        ("好吃 服务员太凶了", "f:好吃 | s:服务员太凶了"),
        ("味道 很 好 ， 服务 员 凶", "f:味道 很 好 | s:服务 员 凶"),
        ("味道：一般\n其他：很好", "f:味道：一般"),
        ("味道，价格都很好", "fp:味道，价格都很好"),
        ("味道、价格和服务员不错", "fsp:味道、价格和服务员不错"),
        ("没觉得好吃和贵", "fp:没觉得好吃和贵"),
        ("Never delicious or overpriced", "fp:Never delicious or overpriced"),
        ("不但味道好", "f:不但味道好"),
        ("缺点：太贵", "p:太贵"),
        ("太差了，这个味道", "f:太差了，这个味道"),
        ("好吃，但是不会再来", "f:好吃"),
        ("时间很宝贵", ""),
        ("Great food but rude service", "f:Great food | s:rude service"),
        ("Great food and rude service", "f:Great food | s:rude service"),
        ("Great food and service", "fs:Great food and service"),
        ("Great food, service, and prices", "fsp:Great food, service, and prices"),
        ("The food, wine and service were fine", "fs:The food, wine and service were fine"),
        ("Slow service, delicious and overpriced", "s:Slow service | f:delicious | p:overpriced"),
        ("The food, frankly, was awful. We left.", "f:The food, frankly, was awful"),
        ("The food? Awful. We left.", "f:The food? Awful"),
        ("Delicious! We left.", "f:Delicious"),
        ("Cold mac and cheese", "f:Cold mac and cheese"),
        ("A price of 1,000.50 is steep - rude service", "p:A price of 1,000.50 is steep | s:rude service"),
        ("Good food (mostly) but cold", "f:Good food (mostly)"),
        ("A long wait", "s:A long wait"),
        ("Food worth the wait", "f:Food worth the wait"),
        ("In the food court", ""),
    ],
)
def test_find_clauses_returns_expected_topics_and_strings(text, expected):
    assert format_clauses(text) == expected


def test_find_clauses_limits_clause_length_in_run_on_sentence():
    assert len(format_clauses("味道很好" + "，然后我们去逛街" * 50)) < 40


@given(st.lists(REVIEWS, max_size=4))
def test_find_clauses_returns_ordered_disjoint_spans_independent_of_batch(texts):
    clauses = find_clauses(texts, LEXICON)
    for row, text in enumerate(texts):
        spans = clauses.spans[clauses.rows == row]
        assert spans.tolist() == find_clauses([text], LEXICON).spans.tolist()
        assert (np.diff([0, *spans.ravel(), len(text)]) >= 0).all()
        assert (spans[:, 1] > spans[:, 0]).all()


def test_join_groups_returns_tokens_that_match_its_strings():
    clauses = find_clauses(["Good food. Rude service. Sour WINE!", "", "價格太高"], LEXICON)
    batch = clauses.join_groups(np.array([0, 2, 1, 3]), np.array([0, 2, 3, 4]))
    assert batch.take_rows(np.array([2])).strings == ["價格太高"]
    assert batch.strings == ["Good food,Sour WINE", "Rude service", "價格太高"]
    np.testing.assert_equal(vars(batch.get_tokens()), vars(tokenize_texts(batch.strings)))


def test_batch_from_tokens_does_not_build_strings_unless_they_are_read():
    batch = TextBatch.from_tokens(tokenize_texts(["物流很快", "b"]), lambda: pytest.fail("strings were built"))
    subset = batch.take_rows(np.array([0]))
    assert (len(batch), len(subset), len(subset.get_tokens("words").ids)) == (2, 1, 2)


@given(st.lists(st.text("甲乙丙", min_size=1, max_size=4), min_size=1, unique=True), st.text("甲乙丙丁"))
def test_phrase_matcher_selects_leftmost_longest_match(phrases, text):
    matcher = PhraseMatcher.from_tokens(tokenize_texts(phrases))
    matches = matcher.find_matches(tokenize_texts([text]), np.zeros(len(text), bool))
    index = 0
    while index < len(text):
        expected = max((phrase for phrase in phrases if text.startswith(phrase, index)), key=len, default=None)
        assert matches[index].tolist() == ([phrases.index(expected), len(expected)] if expected else [-1, 1])
        index += matches[index, 1]


@pytest.mark.parametrize(
    "parts",
    [
        ["這個", "質量", "不是很滿意", "！！"],
        ["Not very good", ",", "top-notch", "?!"],
        ["4.5", "👨‍👩‍👧", "cafe\u0301", "❤️"],
    ],
)
def test_segment_text_keeps_modifiers_compounds_and_emoji_sequences_together(parts):
    text = "".join(parts)
    _, spans, part_offsets = segment_text(text)
    assert [text[spans[start, 0] : spans[end - 1, 1]] for start, end in pairwise(part_offsets)] == parts


@given(REVIEWS)
def test_segment_text_covers_all_tokens_with_whole_words(text):
    tokens, _, part_offsets = segment_text(text)
    assert (part_offsets[0], part_offsets[-1]) == (0, len(tokens.ids))
    assert set(part_offsets) <= set(find_word_boundaries(tokens))
    assert len(find_word_boundaries(tokens)) - 1 == len(TextBatch([text]).get_tokens("words").ids)
