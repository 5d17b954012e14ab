"""The tests behind every alarm of a report.

A report runs nine families of tests. Each is held to `FALSE_DISCOVERY_RATE`, so that fewer than 5% of reports
on uniform data raise any alarm.
"""

from typing import NamedTuple

import numpy as np

from baobian.insight.report.schema import Change, Highest
from baobian.stats.proportions import Proportion, apply_benjamini_hochberg, compute_fisher_p_value
from baobian.utils.array_types import AnyArray, Float64Array, Int64Array

FALSE_DISCOVERY_RATE = 0.005
MIN_RANKED_REVIEW_COUNT = 20
MIN_COMPARED_REVIEW_COUNT = 10  # On each side of a comparison of earlier and recent reviews.
MIN_EFFECT_SIZE = 0.02  # In a large sample, even a negligible difference is significant.
EARLIER, RECENT = range(2)  # Indices of a window axis.
VERDICTS = {1: "worse", -1: "better", 0: "unclear"}

_MIN_OUTLIER_REVIEW_COUNT = 3
_MIN_CANDIDATE_Z_SCORE = 2  # Below this, the exact test cannot reach `FALSE_DISCOVERY_RATE`.
_MIN_EFFECT_RATIO = 2  # For rare events, this ratio counts as an effect too.
_CRITICAL_Z_SCORE = 2.807  # Two-sided, at `FALSE_DISCOVERY_RATE`.


class StratifiedDifference(NamedTuple):
    """A Mantel-Haenszel comparison of recent and earlier rates.

    Attributes:
        difference: The weighted mean of the groups' rate differences.
        sign: The sign of `difference` if it is significant, or else 0.
        is_representative: Whether the groups that have earlier reviews have most recent reviews.
    """

    difference: float
    sign: int
    is_representative: bool


def compute_z_scores(
    counts: AnyArray, totals: AnyArray, baseline_counts: AnyArray, baseline_totals: AnyArray
) -> Float64Array:
    """Return the pooled z-score of each rate against its baseline, or 0 where it is undefined."""
    pooled_rates = (counts + baseline_counts) / np.maximum(totals + baseline_totals, 1)
    variances = pooled_rates * (1 - pooled_rates) * totals * baseline_totals * (totals + baseline_totals)
    return (counts * baseline_totals - baseline_counts * totals) / np.sqrt(np.maximum(variances, 1e-9))


def compare_rates(
    counts: AnyArray,
    totals: AnyArray,
    baseline_counts: AnyArray,
    baseline_totals: AnyArray,
    min_total: int = _MIN_OUTLIER_REVIEW_COUNT,
) -> Int64Array:
    """Test a family of rates against their baselines, by Fisher's exact test and Benjamini-Hochberg.

    Args:
        counts: The numerators. All four arrays are broadcast together.
        totals: The denominators.
        baseline_counts: The numerators of the baselines.
        baseline_totals: The denominators of the baselines.
        min_total: A pair with a smaller denominator is not tested.

    Returns:
        1 where the rate is significantly and materially higher, -1 where it is lower, and 0 elsewhere.
    """
    arrays = np.broadcast_arrays(counts, totals, baseline_counts, baseline_totals)
    is_tested, z_scores = np.minimum(arrays[1], arrays[3]) >= min_total, compute_z_scores(*arrays)
    is_candidate = is_tested & (np.abs(z_scores) > _MIN_CANDIDATE_Z_SCORE)
    pairs = [
        (Proportion.from_counts(count, total), Proportion.from_counts(baseline_count, baseline_total))
        for count, total, baseline_count, baseline_total in zip(
            *(array[is_candidate].tolist() for array in arrays), strict=True
        )
    ]
    # Scaling the rate is equivalent to including the other tests with a p-value of 1.
    rejections = apply_benjamini_hochberg(
        [compute_fisher_p_value(*pair) for pair in pairs],
        FALSE_DISCOVERY_RATE * len(pairs) / max(int(is_tested.sum()), 1),
    )
    signs = np.zeros(z_scores.shape, np.int64)
    signs[is_candidate] = [
        is_rejected and _is_material(first.share, second.share)
        for (first, second), is_rejected in zip(pairs, rejections, strict=True)
    ]
    return signs * np.sign(z_scores).astype(np.int64)


def compute_changes(counts: Int64Array, totals: Int64Array) -> list[Change | None]:
    """Compare each item's recent and earlier rates. Both arrays broadcast to (items, windows)."""
    counts, totals = np.broadcast_arrays(counts, totals)
    signs = compare_rates(
        counts[:, RECENT],
        totals[:, RECENT],
        counts[:, EARLIER],
        totals[:, EARLIER],
        MIN_COMPARED_REVIEW_COUNT,
    )
    return [
        Change(
            Proportion.from_counts(item_counts[EARLIER], item_totals[EARLIER]),
            Proportion.from_counts(item_counts[RECENT], item_totals[RECENT]),
            VERDICTS[sign],
        )
        if min(item_totals) >= MIN_COMPARED_REVIEW_COUNT
        else None
        for item_counts, item_totals, sign in zip(counts.tolist(), totals.tolist(), signs.tolist(), strict=True)
    ]


def compare_within_groups(counts: Int64Array, totals: Int64Array) -> StratifiedDifference:
    """Compare recent and earlier rates by the Cochran-Mantel-Haenszel test. Both arrays are (groups, windows)."""
    is_comparable = totals.min(axis=1) > 0
    is_representative = bool(2 * totals[is_comparable, RECENT].sum() >= totals[:, RECENT].sum())
    counts, totals = counts[is_comparable], totals[is_comparable]
    sizes = totals.sum(axis=1)
    weights, rates = totals.prod(axis=1) / sizes, counts.sum(axis=1) / sizes
    excess = float((counts[:, RECENT] - rates * totals[:, RECENT]).sum())
    variance = float((weights * rates * (1 - rates) * sizes / (sizes - 1)).sum())
    difference = excess / max(float(weights.sum()), 1e-9)
    is_significant = abs(excess) - 0.5 > _CRITICAL_Z_SCORE * variance**0.5 and abs(difference) >= MIN_EFFECT_SIZE
    return StratifiedDifference(difference, int(np.sign(difference)) * is_significant, is_representative)


def find_highest(names: list[str], counts: Int64Array, totals: Int64Array) -> tuple[Highest | None, list[bool]]:
    """Compare each item's rate with that of all other items.

    Args:
        names: The item names.
        counts: Each item's number of negative reviews.
        totals: Each item's number of reviews.

    Returns:
        The outlier with the highest lower bound or, without outliers, the highest rate among the items with
        `MIN_RANKED_REVIEW_COUNT` reviews; and whether each item is an outlier.
    """
    is_outlier = compare_rates(counts, totals, counts.sum() - counts, totals.sum() - totals) > 0
    if np.count_nonzero(totals) < 2 or not counts.any():
        return None, is_outlier.tolist()
    rates = counts / np.maximum(totals, 1)
    order = np.lexsort((-totals, -rates)).tolist()
    if outliers := np.flatnonzero(is_outlier).tolist():
        index = max(outliers, key=lambda index: Proportion.from_counts(int(counts[index]), int(totals[index])).low)
    else:
        index = next((index for index in order if totals[index] >= MIN_RANKED_REVIEW_COUNT and counts[index]), order[0])
    higher = [names[other] for other in order if rates[other] > rates[index]]
    negative = Proportion.from_counts(int(counts[index]), int(totals[index]))
    return Highest(names[index], negative, bool(is_outlier[index]), higher), is_outlier.tolist()


def compute_excess_count(observed: Proportion, baseline: Proportion) -> float:
    """Return the count of `observed` minus the count expected at the rate of `baseline`."""
    return observed.count - baseline.count / max(baseline.total, 1) * observed.total


def _is_material(first: float, second: float) -> bool:
    low, high = sorted((first, second))
    return high - low >= MIN_EFFECT_SIZE or high >= _MIN_EFFECT_RATIO * low
