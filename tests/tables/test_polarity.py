import pytest

from baobian.tables.polarity import infer_polarities

POLARITY_SYMBOLS = {"negative": "-", "neutral": "0", "positive": "+", None: "?"}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["NEG", " neu", "Pos"], "-0+"),
        (["中评", "好评", "差评"], "0+-"),
        (["消极", "积极", "負面", "正面情绪"], "-+-+"),
        (["very negative", "Somewhat_Positive", "非常不满意", "__label__good"], "-+-+"),
        (["not good", "anger", "bad", ""], "??-?"),
        ([1, 0], "+-"),
        ([False, True], "-+"),
        (["-1", "0.0", "+1"], "-0+"),
        ([-2, -1, 0, 1, 2], "--0++"),
        ([1, 2, 3, 4, 5], "--0++"),
        ([1.0, 5.0], "-+"),
        ([1, 4, 5, 7, 10], "--0++"),
        (["2 stars", "三星", "★★★★☆"], "-0+"),
        ([0, 1, 2], "???"),
        ([1, 2], "??"),
        ([1, 2, 3], "???"),
        ([-1, 0], "??"),
        ([3, 4, 5], "???"),
        ([1], "?"),
        ([], ""),
    ],
)
def test_infer_polarities_maps_words_and_numeric_scales(labels, expected):
    assert "".join(POLARITY_SYMBOLS[polarity] for polarity in infer_polarities(labels)) == expected
