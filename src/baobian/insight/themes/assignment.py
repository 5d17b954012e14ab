"""Assignment of a set of themes to reviews."""

from typing import NamedTuple

import numpy as np

from baobian.insight.themes.embedding import MIN_COMPLAINT_LOG_ODDS, WeightedClauses, find_nearest_prototypes
from baobian.insight.themes.sampling import Reviews, convert_to_batch
from baobian.insight.themes.scoring import score_clauses
from baobian.insight.themes.theme_set import COMPLAINT, PRAISE, ThemeSet
from baobian.tables.reviews import ReviewBatch
from baobian.text.tokens import CHUNK_CHARACTERS, compute_text_offsets
from baobian.utils.array_types import BoolArray, Float32Array, Int64Array
from baobian.utils.parallel import map_parallel, split_row_ranges


class ThemeMatches(NamedTuple):
    """The themes of a batch. The first five arrays have one element per (row, theme), sorted by both.

    Attributes:
        rows: Index of the review.
        theme_indices: Index into `ThemeSet.themes`.
        starts: Offset in the review of its most typical clause with the theme.
        ends: End offset of that clause.
        similarities: How typical of the theme that clause is, up to 1.
        has_complaint: Per review, whether it has a negative clause, with or without a theme.
        has_praise: Per review, whether it has a positive clause.
    """

    rows: Int64Array
    theme_indices: Int64Array
    starts: Int64Array
    ends: Int64Array
    similarities: Float32Array
    has_complaint: BoolArray
    has_praise: BoolArray


def assign_themes(reviews: Reviews, theme_set: ThemeSet) -> ThemeMatches:
    """Find the themes of each review. A review's result does not depend on the other reviews.

    Args:
        reviews: A list of strings, or a batch of joined review columns.
        theme_set: The themes to assign.

    Returns:
        The matches. A review may have any number of themes.
    """
    batch = convert_to_batch(reviews)
    chunks = split_row_ranges(compute_text_offsets(batch.full_texts), CHUNK_CHARACTERS)
    results = map_parallel(lambda rows: _assign_chunk(batch, rows, theme_set), chunks)
    return ThemeMatches(*map(np.concatenate, zip(*results, strict=True)))


def _assign_chunk(batch: ReviewBatch, rows: slice, theme_set: ThemeSet) -> ThemeMatches:
    scored = score_clauses(batch, rows)
    weighted, clauses = WeightedClauses.from_scored(scored, theme_set), scored.clauses
    theme_indices, similarities = np.full(len(clauses.rows), -1), np.zeros(len(clauses.rows), np.float32)
    for sentiment_index, (prototypes, prototype_themes) in enumerate(theme_set.prototypes):
        indices = weighted.select_clauses(sentiment_index)
        nearest, similarities[indices] = find_nearest_prototypes(weighted.compute_vectors(indices), prototypes)
        theme_indices[indices] = np.append(prototype_themes, -1)[nearest]
    names = [theme.name for theme in theme_set.themes] + [""]  # The last is for a theme index of -1.
    thresholds = np.array([theme_set.complaint_thresholds.get(name, MIN_COMPLAINT_LOG_ODDS) for name in names])
    is_complaint = (weighted.sentiments == COMPLAINT) & (weighted.complaint_log_odds >= thresholds[theme_indices])
    is_praise = weighted.sentiments == PRAISE
    has_sentiment = np.zeros((len(theme_set.prototypes), len(clauses.strings)), np.bool_)
    has_sentiment[COMPLAINT, clauses.rows[is_complaint]] = True
    has_sentiment[PRAISE, clauses.rows[is_praise]] = True
    matched = np.flatnonzero((theme_indices >= 0) & (is_complaint | is_praise))
    keys = clauses.rows[matched] * len(theme_set.themes) + theme_indices[matched]
    order = np.lexsort((-similarities[matched], keys))
    best = matched[order[np.diff(keys[order], prepend=-1) > 0]]
    starts, ends = clauses.spans[best].T
    return ThemeMatches(
        clauses.rows[best] + rows.start, theme_indices[best], starts, ends, similarities[best], *has_sentiment
    )
