"""Estimates how many predictions an adjustment fixes, from cross-validated predictions of labelled rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from baobian.utils.array_types import Int64Array

_MIN_LABELLED_ROWS = 10
_INTERVAL_Z_SCORE = 1.645  # A two-sided 90% interval.
_PRIOR_COUNTS = np.array([1.0, 1.0, 0.5])  # Of the changes that fix, break, or are wrong before and after.

type Verdict = Literal["too_few", "unclear", "better", "worse"]


@dataclass(frozen=True)
class GainEstimate:
    """The effect of an adjustment.

    Attributes:
        labelled_count: Distinct labelled texts.
        correct_before: Labelled texts that the base model classifies correctly.
        correct_after: Labelled texts that the adjusted model classifies correctly when they are held out.
        changed_count: Unlabelled rows whose prediction changes.
        unlabelled_count: Unlabelled rows with a review.
        net_fixed_rows: Estimated number of changed rows that are fixed, minus those that are broken.
        net_fixed_low: Lower bound of its 90% interval.
        net_fixed_high: Upper bound of its 90% interval.
        verdict: "better" or "worse" if the interval excludes 0, else "unclear". "too_few", with None as the
            estimate, if there are under 10 labels, or too few that confirm the base model to detect any harm.
    """

    labelled_count: int
    correct_before: int
    correct_after: int
    changed_count: int
    unlabelled_count: int
    net_fixed_rows: int | None = None
    net_fixed_low: int | None = None
    net_fixed_high: int | None = None
    verdict: Verdict = "too_few"


def estimate_gain(
    classes: Int64Array,
    base_classes: Int64Array,
    held_out_classes: Int64Array,
    *,
    changed_count: int,
    unlabelled_count: int,
    is_representative: bool,
) -> GainEstimate:
    """Extrapolate from the labelled rows whose prediction changes to the unlabelled rows whose prediction does.

    Rows with an unchanged prediction cannot affect the gain, so their selection does not bias the estimate.

    Args:
        classes: The user's class of each labelled text.
        base_classes: The base model's predictions for them.
        held_out_classes: The cross-validated predictions of the adjusted model.
        changed_count: See `GainEstimate`.
        unlabelled_count: See `GainEstimate`.
        is_representative: False if the rows were selected for being misclassified, so that none can break.
    """
    was_correct, is_correct = base_classes == classes, held_out_classes == classes
    counts = len(classes), int(was_correct.sum()), int(is_correct.sum()), changed_count, unlabelled_count
    if len(classes) < _MIN_LABELLED_ROWS or not is_representative:
        return GainEstimate(*counts)
    is_changed = base_classes != held_out_classes
    outcomes = is_correct, was_correct, ~(is_correct | was_correct)
    posterior = _PRIOR_COUNTS + [(is_changed & outcome).sum() for outcome in outcomes]
    total = posterior.sum()
    fixed_rate, broken_rate, _ = posterior / total
    net_rate = fixed_rate - broken_rate
    # The variance of a Dirichlet-multinomial distribution over the changed rows.
    variance = changed_count * (fixed_rate + broken_rate - net_rate**2) * (changed_count + total) / (total + 1)
    bounds = changed_count * net_rate + _INTERVAL_Z_SCORE * np.sqrt(variance) * np.array([0, -1, 1])
    mean, low, high = (round(bound) for bound in bounds.clip(-changed_count, changed_count).tolist())
    return GainEstimate(*counts, mean, low, high, "better" if low > 0 else "worse" if high < 0 else "unclear")
