import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from reviews import make_reviews

import baobian
from baobian.model import packs
from baobian.model.aspects import redistribute_neutral_probability
from baobian.model.packs import BUNDLED_PACK_NAMES, load_pack
from baobian.text.batch import TextBatch

MIXED_TEXTS = [
    "物流很好，满意，但是价格太差",
    "Excellent screen but the battery is awful",
    "今天下雨",
    "",
    None,
]
EXPECTED_ASPECTS = [
    {"price": "negative", "delivery": "positive"},
    {"battery": "negative", "screen": "positive"},
    {},
    {},
    {},
]


class StringOnlyMethod:
    """A method that reads only the strings, as `encoder` does."""

    is_multithreaded = True

    def __init__(self, method):
        self.method = method

    def compute_scores(self, texts):
        return self.method.compute_scores(TextBatch(texts.strings))


def test_aspects_returns_separate_sentiment_per_aspect(model):
    assert model.aspects(MIXED_TEXTS) == EXPECTED_ASPECTS
    assert model.aspects(MIXED_TEXTS[0]) == EXPECTED_ASPECTS[:1]
    assert model.aspects([]) == model.mentions([]) == []


def test_mentions_are_equal_when_method_reads_strings(model):
    texts = MIXED_TEXTS + make_reviews(50, seed=4)[0]
    assert replace(model, method=StringOnlyMethod(model.method)).mentions(texts) == model.mentions(texts)


def test_aspects_returns_training_labels():
    texts, labels = make_reviews(200, classes=("negative", "positive"))
    custom_model = baobian.train(texts, [int(label == "positive") for label in labels], "tfidf", tokens="words")
    assert custom_model.aspects("物流 很好 满意，但是价格 太差 退货")[0].items() >= {"delivery": 1, "price": 0}.items()


def test_mentions_do_not_depend_on_batch(model):
    texts = make_reviews(40, seed=5, noise=0.3)[0]
    single_results = [model.mentions(text)[0] for text in texts]
    assert model.mentions(texts * 200) == single_results * 200
    assert model.aspects(texts) == [
        {name: mention.sentiment for name, mention in mentions.items()} for mentions in single_results
    ]


def test_mention_quotes_clause_that_supports_label(model):
    text = "👍 The screen is large. Love the price. The SCREEN is awful, awful"
    mention = model.mentions(text)[0]["screen"]
    assert (mention.sentiment, mention.clause) == ("negative", "The SCREEN is awful, awful")
    assert text[mention.start : mention.end] == mention.clause
    assert 0.5 < mention.confidence <= 1


def test_aspect_without_opinion_uses_review_sentiment(model):
    texts = [f"I saw the screen. {opinion}" for opinion in ("Love, excellent, great", "Awful, awful")]
    uncalibrated_model = replace(
        model, decision=replace(model.decision, calibration=create_identity_calibration(model))
    )
    assert uncalibrated_model.aspects(texts) == [{"screen": "positive"}, {"screen": "negative"}]


def create_identity_calibration(model):
    return replace(model.decision.calibration, weights=np.eye(3), bias=np.zeros(3))


def test_redistribute_neutral_probability_requires_dominant_polarity():
    probabilities = np.array([[0.05, 0.948, 0.002], [0.002, 0.948, 0.05], [0.12, 0.8, 0.08], [0, 1, 0]])
    adjusted = redistribute_neutral_probability(probabilities, ["negative", "neutral", "positive"])
    assert adjusted.argmax(axis=1).tolist() == [0, 2, 1, 1]
    np.testing.assert_allclose(adjusted.sum(axis=1), 1)
    assert redistribute_neutral_probability(probabilities, [None] * 3) is probabilities


def test_aspects_are_empty_for_placeholder_text(model):
    assert model.aspects("系统默认好评", {"software": ["系统"]}) == [{}]


@pytest.mark.parametrize(
    ("pack", "text", "names"),
    [
        ("product", "螢幕很亮，價格太貴", {"screen", "price"}),
        ("product", "BATTERIES died; the Seller's reply never came", {"battery", "service"}),
        ("product", "Easy-to-use, with fast WiFi", {"ease_of_use", "performance"}),
        ("product", "快递小哥态度好", {"delivery"}),
        ("product", "感谢贵店的宝贵意见", set()),
        ("restaurant", "服務員很熱情，紅燒肉太鹹", {"service", "food"}),
        ("restaurant", "The entrées and cafés", {"food"}),
        ("restaurant", "Can't wait to see the wine bar", set()),
        ("hotel", "卫生间太小", {"bathroom"}),
        ("hotel", "卫生一般，隔音差", {"cleanliness", "noise"}),
        ("hotel", "Room service was slow and check-in too", {"service"}),
    ],
)
def test_bundled_packs_match_expected_aspects(model, pack, text, names):
    assert set(model.aspects(text, pack)[0]) == names


@pytest.mark.parametrize("name", BUNDLED_PACK_NAMES)
def test_bundled_aspects_have_chinese_and_english_terms(name):
    document = tomllib.loads(Path(packs.__file__).with_name(f"{name}.toml").read_text("utf-8"))
    for aspect in load_pack(name).names:
        terms = document[aspect]["terms"].split(",")
        assert {term.isascii() for term in terms} == {True, False}
        assert not load_pack(name).get_display_name(aspect, "zh").isascii()


def test_aspects_uses_custom_toml_pack(model, tmp_path):
    path = tmp_path / "custom.toml"
    path.write_text(
        'ignore = ["paper work"]\n"纸张" = "paper，紙"\n[blades]\nzh = "刀"\nterms = ["knife", "Paper"]',
        "utf-8-sig",
    )
    actual = model.aspects(["Excellent knives", "纸太差", "Awful paperwork", "Awful paper"], str(path))
    assert actual == [
        {"blades": "positive"},
        {"纸张": "negative"},
        {},
        {"纸张": "negative", "blades": "negative"},
    ]
    assert [load_pack(path).get_display_name("blades", language) for language in ("en", "zh")] == [
        "blades",
        "刀",
    ]


def test_explicit_term_overrides_generated_plural(model):
    assert list(model.aspects("glasses", {"eyes": ["Glasses"], "windows": ["glass"]})[0]) == ["eyes"]


def test_pack_supports_maximum_aspect_count(model):
    assert list(model.aspects("w62", {f"a{n}": [f"w{n}"] for n in range(63)})[0]) == ["a62"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('电池 = ["续航"]'.encode(), "Chinese name in quotes"),
        ('a = ["续航"]'.encode("gbk"), "not in UTF-8"),
        (b"", "0 aspects"),
        (b"a = []", "a has no terms"),
        (b"a = [1]", "list of words"),
        (b'[a]\nwords = ["x"]', "Use terms"),
        (b'[a]\nterms = ["x"]\nignore = ["y"]', "above the first aspect"),
        (b"".join(b'a%d = "x"\n' % index for index in range(64)), "64 aspects"),
    ],
    ids=range(8),
)
def test_load_pack_rejects_invalid_file(tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(baobian.BaobianError, match=message):
        load_pack(tmp_path / "bad.toml")


@pytest.mark.parametrize(("source", "message"), [("hotels", "Choose from product"), (["food"], "are a list")])
def test_aspects_rejects_unknown_pack(model, source, message):
    with pytest.raises(baobian.BaobianError, match=message):
        model.aspects(["x"], source)


@pytest.mark.parametrize(
    "text",
    [
        "外形外观：很好看\n待机时间：非常长\n拍照效果：很清晰",
        "运行速度：很快\n屏幕音效：画面细腻\n待机时间：也挺长，很满意",
        "很不错，待机时间很长，运行流畅",
    ],
)
def test_praise_under_template_headings_has_no_negative_aspect(text):
    assert set(baobian.load().aspects(text)[0].values()) == {"positive"}


def test_complaint_after_a_contrast_word_stays_negative_in_a_positive_review():
    [aspects] = baobian.load().aspects("外观很漂亮，物流很快，质量也好，就是有点贵")
    assert [name for name, label in aspects.items() if label == "negative"] == ["price"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I cannot print anything", []),
        ("It arrived and I could not finish the job", []),
        ("It worked for a day", []),
        ("It arrived late", ["delivery"]),
        ("Lovely floral print", ["appearance"]),
    ],
)
def test_verb_alone_mentions_no_aspect(model, text, expected):
    assert list(model.aspects(text)[0]) == expected
