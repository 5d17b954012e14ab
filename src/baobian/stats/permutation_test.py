"""A significance test for the difference between two models on the same rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from baobian.stats.metrics import compute_confusion_matrix
from baobian.utils.array_types import Int64Array, UInt64Array

_PERMUTATION_COUNT = 2000
_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class PermutationTestResult:
    """The result of `run_paired_permutation_test`.

    Attributes:
        rows: Number of test rows.
        defaults: Score of the baseline model.
        tuned: Score of the candidate model.
        p_value: Probability of a difference at least this large between equally good models.
    """

    rows: int
    defaults: float
    tuned: float
    p_value: float

    @property
    def within_noise(self) -> bool:
        """Whether the difference is not significant at the 5% level."""
        return self.p_value >= _SIGNIFICANCE_LEVEL


def run_paired_permutation_test(
    true_classes: Int64Array,
    baseline_classes: Int64Array,
    candidate_classes: Int64Array,
    groups: UInt64Array,
    metric: Callable[[Int64Array], float],
) -> PermutationTestResult:
    """Run a two-sided test that randomly swaps the two models' predictions.

    Args:
        true_classes: True class indices.
        baseline_classes: Predictions of the baseline model.
        candidate_classes: Predictions of the candidate model.
        groups: Group id of each row. Rows of a group, such as duplicates, are dependent and swap together.
        metric: Maps a confusion matrix to a score.

    Returns:
        Both scores and the p-value.
    """
    class_count = int(max(true_classes.max(), baseline_classes.max(), candidate_classes.max())) + 1
    differs = baseline_classes != candidate_classes
    shared_confusion = compute_confusion_matrix(true_classes[~differs], candidate_classes[~differs], class_count)
    targets, predictions = (
        true_classes[differs],
        np.array([baseline_classes[differs], candidate_classes[differs]]),
    )
    unique_groups, group_indices = np.unique(groups[differs], return_inverse=True)

    def score_pair(pair: Int64Array) -> list[float]:
        return [metric(shared_confusion + compute_confusion_matrix(targets, row, class_count)) for row in pair]

    baseline_score, candidate_score = score_pair(predictions)
    random_generator, extreme_count = np.random.default_rng(0), 0
    for _ in range(_PERMUTATION_COUNT):
        is_swapped = random_generator.random(len(unique_groups))[group_indices] < 0.5
        first_score, second_score = score_pair(np.where(is_swapped, predictions[::-1], predictions))
        extreme_count += abs(second_score - first_score) >= abs(candidate_score - baseline_score) - 1e-12
    p_value = (extreme_count + 1) / (_PERMUTATION_COUNT + 1)
    return PermutationTestResult(len(true_classes), baseline_score, candidate_score, p_value)
