"""Compiled loops that embed, match and cluster clauses. No result depends on the batch or the thread count."""

import numpy as np

from baobian.insight.themes.terms import TermClass
from baobian.methods.gru_kernels import apply_affine
from baobian.utils.array_types import Float32Array, Int8Array, Int32Array, Int64Array
from baobian.utils.jit import compile_kernel

_NEGATION, _WEAK = int(TermClass.NEGATION), int(TermClass.WEAK)
_NEGATION_SCOPE = 4  # In terms.
# The squared length that is added before a vector is normalized. It keeps a clause with no specific term short.
_SHRINKAGE = 0.1


@compile_kernel
def convert_terms_to_features(terms: Int32Array, offsets: Int64Array, classes: Int8Array) -> None:
    """Replace each term index with twice its value, plus 1 if the term is negated in its clause."""
    for clause in range(len(offsets) - 1):
        scope_end, end = 0, offsets[clause + 1]
        for position in range(offsets[clause], end):
            term_class, is_negated = classes[terms[position]], False
            if term_class == _NEGATION:
                scope_end = position + 1 + _NEGATION_SCOPE
            elif term_class >= _WEAK:
                # A Chinese complement follows its verb: "用不了".
                precedes_negation = position + 1 < end and classes[terms[position + 1]] == _NEGATION
                is_negated = position < scope_end or (term_class == _WEAK and precedes_negation)
                scope_end = 0
            terms[position] = 2 * terms[position] + is_negated


@compile_kernel
def fill_clause_vectors(
    features: Int32Array,
    offsets: Int64Array,
    weights: Float32Array,
    clause_indices: Int64Array,
    codes: Int8Array,
    scales: Float32Array,
    vectors: Float32Array,
) -> None:
    """Add to the zeroed `vectors` the weighted term vectors of each clause, and scale them to at most unit length."""
    for index, clause in enumerate(clause_indices):
        vector = vectors[index]
        for position in range(offsets[clause], offsets[clause + 1]):
            if weights[position]:
                code = codes[features[position] >> 1]
                factor = weights[position] * scales[features[position] >> 1]
                for dimension in range(len(vector)):
                    vector[dimension] += factor * np.float32(code[dimension])
        squared_length = np.float32(_SHRINKAGE)
        for dimension in range(len(vector)):
            squared_length += vector[dimension] * vector[dimension]
        factor = np.float32(1) / np.sqrt(squared_length)
        for dimension in range(len(vector)):
            vector[dimension] *= factor


@compile_kernel
def fill_nearest_prototypes(
    vectors: Float32Array,
    layer: Float32Array,
    inputs: Float32Array,
    products: Float32Array,
    nearest: Int64Array,
    similarities: Float32Array,
) -> None:
    """Update `nearest` and `similarities` where a prototype's dot product with a vector exceeds the latter.

    Args:
        vectors: The clause vectors.
        layer: The prototypes, as the weights of `apply_affine`.
        inputs: Scratch array for a block of `vectors`.
        products: Scratch array for the block's dot products.
        nearest: The prototype index of each vector.
        similarities: The dot product of each vector with that prototype.
    """
    for start in range(0, len(vectors), len(inputs)):
        row_count = min(len(inputs), len(vectors) - start)
        for row in range(row_count):
            for dimension in range(vectors.shape[1]):
                inputs[row, dimension] = vectors[start + row, dimension]
        apply_affine(inputs, row_count, layer, products)
        for row in range(row_count):
            best_index, best_similarity = nearest[start + row], similarities[start + row]
            for index in range(products.shape[1]):
                if products[row, index] > best_similarity:
                    best_index, best_similarity = index, products[row, index]
            nearest[start + row], similarities[start + row] = best_index, best_similarity


@compile_kernel
def add_rows_by_label(points: Float32Array, labels: Int64Array, sizes: Float32Array, sums: Float32Array) -> None:
    """Add `sizes[i] * points[i]` to `sums[labels[i]]`, unless the label is -1."""
    for index in range(len(points)):
        if labels[index] >= 0:
            point, total = points[index], sums[labels[index]]
            for dimension in range(len(point)):
                total[dimension] += sizes[index] * point[dimension]


@compile_kernel
def link_clusters(
    similarities: Float32Array,
    sizes: Float32Array,
    min_similarity: float,
    chain: Int64Array,
    parents: Int64Array,
) -> None:
    """Cluster by average linkage with the nearest-neighbour chain. Unlike SciPy's, it takes weighted points.

    Args:
        similarities: A symmetric matrix, which is overwritten.
        sizes: The positive weight of each point, which is overwritten.
        min_similarity: Clusters with a lower average similarity stay apart.
        chain: Work space, with one element per point.
        parents: Initially each point's index. A point that is merged gets the index of a smaller one.
    """
    chain_length = first = 0
    while first < len(sizes):
        if chain_length == 0:
            if sizes[first] == 0:
                first += 1
                continue
            chain[0], chain_length = first, 1
        current = chain[chain_length - 1]
        previous = chain[chain_length - 2] if chain_length > 1 else -1
        row, nearest = similarities[current], previous
        best = row[previous] if previous >= 0 else np.float32(min_similarity)
        for other in range(len(sizes)):
            if row[other] > best and sizes[other] > 0 and other != current:
                nearest, best = other, row[other]
        if nearest < 0:
            sizes[current], chain_length = 0, 0  # The cluster is final.
        elif nearest != previous:
            chain[chain_length] = nearest
            chain_length += 1
        else:
            kept, merged = min(current, previous), max(current, previous)
            share = sizes[merged] / (sizes[kept] + sizes[merged])
            sizes[kept] += sizes[merged]
            sizes[merged], parents[merged] = 0, kept
            for other in range(len(sizes)):
                if sizes[other] > 0:
                    similarities[kept, other] += share * (similarities[merged, other] - similarities[kept, other])
                    similarities[other, kept] = similarities[kept, other]
            chain_length -= 2
