"""The base class of the scikit-learn estimators that accept raw texts."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from baobian.utils.settings import parse_seed


class TextEstimator(BaseEstimator):
    """Declares one-dimensional string input, and handles the `seed` and `random_state` parameters."""

    seed: int
    random_state: int | np.random.RandomState | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags

    def _resolve_seed(self) -> int:
        """Return the seed of one fit: `random_state` if it is set, else `seed`."""
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**32, dtype=np.uint32))
        return parse_seed(self.seed if self.random_state is None else self.random_state)


def flatten_single_column(texts: Any) -> Any:
    """Return the column of a table of shape (n, 1), as `ColumnTransformer` passes. Other input is unchanged."""
    return np.asarray(texts, object)[:, 0] if getattr(texts, "shape", ())[1:] == (1,) else texts
