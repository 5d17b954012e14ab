"""Selection of a theme's name and examples from its clauses."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from baobian.insight.themes.embedding import WeightedClauses
from baobian.insight.themes.scoring import compute_polarity_probabilities
from baobian.insight.themes.terms import TermClass, load_term_table
from baobian.insight.themes.theme_set import normalize_rows
from baobian.text.batch import TextBatch
from baobian.text.hashing import HASH_MULTIPLIER
from baobian.text.tokens import lengths_to_offsets, tokenize_with_spans
from baobian.utils.array_types import AnyArray, BoolArray, Float32Array, Float64Array, Int8Array, Int32Array, Int64Array

_MAX_CLAUSES = 150
_MAX_SCORED_PHRASES = 40
_MAX_NAME_TERMS, _MAX_NAME_TOKENS = 6, 10  # A token is an English word or a Chinese character.
# A term or a phrase is penalized if a smaller share of the theme's clauses has it.
_TYPICAL_TERM_SHARE, _TYPICAL_PHRASE_SHARE = 0.4, 0.05
_EXAMPLE_COUNT = 3
_PERSONAL_DATA = re.compile(r"\d{3}|\d[\s-]\d|@|http|www", re.IGNORECASE)
_END_CLASSES = (TermClass.VERDICT, TermClass.WEAK, TermClass.TOPICAL)
_START_CLASSES = (TermClass.NEGATION, TermClass.MODIFIER, *_END_CLASSES)
_AUXILIARIES = ("do", "does", "did", "will", "would", "can", "could")
_COMPLEMENTS = ("不了", "不到", "不上")  # These negations follow their verb.
_PARTICLES, _FAULT_NOUNS = ("up", "off", "out", "down"), ("problem", "problems", "issue", "issues", "问题")


@dataclass(frozen=True)
class _ClauseTerms:
    """The concatenated terms of a theme's clauses. Each array has one element per term."""

    features: Int32Array
    weights: Float32Array
    classes: Int8Array
    words: AnyArray  # "" for a symbol or an unknown word.
    is_chinese: BoolArray
    token_counts: Int64Array
    clause_indices: Int64Array
    clause_starts: Int64Array
    clause_ends: Int64Array

    @classmethod
    def from_clauses(cls, weighted: WeightedClauses, clause_indices: Int64Array) -> Self:
        table, (positions, offsets) = load_term_table(), weighted.scored.get_positions(clause_indices)
        features = weighted.scored.features[positions]
        classes = table.classes[features // 2]
        pairs = zip((features // 2).tolist(), classes.tolist(), strict=True)
        words = np.array([table.texts[term] if term_class else "" for term, term_class in pairs])
        is_chinese = words >= "\u3400"
        token_counts = np.where(is_chinese, np.strings.str_len(words), 1)
        per_clause = np.repeat([clause_indices, offsets[:-1], offsets[1:]], np.diff(offsets), axis=1)
        return cls(features, weighted.weights[positions], classes, words, is_chinese, token_counts, *per_clause)

    @cached_property
    def clause_count(self) -> int:
        return len(np.unique(self.clause_indices))

    @cached_property
    def is_fault_noun(self) -> BoolArray:
        return np.isin(self.words, _FAULT_NOUNS)

    def shift_mask(self, mask: BoolArray, distance: int) -> BoolArray:
        """Return the value of `mask` at `distance` terms after each term, or False outside its clause."""
        indices = np.arange(len(mask)) + distance
        return mask.take(indices, mode="clip") & (self.clause_starts <= indices) & (indices < self.clause_ends)

    def find_particles(self) -> BoolArray:
        """Return a mask of the terms that complete a phrasal verb."""
        is_last = np.arange(len(self.words)) == self.clause_ends - 1
        return np.isin(self.words, _PARTICLES) | (np.isin(self.words, ("in", "on")) & is_last)


def rank_names(
    weighted: WeightedClauses, clause_indices: Int64Array, centroid: Float32Array, sentiment_index: int
) -> list[str]:
    """Return phrases of a theme's clauses, best name first.

    A good name is similar to the whole theme, frequent in it and short, and has its sentiment by itself.

    Args:
        weighted: The clauses of the sample.
        clause_indices: The theme's clauses.
        centroid: Their unit mean vector.
        sentiment_index: The theme's index into `SENTIMENTS`.
    """
    terms = _ClauseTerms.from_clauses(weighted, clause_indices[:_MAX_CLAUSES])
    starts, ends = _find_phrases(terms)
    _, first_indices, phrase_indices, counts = np.unique(
        _hash_phrases(terms, starts, ends), return_index=True, return_inverse=True, return_counts=True
    )
    is_essential = (terms.weights > 0) | (terms.classes == TermClass.NEGATION)
    clause_totals = _sum_ranges(is_essential, terms.clause_starts[starts], terms.clause_ends[starts])
    complete_counts = np.bincount(phrase_indices, _sum_ranges(is_essential, starts, ends) == clause_totals)
    penalties = np.bincount(phrase_indices, _compute_form_penalties(terms, starts, ends)) / counts
    starts, ends = starts[first_indices], ends[first_indices]
    vectors = _sum_ranges(load_term_table().get_vectors(terms.features // 2) * terms.weights[:, None], starts, ends)
    scores = (normalize_rows(vectors) * centroid).sum(axis=1) + 0.08 * np.log(counts) + 0.06 * np.log1p(complete_counts)
    scores += _compute_marker_bonuses(terms, starts, ends) - _compute_rarity_penalties(terms, starts, ends) - penalties
    scores -= _compute_frequency_penalties(terms, starts, ends, counts)
    best = np.argsort(-scores, kind="stable")[:_MAX_SCORED_PHRASES]
    texts = _extract_texts(weighted, terms, starts[best], ends[best])
    scores = scores[best] + 0.25 * compute_polarity_probabilities(TextBatch(texts))[:, 2 * sentiment_index].clip(
        max=0.85
    )
    return [texts[index] for index in np.argsort(-scores, kind="stable") if texts[index]]


def select_examples(weighted: WeightedClauses, clause_indices: Int64Array) -> tuple[str, ...]:
    """Return the first few distinct clauses that contain no phone number or address."""
    clauses = weighted.scored.clauses.get_strings(clause_indices[:_MAX_CLAUSES])
    safe_clauses = dict.fromkeys(" ".join(text.split()) for text in clauses if not _PERSONAL_DATA.search(text))
    return tuple(safe_clauses)[:_EXAMPLE_COUNT]


def _sum_ranges(values: AnyArray, starts: Int64Array, ends: Int64Array) -> AnyArray:
    """Return the sum of `values[start:end]` for each of `starts` and `ends`."""
    totals = np.cumulative_sum(values, axis=0, include_initial=True)
    return totals[ends] - totals[starts]


def _find_phrases(terms: _ClauseTerms) -> tuple[Int64Array, Int64Array]:
    """Return the start and end indices of each sequence of terms that is well-formed as a name."""
    is_negation, is_not = terms.classes == TermClass.NEGATION, terms.words == "not"
    is_negated_auxiliary = np.isin(terms.words, _AUXILIARIES) & terms.shift_mask(is_not, 1)
    can_start = np.isin(terms.classes, _START_CLASSES) & ~terms.shift_mask(is_negated_auxiliary, -1)
    can_start &= ~np.isin(terms.words, _COMPLEMENTS)
    # Without its negation, a phrase would say the opposite.
    follows_negation = terms.shift_mask(is_negation, -1) | terms.shift_mask(is_negation, -2)
    starts = np.flatnonzero((can_start | is_negated_auxiliary) & ~follows_negation).repeat(_MAX_NAME_TERMS)
    ends = starts + np.arange(len(starts)) % _MAX_NAME_TERMS + 1
    starts, ends = (values[ends <= terms.clause_ends[starts]] for values in (starts, ends))
    can_end = np.where(
        terms.is_chinese & (np.arange(len(terms.words)) == terms.clause_ends - 1),
        ~np.isin(terms.classes, (TermClass.FUNCTION, TermClass.MODIFIER)),
        np.isin(terms.classes, _END_CLASSES) | terms.find_particles() | terms.is_fault_noun,
    )
    is_valid = (
        can_end[ends - 1]
        & (_sum_ranges(terms.words == "", starts, ends) == 0)
        & (_sum_ranges(terms.token_counts, starts, ends) <= _MAX_NAME_TOKENS)
        & (_sum_ranges(terms.weights > 0, starts, ends) > 0)
    )
    return starts[is_valid], ends[is_valid]


def _hash_phrases(terms: _ClauseTerms, starts: Int64Array, ends: Int64Array) -> AnyArray:
    keys, ids = np.zeros(len(starts), np.uint64), (terms.features // 2 + 1).astype(np.uint64)
    for offset in range(_MAX_NAME_TERMS):
        is_inside = starts + offset < ends
        keys[is_inside] = keys[is_inside] * HASH_MULTIPLIER + ids[starts[is_inside] + offset]
    return keys


def _compute_form_penalties(terms: _ClauseTerms, starts: Int64Array, ends: Int64Array) -> Float64Array:
    """Penalize a phrase that is a bare word, is wordy, or is cut from a longer one."""
    word_penalties = np.select([np.strings.str_len(terms.words) == 1, terms.is_chinese], [0.5, 0.15], 0.25)
    length_penalties = 0.02 * _sum_ranges(1 + (terms.classes == TermClass.FUNCTION), starts, ends)
    is_content = terms.classes >= TermClass.WEAK
    is_continuation = is_content | (terms.classes == TermClass.NEGATION)
    is_cut_at_end = np.where(
        terms.is_chinese[starts],
        _sum_ranges(is_continuation, ends, terms.clause_ends[starts]) > 0,
        terms.shift_mask(is_continuation, 1)[ends - 1],
    )
    is_cut_at_start = (is_content & terms.shift_mask(is_content, -1))[starts]
    lacks_particle = terms.shift_mask(terms.find_particles(), 1)[ends - 1]
    cut_penalties = 0.15 * is_cut_at_end + 0.1 * is_cut_at_start + 0.15 * lacks_particle
    is_bare = (ends - starts == 1) | ((ends - starts == 2) & (terms.classes[ends - 1] == TermClass.GENERIC))
    return np.where(is_bare & ~terms.is_fault_noun[ends - 1], word_penalties[starts], length_penalties) + cut_penalties


def _compute_rarity_penalties(terms: _ClauseTerms, starts: Int64Array, ends: Int64Array) -> Float64Array:
    """Penalize the words that few of the theme's clauses have, which describe one review and not the theme."""
    _, inverse, counts = np.unique(terms.features // 2, return_inverse=True, return_counts=True)
    typical_count = _TYPICAL_TERM_SHARE * terms.clause_count
    rarities = (1 - (counts[inverse] - 1) / typical_count).clip(0)
    costs = np.select([terms.classes >= TermClass.WEAK, terms.classes == TermClass.MODIFIER], [0.15, 0.02], 0.07)
    return _sum_ranges(rarities * costs * ~terms.is_fault_noun, starts, ends)


def _compute_frequency_penalties(
    terms: _ClauseTerms, starts: Int64Array, ends: Int64Array, counts: Int64Array
) -> Float64Array:
    """Penalize a phrase with low `counts`, most if it merely juxtaposes key words, as "bed mattress" does."""
    typical_count = _TYPICAL_PHRASE_SHARE * terms.clause_count
    shortfalls = (typical_count - counts + 1).clip(0) / max(typical_count, 1)
    is_content = terms.classes >= TermClass.WEAK
    has_compound = _sum_ranges(is_content & terms.shift_mask(is_content, -1), starts + 1, ends) > 0
    return shortfalls * np.select([has_compound, terms.is_fault_noun[ends - 1]], [0.3, 0.05], 0.15)


def _compute_marker_bonuses(terms: _ClauseTerms, starts: Int64Array, ends: Int64Array) -> Float64Array:
    """Favour the phrases that state an opinion. A negation counts only if the theme's clauses often have one."""
    negated_share = np.average(terms.features % 2, weights=terms.weights)
    has_negation = _sum_ranges(terms.classes == TermClass.NEGATION, starts, ends) > 0
    is_marker = np.isin(terms.classes, (TermClass.MODIFIER, TermClass.VERDICT)) | terms.is_fault_noun
    has_marker = _sum_ranges(is_marker, starts, ends) > 0
    return np.where(has_negation, np.clip(1.2 * (negated_share - 0.22), -0.1, 0.14), 0.08 * has_marker)


def _extract_texts(weighted: WeightedClauses, terms: _ClauseTerms, starts: Int64Array, ends: Int64Array) -> list[str]:
    """Return each phrase as its review spells it, or "" if its terms cannot be aligned with the tokens."""
    strings = weighted.scored.clauses.get_strings(terms.clause_indices[starts])
    tokens, spans = tokenize_with_spans(strings)
    bounds = lengths_to_offsets(terms.token_counts)
    clause_starts = bounds[terms.clause_starts[starts]]
    # The encoder collapses a repeated term.
    is_aligned = bounds[terms.clause_ends[starts]] - clause_starts == tokens.lengths
    first_tokens, end_tokens = (tokens.offsets[:-1] + bounds[indices] - clause_starts for indices in (starts, ends))
    return [
        " ".join(text[spans[first, 0] : spans[end - 1, 1]].split()) if is_valid else ""
        for text, first, end, is_valid in zip(strings, first_tokens, end_tokens, is_aligned, strict=True)
    ]
