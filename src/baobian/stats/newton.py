"""Damped Newton iteration. Importing SciPy's optimizers takes longer than training on a small data set."""

from collections.abc import Callable

import numpy as np

from baobian.utils.array_types import Float64Array


def minimize_loss(
    compute_loss: Callable[[Float64Array], tuple[float, Float64Array]],
    compute_step: Callable[[Float64Array, Float64Array], tuple[Float64Array, Float64Array]],
    parameters: Float64Array,
    *,
    tolerance: float,
    max_iterations: int,
    lower_bound: float = -np.inf,
) -> tuple[Float64Array, Float64Array]:
    """Minimize a convex classification loss, halving each Newton step until the loss does not increase.

    Args:
        compute_loss: Maps parameters to the loss and the predicted probabilities.
        compute_step: Maps parameters and their probabilities to the gradient and the step to subtract.
        parameters: Initial values.
        tolerance: Stop when the dot product of the gradient and the step is below this.
        max_iterations: Maximum number of steps.
        lower_bound: Minimum value of every parameter.

    Returns:
        The final parameters and their probabilities.
    """
    loss, probabilities = compute_loss(parameters)
    for _ in range(max_iterations):
        gradient, step = compute_step(parameters, probabilities)
        if (gradient * step).sum() < tolerance:
            break
        while (result := compute_loss(candidate := np.maximum(parameters - step, lower_bound)))[0] > loss:
            step /= 2
        parameters, (loss, probabilities) = candidate, result
    return parameters, probabilities
