import numpy as np
import pytest
from reviews import make_reviews

import baobian
from baobian import BaobianError, Doc2Vec
from baobian.features import doc2vec_kernels as kernels
from baobian.text.batch import TextBatch

TERM_COUNT, LEARNING_RATE = 8, 1e-3


@pytest.fixture(scope="module", params=["dbow", "dm"])
def doc2vec(request):
    return Doc2Vec(request.param, dimensions=20, epochs=10).fit(make_reviews(200)[0])


def compute_numerical_gradient(compute_loss, matrix):
    gradient = np.zeros_like(matrix)
    for index in np.ndindex(matrix.shape):
        for sign in (1, -1):
            matrix[index] += sign * 1e-5
            gradient[index] += sign * compute_loss() / 2e-5
            matrix[index] -= sign * 1e-5
    return gradient


@pytest.mark.parametrize("window", [0, 1], ids=["dbow", "dm"])
def test_sgd_step_matches_numerical_gradient(window):
    generator = np.random.default_rng(0)
    initial_matrices = [
        generator.normal(0, 0.3, (row_count, 32)).astype(np.float32) for row_count in (1, TERM_COUNT, TERM_COUNT)
    ]
    document, outputs, words = (matrix.copy() for matrix in initial_matrices)
    network = kernels.Network(
        outputs,
        words,
        np.full(TERM_COUNT, 2**32 - 1, np.uint32),
        np.linspace(0, TERM_COUNT - 1e-6, 2**kernels.NOISE_BITS + 1),
        window,
    )
    buffers = kernels.ScratchBuffers(
        np.zeros((1, 32), np.float32),
        np.zeros((2, 6), np.int32),
        np.zeros(6, np.float32),
        *np.zeros((2, 4), np.int32),
    )
    # Of the terms 1, 2, 3, only the middle one is in block 0 of 2, so there is exactly one step.
    term_indices, zeros = np.array([1, 2, 3], np.int32), np.zeros(1, np.int64)
    reported_loss, step_count = kernels.update_document_vectors(
        network,
        term_indices,
        np.array([0, 3]),
        zeros,
        document,
        zeros.astype(np.uint64),
        np.array([[LEARNING_RATE]]),
        0,
        2,
        True,
        buffers,
    )
    negatives = [row for row in buffers.targets[0, 1:] if row != 2]
    float64_matrices = [matrix.astype(np.float64) for matrix in initial_matrices]
    input_count = 1 + 2 * window

    def compute_loss():
        hidden = (float64_matrices[0][0] + window * (float64_matrices[2][1] + float64_matrices[2][3])) / input_count
        return (
            np.logaddexp(0, -float64_matrices[1][2] @ hidden)
            + np.logaddexp(0, float64_matrices[1][negatives] @ hidden).sum()
        )

    assert (step_count, reported_loss) == (1, pytest.approx(compute_loss(), rel=0.01))
    assert negatives and all(row % 2 == 0 for row in negatives)
    factors = (input_count, 1, input_count)
    for after, before, matrix, factor in zip(
        (document, outputs, words), initial_matrices, float64_matrices, factors, strict=True
    ):
        np.testing.assert_allclose(
            (before - after) / LEARNING_RATE,
            factor * compute_numerical_gradient(compute_loss, matrix),
            atol=0.004,
        )


def test_noise_distribution_is_proportional_to_counts_to_power_three_quarters(doc2vec):
    extractor = doc2vec.extractor_
    samples = np.interp(
        np.linspace(0, 1, 200_000),
        np.linspace(0, 1, 2**kernels.NOISE_BITS + 1),
        extractor.network.noise_quantiles,
    )
    weights = extractor.term_counts**0.75
    np.testing.assert_allclose(np.bincount(samples.astype(int)) / len(samples), weights / weights.sum(), rtol=0.02)


def test_transform_is_batch_independent_and_leaves_weights_unchanged(doc2vec):
    texts = make_reviews(600, seed=1)[0]
    before = doc2vec.extractor_.output_vectors.copy(), doc2vec.extractor_.word_vectors.copy()
    vectors = doc2vec.transform(texts)
    assert vectors.shape == (600, 20)
    np.testing.assert_array_equal(doc2vec.transform(texts[::-1])[::-1], vectors)
    np.testing.assert_array_equal(doc2vec.transform(texts[7]), vectors[7:8])
    np.testing.assert_array_equal(
        np.vstack(before), np.vstack([doc2vec.extractor_.output_vectors, doc2vec.extractor_.word_vectors])
    )


def test_transform_returns_zero_for_unknown_texts_and_does_not_truncate_long_texts(doc2vec):
    unknown, empty, long, longer = doc2vec.transform(
        ["Ελληνικά", "", "the " * 20_000 + "great", "the " * 20_000 + "awful"]
    )
    assert not unknown.any() and not empty.any()
    assert (long != longer).any()


def test_train_includes_unlabelled_texts_in_vocabulary():
    texts, labels = make_reviews(60)
    model = baobian.train(
        [*texts, "splendid splendid"],
        [*labels, None],
        "doc2vec",
        unlabelled=["dire dire"],
        dimensions=8,
        subsample=0,
    )
    vectors = model.method.extractor.transform(TextBatch(["splendid", "dire", "unheard"]))
    assert vectors.any(axis=1).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"mode": "cbow"}, "dbow or dm"), ({"shards": 3}, "power of two"), ({"min_count": 99}, "min_count")],
)
def test_fit_rejects_invalid_settings(settings, message):
    with pytest.raises(BaobianError, match=message):
        Doc2Vec(**settings).fit(["a b a"])
