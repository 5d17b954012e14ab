import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reviews import make_reviews
from tiny_encoder import get_tiny_encoder_settings

import baobian
from baobian import BaobianError
from baobian.features.sequences import EncodedSequences, build_vocabulary, encode_texts
from baobian.methods import compact_kernels
from baobian.methods.compact_settings import CompactSettings
from baobian.methods.distillation import Student
from baobian.stats.probe import fit_linear_probe
from baobian.text.batch import TextBatch
from baobian.text.tokens import lengths_to_offsets

SMALL_SETTINGS = {"hidden_size": 16, "embedding_size": 16, "epochs": 4}
VOCABULARY, ENTRY_STRINGS = build_vocabulary(
    TextBatch(["物流 不错 不 错 物美价廉 so good bad cool !"] * 2 + ["god"] * 2 + ["good"]), 2, 99
)


def encode_and_decode(text):
    return [[*ENTRY_STRINGS, "?"][index] for index in encode_texts(TextBatch([text]), VOCABULARY).indices]


@pytest.mark.parametrize("hidden_size", [16, 48])
def test_compact_kernels_match_pytorch_logits(hidden_size):
    generator, entry_count = np.random.default_rng(0), 9000  # Exceeds the size of the input gate cache.
    torch.manual_seed(0)
    student = Student(np.zeros((entry_count, 1), np.float32), CompactSettings(hidden_size=hidden_size), 3).eval()
    # These embeddings saturate the gates and have an exact int8 representation.
    with torch.no_grad():
        student.prior_projection.bias.zero_()
        student.residuals.copy_(torch.randint(-127, 128, student.residuals.shape) / 16)[:, 0] = 127 / 16
    offsets = lengths_to_offsets(np.array([0, 1, 200, *generator.integers(0, 40, 34)]))
    sequences = EncodedSequences(generator.integers(0, entry_count, offsets[-1], np.int32), offsets)
    weights, output = student.export_quantized_weights()
    features = compact_kernels.compute_features(sequences, weights, compact_kernels.precompute_input_gates(weights))
    scores = compact_kernels.apply_output_layer(features, output)
    np.testing.assert_allclose(scores, student.compute_logits(sequences, np.arange(37)).detach(), atol=2e-4)
    assert scores.std(axis=0).min() > 0.02


def test_encode_texts_selects_longest_chinese_vocabulary_match():
    assert encode_and_decode("物美價廉不错错不") == ["物美价廉", "不错", "错", "不"]


def test_encode_texts_collapses_repeated_letters_and_punctuation():
    assert encode_and_decode("SOOOO goooood baaaaaaaad cooool!!!!!!") == [
        "so",
        "good",
        "bad",
        "cool",
        "!",
        "!",
    ]
    assert encode_and_decode("zzzz") == ["?"]


@given(st.lists(st.text("物流不错美价廉 sogd!'", max_size=12), max_size=5))
def test_encode_texts_is_independent_of_batch(strings):
    indices, offsets = encode_texts(TextBatch(strings), VOCABULARY)
    for row, text in enumerate(strings):
        assert (
            indices[offsets[row] : offsets[row + 1]].tolist()
            == encode_texts(TextBatch([text]), VOCABULARY).indices.tolist()
        )


@pytest.mark.parametrize("method", ["linear", "encoder"])
def test_compact_with_teacher_outperforms_training_on_few_labels(method):
    teacher = baobian.train(*make_reviews(500), method, **(get_tiny_encoder_settings() if method == "encoder" else {}))
    training_data, (texts, labels) = make_reviews(9, seed=1), make_reviews(200, seed=2)
    student = baobian.train(
        *training_data, "compact", teacher=teacher, unlabelled=make_reviews(600, seed=3)[0], **SMALL_SETTINGS
    )
    baseline = baobian.train(*training_data, "compact", **SMALL_SETTINGS)
    assert (student.predict(texts) == labels).mean() > 0.85 > (baseline.predict(texts) == labels).mean()


def test_train_rejects_incompatible_teacher(model):
    with pytest.raises(BaobianError, match="differ from the training labels"):
        baobian.train(["a", "b"], [0, 1], "compact", teacher=model)
    with pytest.raises(BaobianError, match=r"linear method .* teacher"):
        baobian.train(["a", "b"], [0, 1], "linear", teacher=model)
    with pytest.raises(BaobianError, match="builds on a compact model"):
        baobian.train(["a", "b"], [0, 1], "auto", teacher=model)


def test_linear_probe_follows_pretrained_weights_on_few_rows_and_labels_on_many():
    generator = np.random.default_rng(0)
    features, pretrained_weights = (
        generator.normal(size=(4000, 40)).astype(np.float32),
        np.eye(2, 41, dtype=np.float32),
    )

    def compute_accuracy(classes, row_count):
        weights, _ = fit_linear_probe(
            features[:row_count], [pretrained_weights], classes[:row_count], 2, np.arange(row_count) % 5
        )
        return ((features @ weights[:, :-1].T + weights[:, -1]).argmax(axis=1) == classes)[3000:].mean()

    assert compute_accuracy((features[:, 0] > features[:, 1]).astype(int), 30) > 0.85
    assert compute_accuracy((features[:, 7] > 0).astype(int), 3000) > 0.95


def test_bundled_model_and_auto_import_neither_torch_nor_sklearn():
    code = (
        "import baobian, sys; baobian.load().predict('好');"
        "baobian.train(['好', 'nice', '差', 'bad'], [1, 1, 0, 0]).predict('好');"
        "assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
