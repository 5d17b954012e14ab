"""A set of themes, as it is discovered, saved and applied."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from baobian.insight.themes.terms import TermClass, load_term_table
from baobian.tables.polarity import NEGATIVE, POSITIVE
from baobian.text.tokens import tokenize_texts
from baobian.utils.array_types import Float32Array

SENTIMENTS = (NEGATIVE, POSITIVE)
COMPLAINT, PRAISE = range(2)  # Indices into SENTIMENTS.
type WeightedTerms = dict[str, float]

_NEGATED_PREFIX = "!"
_WEAK_FACTOR, _MIN_NEGATED_WEIGHT = 0.35, 0.9


@dataclass(frozen=True)
class Theme:
    """One complaint or strength.

    Attributes:
        name: A short phrase, taken from the reviews unless the user has changed it.
        sentiment: `negative` or `positive`.
        prototypes: One set of weighted terms per wording. A clause belongs to the theme if it is similar to one.
        examples: Typical clauses. They do not affect which rows have the theme.
        is_new: Whether a saved set was applied that lacks the theme.
    """

    name: str
    sentiment: str
    prototypes: tuple[WeightedTerms, ...]
    examples: tuple[str, ...] = ()
    is_new: bool = False


@dataclass(frozen=True)
class ThemeSet:
    """Themes, and the term weights that they were discovered with. It is immutable and thread-safe.

    Attributes:
        themes: The themes to assign, complaints first.
        dropped_themes: Themes that are neither assigned nor discovered again.
        term_factors: By sentiment, the factor of each term whose weight differs from the bundled one.
        complaint_priors: Per feature, the log odds of a complaint in the current file. They are not saved.
        complaint_thresholds: By theme name, the minimum complaint log odds of its clauses in the current file.
            They are not saved.
    """

    themes: tuple[Theme, ...] = ()
    dropped_themes: tuple[Theme, ...] = ()
    term_factors: dict[str, WeightedTerms] = field(default_factory=dict)
    complaint_priors: Float32Array | None = field(default=None, compare=False, repr=False)
    complaint_thresholds: dict[str, float] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def feature_weights(self) -> Float32Array:
        """The weight of each element of `ScoredClauses.features`, with one row per element of `SENTIMENTS`."""
        table = load_term_table()
        plain = table.weights * np.where(table.classes == TermClass.WEAK, _WEAK_FACTOR, 1)
        negated = np.maximum(table.weights, _MIN_NEGATED_WEIGHT) * (table.weights > 0)
        weights = np.tile(np.column_stack([plain, negated]), (len(SENTIMENTS), 1, 1)).astype(np.float32)
        for matrix, sentiment in zip(weights, SENTIMENTS, strict=True):
            factors = self.term_factors.get(sentiment, {})
            terms = table.find_terms([text.removeprefix(_NEGATED_PREFIX) for text in factors])
            columns = np.array([text.startswith(_NEGATED_PREFIX) for text in factors], np.int64)
            matrix[terms, columns] *= np.array(list(factors.values()), np.float32)
        return weights.reshape(len(SENTIMENTS), -1)

    @cached_property
    def prototypes(self) -> list[tuple[Float32Array, np.ndarray]]:
        """By sentiment index, the vector of each prototype and the index of its theme, or -1 if it is dropped."""
        indexed = [*enumerate(self.themes), *((-1, theme) for theme in self.dropped_themes)]
        results = []
        for sentiment in SENTIMENTS:
            pairs = [
                (terms, index) for index, theme in indexed if theme.sentiment == sentiment for terms in theme.prototypes
            ]
            vectors = embed_prototypes([terms for terms, _ in pairs])
            results.append((vectors, np.array([index for _, index in pairs], np.int64)))
        return results


def format_feature(feature: int) -> str:
    """Return the key of an element of `ScoredClauses.features` in `ThemeSet.term_factors`."""
    return _NEGATED_PREFIX * (feature % 2) + load_term_table().texts[feature // 2]


def embed_prototypes(prototypes: list[WeightedTerms]) -> Float32Array:
    """Return the unit vector of each prototype, or zeros if none of its terms has a vector."""
    table = load_term_table()
    vectors = np.zeros((len(prototypes), table.codes.shape[1]), np.float32)
    for vector, terms in zip(vectors, prototypes, strict=True):
        indices, offsets, _ = table.vocabulary.encode_longest_matches(tokenize_texts(list(terms)))
        weights = np.repeat(np.array(list(terms.values()), np.float32), np.diff(offsets))
        vector += (table.get_vectors(indices) * weights[:, None]).sum(axis=0)
    return normalize_rows(vectors)


def normalize_rows(vectors: Float32Array) -> Float32Array:
    """Scale each nonzero row to unit length."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
