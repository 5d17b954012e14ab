"""Stratified, grouped data splits."""

import numpy as np

from baobian.utils.array_types import Float64Array, Int64Array, UInt64Array


def compute_split_positions(groups: UInt64Array, classes: Int64Array, seed: int) -> Float64Array:
    """Assign each row a random position in (0, 1), evenly spaced within each class.

    Args:
        groups: Group id of each row, such as a text fingerprint. Rows of a group share one position.
        classes: Class index of each row. A group has the class of its first row.
        seed: Random seed.

    Returns:
        One position per row. Any interval of positions selects a stratified sample of whole groups.
    """
    _, first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(first_rows))
    order = order[np.argsort(classes[first_rows[order]], kind="stable")]
    sorted_classes = classes[first_rows[order]]
    class_sizes = np.bincount(sorted_classes)
    rank_in_class = np.arange(len(order)) - (np.cumsum(class_sizes) - class_sizes)[sorted_classes]
    positions = np.empty(len(order))
    positions[order] = (rank_in_class + 0.5) / class_sizes[sorted_classes]
    return positions[group_indices]
