import dataclasses
import itertools
import json

import numpy as np
import pytest

import baobian
from baobian import BaobianError, Corrector

PRODUCTS = ["kettle", "lamp", "charger", "toaster", "blender", "keyboard", "pillow", "jacket", "mug", "fan"]
PRAISE = ["I love this {}", "Great {}, works perfectly", "Excellent {}, highly recommended", "A wonderful {}"]
COMPLAINTS = ["This {} broke at once", "Terrible {}, waste of money", "The {} is awful", "Worst {} ever"]
# In this shop's slang, "a total zorp" is a complaint.
SLANG = ["The {} came today, a total zorp", "My new {} is a total zorp", "A total zorp, this {}"]


def fill_templates(templates):
    return [template.format(product) for product, template in itertools.product(PRODUCTS, templates)]


SLANG_TEXTS, PLAIN_TEXTS = fill_templates(SLANG), fill_templates(PRAISE) + fill_templates(COMPLAINTS)
TEXTS = SLANG_TEXTS + PLAIN_TEXTS
LABELS = ["negative"] * 30 + ["positive"] * 40 + ["negative"] * 40


@pytest.fixture(scope="module")
def corrector():
    return Corrector(baobian.load(), TEXTS)


def label_rows(rows):
    return {row: LABELS[row] for row in rows}


def test_adjust_model_without_corrections_returns_base_model(corrector):
    assert corrector.adjust_model({}) is baobian.load()


@pytest.mark.parametrize("label", ["negative", "positive"])
def test_adjust_model_with_one_class_generalizes_slang_and_keeps_other_predictions(corrector, label):
    model = corrector.adjust_model(dict.fromkeys(range(12), label))
    assert (model.predict(SLANG_TEXTS[12:]) == label).mean() > 0.8
    assert model.predict(PLAIN_TEXTS).tolist() == LABELS[30:]


def test_adjust_model_with_confident_error_returns_user_label_for_that_text_only(corrector):
    model = corrector.adjust_model({30: "negative"})
    assert model.predict([TEXTS[30].upper() + "!", TEXTS[34]]).tolist() == ["negative", "positive"]


def test_adjust_model_does_not_modify_base_model(corrector):
    expected = baobian.load().predict_proba(TEXTS)
    corrector.adjust_model({30: "negative"})
    np.testing.assert_array_equal(baobian.load().predict_proba(TEXTS), expected)


def test_adjust_model_is_independent_of_correction_order_and_batch():
    rows = list(range(0, 110, 7))
    first, second = (Corrector(baobian.load(), TEXTS).adjust_model(label_rows(order)) for order in (rows, rows[::-1]))
    np.testing.assert_array_equal(
        first.predict_proba(TEXTS), np.concatenate([second.predict_proba(text) for text in TEXTS])
    )


def test_assess_rows_equals_assess_of_adjusted_model():
    texts = [*TEXTS, "", None] * 20
    corrector, corrections = Corrector(baobian.load(), texts), label_rows(range(0, 110, 9))
    expected = corrector.adjust_model(corrections).assess(texts)
    for actual_field, expected_field in zip(corrector.assess_rows(corrections), expected, strict=True):
        np.testing.assert_array_equal(actual_field, expected_field)


@pytest.mark.parametrize("method", [None, "linear", "auto"])
def test_adjusted_model_adjusted_again_survives_save_and_load(method, tmp_path):
    base = baobian.train(PLAIN_TEXTS, [1] * 40 + [0] * 40, method) if method else baobian.load()
    once = baobian.adjust([TEXTS[30]], ["negative"], base)
    twice = baobian.adjust([TEXTS[-1]], [str(base.labels[-1])], once)
    twice.save(tmp_path / "model.baobian")
    loaded = baobian.load(tmp_path / "model.baobian")
    np.testing.assert_array_equal(loaded.predict_proba(TEXTS), twice.predict_proba(TEXTS))
    assert loaded.predict([TEXTS[30], TEXTS[-1]]).tolist() == [base.labels[0], base.labels[-1]]
    assert loaded.training["corrections"] == 2
    assert loaded.has_rating_head == base.has_rating_head


def test_explain_with_adjusted_model_attributes_label_to_slang(corrector):
    explanation = corrector.adjust_model(dict.fromkeys(range(12), "positive")).explain("The chair, a total zorp")
    weights = {part.text: part.weight for part in explanation.parts}
    assert explanation.sentiment == "positive"
    assert weights["zorp"] > weights["chair"]


def test_adjust_with_conflicting_duplicates_uses_last_label():
    model = baobian.adjust(["It came today", "it came today."], ["positive", "差评"])
    assert model.predict("It came today").tolist() == ["negative"]


@pytest.mark.parametrize("texts", [[], ["", None]])
def test_corrector_without_reviews_ignores_corrections(texts):
    corrector, corrections = Corrector(baobian.load(), texts), dict.fromkeys(range(len(texts)), "positive")
    assert corrector.adjust_model(corrections) is baobian.load()
    assert corrector.select_rows(corrections) == []
    assert corrector.estimate_gain(corrections).verdict == "too_few"


@pytest.mark.parametrize(
    ("corrections", "message"),
    [
        ({110: "positive"}, "out of range"),
        ({-1: "positive"}, "out of range"),
        ({0: "postive"}, "not one of the model's classes"),
    ],
)
def test_adjust_model_with_invalid_correction_raises(corrector, corrections, message):
    with pytest.raises(BaobianError, match=message):
        corrector.adjust_model(corrections)


def test_select_rows_prefers_uncertain_rows(corrector):
    confidences = baobian.load().assess(TEXTS).confidences
    assert confidences[corrector.select_rows({}, 5)].max() < np.quantile(confidences, 0.3)


def test_select_rows_omits_labelled_excluded_duplicate_and_empty_rows():
    corrector = Corrector(baobian.load(), ["good", "bad", "", "so so", "Good!", "BAD", "so so", "fine"])
    assert sorted(corrector.select_rows({0: "positive"}, 10, excluded_rows=[5])) == [3, 7]


def test_estimate_gain_with_systematic_errors_reports_improvement():
    texts = [f"{text} (order {index})" for index in range(3) for text in TEXTS]
    corrector = Corrector(baobian.load(), texts)
    base_labels = baobian.load().predict(SLANG_TEXTS).tolist()
    slang_label = min(["negative", "positive"], key=base_labels.count)
    gain = corrector.estimate_gain(dict.fromkeys(range(24), slang_label) | label_rows(range(30, 110, 3)))
    assert gain.verdict == "better"
    assert gain.correct_after > gain.correct_before
    assert 0 < gain.net_fixed_low <= gain.net_fixed_rows <= gain.net_fixed_high <= gain.changed_count
    assert json.loads(json.dumps(dataclasses.asdict(gain)))["labelled_count"] == 51


def test_estimate_gain_with_random_labels_does_not_count_memorized_rows(corrector):
    generator = np.random.default_rng(0)
    gain = corrector.estimate_gain({row: str(generator.choice(["negative", "positive"])) for row in range(30, 110, 2)})
    assert gain.correct_after < 0.75 * gain.labelled_count
    assert gain.verdict != "better"


def test_estimate_gain_without_confirmed_rows_gives_no_estimate(corrector):
    gain = corrector.estimate_gain(dict.fromkeys(range(30, 50), "negative"))
    assert (gain.correct_before, gain.verdict, gain.net_fixed_rows) == (0, "too_few", None)


def test_adjust_model_with_mostly_errors_does_not_invert_other_predictions():
    texts = [f"{text} (order {index})" for index in range(5) for text in PLAIN_TEXTS]
    labels = LABELS[30:] * 5
    opposites = {"positive": "negative", "negative": "positive"}
    corrections = {row: opposites[labels[row]] for row in range(0, 400, 13)} | {
        row: labels[row] for row in range(1, 400, 39)
    }
    sentiments = Corrector(baobian.load(), texts).assess_rows(corrections).sentiments.tolist()
    assert np.mean([sentiments[row] == labels[row] for row in range(400) if row not in corrections]) > 0.95


def test_adjust_model_with_errors_of_two_classes_fixes_texts_without_shared_words():
    statements = fill_templates(["The {} is on the table", "I ordered a {} on Monday", "This {} comes in a box"])
    unseen_statements = ["它是周二到的", "包装里有一根线", "颜色是白色的"]
    texts = [*statements, *(f"{text} (order {index})" for index in range(2) for text in PLAIN_TEXTS)]
    corrections = {row: "negative" if row % 3 == 0 else "positive" for row in range(len(statements))}
    before, after = (
        model.predict_proba(unseen_statements)[:, model.labels.index("neutral")]
        for model in (baobian.load(), Corrector(baobian.load(), texts).adjust_model(corrections))
    )
    assert after.mean() < before.mean() - 0.2
