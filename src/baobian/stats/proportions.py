"""Binomial proportions and tests of their differences. Importing `scipy.stats` would slow down every report."""

import math
from dataclasses import dataclass
from typing import Self

_Z_95 = 1.959964  # The 97.5th percentile of the standard normal distribution.


@dataclass(frozen=True)
class Proportion:
    """A proportion with its 95% Wilson interval. The field names are JSON keys of the report.

    Attributes:
        count: Number of successes.
        total: Number of trials.
        share: `count / total`, or 0 if `total` is 0.
        low: Lower bound of the interval.
        high: Upper bound of the interval.
    """

    count: int
    total: int
    share: float
    low: float
    high: float

    @classmethod
    def from_counts(cls, count: int, total: int) -> Self:
        """Return the proportion `count / total`, rounded to four decimals.

        >>> Proportion.from_counts(5, 5)
        Proportion(count=5, total=5, share=1.0, low=0.5655, high=1.0)
        """
        count, total = int(count), int(total)
        fraction = count / max(total, 1)
        center = (count + _Z_95**2 / 2) / (total + _Z_95**2)
        margin = _Z_95 * math.sqrt(count * (1 - fraction) + _Z_95**2 / 4) / (total + _Z_95**2)
        return cls(count, total, round(fraction, 4), round(abs(center - margin), 4), round(center + margin, 4))


def compute_fisher_p_value(first: Proportion, second: Proportion) -> float:
    """Return the p-value for equal proportions `first` and `second`: a doubled one-sided Fisher exact test."""
    if first.count * second.total < second.count * first.total:
        first, second = second, first
    success_count, count = first.count + second.count, first.count
    probability = math.exp(
        _compute_log_binomial(first.total, count)
        + _compute_log_binomial(second.total, second.count)
        - _compute_log_binomial(first.total + second.total, success_count)
    )
    tail_probability = 0.0
    while probability > 1e-9 * tail_probability:
        tail_probability += probability
        remaining = success_count - count
        probability *= (first.total - count) * remaining / ((count + 1) * (second.total - remaining + 1))
        count += 1
    return min(2 * tail_probability, 1.0)


def _compute_log_binomial(total: int, count: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)


def apply_benjamini_hochberg(p_values: list[float], false_discovery_rate: float = 0.05) -> list[bool]:
    """Apply the Benjamini-Hochberg procedure.

    Args:
        p_values: One p-value per null hypothesis.
        false_discovery_rate: Maximum expected fraction of false rejections.

    Returns:
        Per p-value, whether its null hypothesis is rejected.
    """
    ranked = enumerate(sorted(p_values), 1)
    threshold = max((p for rank, p in ranked if p <= false_discovery_rate * rank / len(p_values)), default=-1.0)
    return [p_value <= threshold for p_value in p_values]
