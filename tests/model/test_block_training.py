"""Out-of-core training, with reduced block sizes."""

import errno
import io
import tempfile

import numpy as np
import pytest
from reviews import make_reviews

import baobian
from baobian.features.blocks import DiskBlockStore, FeatureBlock
from baobian.features.ngrams import NgramIndex
from baobian.text import batch as batch_module
from baobian.text.batch import TextBatch
from baobian.text.tokens import tokenize_texts

BLOCK_CHARACTERS = 5000


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(batch_module, "LARGE_BATCH_CHARACTERS", 2 * BLOCK_CHARACTERS)
    monkeypatch.setattr(batch_module, "BLOCK_CHARACTERS", BLOCK_CHARACTERS)


def sort_by_label(texts, labels):
    return map(list, zip(*sorted(zip(texts, labels, strict=True), key=lambda pair: pair[1]), strict=True))


def test_fit_blocks_stores_features_of_each_text_once(small_blocks):
    strings = [*make_reviews(1500)[0], ""]
    index, store = NgramIndex.fit_blocks(TextBatch(strings).iter_random_blocks("characters"), 3, 2)
    blocks = list(store)
    assert len(blocks) > 3
    assert sorted(np.concatenate([block.row_indices for block in blocks])) == list(range(len(strings)))
    for row_indices, matrix in blocks:
        np.testing.assert_equal(
            tuple(matrix), tuple(index.transform(tokenize_texts([strings[row] for row in row_indices])))
        )
    assert np.bincount(np.concatenate([block.matrix.columns for block in blocks])).min() == 2


@pytest.mark.parametrize("settings", [{}, {"optimizer": "momentum", "tokens": "words"}])
def test_block_training_matches_in_memory_training_on_sorted_labels(settings, request):
    texts, labels = sort_by_label(*make_reviews(3000, noise=0.2))
    texts[5], texts[700], labels[2000] = "", "此用户未填写评价内容", None
    in_memory_model = baobian.train(texts, labels, "linear", **settings)
    request.getfixturevalue("small_blocks")
    block_model = baobian.train(texts, labels, "linear", **settings)
    scores = [model.training["held_out"]["model"]["accuracy"] for model in (in_memory_model, block_model)]
    assert scores[1] == pytest.approx(scores[0], abs=0.01)
    assert block_model.history[-1] == pytest.approx(in_memory_model.history[-1], abs=0.03)
    assert block_model.training["left_out"] == {"empty": 1, "placeholder": 1, "unlabelled": 1}
    np.testing.assert_array_equal(
        block_model.out_of_domain_detector.frequency_levels,
        in_memory_model.out_of_domain_detector.frequency_levels,
    )
    test_texts, test_labels = make_reviews(300, seed=1)
    assert (block_model.predict(test_texts) == test_labels).mean() > 0.95


def test_held_out_accuracy_is_at_chance_level_for_random_labels(small_blocks):
    texts, labels = make_reviews(600, noise=1.0)
    assert baobian.train(texts * 2, labels * 2, "linear").training["held_out"]["model"]["accuracy"] < 0.45


def test_block_training_tokenizes_at_most_one_block_at_once(small_blocks, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        batch_module,
        "tokenize_texts",
        lambda strings: sizes.append(sum(map(len, strings))) or tokenize_texts(strings),
    )
    baobian.train(*make_reviews(3000), "linear")
    assert max(sizes) < 1.2 * BLOCK_CHARACTERS


def test_block_training_does_not_depend_on_thread_count(small_blocks, monkeypatch):
    weights = []
    for thread_count in "13":
        monkeypatch.setenv("BAOBIAN_THREADS", thread_count)
        weights.append(baobian.train(*make_reviews(3000, noise=0.2), "linear").method.hinge.weights)
    np.testing.assert_array_equal(*weights)


def test_append_block_names_tmpdir_when_disk_is_full(monkeypatch):
    class FullDiskFile(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", FullDiskFile)
    with pytest.raises(baobian.BaobianError, match="TMPDIR"):
        DiskBlockStore().append_block(FeatureBlock(slice(None), NgramIndex.fit(tokenize_texts(["很好"]), 1, 1)[1]))
