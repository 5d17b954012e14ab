"""Discovery of themes in a sample of reviews."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from baobian.insight.themes.clustering import cluster_clauses, group_prototypes
from baobian.insight.themes.embedding import WeightedClauses, find_nearest_prototypes
from baobian.insight.themes.naming import rank_names, select_examples
from baobian.insight.themes.sampling import Reviews, convert_to_batch
from baobian.insight.themes.scoring import score_clauses
from baobian.insight.themes.terms import load_term_table
from baobian.insight.themes.theme_set import (
    COMPLAINT,
    SENTIMENTS,
    Theme,
    ThemeSet,
    WeightedTerms,
    embed_prototypes,
    normalize_rows,
)
from baobian.insight.themes.weighting import compute_complaint_priors, compute_term_factors
from baobian.utils.array_types import Float64Array, Int64Array

MAX_THEMES = 30  # Per sentiment.
_SMALL_SAMPLE_SIZE = 120  # In a smaller sample, a single clause can be a prototype.
_MAX_CLAUSES = 30_000  # Per sentiment.
_MAX_PROTOTYPE_TERMS, _MIN_TERM_WEIGHT = 10, 0.08
_MEAN_LOG_ODDS_RANGE, _THRESHOLD_RANGE = (-0.1, 1.9), (1.2, -1.3)
_PRIOR_CANDIDATE_COUNT = 2
_MAX_KNOWN_SHARE = 0.4  # A cluster is not new if more of its clauses than this have a known theme.


def discover_themes(reviews: Reviews, known: ThemeSet | None = None) -> ThemeSet:
    """Group negative clauses into complaints, and positive clauses into strengths.

    Args:
        reviews: The result of `ReviewSampler.get_sample`, or a list of strings of at most that size.
        known: Themes to keep as they are. Any other theme that is found has `is_new` set.

    Returns:
        The complaints and then the strengths. Known themes come first in each, and then the largest.
    """
    scored = score_clauses(convert_to_batch(reviews))
    theme_set = replace(known or ThemeSet(), complaint_priors=compute_complaint_priors(scored))
    if not theme_set.term_factors:
        theme_set = replace(theme_set, term_factors=compute_term_factors(scored))
    weighted = WeightedClauses.from_scored(scored, theme_set)
    names = {theme.name.casefold() for theme in (*theme_set.themes, *theme_set.dropped_themes)}
    themes: list[Theme] = []
    for index, sentiment in enumerate(SENTIMENTS):
        themes += [replace(theme, is_new=False) for theme in theme_set.themes if theme.sentiment == sentiment]
        for theme in _iter_new_themes(weighted, index, theme_set, names):
            themes.append(replace(theme, is_new=known is not None))
            names.add(theme.name.casefold())
    theme_set = replace(theme_set, themes=tuple(themes))
    return replace(theme_set, complaint_thresholds=_compute_complaint_thresholds(weighted, theme_set))


def _compute_complaint_thresholds(weighted: WeightedClauses, theme_set: ThemeSet) -> dict[str, float]:
    """Compute `ThemeSet.complaint_thresholds` from the clauses that match each complaint."""
    clause_indices = weighted.select_clauses(COMPLAINT)[:_MAX_CLAUSES]
    prototypes, prototype_themes = theme_set.prototypes[COMPLAINT]
    nearest, _ = find_nearest_prototypes(weighted.compute_vectors(clause_indices), prototypes)
    theme_indices = np.append(prototype_themes, -1)[nearest]
    return {
        theme.name: _compute_threshold(weighted.complaint_log_odds[clause_indices[theme_indices == index]])
        for index, theme in enumerate(theme_set.themes)
        if theme.sentiment == SENTIMENTS[COMPLAINT]
    }


def _compute_threshold(log_odds: Float64Array) -> float:
    """Return a theme's minimum complaint log odds, which fall as the mean `log_odds` of its candidates rise."""
    mean_log_odds = log_odds.sum() / (len(log_odds) + _PRIOR_CANDIDATE_COUNT)
    return float(np.interp(mean_log_odds, _MEAN_LOG_ODDS_RANGE, _THRESHOLD_RANGE))


def _iter_new_themes(
    weighted: WeightedClauses, sentiment_index: int, known: ThemeSet, used_names: set[str]
) -> Iterator[Theme]:
    """Yield the themes of one sentiment that `known` lacks, largest first."""
    clause_indices = weighted.select_clauses(sentiment_index)[:_MAX_CLAUSES]
    rows, vectors = weighted.scored.clauses.rows[clause_indices], weighted.compute_vectors(clause_indices)
    review_count = len(weighted.scored.clauses.strings)
    min_review_count = max(2, math.ceil(review_count**0.5 / 9))
    labels = cluster_clauses(vectors, max(2, min_review_count // 2) if review_count >= _SMALL_SAMPLE_SIZE else 1)
    prototypes = [
        _build_prototype(weighted, clause_indices[labels == label]) for label in np.unique(labels[labels >= 0])
    ]
    prototype_vectors = embed_prototypes(prototypes)
    nearest, similarities = find_nearest_prototypes(vectors, prototype_vectors)
    groups = group_prototypes(
        prototype_vectors, [next(iter(terms)) for terms in prototypes], vectors, nearest, review_count
    )
    labels = np.append(groups, -1)[nearest]
    if sentiment_index == COMPLAINT:
        log_odds = weighted.complaint_log_odds[clause_indices]
        thresholds = [_compute_threshold(log_odds[labels == label]) for label in np.unique(groups)]
        labels[log_odds < np.append(thresholds, 0)[labels]] = -1
    review_counts = np.array([len(np.unique(rows[labels == label])) for label in np.unique(groups)], np.int64)
    is_known = find_nearest_prototypes(vectors, known.prototypes[sentiment_index][0])[0] >= 0
    for label in np.argsort(-review_counts, kind="stable")[:MAX_THEMES]:
        members = np.flatnonzero(labels == label)
        if review_counts[label] < min_review_count or is_known[members].mean() > _MAX_KNOWN_SHARE:
            continue
        centroid = normalize_rows(vectors[members].sum(axis=0, keepdims=True))[0]
        names = rank_names(weighted, clause_indices[members], centroid, sentiment_index)
        if name := next((name for name in names if name.casefold() not in used_names), None):
            typical = members[np.argsort(-similarities[members], kind="stable")]
            yield Theme(
                name,
                SENTIMENTS[sentiment_index],
                tuple(prototypes[index] for index in np.flatnonzero(groups == label)),
                select_examples(weighted, clause_indices[typical]),
            )


def _build_prototype(weighted: WeightedClauses, clause_indices: Int64Array) -> WeightedTerms:
    """Return the terms that contribute most to the mean vector of the clauses."""
    positions, offsets = weighted.scored.get_positions(clause_indices)
    weights = weighted.weights[positions]
    weights /= np.repeat(np.sqrt(np.add.reduceat(weights**2, offsets[:-1])), np.diff(offsets))
    terms, inverse = np.unique(weighted.scored.features[positions] // 2, return_inverse=True)
    totals = np.bincount(inverse, weights)
    totals = (totals / totals.max()).round(2)
    texts = load_term_table().texts
    return {
        texts[terms[index]]: float(totals[index])
        for index in np.argsort(-totals, kind="stable")[:_MAX_PROTOTYPE_TERMS]
        if totals[index] >= _MIN_TERM_WEIGHT
    }
