import numpy as np
import pytest

from baobian.stats.prevalence import estimate_class_shares
from baobian.stats.thresholds import compute_precision_curve, find_precision_threshold

TRAINING_SHARES = np.array([0.1, 0.2, 0.7])


def sample_predictions(shares, row_count, seed):
    """Return Gaussian classes in the proportions `shares`, and their exact posteriors under TRAINING_SHARES."""
    generator = np.random.default_rng(seed)
    classes = generator.choice(3, row_count, p=shares)
    values = generator.normal(2.0 * classes)
    posteriors = TRAINING_SHARES * np.exp(-0.5 * (values[:, None] - 2.0 * np.arange(3)) ** 2)
    return classes, posteriors / posteriors.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("shares", [[0.02, 0.03, 0.95], [0.5, 0.3, 0.2], [0.0, 1.0, 0.0]])
def test_estimate_class_shares_recovers_shifted_shares(shares):
    _, probabilities = sample_predictions(shares, 20_000, 0)
    np.testing.assert_allclose(estimate_class_shares(probabilities, TRAINING_SHARES), shares, atol=0.015)
    assert np.abs(probabilities.mean(axis=0) - shares).max() > 0.03


@pytest.mark.parametrize("factors", [[2, 1, 1], [1, 2, 1], [1, 1, 0.5]])
def test_precision_threshold_holds_when_one_class_doubles_or_halves(factors):
    classes, probabilities = sample_predictions(TRAINING_SHARES, 50_000, 0)
    curve = compute_precision_curve(probabilities.max(axis=1), probabilities.argmax(axis=1) == classes, classes)
    classes, probabilities = sample_predictions(TRAINING_SHARES * factors / (TRAINING_SHARES @ factors), 50_000, 1)
    is_confident = probabilities.max(axis=1) >= find_precision_threshold(0.95, curve)
    assert (probabilities.argmax(axis=1) == classes)[is_confident].mean() > 0.945
    assert is_confident.mean() > 0.2
