"""The sentiment of clauses, and their vectors: weighted sums of static term vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from baobian.insight.themes import kernels
from baobian.insight.themes.scoring import ScoredClauses
from baobian.insight.themes.terms import load_term_table
from baobian.insight.themes.theme_set import COMPLAINT, PRAISE, ThemeSet
from baobian.methods.gru_kernels import LOCKSTEP_SIZE, allocate_affine_weights
from baobian.utils.array_types import Float32Array, Float64Array, Int64Array
from baobian.utils.simd import allocate_aligned_zeros

MIN_SIMILARITY = 0.69  # Of a clause to a prototype of its theme.
NO_SENTIMENT = -1
MIN_COMPLAINT_LOG_ODDS = 0.2  # Of a clause that is a complaint without a theme.
_MIN_CANDIDATE_LOG_ODDS, _MIN_PRAISE_LOG_ODDS = -2.0, 2.0


@dataclass(frozen=True)
class WeightedClauses:
    """Clauses with a sentiment and weighted terms.

    Attributes:
        scored: The clauses.
        sentiments: Per clause, an index into `SENTIMENTS`, or `NO_SENTIMENT`. Complaints include uncertain
            candidates, which count only if they reach the threshold of a matching theme.
        complaint_log_odds: Per clause, the log odds of a complaint, including the file's priors.
        weights: The weight of each element of `scored.features`, for its clause's sentiment.
    """

    scored: ScoredClauses
    sentiments: Int64Array
    complaint_log_odds: Float64Array
    weights: Float32Array

    @classmethod
    def from_scored(cls, scored: ScoredClauses, theme_set: ThemeSet) -> Self:
        """Apply the priors and the term weights of `theme_set` to `scored`."""
        complaint_weights, praise_weights = theme_set.feature_weights[:, scored.features]
        clause_priors = np.zeros(len(scored.log_odds))
        if theme_set.complaint_priors is not None:
            priors = theme_set.complaint_priors[scored.features]
            totals, weight_totals = (
                np.add.reduceat(values, scored.offsets[:-1])
                for values in (priors * complaint_weights, complaint_weights)
            )
            clause_priors = totals / (weight_totals + 0.1)
        complaint_log_odds = scored.log_odds[:, COMPLAINT] + clause_priors
        conditions = (
            complaint_log_odds >= MIN_COMPLAINT_LOG_ODDS,
            scored.log_odds[:, PRAISE] >= _MIN_PRAISE_LOG_ODDS,
            complaint_log_odds >= _MIN_CANDIDATE_LOG_ODDS,
        )
        sentiments = np.select(conditions, (COMPLAINT, PRAISE, COMPLAINT), NO_SENTIMENT)
        is_praise = np.repeat(sentiments == PRAISE, np.diff(scored.offsets))
        return cls(scored, sentiments, complaint_log_odds, np.where(is_praise, praise_weights, complaint_weights))

    def select_clauses(self, sentiment_index: int) -> Int64Array:
        """Return the indices of the clauses that have a sentiment and at least one term with a weight."""
        has_weight = np.logical_or.reduceat(self.weights > 0, self.scored.offsets[:-1])
        return np.flatnonzero(has_weight & (self.sentiments == sentiment_index))

    def compute_vectors(self, clause_indices: Int64Array) -> Float32Array:
        """Return the vector of each clause. Its length is near 1 if the clause has a specific term."""
        table, scored = load_term_table(), self.scored
        vectors = np.zeros((len(clause_indices), table.codes.shape[1]), np.float32)
        kernels.fill_clause_vectors(
            scored.features, scored.offsets, self.weights, clause_indices, table.codes, table.scales, vectors
        )
        return vectors


def find_nearest_prototypes(vectors: Float32Array, prototypes: Float32Array) -> tuple[Int64Array, Float32Array]:
    """Return each vector's most similar prototype, or -1 if none exceeds `MIN_SIMILARITY`, and the similarity."""
    nearest, similarities = np.full(len(vectors), -1), np.full(len(vectors), MIN_SIMILARITY, np.float32)
    layer = allocate_affine_weights(vectors.shape[1] + 1, len(prototypes))
    layer[:-1, : len(prototypes)] = prototypes.T
    inputs, products = (allocate_aligned_zeros(LOCKSTEP_SIZE, size) for size in (vectors.shape[1], layer.shape[1]))
    kernels.fill_nearest_prototypes(vectors, layer, inputs, products, nearest, similarities)
    return nearest, similarities
