import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import baobian

FRAGMENTS = [
    "屏幕",
    "很清晰",
    "電池",
    "不耐用",
    "，",
    "The staff ",
    "was rude",
    " isnâ€™t good",
    "&amp;",
    "😀",
    "\u200b",
    "<br/>",
    "\ud800",
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("屏幕很清晰，但是电池不耐用", [("屏幕", "positive"), ("电池", "negative")]),
        ("The room was spotless, but the staff were rude.", [("room", "positive"), ("staff", "negative")]),
        ("太难用了", [(None, "negative")]),
        ("I ordered it on Monday.", []),
    ],
)
def test_extract_opinions_finds_aspects_and_their_sentiments(text, expected):
    [opinions] = baobian.extract_opinions(text)
    assert [(opinion.aspect_term, opinion.sentiment) for opinion in opinions] == expected


def test_extract_opinions_returns_nothing_without_a_review():
    assert baobian.extract_opinions(["", None, "系统默认好评", "NULL"]) == [[], [], [], []]
    assert baobian.extract_opinions([]) == []


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), max_size=20))
def test_opinion_offsets_index_the_original_text_in_any_batch(texts):
    results = baobian.extract_opinions(texts)
    assert results == [baobian.extract_opinions([text])[0] for text in texts]
    for text, opinions in zip(texts, results, strict=True):
        for opinion in opinions:
            assert opinion.opinion_term == text[opinion.opinion_start : opinion.opinion_end] != ""
            assert 0 < opinion.confidence <= 1
            if opinion.aspect_term is None:
                assert opinion.aspect_start is opinion.aspect_end is None
            else:
                assert opinion.aspect_term == text[opinion.aspect_start : opinion.aspect_end] != ""


def test_extract_opinions_reads_a_long_text_to_its_end():
    text = "We arrived on Monday. " * 2000 + "The bed was terrible."
    assert baobian.extract_opinions(text)[0][-1].opinion_end == len(text) - 1
