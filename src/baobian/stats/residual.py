"""Multinomial logistic regression on top of fixed logits, with a standard normal prior on the weights."""

import numpy as np
from scipy.sparse import csr_array

from baobian.stats.calibration import compute_softmax
from baobian.utils.array_types import Float64Array

_POWER_ITERATIONS = 8
_MAX_ITERATIONS = 1000
_LOGIT_TOLERANCE = 0.02


def fit_residual_weights(
    features: csr_array, base_logits: Float64Array, targets: Float64Array, row_weights: Float64Array
) -> Float64Array:
    """Find the maximum a posteriori `weights` of `softmax(base_logits + features @ weights)`.

    Nesterov's method runs on the dual coefficients, of which there are fewer than weights. Sparse products
    use no BLAS, so the result does not depend on the thread count.

    Args:
        features: Shape (rows, features). A column's scale is the prior standard deviation of its effect.
        base_logits: Shape (rows, classes).
        targets: Target probabilities, of shape (rows, classes).
        row_weights: The weight of each row in the log-likelihood.

    Returns:
        The weights, of shape (features, classes).
    """
    transposed, row_weights = features.T, row_weights[:, None]
    vector, eigenvalue = np.ones_like(row_weights), 0.0
    for _ in range(_POWER_ITERATIONS):
        vector = row_weights * (features @ (transposed @ vector))
        eigenvalue = np.sqrt(np.square(vector).sum())
        vector /= max(eigenvalue, 1e-12)
    lipschitz_constant = 1 + eigenvalue / 2  # The Hessian of the log-loss in the logits is at most 1/2.
    momentum = 1 - 2 / (np.sqrt(lipschitz_constant) + 1)

    coefficients = lookahead = np.zeros_like(base_logits)
    shifts = lookahead_shifts = np.zeros_like(base_logits)  # `features @ features.T @ coefficients`.
    for _ in range(_MAX_ITERATIONS):
        probabilities = compute_softmax((base_logits + lookahead_shifts).T).T
        gradient = row_weights * (probabilities - targets) + lookahead
        gradient_shifts = features @ (transposed @ gradient)
        previous, coefficients = coefficients, lookahead - gradient / lipschitz_constant
        previous_shifts, shifts = shifts, lookahead_shifts - gradient_shifts / lipschitz_constant
        if (gradient * gradient_shifts).sum() < _LOGIT_TOLERANCE**2:
            break
        lookahead = coefficients + momentum * (coefficients - previous)
        lookahead_shifts = shifts + momentum * (shifts - previous_shifts)
    return np.asarray(transposed @ coefficients)
