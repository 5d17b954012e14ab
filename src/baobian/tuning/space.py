"""Encoding of numeric and categorical parameters as coordinates with comparable distances."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, cast

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from baobian.utils.array_types import Float64Array

type Point = Mapping[str, Any]
type SearchSpace = Mapping[str, BaseDistribution]
NumericDistribution = FloatDistribution | IntDistribution  # `isinstance` rejects a `type` alias.

# An axis has length 1, or less if adjacent values would be further apart than this, outside the trust region.
_MAX_VALUE_SPACING = 0.2


def convert_to_fraction(value: float | Fraction) -> Fraction:
    """Convert `value` to a fraction at 15 significant digits, so that 0.1 + 0.2 gives 3/10."""
    return value if isinstance(value, Fraction) else Fraction(f"{value:.15g}")


def round_half_up(value: Fraction) -> int:
    """Round `value` to the nearest integer, with ties towards positive infinity."""
    return math.floor(value + Fraction(1, 2))


def snap_to_distribution(value: float | Fraction, distribution: NumericDistribution) -> float:
    """Round `value` half up to the step of `distribution`, and clip it to the bounds."""
    if distribution.step is not None:
        low, step = convert_to_fraction(distribution.low), convert_to_fraction(distribution.step)
        value = low + step * round_half_up((convert_to_fraction(value) - low) / step)
    value_type = int if isinstance(distribution, IntDistribution) else float
    return min(max(value_type(value), distribution.low), distribution.high)


class _NumericEncoder:
    """Min-max scaling to one coordinate, in log space for a log distribution."""

    def __init__(self, distribution: NumericDistribution) -> None:
        self._distribution = distribution
        low, high, step = distribution.low, distribution.high, distribution.step
        self.lengths = [min(1, _MAX_VALUE_SPACING * (high - low) / step) if step else 1]
        self._origin = self._apply_log(low)
        self._scale = self.lengths[0] / (self._apply_log(high) - self._origin)

    def encode_value(self, value: Any) -> Float64Array:
        return np.atleast_1d((self._apply_log(value) - self._origin) * self._scale)

    def decode_value(self, coordinates: Float64Array) -> float:
        return snap_to_distribution(float(self._invert_scaling(coordinates)[0]), self._distribution)

    def snap_coordinates(self, coordinates: Float64Array) -> Float64Array:
        low, step = self._distribution.low, self._distribution.step
        clipped = coordinates.clip(0, self.lengths[0])
        if not step:
            return clipped
        return self.encode_value(low + step * np.round((self._invert_scaling(clipped) - low) / step))

    def _apply_log(self, values: Any) -> Any:
        return np.log(values) if self._distribution.log else values

    def _invert_scaling(self, coordinates: Float64Array) -> Float64Array:
        values = self._origin + coordinates / self._scale
        return np.exp(values) if self._distribution.log else values


class _CategoricalEncoder:
    """One-hot encoding, scaled so that any two choices are `_MAX_VALUE_SPACING` apart."""

    def __init__(self, distribution: CategoricalDistribution) -> None:
        self._distribution = distribution
        self.lengths = [_MAX_VALUE_SPACING / math.sqrt(2)] * len(distribution.choices)
        self._one_hot = np.diag(self.lengths)

    def encode_value(self, value: Any) -> Float64Array:
        return self._one_hot[int(self._distribution.to_internal_repr(value))]

    def decode_value(self, coordinates: Float64Array) -> Any:
        return self._distribution.choices[coordinates.argmax()]

    def snap_coordinates(self, coordinates: Float64Array) -> Float64Array:
        return self._one_hot[coordinates.argmax(axis=1)]


class SearchSpaceEncoder:
    """A mapping between the points of a search space and a hyperrectangle at the origin.

    Args:
        space: The distribution of each parameter.

    Attributes:
        lengths: The upper bound of each coordinate.
    """

    def __init__(self, space: SearchSpace) -> None:
        self._encoders = {
            name: _NumericEncoder(distribution)
            if isinstance(distribution, NumericDistribution)
            else _CategoricalEncoder(cast(CategoricalDistribution, distribution))
            for name, distribution in space.items()
        }
        self.lengths = np.concatenate([encoder.lengths for encoder in self._encoders.values()])
        self._offsets = np.cumsum([len(encoder.lengths) for encoder in self._encoders.values()])[:-1]

    def encode_point(self, point: Point) -> Float64Array:
        """Return the coordinates of `point`."""
        return np.concatenate([encoder.encode_value(point[name]) for name, encoder in self._encoders.items()])

    def decode_point(self, coordinates: Float64Array) -> dict[str, Any]:
        """Return the valid point nearest to `coordinates`."""
        pairs = zip(self._encoders.items(), np.split(coordinates, self._offsets), strict=True)
        return {name: encoder.decode_value(columns) for (name, encoder), columns in pairs}

    def snap_coordinates(self, coordinates: Float64Array) -> Float64Array:
        """Replace each row of `coordinates` with the coordinates of the nearest valid point."""
        pairs = zip(self._encoders.values(), np.split(coordinates, self._offsets, axis=1), strict=True)
        return np.hstack([encoder.snap_coordinates(columns) for encoder, columns in pairs])
