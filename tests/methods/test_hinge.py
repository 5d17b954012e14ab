import numpy as np
import pytest
from scipy.sparse import csr_matrix

from baobian.features.matrix import FeatureMatrix
from baobian.methods.base import TrainingSet
from baobian.methods.hinge import BIAS_GAIN, FOLD_COUNT, HingeClassifier, HingeSettings, generate_row_order
from baobian.text.batch import TextBatch

ROW_COUNT, FEATURE_COUNT, SEED = 70, 25, 3


def run_reference_sgd(features, signs, settings, is_training):
    """Run dense SGD with eager updates. Return the final scores, and each epoch's loss and accuracy."""
    features = np.column_stack([features, np.full(len(features), BIAS_GAIN**0.5)])
    momentum = settings.momentum if settings.optimizer == "momentum" else 0
    weights, velocity, history = np.zeros(FEATURE_COUNT + 1), np.zeros(FEATURE_COUNT + 1), []
    for epoch in range(settings.epochs):
        rate, online_scores = (
            settings.rate * (1 - epoch / settings.epochs) * (1 - momentum),
            np.empty(ROW_COUNT),
        )
        for row in generate_row_order(ROW_COUNT, SEED, epoch):
            online_scores[row] = weights @ features[row]
            inside_margin = is_training[row] and signs[row] * online_scores[row] < 1
            gradient = settings.regularisation * weights - inside_margin * signs[row] * features[row]
            velocity = momentum * velocity - rate * gradient
            weights = weights + velocity
        history.append([np.maximum(0, 1 - signs * online_scores).mean(), ((online_scores >= 0) == (signs > 0)).mean()])
    return features @ weights, history


def generate_problem(layout, class_count):
    generator = np.random.default_rng(class_count)
    features = (
        generator.normal(size=(ROW_COUNT, FEATURE_COUNT)) * (generator.random((ROW_COUNT, FEATURE_COUNT)) < 0.15)
    ).astype(np.float32)
    values = generator.random(ROW_COUNT, np.float32)
    if layout == "presence":
        features = (features != 0) * values[:, None]
    sparse = csr_matrix(features)
    offsets = sparse.indptr.astype(np.int64)
    matrix = {
        "dense": FeatureMatrix.from_dense(features),
        "sparse": FeatureMatrix(offsets, sparse.indices, sparse.data, FEATURE_COUNT),
        "presence": FeatureMatrix(offsets, sparse.indices, values, FEATURE_COUNT, has_row_values=True),
    }[layout]
    events = []
    classes = generator.integers(class_count, size=ROW_COUNT)
    return (
        features,
        matrix,
        TrainingSet(TextBatch([]), classes, class_count, generator.random(ROW_COUNT), SEED, progress=events.append),
        events,
    )


@pytest.mark.parametrize("layout", ["dense", "sparse", "presence"])
@pytest.mark.parametrize("optimizer", ["sgd", "momentum"])
@pytest.mark.parametrize("regularisation", [0, 0.05])
def test_binary_scores_and_history_match_reference_sgd(layout, optimizer, regularisation):
    features, matrix, data, events = generate_problem(layout, 2)
    settings = HingeSettings(optimizer=optimizer, regularisation=regularisation, epochs=4)
    hinge, held_out = HingeClassifier.fit(matrix, data, settings)
    signs = 2 * data.classes - 1
    expected, history = run_reference_sgd(features, signs, settings, np.ones(ROW_COUNT, bool))
    np.testing.assert_allclose(hinge.compute_scores(matrix)[:, 1], expected, atol=1e-4)
    np.testing.assert_allclose([list(event.figures.values()) for event in events], history, atol=1e-4)
    for fold in range(FOLD_COUNT):
        is_held_out = data.get_fold_indices(FOLD_COUNT) == fold
        expected, _ = run_reference_sgd(features, signs, settings, ~is_held_out)
        np.testing.assert_allclose(held_out[is_held_out, 1], expected[is_held_out], atol=1e-4)


def test_multiclass_scores_match_one_vs_rest_reference():
    features, matrix, data, _ = generate_problem("sparse", 9)
    settings = HingeSettings(optimizer="momentum")
    expected = [
        run_reference_sgd(features, np.where(data.classes == class_index, 1, -1), settings, np.ones(ROW_COUNT, bool))[0]
        for class_index in range(9)
    ]
    np.testing.assert_allclose(
        HingeClassifier.fit(matrix, data, settings)[0].compute_scores(matrix).T, expected, atol=1e-4
    )


def test_shrinking_skips_rows_outside_margin_of_every_lane():
    features, matrix, data, _ = generate_problem("presence", 3)
    settings = HingeSettings(epochs=5, rate=1)
    inputs = np.column_stack([features, np.full(ROW_COUNT, BIAS_GAIN**0.5)])
    is_training = data.get_fold_indices(FOLD_COUNT)[:, None] != np.arange(FOLD_COUNT + 1)
    signs, weights = np.where(data.classes == 0, 1, -1), np.zeros((FOLD_COUNT + 1, FEATURE_COUNT + 1))
    min_margins, skipped_count = np.zeros(ROW_COUNT), 0
    for epoch in range(settings.epochs):
        for row in generate_row_order(ROW_COUNT, SEED, epoch):
            if epoch % 3 and min_margins[row] >= 1.5:
                skipped_count += 1
                continue
            margins = np.where(is_training[row], signs[row] * weights @ inputs[row], np.inf)
            min_margins[row] = margins.min()
            weights[margins < 1] += (1 - epoch / settings.epochs) * signs[row] * inputs[row]
    scores = HingeClassifier.fit(matrix, data, settings, is_shrinking=True)[0].compute_scores(matrix)
    assert skipped_count > 0
    np.testing.assert_allclose(scores[:, 0], inputs @ weights[-1], atol=1e-4)
