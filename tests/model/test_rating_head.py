import csv
import json

import numpy as np
import pytest

import baobian
from baobian import BaobianError
from baobian.cli.app import app
from baobian.insight.evaluation import evaluate

TEXTS = ["Utter rubbish, avoid", "Decent, but the strap is flimsy. Three stars", "非常满意，强烈推荐"]


def test_predict_rating_returns_the_most_probable_stars():
    probabilities = baobian.load().predict_rating_proba(TEXTS)
    assert baobian.load().predict_rating(TEXTS).tolist() == (probabilities.argmax(axis=1) + 1).tolist() == [1, 3, 5]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert baobian.load().predict_rating_proba([]).shape == (0, 5)


def test_saved_bundled_model_keeps_its_rating_head(tmp_path):
    baobian.load().save(tmp_path / "copy")
    assert baobian.load(tmp_path / "copy").predict_rating(TEXTS).tolist() == [1, 3, 5]


def test_predict_rating_raises_without_a_rating_head(model):
    with pytest.raises(BaobianError, match="no rating head"):
        model.predict_rating(TEXTS)
    assert model.assess_with_ratings(TEXTS).ratings.tolist() == [-1, -1, -1]


def test_predict_writes_the_rating_as_a_last_integer_column(tmp_path):
    with (tmp_path / "in.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([["id", "text"], *enumerate([*TEXTS, ""])])
    for _ in range(2):  # A rerun replaces the earlier output.
        app(["predict", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.jsonl")], standalone_mode=False)
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    assert [list(row.items())[-1] for row in rows] == [("predicted_rating", stars) for stars in (1, 3, 5, None)]


def test_evaluate_compares_stars_with_the_rating_head_and_names_with_polarity(tmp_path, capsys):
    texts = ["Utter rubbish, avoid", "A bit flimsy, could be better. Three stars", "非常满意，强烈推荐"]
    assert evaluate(baobian.load(), texts, [1, 3, 5]).confusion[1] == [0, 1, 0]
    assert evaluate(baobian.load(), texts, ["negative", "neutral", "positive"]).confusion[1] == [1, 0, 0]
    with (tmp_path / "in.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([["text", "stars"], *zip(texts, [1, 3, 5], strict=True)])
    app(["evaluate", str(tmp_path / "in.csv"), "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["accuracy"] == 1
