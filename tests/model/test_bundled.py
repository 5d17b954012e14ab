import logging
from importlib.resources import files

import pytest

import baobian
from baobian import BaobianError
from baobian.insight.evaluation import evaluate

TEXTS = ["质量很好，非常满意", "Terrible, it broke at once", "I love it", "太差了，退货"]


def test_bundled_model_is_compact_and_at_most_15_megabytes():
    assert (baobian.load().method_name, baobian.load().labels) == (
        "compact",
        ["negative", "neutral", "positive"],
    )
    assert len((files("baobian.model") / "bundled.baobian").read_bytes()) <= 15_000_000


@pytest.mark.parametrize(
    ("label", "texts"),
    [
        (
            "positive",
            [
                "屏幕一点也不模糊",
                "The lid does not leak",
                "贵是贵了点，但是真好用",
                "Pricey, but it works really well",
                "👍👍",
                "looooove it",
            ],
        ),
        (
            "negative",
            [
                "这双鞋不怎么舒服",
                "The soup wasnt good",
                "外观漂亮，但是三天就坏了",
                "Pretty, but it fell apart",
                "😡",
                "horrrrible!!!!!",
            ],
        ),
        ("neutral", ["盒子里有两节电池", "The shop opens at nine on Monday"]),
    ],
)
def test_bundled_model_classifies_negation_contrast_emoji_and_facts(label, texts):
    assert baobian.load().predict(texts).tolist() == [label] * len(texts)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don't like this phone", "negative"),
        ("发热有点严重", "negative"),
        ("Loud traffic kept us awake for the whole night", "negative"),
        ("Could you please refund me, thank you", "negative"),
        ("It doesnâ€™t work", "negative"),
        ("待机时间：特别长", "positive"),
        ("no smell at all", "positive"),
    ],
)
def test_bundled_model_classifies_hard_kinds_with_and_without_an_order_number(text, expected):
    assert baobian.load().predict([text, f"{text} #20931877"]).tolist() == [expected] * 2


def test_bundled_model_ignores_final_full_stops_and_mojibake():
    for texts in (["还行", "还行。"], ["It isn't bad", "It isn't bad.", "It isnâ€™t bad..."], ["I don't", "I donâ€™t"]):
        probabilities = baobian.load().predict_proba(texts)
        assert (probabilities == probabilities[0]).all()


def test_bundled_model_confidence_does_not_saturate_on_repeated_text():
    short, long = baobian.load().predict_proba(["还可以。" * 3, "还可以。" * 500])
    assert long.argmax() == short.argmax() and long.max() < 0.995


@pytest.mark.parametrize(("positive", "negative"), [("pos", "NEG"), (1, 0), ("好评", "差评"), ("5星", "1星")])
def test_evaluate_maps_binary_labels_to_polarities(positive, negative, caplog):
    with caplog.at_level(logging.INFO, "baobian"):
        evaluation = evaluate(baobian.load(), [*TEXTS, "一般"], [positive, negative, positive, negative, negative])
    assert evaluation.labels == ["negative", "positive"] and evaluation.accuracy >= 0.8
    assert sum(map(sum, evaluation.confusion)) == 5
    assert "chooses between negative and positive" in caplog.text


def test_evaluate_rejects_labels_without_polarity():
    for labels in (["spam", "ham", "spam", "ham"], [0, 1, 2, 1]):
        with pytest.raises(BaobianError, match="Cannot tell whether"):
            evaluate(baobian.load(), TEXTS, labels)


def test_saved_auto_model_classifies_unseen_words_without_bundled_model(tmp_path, monkeypatch):
    positive = [
        "很好",
        "非常满意",
        "不错",
        "喜欢",
        "好用",
        "推荐",
        "great",
        "love it",
        "perfect",
        "very nice",
    ]
    negative = ["很差", "非常失望", "垃圾", "退货", "难用", "坑人", "awful", "hate it", "broken", "very poor"]
    texts = [f"{text}{suffix}" for suffix in ("", " 1", " 2") for text in positive + negative]
    baobian.train(texts, (["A"] * 10 + ["B"] * 10) * 3).save(tmp_path / "model")
    monkeypatch.setattr("baobian.model.model._load_bundled_model", None)
    model = baobian.load(tmp_path / "model")
    assert model.method_name == "auto"
    assert model.predict(["delicious", "disgusting", "物美价廉", "恶心"]).tolist() == ["A", "B", "A", "B"]
