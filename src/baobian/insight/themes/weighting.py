"""Adaptation of the term weights and of the sentiment priors to the reviews of one file."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from baobian.insight.themes.scoring import ScoredClauses, compute_polarity_probabilities
from baobian.insight.themes.terms import TermClass, load_term_table
from baobian.insight.themes.theme_set import COMPLAINT, PRAISE, SENTIMENTS, WeightedTerms, format_feature
from baobian.text.batch import TextBatch
from baobian.utils.array_types import BoolArray, Float32Array, Float64Array, Int32Array, Int64Array, IntegerArray
from baobian.utils.parallel import limit_blas_threads

_MAX_FACTORS = 300  # Per sentiment, for the most frequent terms.
_PRIOR_COUNT = 4
_PRIOR_WEIGHT, _MAX_PRIOR = 1.2, 3.0
_MIN_TOPIC_PRAISE_SHARE, _MIN_TOPIC_PRAISE_COUNT, _MAX_TOPIC_PRIOR = 0.1, 10, -2.5
_MIN_COMPOUND_COUNT, _MIN_COMPOUND_COHESION = 15, 0.5
_MIN_FAULT_NEGATED_SHARE = 0.25
_FAULT_LOG_ODDS, _TOPIC_LOG_ODDS = 3.0, -2.0
_PRIOR_CLAUSE_COUNT = 500  # In a file with far fewer clauses, no term counts as common.
_COMMON_SHARE = 0.015
_RECURRENCE_COUNTS, _MAX_RECURRENCE_FACTOR = (2, 30), 1.7
_LIFT_RANGE = 0.4, 1.5
_MIN_SUBJECT_COUNT, _MIN_SUBJECT_CUE_RATE, _MIN_SUBJECT_SHARE = 3, 0.03, 0.15
_SUBJECT_FACTOR, _MAX_SUBJECT_LIFT = 0.08, 2.0
_MIN_SYNONYM_SIMILARITY, _MIN_FORM_SIMILARITY = 0.85, 0.7
_INNER_WORD = re.compile(r"\b[a-z]+ (?=([A-Za-z][a-z]+))")
_MIN_PROPER_NOUN_COUNT, _MAX_SCANNED_CHARACTERS = 3, 300_000


def compute_complaint_priors(scored: ScoredClauses) -> Float32Array:
    """Return, per feature, the amount to add to the complaint log odds of a clause of this file that has it.

    It follows the feature's ratio of complaints to praise in the file, except in a word that the model lacks.
    A term that also occurs in much praise is a neutral topic here, so a complaint about it needs strong evidence.
    """
    complaint_counts, praise_counts = (_count_features(scored, index)[1] for index in (COMPLAINT, PRAISE))
    ratios = (complaint_counts + _PRIOR_COUNT / 2) / (praise_counts + _PRIOR_COUNT / 2)
    priors: Float32Array = (_PRIOR_WEIGHT * np.log(ratios)).clip(-_MAX_PRIOR, _MAX_PRIOR).astype(np.float32)
    totals = np.bincount(scored.features, minlength=len(priors))
    is_topic = praise_counts >= _MIN_TOPIC_PRAISE_SHARE * totals + _MIN_TOPIC_PRAISE_COUNT
    is_topic[1::2] = False  # Negated.
    priors[is_topic] = priors[is_topic].clip(max=_MAX_TOPIC_PRIOR)
    _correct_compound_priors(scored, priors.reshape(-1, 2))
    return priors


def _correct_compound_priors(scored: ScoredClauses, priors: Float32Array) -> None:
    """Overwrite the `priors`, of shape (terms, is negated), of the characters of each unknown Chinese word.

    The model reads such a word by its characters, so 冻干 ("freeze-dried") seems a fault and 软便 ("soft stool") does
    not. In the file, a fault is often negated, and a neutral topic often occurs in praise.
    """
    table, terms = load_term_table(), scored.features // 2
    is_praise = np.repeat(scored.log_odds[:, PRAISE] > 0, np.diff(scored.offsets))
    for positions in _iter_compound_positions(scored):
        first, second = terms[positions[0] : positions[0] + 2]
        word = TextBatch([table.texts[first] + table.texts[second]])
        negative = compute_polarity_probabilities(word)[0, 0].clip(0.01, 0.99)
        log_odds, is_negated = np.log(negative / (1 - negative)), scored.features[positions] % 2 == 1
        if is_negated.mean() >= _MIN_FAULT_NEGATED_SHARE:
            priors[first, 0] = priors[second, 0] = max(_FAULT_LOG_ODDS - log_odds, 0)
            priors[first, 1] = -4 * _FAULT_LOG_ODDS - priors[second, 0]  # The second character is never negated.
        elif log_odds > 0 and (is_praise[positions] & ~is_negated).mean() >= _MIN_TOPIC_PRAISE_SHARE:
            priors[[first, second]] = _TOPIC_LOG_ODDS - log_odds


def _iter_compound_positions(scored: ScoredClauses) -> Iterator[Int64Array]:
    """Yield the positions in `scored.features` of each frequent pair of characters that seldom occur apart."""
    terms = (scored.features // 2).astype(np.int64)
    totals = np.bincount(terms)
    is_character = _find_characters(terms)
    is_pair = np.append(False, is_character) & np.append(is_character, False)  # By the second character's position.
    is_pair[scored.offsets] = False
    positions = np.flatnonzero(is_pair) - 1
    keys = terms[positions] * len(totals) + terms[positions + 1]
    pairs, counts = np.unique(keys, return_counts=True)
    cohesions = counts / totals[np.array(np.divmod(pairs, len(totals)))].max(axis=0)
    for pair in pairs[(counts >= _MIN_COMPOUND_COUNT) & (cohesions >= _MIN_COMPOUND_COHESION)]:
        yield positions[keys == pair]


def _find_characters(terms: IntegerArray) -> BoolArray:
    """Return a mask of the `terms` that are single Chinese characters with a vector."""
    table = load_term_table()
    present = np.flatnonzero(np.bincount(terms, minlength=len(table.weights)) * table.weights)
    is_character = np.zeros(len(table.weights), np.bool_)
    is_character[present] = [len(table.texts[term]) == 1 for term in present.tolist()]
    return is_character[terms]


def compute_term_factors(scored: ScoredClauses) -> dict[str, WeightedTerms]:
    """Compute `ThemeSet.term_factors`.

    A term weighs more if it recurs in clauses with the sentiment. It weighs less if it is common in the file, if it
    names the product, or if it occurs mostly in other clauses. In praise, a proper noun has no weight.
    """
    has_vector = np.repeat(load_term_table().weights > 0, 2)
    rarities, is_subject = _compute_rarities(scored)
    results = {}
    for index, sentiment in enumerate(SENTIMENTS):
        totals, counts = _count_features(scored, index)
        base_rate = max(float(counts.sum()), 1) / max(float(totals.sum()), 1)
        lifts = (counts + _PRIOR_COUNT * base_rate) / (totals + _PRIOR_COUNT) / base_rate
        # This also applies to praise, which is next. A word that occurs mostly in complaints is no product name.
        if index == COMPLAINT:
            rarities[is_subject & (lifts.reshape(-1, 2)[:, 0] < _MAX_SUBJECT_LIFT).repeat(2)] *= _SUBJECT_FACTOR
        recurrences = np.interp(counts, _RECURRENCE_COUNTS, (1, _MAX_RECURRENCE_FACTOR))
        factors = (rarities * recurrences * lifts.clip(*_LIFT_RANGE) ** 0.5).round(2)
        if index == PRAISE:  # A complaint about a name, such as "Android", is still informative.
            factors.reshape(-1, 2)[_find_proper_nouns(scored.clauses.strings)] = 0
        features = np.flatnonzero(has_vector & (totals > 1) & (abs(factors - 1) >= 0.1))
        features = features[np.argsort(-counts[features], kind="stable")[:_MAX_FACTORS]]
        results[sentiment] = {format_feature(feature): float(factors[feature]) for feature in features.tolist()}
    return results


def _find_proper_nouns(texts: list[str]) -> Int32Array:
    """Return the indices of the English terms that `texts` usually capitalize after a lower-case word."""
    counts = Counter(_INNER_WORD.findall("\n".join(texts)[:_MAX_SCANNED_CHARACTERS]))
    words = [
        word
        for word, count in counts.items()
        if word.istitle() and count >= max(_MIN_PROPER_NOUN_COUNT, 2 * counts[word.lower()])
    ]
    terms = load_term_table().find_terms(words)
    return terms[terms >= 0]


def _count_features(scored: ScoredClauses, sentiment_index: int) -> tuple[Int64Array, Float64Array]:
    """Return each feature's count, and its expected count in clauses with the sentiment."""
    odds = np.exp(scored.log_odds[:, sentiment_index])
    size, probabilities = (
        2 * len(load_term_table().weights),
        np.repeat(odds / (1 + odds), np.diff(scored.offsets)),
    )
    return np.bincount(scored.features, minlength=size), np.bincount(scored.features, probabilities, size)


def _compute_rarities(scored: ScoredClauses) -> tuple[Float64Array, BoolArray]:
    """Return, per feature, a factor that falls as its synonyms become common, and whether it may name the product."""
    table = load_term_table()
    counts = np.bincount(scored.features, minlength=2 * len(table.weights)).reshape(-1, 2)
    totals = counts.sum(axis=1)
    terms = np.flatnonzero(totals * table.weights)
    frequent = terms[np.argsort(-totals[terms], kind="stable")[:_MAX_FACTORS]].astype(np.int32)
    vectors = table.get_vectors(frequent)
    with limit_blas_threads():
        similarities = vectors @ vectors.T
    counts[frequent] = (similarities >= _MIN_SYNONYM_SIMILARITY) @ counts[frequent]
    rarities = (1 + counts / (len(scored.log_odds) + _PRIOR_CLAUSE_COUNT) / _COMMON_SHARE) ** -0.5
    subjects = np.flatnonzero(_detect_subjects(scored, totals)[frequent])
    texts = [table.texts[term] for term in frequent]
    is_subject = np.zeros(len(totals), np.bool_)
    for index, text in enumerate(texts):  # Includes a subject's longer forms, such as "printers" and "猫咪".
        is_subject[frequent[index]] = any(
            texts[subject] in text and similarities[subject, index] >= _MIN_FORM_SIMILARITY for subject in subjects
        )
    return rarities.ravel(), is_subject.repeat(2)


def _detect_subjects(scored: ScoredClauses, totals: Int64Array) -> BoolArray:
    """Return a mask of the terms that name the product or its brand, as in "this printer" and "买格力"."""
    table, terms = load_term_table(), scored.features // 2
    follows_cue = np.append(False, table.is_subject_cue[terms])
    follows_cue[scored.offsets] = False
    # A name that the table lacks is a run of single characters, such as "猫粮".
    is_character = _find_characters(terms)
    follows_cue[1:-1] |= follows_cue[:-2] & is_character[:-1] & is_character[1:]
    counts = np.bincount(terms[follows_cue[:-1]], minlength=len(totals)) * (table.classes == TermClass.TOPICAL)
    min_count = max(_MIN_SUBJECT_COUNT, _MIN_SUBJECT_SHARE * counts.max())
    return (counts >= min_count) & (counts >= _MIN_SUBJECT_CUE_RATE * totals)
