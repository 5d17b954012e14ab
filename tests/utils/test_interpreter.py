import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reviews import make_reviews

import baobian
from baobian.features.vocabulary import UNKNOWN_INDEX, Vocabulary
from baobian.utils import jit

FRAGMENTS = [
    *["很好", "質量太差", "物流", "不", "系统默认好评", "。", "，", "😀", "\u200b", "\ud800", "\U0010ffff", "\0"],
    *[" ", "not ", "good", "Baaaad ", "don't ", "'", "extraordinarily ", "4.5", "é", "isnâ€™t", "N/A", "..."],
    *["&amp;", "&#39;", "&#x1F600;", "&#99999999999;", "&nosuchentity;", "&", "<br />", "<b", "<"],
]
TEXTS = st.lists(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=8).map("".join), max_size=3)


def run_in_new_process(script):
    return subprocess.check_output([sys.executable, "-c", f"import baobian, sys; {script}"], text=True).split()


@pytest.fixture(scope="module", params=["bundled", "auto", "adjusted", 2, 3, 5, 9])
def any_model(request):
    """The bundled model, an `auto` or adjusted model, or a `linear` model with this many classes."""
    texts, labels = make_reviews(300)
    if request.param == "bundled":
        return baobian.load()
    if request.param == "adjusted":
        return baobian.adjust(["很好", "not good"], ["neutral", "positive"])
    if request.param == "auto":
        return baobian.train(texts, labels)
    return baobian.train(texts, [len(text) % request.param for text in texts], "linear")


@settings(max_examples=25)
@given(TEXTS)
@example(["".join(FRAGMENTS), ""])
def test_interpreted_and_compiled_kernels_give_identical_assessments(any_model, texts):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(jit, "_remaining_microseconds", float("inf"))
        monkeypatch.setattr(jit, "_MAX_INTERPRETED_CALLS", float("inf"))
        interpreted = any_model.assess_with_ratings(texts)
        assert jit.is_interpreter_enabled()
    jit.disable_interpreter()
    np.testing.assert_equal(tuple(interpreted), tuple(any_model.assess_with_ratings(texts)))


def test_first_small_prediction_does_not_import_numba(model, tmp_path):
    model.save(path := tmp_path / "linear.baobian")
    for load in ("baobian.load()", f"baobian.load({str(path)!r})"):
        script = f"{load}.assess(['物流很快，很满意', 'Sooooo noisy']); print('numba' in sys.modules)"
        assert run_in_new_process(script) == ["False"]


@pytest.mark.parametrize("method", ["bundled", "linear", "auto"])
def test_predict_command_with_long_review_does_not_import_numba(method, tmp_path):
    arguments = ["predict", "-t", "The delivery was sooooo fast, but it is far too noisy. " * 20, "物流很快"]
    if method != "bundled":
        baobian.train(*make_reviews(300), method).save(tmp_path / "model")
        arguments += ["-m", str(tmp_path / "model")]
    script = (
        f"from baobian.cli.app import app; app({arguments!r}, standalone_mode=False); print('numba' in sys.modules)"
    )
    assert run_in_new_process(script)[-1] == "False"


@pytest.mark.parametrize("calls", ["predict(['很好用'] * 1000)", "[predict('好') for _ in range(30)]"])
def test_large_input_or_repeated_calls_end_interpretation(calls):
    script = f"predict = baobian.load().predict; {calls}; print(baobian.utils.jit.is_interpreter_enabled())"
    assert run_in_new_process(script) == ["False"]


@given(st.lists(st.integers(0, 2**64 - 1), max_size=7, unique=True))
def test_vocabulary_finds_every_id_when_probing_wraps_around(keys):
    ids = np.array(keys, np.uint64)
    expected_indices = [*range(len(keys) - 1), UNKNOWN_INDEX][: len(keys)]
    assert Vocabulary(ids[:-1]).get_indices(ids).tolist() == expected_indices
