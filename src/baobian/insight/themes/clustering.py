"""Clustering of clause vectors into prototypes, and of prototypes into themes."""

import numpy as np

from baobian.insight.themes import kernels
from baobian.insight.themes.embedding import find_nearest_prototypes
from baobian.insight.themes.terms import TermClass, load_term_table
from baobian.insight.themes.theme_set import normalize_rows
from baobian.utils.array_types import Float32Array, Float64Array, Int64Array
from baobian.utils.parallel import limit_blas_threads

_MAX_LINKED_POINTS = 3_000  # Linkage takes quadratic time and memory.
_MIN_CLAUSE_LINKAGE = 0.55
_MIN_SMALL_GROUP_LINKAGES = (60, 120), (0.55, 0.27)  # Review counts, and the linkage at each.
_MIN_ESTABLISHED_LINKAGE, _ESTABLISHED_SIZE = 0.62, 6  # For two groups with this many distinct wordings.
_MIN_DUPLICATE_SIMILARITY = 0.73
_PREFIX_WEIGHT, _SUBSTRING_WEIGHT = 0.68, 0.58  # The share of the distance between two centroids that is removed.
_MIN_STEM_LENGTH = 3  # In letters.
_MAX_PROTOTYPES = 240
_REFINEMENT_COUNT = _DEDUPLICATION_COUNT = 2


def cluster_clauses(vectors: Float32Array, min_size: int) -> Int64Array:
    """Cluster clauses that have nearly the same meaning.

    Args:
        vectors: The clause vectors. If there are many, the first ones seed the clusters.
        min_size: The fewest clauses of a cluster.

    Returns:
        The cluster index of each clause, or -1.
    """
    indices, counts = _find_distinct_vectors(vectors)
    points, sizes = vectors[indices[:_MAX_LINKED_POINTS]], counts[:_MAX_LINKED_POINTS].astype(np.float32)
    labels = _link_points(points, np.sqrt(sizes), _MIN_CLAUSE_LINKAGE)
    centroids = _compute_centroids(points, labels, sizes, min(min_size, 2))
    for _ in range(_REFINEMENT_COUNT):
        labels, _ = find_nearest_prototypes(vectors, centroids)
        centroids = _compute_centroids(vectors, labels, np.ones(len(vectors), np.float32), min_size)
    return find_nearest_prototypes(vectors, centroids)[0]


def group_prototypes(
    prototypes: Float32Array, head_terms: list[str], vectors: Float32Array, nearest: Int64Array, review_count: int
) -> Int64Array:
    """Group the prototypes that are paraphrases.

    Args:
        prototypes: The prototype vectors.
        head_terms: The term with the largest weight in each prototype.
        vectors: The clause vectors.
        nearest: The prototype index of each clause, or -1.
        review_count: The sample size. A tiny file has few themes to read, so it merges only close ones.

    Returns:
        A group index for each prototype.
    """
    wording_counts, clause_counts = (
        np.bincount(labels + 1, minlength=len(prototypes) + 1)[1:].clip(1)
        for labels in (nearest[_find_distinct_vectors(vectors)[0]], nearest)
    )
    thresholds = float(np.interp(review_count, *_MIN_SMALL_GROUP_LINKAGES)), _MIN_ESTABLISHED_LINKAGE
    groups = _merge_groups(_compute_similarities(prototypes), clause_counts, wording_counts, thresholds)
    for _ in range(_DEDUPLICATION_COUNT):
        groups = _merge_duplicates(prototypes, head_terms, clause_counts, groups)
    return groups


def _merge_duplicates(
    prototypes: Float32Array, head_terms: list[str], clause_counts: Int64Array, groups: Int64Array
) -> Int64Array:
    """Merge the `groups` with similar centroids, which average linkage leaves apart if their wordings vary."""
    order = np.argsort(-clause_counts, kind="stable")
    largest = order[np.unique(groups[order], return_index=True)[1]]
    centroids = np.zeros((len(largest), prototypes.shape[1]), np.float32)
    kernels.add_rows_by_label(prototypes, groups, clause_counts.astype(np.float32), centroids)
    similarities = _compute_similarities(normalize_rows(centroids))
    similarities += (1 - similarities) * _compute_spelling_weights([head_terms[i] for i in largest])
    counts = np.bincount(groups, clause_counts).astype(np.int64)
    return _merge_groups(similarities, counts, counts, (_MIN_DUPLICATE_SIMILARITY,) * 2)[groups]


def _merge_groups(
    similarities: Float32Array, clause_counts: Int64Array, wording_counts: Int64Array, thresholds: tuple[float, float]
) -> Int64Array:
    """Merge by average linkage, most similar groups first, and return the group index of each row of `similarities`.

    The more distinct wordings both groups have, the more certain their difference is. So the required similarity
    rises from the first of `thresholds` to the second, and related faults stay apart once each is frequent.
    """
    np.fill_diagonal(similarities, -np.inf)
    groups, weights, sizes = np.arange(len(similarities)), clause_counts.copy(), wording_counts.copy()

    def find_mergeable(index: int) -> Float32Array:
        """Return the similarity of group `index` to each group that it may merge with, or else 0."""
        pair_sizes = np.minimum(sizes[index], sizes) ** 0.75 * np.maximum(sizes[index], sizes) ** 0.25
        is_mergeable = similarities[index] >= np.interp(pair_sizes, (1, _ESTABLISHED_SIZE), thresholds)
        return np.where(is_mergeable, similarities[index], 0)

    candidates = np.array([find_mergeable(index) for index in range(len(groups))])
    while candidates.any():
        kept, merged = divmod(int(candidates.argmax()), len(groups))
        averages = np.average(similarities[[kept, merged]], axis=0, weights=weights[[kept, merged]])
        similarities[kept] = similarities[:, kept] = averages
        similarities[merged] = similarities[:, merged] = -np.inf
        sizes[kept] += sizes[merged]
        weights[kept] += weights[merged]
        groups[groups == merged] = kept
        candidates[kept] = candidates[:, kept] = find_mergeable(kept)
        candidates[merged] = candidates[:, merged] = 0
    return np.unique(groups, return_inverse=True)[1]


def _compute_similarities(vectors: Float32Array) -> Float32Array:
    with limit_blas_threads():
        return vectors @ vectors.T


def _compute_spelling_weights(terms: list[str]) -> Float64Array:
    """Return, per pair of terms, the weight of one being the other's prefix ("scan", "scanner") or another part."""
    table, texts = load_term_table(), np.array(terms, str)
    # A Chinese word is no stem, because its compounds differ in meaning: 安装费 is a fee, not an installation.
    is_stem = np.array(
        [len(term) >= _MIN_STEM_LENGTH if term.isascii() else len(term) == 1 for term in terms], np.bool_
    )
    is_stem &= table.classes[table.find_terms(terms)] == TermClass.TOPICAL
    offsets = np.where(is_stem | (texts[:, None] == texts), np.strings.find(texts[:, None], texts), -1)
    weights = np.select([offsets == 0, offsets > 0], [_PREFIX_WEIGHT, _SUBSTRING_WEIGHT])
    return np.maximum(weights, weights.T)


def _find_distinct_vectors(vectors: Float32Array) -> tuple[Int64Array, Int64Array]:
    """Return the index of the first occurrence of each vector, in order, and its count."""
    _, first_indices, counts = np.unique(vectors.sum(axis=1, dtype=float), return_index=True, return_counts=True)
    order = np.argsort(first_indices)
    return first_indices[order], counts[order]


def _link_points(points: Float32Array, sizes: Float32Array, min_similarity: float) -> Int64Array:
    similarities = _compute_similarities(points)
    parents = np.arange(len(points))
    kernels.link_clusters(similarities, sizes, min_similarity, np.empty_like(parents), parents)
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]


def _compute_centroids(points: Float32Array, labels: Int64Array, sizes: Float32Array, min_size: int) -> Float32Array:
    """Return the unit centroids of the largest clusters. A label of -1 is no cluster."""
    totals = np.bincount(labels + 1, sizes)[1:]
    largest = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals >= min_size), _MAX_PROTOTYPES)]
    sums = np.zeros((len(totals), points.shape[1]), np.float32)
    kernels.add_rows_by_label(points, labels, sizes, sums)
    return normalize_rows(sums[largest])
