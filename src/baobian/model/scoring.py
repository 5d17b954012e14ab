"""The bundled model as the `PolarityScorer` callback of `baobian.tables`."""

import numpy as np

from baobian.model.model import load
from baobian.tables.polarity import POLARITIES
from baobian.utils.array_types import Float64Array


def score_polarities(texts: list[str]) -> Float64Array:
    """Score texts with the bundled model, which is loaded on first use.

    A mild opinion is partly neutral: P(negative) is at most twice the probability of 1 or 2 stars, and
    P(positive) at most twice that of 4 or 5 stars.

    Args:
        texts: The texts to score.

    Returns:
        Probabilities of shape (texts, 3), with columns in the order of `POLARITIES`.
    """
    model = load()
    negative, _, positive = model.predict_proba(texts).T[list(map(model.labels.index, POLARITIES))]
    stars = model.predict_rating_proba(texts)
    negative = np.minimum(negative, 2 * stars[:, :2].sum(axis=1))
    positive = np.minimum(positive, 2 * stars[:, 3:].sum(axis=1))
    return np.column_stack([negative, 1 - negative - positive, positive])
