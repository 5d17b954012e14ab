"""The clauses of a batch of reviews, with their terms and the evidence for their sentiment."""

from dataclasses import dataclass

import numpy as np

from baobian.insight.themes import kernels
from baobian.insight.themes.sampling import get_role_cells
from baobian.insight.themes.terms import load_term_table
from baobian.model.assessment import OK, compute_content_statuses
from baobian.model.model import load
from baobian.tables.polarity import POLARITIES
from baobian.tables.reviews import ReviewBatch, Role
from baobian.text.batch import TextBatch
from baobian.text.clauses import Clauses
from baobian.text.hashing import HASH_MULTIPLIER
from baobian.text.placeholders import is_placeholder
from baobian.text.splitting import split_clauses
from baobian.text.tokens import CHUNK_TOKENS, TokenBatch, lengths_to_offsets
from baobian.utils.array_types import BoolArray, Float64Array, Int32Array, Int64Array, IntegerArray
from baobian.utils.parallel import map_parallel, split_row_ranges

_POSITION_MULTIPLIERS = np.cumprod(np.full(64, HASH_MULTIPLIER))  # Of a polynomial hash of a clause's tokens.
_MAX_LOG_ODDS = 5.0
_CONTEXT_WEIGHT = 0.4
_ASIDE_LOG_ODDS, _LEADING_LOG_ODDS, _CONTRAST_LOG_ODDS, _RESERVATION_LOG_ODDS = 3.5, 2.5, 2.0, 1.5
_ROLE_LOG_ODDS = {Role.PROS: 2.5, Role.CONS: -2.0}  # Of positive against negative.


@dataclass(frozen=True)
class ScoredClauses:
    """Clauses with their terms and log odds.

    Attributes:
        clauses: The clauses' rows and spans.
        features: The concatenated terms of the clauses, each as `2 * term index + is negated`.
        offsets: Clause `i` has the features from `offsets[i]` to `offsets[i + 1]`.
        log_odds: Per clause, the log odds that it is a complaint, and that it is praise, in its review.
    """

    clauses: Clauses
    features: Int32Array
    offsets: Int64Array
    log_odds: Float64Array

    def get_positions(self, clause_indices: Int64Array) -> tuple[Int64Array, Int64Array]:
        """Return the concatenated indices into `features` of the clauses, and each clause's offset into them."""
        starts = self.offsets[clause_indices]
        lengths = self.offsets[clause_indices + 1] - starts
        offsets = lengths_to_offsets(lengths)
        return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets


def score_clauses(batch: ReviewBatch, rows: slice = slice(None)) -> ScoredClauses:
    """Split reviews into clauses, and score each in the context of its review.

    Args:
        batch: The reviews.
        rows: The rows of `batch` to process. Row indices in the result are relative to their start.

    Returns:
        The clauses. Those of a placeholder or a missing value have log odds of minus infinity.
    """
    table, clauses = load_term_table(), split_clauses(batch.full_texts[rows])
    indices = np.arange(len(clauses.rows))
    tokens = clauses.join_groups(indices, np.arange(len(indices) + 1)).get_tokens()
    probabilities = _compute_clause_probabilities(clauses, tokens)
    features, offsets, _ = table.vocabulary.encode_longest_matches(tokens)
    is_aside = np.logical_or.reduceat(table.is_aside_cue[features], offsets[:-1])
    has_reservation = np.logical_or.reduceat(table.is_reservation_cue[features], offsets[:-1])
    kernels.convert_terms_to_features(features, offsets, table.classes)
    role_log_odds = _get_role_log_odds(batch, rows, clauses)
    log_odds = _compute_log_odds(probabilities, clauses, role_log_odds, is_aside, has_reservation)
    is_review = compute_content_statuses(TextBatch.from_tokens(clauses.tokens, lambda: clauses.strings)) == OK
    log_odds[~is_review[clauses.rows] | is_placeholder(tokens.compute_fingerprints())] = -np.inf
    return ScoredClauses(clauses, features, offsets, log_odds)


def compute_polarity_probabilities(texts: TextBatch) -> Float64Array:
    """Return the bundled model's probabilities, with columns in the order of `POLARITIES`."""
    model = load()
    return model.compute_probabilities(texts)[:, [model.labels.index(polarity) for polarity in POLARITIES]]


def _compute_clause_probabilities(clauses: Clauses, tokens: TokenBatch) -> Float64Array:
    """Score each distinct clause once, in parallel chunks. About a fifth of the clauses are duplicates."""
    positions = np.arange(len(tokens.ids)) - np.repeat(tokens.offsets[:-1], tokens.lengths)
    keys = np.add.reduceat(tokens.ids * _POSITION_MULTIPLIERS.take(positions, mode="wrap"), tokens.offsets[:-1])
    _, indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    texts = _ClauseTexts(clauses, tokens)
    chunks = split_row_ranges(lengths_to_offsets(tokens.lengths[indices]), CHUNK_TOKENS)
    results = map_parallel(lambda chunk: compute_polarity_probabilities(texts.take_rows(indices[chunk])), chunks)
    return np.concatenate(results)[inverse]


class _ClauseTexts(TextBatch):
    """Tokenized clauses. The model reads the strings of only a few, which are sliced on demand."""

    def __init__(self, clauses: Clauses, tokens: TokenBatch) -> None:
        super().__init__([])
        self._clauses, self._tokens_by_type = clauses, {"characters": tokens}
        self._strings = lambda: clauses.get_strings(np.arange(len(tokens)))

    def _take_strings(self, rows: IntegerArray) -> list[str]:
        return self._clauses.get_strings(rows.astype(np.int64))


def _compute_log_odds(
    probabilities: Float64Array,
    clauses: Clauses,
    role_log_odds: Float64Array,
    is_aside: BoolArray,
    has_reservation: BoolArray,
) -> Float64Array:
    rows = clauses.rows
    negative, neutral, positive = probabilities.T + 1e-9
    polarities = np.log(positive / negative).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    totals = np.bincount(rows, polarities * (1 - neutral)) / np.sqrt(np.bincount(rows).clip(1))
    review_log_odds = totals.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)[rows]
    context = np.where(role_log_odds, role_log_odds, _CONTEXT_WEIGHT * review_log_odds)
    # In a column of pros or cons, a neutral clause such as "the garden" has the column's sentiment.
    negative, positive = negative + neutral * (role_log_odds < 0), positive + neutral * (role_log_odds > 0)
    neutral = neutral * (role_log_odds == 0)
    # In a positive review, a complaint tends to be next to "but" or to have a word such as "slightly". One
    # that precedes all praise tends to be the reason for the purchase, as in "My phone broke, so I bought this".
    praise_counts = lengths_to_offsets(positive > 0.5)
    is_leading = (praise_counts[1:] == praise_counts[np.searchsorted(rows, rows)]) & ~clauses.is_contrasted
    bonuses = np.where(clauses.is_contrasted, _CONTRAST_LOG_ODDS, _RESERVATION_LOG_ODDS * has_reservation)
    shifts = bonuses * (negative > positive) - _LEADING_LOG_ODDS * is_leading
    shifts = np.where(is_aside, np.minimum(shifts, 0) - _ASIDE_LOG_ODDS, shifts) * (context > 0)
    complaint = np.log(negative / (neutral + positive)) - context + shifts
    return np.column_stack([complaint, np.log(positive / (neutral + negative)) + context])


def _get_role_log_odds(batch: ReviewBatch, rows: slice, clauses: Clauses) -> Float64Array:
    """Return, per clause, the evidence of being in a column of pros or of cons, or else 0."""
    log_odds = np.zeros(len(clauses.rows))
    for role, find in ((Role.PROS, str.find), (Role.CONS, str.rfind)):
        cells = get_role_cells(batch, role)[rows]
        if any(cells):
            starts = np.array(list(map(find, clauses.strings, cells, strict=True)))
            ends = np.where(starts < 0, 0, starts + np.array(list(map(len, cells))))
            offsets = clauses.spans[:, 0]
            is_inside = (starts[clauses.rows] <= offsets) & (offsets < ends[clauses.rows])
            log_odds[is_inside] = _ROLE_LOG_ODDS[role]
    return log_odds
