import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reviews import FILLERS, OPINIONS, make_reviews

import baobian
from baobian.cli.app import main
from baobian.model.explanation import Explanation, Part
from baobian.text.batch import TextBatch

WORDS = [*FILLERS, *OPINIONS["negative"], *OPINIONS["positive"], "not", " ", "&amp;", "滿意", "👍🏻"]
reviews = st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=15).map(" ".join)


class OcclusionOnlyMethod:
    """Wraps a method without its attributions. It scores from strings and counts the characters read."""

    is_multithreaded = True

    def __init__(self, method):
        self.method, self.character_count = method, 0

    def compute_scores(self, texts):
        self.character_count += sum(map(len, texts.strings))
        return self.method.compute_scores(TextBatch(texts.strings))


def compute_label_score(model, text, label):
    log_probabilities = np.log(model.predict_proba(text)[0])
    class_index = model.labels.index(label)
    return log_probabilities[class_index] - np.delete(log_probabilities, class_index).mean()


@pytest.fixture(scope="module", params=[(3, "characters"), (2, "characters"), (3, "words")], ids=str)
def linear_model(request):
    class_count, tokens = request.param
    classes = ("negative", "positive", "neutral")[:class_count]
    return baobian.train(*make_reviews(300, classes=classes, noise=0.1), "linear", tokens=tokens)


@pytest.fixture(scope="module")
def tfidf_model():
    return baobian.train(*make_reviews(300, noise=0.1), "tfidf")


@given(text=reviews)
def test_linear_attributions_sum_to_model_score(linear_model, text):
    explanation = linear_model.explain(text)
    assert explanation.exact
    assert explanation.sentiment == linear_model.predict(text)[0]
    assert explanation.bias + sum(part.weight for part in explanation.parts) == pytest.approx(
        explanation.score, abs=1e-9
    )
    assert explanation.score == pytest.approx(compute_label_score(linear_model, text, explanation.sentiment), abs=1e-4)
    assert explanation.bias == pytest.approx(compute_label_score(linear_model, "", explanation.sentiment), abs=1e-4)
    assert all(text[part.start : part.end] == part.text for part in explanation.parts)
    assert "".join(characters for characters, _ in explanation.segments()) == text


def test_opinion_word_has_largest_weight_and_keeps_original_characters(linear_model, tfidf_model):
    for model in (linear_model, tfidf_model):
        assert model.explain("這次 空調 滿意 the shop").strongest(1)[0].text == "滿意"
        weights = {part.text: part.weight for part in model.explain("AWFUL item, great", "negative").parts}
        assert weights["AWFUL"] > 0 > weights["great"]


def test_occlusion_weight_equals_score_drop_without_part(model, tfidf_model):
    text = "物流很好,but the item was awful,broken！"
    for occluded_model in (tfidf_model, replace(model, method=OcclusionOnlyMethod(model.method))):
        explanation = occluded_model.explain(text)
        assert not explanation.exact
        assert explanation.bias + sum(part.weight for part in explanation.parts) == pytest.approx(explanation.score)
        for part in explanation.parts:
            occluded_score = compute_label_score(
                occluded_model, f"{text[: part.start]} {text[part.end :]}", explanation.sentiment
            )
            assert part.weight == pytest.approx(explanation.score - occluded_score, abs=1e-4)
        assert occluded_model.explain("").parts == []


def test_hierarchical_occlusion_isolates_opinion_in_long_text(tfidf_model):
    explanation = tfidf_model.explain("the item " * 2000 + "awful " + "the item " * 1000, "negative")
    assert explanation.strongest(1)[0].text == "awful"
    assert len(explanation.parts) < 600
    assert sum(len(part.text.split()) for part in explanation.parts) == 6001


def test_occlusion_respects_token_budget_of_high_latency_method(model):
    method, text = OcclusionOnlyMethod(model.method), "the item was great " * 5000
    assert len(replace(model, method=method, method_name="lstm").explain(text).parts) == 8
    assert method.character_count <= 10 * len(text)


def test_explain_rejects_unknown_label_and_multiple_texts(model):
    with pytest.raises(baobian.BaobianError, match="Choose from: negative"):
        model.explain("x", "happy")
    with pytest.raises(baobian.BaobianError, match="one str"):
        model.explain(["x", "y"])


@pytest.fixture
def run_explain(model, tmp_path, monkeypatch, capsys):
    model.save(tmp_path / "model.baobian")

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["baobian", "explain", "-m", str(tmp_path / "model.baobian"), *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run_command


def test_explain_command_prints_plain_text_without_control_characters(run_explain):
    exit_code, stdout, _ = run_explain("-t", "\x1b[2J [red] 太差 太差 great")
    assert not exit_code
    assert "\x1b" not in stdout
    assert all(fragment in stdout for fragment in ("negative, probability", "[red]", "[太差 +", "[great -", "(bias)"))


def test_explain_command_colours_negative_parts_red_for_any_label(run_explain, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "31m[awful +" in run_explain("-t", "awful")[1]
    assert "31m[awful -" in run_explain("-t", "awful", "--label", "positive")[1]


def test_explain_command_json_matches_as_dict(run_explain, model):
    assert json.loads(run_explain("-t", "物流 很好", "--json")[1]) == model.explain("物流 很好").as_dict()


def test_explain_command_reports_empty_placeholder_and_multiple_texts(run_explain):
    assert "empty" in run_explain("-t", " ")[2]
    assert "placeholder" in run_explain("-t", "此用户未填写评价内容")[2]
    exit_code, _, stderr = run_explain("-t", "a", "-t", "b")
    assert (exit_code, "one review" in stderr) == (1, True)


def test_strongest_omits_punctuation_and_keeps_emoji():
    parts = [Part("好", 0, 1, 0.1), Part("，", 1, 2, 0.9), Part("👍", 2, 3, 0.5), Part("~!", 3, 5, 0.7)]
    explanation = Explanation("好，👍~!", "positive", 0.9, "ok", 2.2, 0.0, True, parts)
    assert [part.text for part in explanation.strongest(3)] == ["👍", "好"]
