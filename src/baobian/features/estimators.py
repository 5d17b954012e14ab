"""TF-IDF and doc2vec as scikit-learn transformers of raw texts."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from baobian.features.doc2vec import Doc2VecFeatureExtractor, Doc2VecSettings
from baobian.features.terms import recover_term_strings
from baobian.features.tfidf import TfidfFeatureExtractor, TfidfSettings
from baobian.text.batch import TextBatch
from baobian.text.validation import convert_to_strings
from baobian.utils.array_types import AnyArray
from baobian.utils.estimator import TextEstimator, flatten_single_column

_SEED_PARAMETERS = ("seed", "random_state")


class _TextTransformer(TransformerMixin, TextEstimator):
    extractor_: Any

    def transform(self, X: Any) -> Any:
        """Vectorize texts.

        Args:
            X: A list, a column, or a table with one column.

        Returns:
            A matrix with one row per text.
        """
        check_is_fitted(self)
        return self.extractor_.transform(_convert_to_batch(X))

    def get_feature_names_out(self, input_features: Any = None) -> AnyArray:
        """Return the output column names: the lowercase class name and an index. `input_features` is ignored."""
        check_is_fitted(self)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{index}" for index in range(self.extractor_.feature_count)], object)


class Tfidf(_TextTransformer):
    """TF-IDF vectors, as a SciPy CSR matrix or, with `components`, as a dense array after PCA.

    A fitted sparse `Tfidf` references its training texts until `get_feature_names_out` is first called. Its
    pickle contains the terms instead.

    Args:
        components: The number of dimensions after PCA. None or 0 gives the sparse matrix.
        tokens: The token unit for Chinese, "characters" or "words".
        letters_only: Whether to drop punctuation, emoji and numbers.
        ngrams: The maximum n-gram length.
        sublinear: Whether to use 1 + ln(count) instead of the count.
        min_count: The minimum number of occurrences of a term.
        max_terms: The maximum vocabulary size. 0 means no limit, or 50,000 with `components`.
        seed: The random seed of PCA.
        random_state: An integer or a `RandomState`. If set, it overrides `seed`.

    Examples:
        >>> Tfidf(ngrams=1).fit(["good value", "good value", "bad value"]).get_feature_names_out().tolist()
        ['value', 'good', 'bad']
    """

    def __init__(
        self,
        components: int | None = None,
        *,
        tokens: str = TfidfSettings.tokens,
        letters_only: bool = TfidfSettings.letters_only,
        ngrams: int = TfidfSettings.ngrams,
        sublinear: bool = TfidfSettings.sublinear,
        min_count: int = TfidfSettings.min_count,
        max_terms: int = TfidfSettings.max_terms,
        seed: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.components, self.tokens, self.letters_only, self.ngrams = (
            components,
            tokens,
            letters_only,
            ngrams,
        )
        self.sublinear, self.min_count, self.max_terms = sublinear, min_count, max_terms
        self.seed, self.random_state = seed, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to the texts `X` and return the transformer. `y` is ignored."""
        self._fit_extractor(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to the texts `X` and return their vectors. `y` is ignored."""
        return self._fit_extractor(X)

    def get_feature_names_out(self, input_features: Any = None) -> AnyArray:
        """Return the output column names.

        Args:
            input_features: Ignored.

        Returns:
            Each column's term in lowercase, as first written in the training texts. With `components`, the
            names are `tfidf0`, `tfidf1` and so on.
        """
        check_is_fitted(self)
        if self.extractor_.settings.components:
            return super().get_feature_names_out()
        self._recover_terms()
        return np.array(self._terms, object)

    def __getstate__(self) -> Any:
        self._recover_terms()
        return super().__getstate__()

    def _fit_extractor(self, X: Any) -> Any:
        texts, settings = (
            _convert_to_batch(X),
            TfidfSettings.from_mapping(self.get_params(), _SEED_PARAMETERS),
        )
        self.extractor_, vectors = TfidfFeatureExtractor.fit(texts, settings, self._resolve_seed())
        # Terms are hashes, and recovering their text takes longer than fitting, so it is deferred.
        self._terms: list[str] = []
        self._training_strings = None if settings.components else texts.strings
        if not settings.components and not hasattr(self, "_sklearn_output_config"):
            # Like `TfidfVectorizer`, ignore the global `transform_output`, which rejects sparse matrices.
            self.set_output(transform="default")
        return vectors

    def _recover_terms(self) -> None:
        if strings := getattr(self, "_training_strings", None):
            self._terms = recover_term_strings(TextBatch(strings), self.extractor_.settings, self.extractor_.vocabulary)
            self._training_strings = None


class Doc2Vec(_TextTransformer):
    """Paragraph vectors. The same seed gives the same model, and a text's vector does not depend on its batch.

    Args:
        mode: "dbow" for PV-DBOW or "dm" for PV-DM.
        dimensions: The vector dimension.
        epochs: The number of passes, in training and in inference.
        min_count: The minimum number of occurrences of a term.
        tokens: The token unit for Chinese, "characters" or "words".
        letters_only: Whether to drop punctuation, emoji and numbers.
        ngrams: The maximum n-gram length that PV-DBOW predicts.
        window: The maximum context size on each side, for PV-DM.
        negatives: The number of negative samples per prediction.
        subsample: The frequency above which terms are subsampled. 0 keeps all.
        vector_rate: The initial learning rate.
        shards: The number of partitions that train in parallel, a power of two.
        seed: The random seed.
        random_state: An integer or a `RandomState`. If set, it overrides `seed`.

    Examples:
        >>> Doc2Vec(dimensions=8, min_count=1).fit(["good value", "bad value"]).transform(["good"]).shape
        (1, 8)
    """

    def __init__(
        self,
        mode: str = Doc2VecSettings.mode,
        dimensions: int = Doc2VecSettings.dimensions,
        epochs: int = Doc2VecSettings.epochs,
        min_count: int = Doc2VecSettings.min_count,
        *,
        tokens: str = Doc2VecSettings.tokens,
        letters_only: bool = Doc2VecSettings.letters_only,
        ngrams: int = Doc2VecSettings.ngrams,
        window: int = Doc2VecSettings.window,
        negatives: int = Doc2VecSettings.negatives,
        subsample: float = Doc2VecSettings.subsample,
        vector_rate: float = Doc2VecSettings.vector_rate,
        shards: int = Doc2VecSettings.shards,
        seed: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.mode, self.dimensions, self.epochs, self.min_count = mode, dimensions, epochs, min_count
        self.tokens, self.letters_only, self.ngrams, self.window = tokens, letters_only, ngrams, window
        self.negatives, self.subsample, self.vector_rate, self.shards = (
            negatives,
            subsample,
            vector_rate,
            shards,
        )
        self.seed, self.random_state = seed, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the texts `X` and return the transformer. `y` is ignored."""
        settings = Doc2VecSettings.from_mapping(self.get_params(), _SEED_PARAMETERS)
        self.extractor_ = Doc2VecFeatureExtractor.train(_convert_to_batch(X), settings, self._resolve_seed())
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Train on the texts `X` and return their inferred vectors. `y` is ignored."""
        strings = _convert_to_batch(X).strings  # `X` may be an iterator, which can be read only once.
        return self.fit(strings).extractor_.transform(TextBatch(strings))


def _convert_to_batch(texts: Any) -> TextBatch:
    return TextBatch(convert_to_strings(flatten_single_column(texts)))
