import json
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import baobian
from baobian import BaobianError
from baobian.methods.registry import METHODS
from baobian.model import serialization

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize(
    "path", sorted(RELEASED_DIRECTORY.glob("*/*.baobian")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_released_models_reproduce_recorded_predictions(path):
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    assessment = baobian.load(path).assess(expected["texts"])
    assert (assessment.sentiments.tolist(), assessment.statuses.tolist()) == (
        expected["sentiments"],
        expected["statuses"],
    )
    np.testing.assert_allclose(assessment.probabilities, np.array(expected["probabilities"], float), atol=2e-3)


def test_every_method_has_released_model():
    assert {baobian.load(path).method_name for path in RELEASED_DIRECTORY.glob("*/*.baobian")} == set(METHODS)


def test_load_rejects_damaged_file_or_predicts_identically(model, tmp_path):
    path, generator = tmp_path / "model", random.Random(0)
    model.save(path)
    content, expected, rejected_count = path.read_bytes(), model.predict_proba("很好"), 0
    for _ in range(300):
        damaged = bytearray(content)
        offset = generator.randrange(generator.choice([3000, len(content)]))
        damaged[offset : offset + generator.choice([1, 1, 1, 9, len(content)])] = generator.randbytes(1)
        path.write_bytes(damaged)
        try:
            np.testing.assert_array_equal(baobian.load(path).predict_proba("很好"), expected)
        except BaobianError:
            rejected_count += 1
    assert rejected_count > 280


def test_load_reports_foreign_missing_and_newer_files(model, tmp_path, monkeypatch):
    safetensors.numpy.save_file({"weights": np.zeros(2)}, tmp_path / "foreign")
    (tmp_path / "table").write_text("text,label\n")
    with monkeypatch.context() as patch:
        patch.setattr(serialization, "FORMAT_VERSION", serialization.FORMAT_VERSION + 1)
        model.save(tmp_path / "newer")
    messages = {
        "foreign": "another program",
        "table": "not a baobian model",
        "newer": "Upgrade",
        "absent": "no model file",
    }
    for name, message in messages.items():
        with pytest.raises(BaobianError, match=message):
            baobian.load(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "corrupt_array"),
    [
        ("method.hinge.weights", lambda weights: weights[:-1]),
        ("method.hinge.weights", lambda weights: weights * np.nan),
        ("method.index.buckets", lambda buckets: buckets + 2**24),
        ("method.index.buckets", lambda buckets: buckets[::-1]),
        ("familiarity.seen", lambda buckets: buckets + 2**24),
    ],
)
def test_load_rejects_invalid_arrays_with_valid_digest(model, tmp_path, name, corrupt_array):
    state = model.get_state()
    state.arrays[name] = corrupt_array(state.arrays[name])
    serialization.write_state(state, tmp_path / "model")
    with pytest.raises(BaobianError):
        baobian.load(tmp_path / "model")
