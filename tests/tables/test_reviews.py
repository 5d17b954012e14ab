import numpy as np
import pytest

from baobian.model.scoring import score_polarities
from baobian.tables.reviews import ReviewColumns, Role
from baobian.text.fillers import is_filler

PROBABILITIES = {"Lovely": [0.05, 0.05, 0.9], "Broke": [0.9, 0.05, 0.05], "Pricey": [0.3, 0.65, 0.05]}
NEUTRAL_PROBABILITIES = [0.1, 0.8, 0.1]


def score_last_part(texts):
    return np.array([PROBABILITIES.get(text.splitlines()[-1].split()[0], NEUTRAL_PROBABILITIES) for text in texts])


def read_batch(roles, rows):
    return ReviewColumns(dict(enumerate(roles)), scorer=score_last_part).read_batch(rows)


def test_read_batch_joins_parts_as_sentences():
    batch = read_batch([Role.TITLE, Role.BODY], [["No", "Good app"], ["Wow!", " Fast "], ["好", "很快"]])
    assert batch.texts == ["No.\nGood app", "Wow!\nFast", "好。\n很快"]


@pytest.mark.parametrize("cell", ["See title", "Nothing to add", "无", "NULL", "此用户没有填写评价。", "Slow", ""])
def test_read_batch_drops_filler_missing_placeholder_and_repeated_parts(cell):
    assert read_batch([Role.TITLE, Role.BODY], [["Slow", cell]]).texts == ["Slow"]


def test_read_batch_drops_title_that_is_truncated_from_body():
    assert read_batch([Role.TITLE, Role.BODY], [["It is not ...", "It is not bad"]]).texts == ["It is not bad"]


def test_read_batch_keeps_placeholder_only_when_no_part_has_text():
    rows = [["此用户没有填写评价。", ""], ["None", "无"]]
    assert read_batch([Role.BODY, Role.FOLLOW_UP], rows).texts == ["此用户没有填写评价。", ""]


def test_read_batch_drops_fillers_of_single_cons_column_but_not_of_single_body():
    assert read_batch([Role.CONS], [["No Negative"]]).texts == [""]
    assert read_batch([Role.BODY], [["No Negative"]]).texts == ["No Negative"]


@pytest.mark.parametrize(
    ("first_review", "follow_up", "expected_text", "expected_turn"),
    [
        ("Lovely fan", "Broke today", "Broke today", -1),
        ("Broke today", "Lovely replacement", "Lovely replacement", 1),
        ("Arrived today", "Broke today", "Broke today", -1),
        ("Broke today", "Arrived back", "Broke today.\nArrived back", 0),
        ("Lovely fan", "Lovely still", "Lovely fan.\nLovely still", 0),
        ("Lovely fan", "Pricey though", "Lovely fan.\nPricey though", 0),
        ("", "Broke today", "Broke today", 0),
    ],
)
def test_read_batch_uses_only_follow_up_when_it_changes_verdict(first_review, follow_up, expected_text, expected_turn):
    batch = read_batch([Role.BODY, Role.FOLLOW_UP], [[first_review, follow_up]])
    assert (batch.texts, batch.turns) == ([expected_text], [expected_turn])
    assert first_review in batch.full_texts[0]


@pytest.mark.parametrize(
    ("pros", "cons", "expected_text"),
    [
        ("Lovely view", "Pricey bar", "Lovely view"),
        ("Lovely view", "Broke my case", "Lovely view.\nBroke my case"),
        ("Broke my case", "Pricey bar", "Broke my case.\nPricey bar"),
        ("No Positive", "Pricey bar", "Pricey bar"),
    ],
)
def test_read_batch_omits_only_minor_cons_from_classified_text(pros, cons, expected_text):
    batch = read_batch([Role.PROS, Role.CONS], [[pros, cons]])
    assert batch.texts == [expected_text]
    assert cons in batch.full_texts[0]


@pytest.mark.parametrize(
    ("follow_up", "expected_turn"),
    [("就是有点贵", 0), ("Battery could be better", 0), ("漏水", -1), ("Stopped working after a month", -1)],
)
def test_bundled_scorer_lets_only_severe_follow_up_override_praise(follow_up, expected_turn):
    columns = ReviewColumns({0: Role.BODY, 1: Role.FOLLOW_UP}, scorer=score_polarities)
    assert columns.read_batch([["Great quality, very happy", follow_up]]).turns == [expected_turn]


def test_review_batch_maps_offsets_to_roles():
    batch = read_batch([Role.PROS, Role.CONS], [["The bed and view", "The bed"], ["No Positive", "Noise"]])
    assert batch.get_spans(0) == [(0, 16, Role.PROS), (18, 25, Role.CONS)]
    assert [batch.get_role(0, 4), batch.get_role(0, 22), batch.get_role(1, 0)] == [
        Role.PROS,
        Role.CONS,
        Role.CONS,
    ]


def test_read_replies_returns_flags_or_none_without_reply_column():
    rows = [["Bad", "We will refund it"], ["Bad", "NULL"]]
    assert ReviewColumns({0: Role.BODY}, reply_index=1).read_replies(rows) == [True, False]
    assert ReviewColumns.from_index(0).read_replies(rows) is None


@pytest.mark.parametrize(
    "text",
    [
        "No negatives",
        "Really nothing negative to say about this hotel",
        "I can t think of a single thing",
        "None so far.",
        "There was nothing we didn't like",
        "As above",
        "No cons",
        "暂时没发现什么缺点",
        "没有",
        "如题",
    ],
)
def test_is_filler_accepts_fillers(text):
    assert is_filler(text)


@pytest.mark.parametrize(
    "text",
    [
        "Nothing works",
        "No wifi",
        "No",
        "Nothing special",
        "Nothing but trouble",
        "No bath",
        "没有用",
        "没什么优点，很差",
        "无语",
    ],
)
def test_is_filler_rejects_opinions(text):
    assert not is_filler(text)
