import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn import metrics as sklearn_metrics

from baobian.stats import blending, metrics, thresholds
from baobian.stats.calibration import Calibration, compute_softmax
from baobian.stats.splits import compute_split_positions


def sample_probabilities_and_classes(row_count, priors, seed=0):
    """Return random probabilities, and classes sampled from them."""
    random_generator = np.random.default_rng(seed)
    probabilities = compute_softmax(
        random_generator.normal(0, 1.5, (len(priors), row_count)) + np.log(priors)[:, None]
    ).T
    return probabilities, (random_generator.random((row_count, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)


@pytest.mark.filterwarnings("ignore:y_pred contains")
@pytest.mark.parametrize("row_count", [3, 10, 500])
def test_metrics_match_scikit_learn_on_random_predictions(row_count):
    true_classes, predicted_classes = np.random.default_rng(row_count).integers(5, size=(2, row_count))
    confusion = metrics.compute_confusion_matrix(true_classes, predicted_classes, 6)
    assert (
        confusion.tolist()
        == sklearn_metrics.confusion_matrix(true_classes, predicted_classes, labels=range(6)).tolist()
    )
    assert metrics.compute_macro_f1(confusion) == pytest.approx(
        sklearn_metrics.f1_score(true_classes, predicted_classes, average="macro")
    )
    assert metrics.compute_mean_recall(confusion) == pytest.approx(
        sklearn_metrics.balanced_accuracy_score(true_classes, predicted_classes)
    )
    assert metrics.compute_accuracy(confusion) == pytest.approx(
        sklearn_metrics.accuracy_score(true_classes, predicted_classes)
    )


def test_macro_f1_interval_has_binomial_width_and_is_wide_for_small_error_free_sample():
    low, high = metrics.compute_macro_f1_interval(np.array([[400, 100], [100, 400]]))
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.8 * 0.2 / 1000), rel=0.15)
    assert metrics.compute_macro_f1_interval(np.diag([5, 5]))[0] < 0.9


def test_calibration_error_equals_confidence_minus_accuracy_for_one_bin():
    assert metrics.compute_calibration_error(
        np.tile([0.9, 0.1], (10, 1)), np.array([0] * 6 + [1] * 4)
    ) == pytest.approx(0.3)


@pytest.mark.parametrize("class_count", [2, 3, 12])
def test_calibration_recovers_true_probabilities_from_affine_distorted_scores(class_count):
    true_probabilities, classes = sample_probabilities_and_classes(8000, np.arange(1.0, class_count + 1))
    scores = 0.2 * np.log(true_probabilities) + np.arange(class_count) / 10
    assert np.abs(Calibration.fit(scores, classes).compute_probabilities(scores) - true_probabilities).mean() < 0.015


@pytest.mark.parametrize("row_count", [0, 4, 400])
def test_calibration_preserves_ranking_when_scores_are_anticorrelated(row_count):
    classes = np.arange(row_count) % 2
    calibration = Calibration.fit(-0.1 * np.eye(2)[classes], classes)
    assert calibration.compute_probabilities(np.eye(2)).argmax(axis=1).tolist() == [0, 1]


def test_offsets_increase_macro_f1_on_imbalanced_test_set():
    priors = np.array([0.02, 0.03, 0.95])
    offsets = thresholds.fit_macro_f1_offsets(sample_probabilities_and_classes(3000, priors)[0])
    probabilities, classes = sample_probabilities_and_classes(30_000, priors, seed=1)
    tuned_f1, argmax_f1 = (
        sklearn_metrics.f1_score(classes, predicted_classes, average="macro")
        for predicted_classes in (
            thresholds.select_classes(probabilities, offsets),
            probabilities.argmax(axis=1),
        )
    )
    assert tuned_f1 > argmax_f1 + 0.02


def test_split_positions_are_stratified_and_equal_within_group():
    groups = np.arange(2000, dtype=np.uint64) % 1000
    classes = (groups < 100).astype(np.int64)
    positions = compute_split_positions(groups, classes, seed=0)
    assert positions[:1000].tolist() == positions[1000:].tolist()
    assert np.bincount(classes[positions < 0.2]).tolist() == [360, 40]
    assert positions.tolist() != compute_split_positions(groups, classes, seed=1).tolist()


@pytest.mark.parametrize("class_count", [2, 3, 8, 50])
def test_kernels_match_numpy_reference(class_count):
    random_generator = np.random.default_rng(class_count)
    scores = random_generator.normal(0, [[1], [1000]] * 50, (100, class_count)).astype(np.float32)
    weights, bias = (
        random_generator.normal(size=(class_count, class_count)),
        random_generator.normal(size=class_count),
    )
    weights = weights if class_count <= 8 else np.diag(weights.diagonal())
    probabilities = Calibration(weights, bias).compute_probabilities(scores)
    np.testing.assert_allclose(probabilities, compute_softmax((scores @ weights.T + bias).T).T, atol=1e-9)
    offsets = random_generator.random((2, class_count))
    expected = (probabilities * offsets[0] + offsets[1]).argmax(axis=1)
    np.testing.assert_array_equal(thresholds.select_classes(probabilities, offsets), expected)
    low_confidence_rows = blending.find_low_confidence_rows(blending.compute_log_probabilities(probabilities), 0.9)
    np.testing.assert_array_equal(low_confidence_rows, np.flatnonzero(probabilities.max(axis=1) < 0.9))


@pytest.mark.parametrize("seed", range(8))
def test_blend_weights_of_selected_models_match_scipy_optimum(seed):
    true_probabilities, classes = sample_probabilities_and_classes(300, [0.5, 0.3, 0.2], seed)
    random_generator = np.random.default_rng(seed)
    # Some models are anticorrelated with the classes.
    log_probabilities = np.log(true_probabilities) * random_generator.normal(0.5, 1, (4, 1, 1))
    log_probabilities += random_generator.normal(0, 0.3, log_probabilities.shape)
    fitted_weights = blending.fit_blend_weights(log_probabilities, classes)
    is_selected = fitted_weights > 0
    uniform = np.full(is_selected.sum(), 1 / is_selected.sum())

    def compute_loss(weights):
        blended = blending.blend_log_probabilities(log_probabilities[is_selected], weights)
        return 10 * ((weights - uniform) ** 2).sum() - blended[np.arange(len(classes)), classes].sum()

    expected_loss = minimize(compute_loss, uniform, bounds=[(0.01, None)] * len(uniform)).fun
    assert compute_loss(fitted_weights[is_selected]) < expected_loss + 0.01


def test_blend_weights_are_zero_for_anticorrelated_and_redundant_models():
    true_probabilities, classes = sample_probabilities_and_classes(2000, [0.5, 0.3, 0.2])
    log_probabilities = np.log(true_probabilities)
    weights = blending.fit_blend_weights(np.array([log_probabilities, -log_probabilities, log_probabilities]), classes)
    assert weights.tolist() == [pytest.approx(1, abs=0.1), 0, 0]


def test_blend_weight_of_only_model_stays_positive_when_it_is_anticorrelated():
    true_probabilities, classes = sample_probabilities_and_classes(300, [0.5, 0.3, 0.2])
    assert blending.fit_blend_weights(-np.log(true_probabilities)[None], classes).tolist() == [0.01]
