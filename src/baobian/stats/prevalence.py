"""Estimation of class shares in new texts, corrected for a classifier's errors."""

import numpy as np

from baobian.utils.array_types import Float64Array

_MAX_ITERATIONS, _TOLERANCE = 500, 1e-6


def estimate_class_shares(probabilities: Float64Array, training_shares: Float64Array) -> Float64Array:
    """Estimate the class shares of a sample by maximum likelihood (Saerens et al. 2002).

    Counting predicted labels overstates a rare class, because the errors on the common class land in it.

    Args:
        probabilities: Calibrated probabilities of shape (texts, classes), without NaN. A random sample of
            20,000 texts is enough.
        training_shares: The class shares under which `probabilities` are calibrated.

    Returns:
        One share per class. They sum to 1.
    """
    likelihoods = np.ascontiguousarray((probabilities / np.maximum(training_shares, 1e-12)).T) + 1e-12
    shares = training_shares / training_shares.sum()
    for _ in range(_MAX_ITERATIONS if len(probabilities) else 0):
        posteriors = likelihoods * shares[:, None]
        previous, shares = shares, (posteriors / posteriors.sum(axis=0)).mean(axis=1)
        if np.abs(shares - previous).max() < _TOLERANCE:
            break
    return shares
