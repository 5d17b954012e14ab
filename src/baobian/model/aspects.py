"""Aspect-level sentiment: classifies the clauses of a review that mention each aspect."""

from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple, Protocol

import numpy as np

from baobian.model.packs import AspectPack
from baobian.tables.polarity import POLARITIES, infer_polarities
from baobian.text.batch import TextBatch
from baobian.text.clauses import Clauses, find_clauses
from baobian.text.placeholders import is_placeholder
from baobian.utils.array_types import Float64Array, Int64Array
from baobian.utils.settings import SettingValue

# An aspect's probabilities are multiplied by (review's probabilities + _MIN_PROBABILITY) ** exponent.
# Next to a contrast word, a clause is expected to differ from the rest of its review.
_REVIEW_EXPONENT, _CONTRASTED_REVIEW_EXPONENT, _MIN_PROBABILITY = 0.7, 0.3, 1e-4


class ProbabilisticClassifier(Protocol):
    """The part of a model that aspect prediction uses."""

    @property
    def labels(self) -> list[SettingValue]:
        """The class labels, in column order."""

    def compute_probabilities(self, texts: TextBatch) -> Float64Array:
        """Return calibrated probabilities of shape (texts, classes)."""


class Mention(NamedTuple):
    """The sentiment of one review towards one aspect.

    Attributes:
        sentiment: The predicted label.
        confidence: The probability of `sentiment`.
        clause: Of the clauses that mention the aspect, the one with the highest probability of `sentiment`.
        start: Offset of `clause` in the review.
        end: End offset, such that `clause == text[start:end]`.
    """

    sentiment: SettingValue
    confidence: float
    clause: str
    start: int
    end: int


class AspectPredictions:
    """One prediction per mentioned (text, aspect) pair, ordered by text and then by the pack's aspects.

    Args:
        classifier: Classifies the clauses.
        pack: The aspects and their terms.
        strings: The reviews.
    """

    def __init__(self, classifier: ProbabilisticClassifier, pack: AspectPack, strings: list[str]) -> None:
        self._classifier, self._pack = classifier, pack
        self._clauses = find_clauses(strings, pack.lexicon)
        self._clause_indices, pair_keys = _group_clauses(self._clauses, len(pack.names))
        # Prediction i uses the clauses `_clause_indices[_offsets[i]:_offsets[i + 1]]`.
        self._offsets = np.append(np.flatnonzero(np.diff(pair_keys, prepend=-1)), len(pair_keys))
        self._rows, self._aspect_indices = np.divmod(pair_keys[self._offsets[:-1]], len(pack.names))
        aspect_texts = self._clauses.join_groups(self._clause_indices, self._offsets)
        self._probabilities = self._compute_probabilities(aspect_texts)
        self._blend_review_probabilities(aspect_texts.get_tokens().lengths)
        # Use argmax: the model's decision offsets were fitted to the class distribution of whole reviews.
        self._predicted_classes = self._probabilities.argmax(axis=1)
        self._labels = np.array(classifier.labels, object)[self._predicted_classes].tolist()

    def get_sentiments(self) -> list[dict[str, SettingValue]]:
        """Return, for each text, the label of each aspect that it mentions."""
        return self._group_by_text(self._labels)

    def get_mentions(self) -> list[dict[str, Mention]]:
        """Return, for each text, a `Mention` of each aspect that it mentions."""
        clause_indices = self._select_supporting_clauses()
        confidences = self._probabilities.max(axis=1).tolist()
        starts, ends = self._clauses.spans[clause_indices].T.tolist()
        clauses = self._clauses.get_strings(clause_indices)
        fields = zip(self._labels, confidences, clauses, starts, ends, strict=True)
        # Equivalent to `Mention._make`, without a Python-level call per item.
        return self._group_by_text(map(tuple.__new__, repeat(Mention), fields))

    def _compute_probabilities(self, texts: TextBatch) -> Float64Array:
        probabilities = self._classifier.compute_probabilities(texts)
        return redistribute_neutral_probability(probabilities, infer_polarities(self._classifier.labels))

    def _blend_review_probabilities(self, token_counts: Int64Array) -> None:
        """Multiply by the whole review's probabilities, only where they could change the predicted class."""
        second, first = np.sort(self._probabilities, axis=1)[:, -2:].T
        # One additional token is usually the final full stop.
        has_other_tokens = self._clauses.tokens.lengths[self._rows] > token_counts + 1
        is_contrasted = np.logical_or.reduceat(self._clauses.is_contrasted[self._clause_indices], self._offsets[:-1])
        exponents = np.where(is_contrasted, _CONTRASTED_REVIEW_EXPONENT, _REVIEW_EXPONENT)
        indices = np.flatnonzero(has_other_tokens & (first * _MIN_PROBABILITY**exponents < second))
        if len(indices):
            rows, inverse = np.unique(self._rows[indices], return_inverse=True)
            reviews = TextBatch(self._clauses.strings).take_rows(rows)
            factors = (self._compute_probabilities(reviews)[inverse] + _MIN_PROBABILITY) ** exponents[indices, None]
            products = self._probabilities[indices] * factors
            self._probabilities[indices] = products / products.sum(axis=1, keepdims=True)

    def _select_supporting_clauses(self) -> Int64Array:
        """Return, per prediction, the index of the clause that alone gives its class the highest probability."""
        clause_counts = np.diff(self._offsets)
        prediction_indices = np.repeat(np.arange(len(clause_counts)), clause_counts)
        candidates = np.flatnonzero(clause_counts[prediction_indices] > 1)
        support = np.zeros(len(prediction_indices))
        if len(candidates):
            offsets = np.arange(len(candidates) + 1)
            clauses = self._clauses.join_groups(self._clause_indices[candidates], offsets)
            classes = self._predicted_classes[prediction_indices[candidates]]
            support[candidates] = self._compute_probabilities(clauses)[offsets[:-1], classes]
        return self._clause_indices[np.lexsort((-support, prediction_indices))[self._offsets[:-1]]]

    def _group_by_text[T](self, values: Iterable[T]) -> list[dict[str, T]]:
        results: list[dict[str, T]] = [{} for _ in self._clauses.strings]
        names = np.array(self._pack.names, object)[self._aspect_indices].tolist()
        for row, name, value in zip(self._rows.tolist(), names, values, strict=True):
            results[row][name] = value
        return results


def redistribute_neutral_probability(probabilities: Float64Array, polarities: list[str | None]) -> Float64Array:
    """Move probability from the neutral classes to the dominant polarity.

    Three-star reviews usually contain one complaint, so a model trained on ratings classifies "too noisy" as
    neutral, although it is negative for the aspect. The ratio of negative to positive probability reveals
    this. The fraction moved is `((positive - negative) / (positive + negative)) ** 2`.

    Args:
        probabilities: Array of shape (texts, classes).
        polarities: The polarity of each class, or None where it has none.

    Returns:
        The adjusted probabilities, or `probabilities` itself if one of the three polarities has no class.
    """
    masks = [np.array(polarities, object) == polarity for polarity in POLARITIES]
    if not all(mask.any() for mask in masks):
        return probabilities
    is_negative, is_neutral, is_positive = masks
    columns = probabilities.T + 1e-300
    negative, neutral, positive = (columns[mask].sum(axis=0) for mask in masks)
    fraction = ((positive - negative) / (positive + negative)) ** 2
    columns[is_neutral] *= 1 - fraction
    columns[is_negative] *= 1 + (negative > positive) * fraction * neutral / negative
    columns[is_positive] *= 1 + (positive > negative) * fraction * neutral / positive
    return columns.T


def _group_clauses(clauses: Clauses, aspect_count: int) -> tuple[Int64Array, Int64Array]:
    """Return one clause index per (clause, aspect) and its key `row * aspect_count + aspect`, sorted by key."""
    in_placeholder = is_placeholder(clauses.tokens.compute_fingerprints())[clauses.rows]
    topic_masks = np.where(in_placeholder, 0, clauses.topics)
    aspect_indices, clause_indices = np.nonzero(topic_masks & (1 << np.arange(aspect_count))[:, None])
    pair_keys = clauses.rows[clause_indices] * aspect_count + aspect_indices
    order = np.argsort(pair_keys, kind="stable")
    return clause_indices[order], pair_keys[order]
