"""TF-IDF features, sparse or reduced by PCA."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix

from baobian.features.matrix import FeatureMatrix
from baobian.features.terms import TermSettings, extract_terms
from baobian.features.vocabulary import UNKNOWN_INDEX, Vocabulary
from baobian.text.batch import TextBatch
from baobian.text.tokens import CHUNK_TOKENS, TokenBatch
from baobian.utils.array_types import AnyArray, Float32Array
from baobian.utils.errors import BaobianError
from baobian.utils.parallel import limit_blas_threads, map_parallel, split_row_ranges
from baobian.utils.progress import ProgressCallback, ignore_progress
from baobian.utils.settings import declare_parameter
from baobian.utils.state import State

_DEFAULT_MAX_PCA_TERMS = 50_000  # The projection is dense: 100 MB at 500 components.


@dataclass(frozen=True)
class TfidfSettings(TermSettings):
    """The settings of `TfidfFeatureExtractor`."""

    sublinear: bool = declare_parameter(True, "use 1 + ln(count) instead of the count", search=(True, False))
    min_count: int = declare_parameter(1, "minimum number of occurrences of a term", low=1)
    max_terms: int = declare_parameter(0, "keep only the most frequent terms; 0 is all, or 50,000 with components")
    components: int = declare_parameter(0, "dimensions after PCA; 0 keeps the sparse matrix")


@dataclass(frozen=True)
class TfidfFeatureExtractor:
    """A fitted TF-IDF vectorizer. Rows are L2-normalized before the optional projection.

    Attributes:
        settings: The settings that it was fitted with.
        vocabulary: The terms, in descending order of frequency.
        idf: Per term, log2(number of texts / document frequency).
        projection: The PCA matrix of shape (terms + 1, components), whose last row subtracts the mean.
    """

    settings_type = TfidfSettings

    settings: TfidfSettings
    vocabulary: Vocabulary
    idf: Float32Array
    projection: Float32Array | None = None

    @property
    def feature_count(self) -> int:
        """The number of output columns."""
        return self.settings.components or len(self.vocabulary)

    @classmethod
    def fit(
        cls,
        texts: TextBatch,
        settings: TfidfSettings,
        seed: int = 0,
        progress: ProgressCallback = ignore_progress,
    ) -> tuple[Self, Any]:
        """Fit the vocabulary, the IDF weights and the projection.

        Args:
            texts: The training texts.
            settings: The term, weighting and PCA settings.
            seed: The random seed of PCA.
            progress: Unused; accepted for symmetry with `Doc2VecFeatureExtractor.fit`.

        Returns:
            The extractor and the vectors of `texts`.

        Raises:
            BaobianError: If no term occurs `min_count` times, or the data cannot support `components`.
        """
        terms = extract_terms(texts, settings)
        max_size = settings.max_terms or (_DEFAULT_MAX_PCA_TERMS if settings.components else None)
        vocabulary, _ = Vocabulary.from_ids(terms.ids, settings.min_count, max_size)
        vocabulary.check_not_empty()
        count_chunks = _count_terms(terms, vocabulary)
        document_frequencies = np.bincount(
            np.concatenate([chunk.columns for chunk in count_chunks]), minlength=len(vocabulary)
        )
        extractor = cls(settings, vocabulary, np.log2(len(texts) / document_frequencies).astype(np.float32))
        matrix = extractor._compute_tfidf(count_chunks)
        if settings.components:
            extractor = replace(extractor, projection=_fit_projection(matrix, settings.components, seed))
        return extractor, extractor._apply_projection(matrix)

    def transform(self, texts: TextBatch) -> Any:
        """Return the vectors of `texts`: a SciPy CSR matrix, or a dense array if `components` is set."""
        count_chunks = _count_terms(extract_terms(texts, self.settings), self.vocabulary)
        return self._apply_projection(self._compute_tfidf(count_chunks))

    def _compute_tfidf(self, count_chunks: list[FeatureMatrix]) -> Any:
        def weight_chunk(counts: FeatureMatrix) -> FeatureMatrix:
            frequencies = 1 + np.log(counts.values) if self.settings.sublinear else counts.values
            values = frequencies * self.idf[counts.columns]
            rows = np.repeat(np.arange(counts.row_count), np.diff(counts.offsets))
            norms = np.sqrt(np.bincount(rows, values * values, counts.row_count)).astype(np.float32)
            return counts._replace(values=values / np.maximum(norms, 1e-30)[rows])

        matrix = FeatureMatrix.concatenate(map_parallel(weight_chunk, count_chunks))
        return csr_matrix((matrix.values, matrix.columns, matrix.offsets), (matrix.row_count, matrix.column_count))

    def _apply_projection(self, matrix: Any) -> Any:
        return matrix if self.projection is None else matrix @ self.projection[:-1] + self.projection[-1]

    def get_state(self) -> State:
        """Return the values and arrays to save."""
        arrays: dict[str, AnyArray] = {"terms": self.vocabulary.ids, "idf": self.idf}
        if self.projection is not None:
            arrays["projection"] = self.projection
        return State(self.settings.as_dict(), arrays)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the result of `get_state`."""
        settings = TfidfSettings.from_mapping(state.values)
        term_ids = state.get_array("terms", np.uint64, None)
        projection = None
        if settings.components:
            projection = state.get_array("projection", np.float32, len(term_ids) + 1, settings.components)
        return cls(settings, Vocabulary(term_ids), state.get_array("idf", np.float32, len(term_ids)), projection)


def _count_terms(terms: TokenBatch, vocabulary: Vocabulary) -> list[FeatureMatrix]:
    """Return the count of each known term in each text, in chunks of rows."""

    def count_chunk(rows: slice) -> FeatureMatrix:
        chunk = terms.slice_rows(rows)
        indices = vocabulary.get_indices(chunk.ids)
        # Pack (row, term index) into one int64 key, so that a single sort counts the pairs.
        row_keys = np.arange(len(chunk) + 1, dtype=np.int64) << 32
        keys, counts = np.unique(
            (np.repeat(row_keys[:-1], chunk.lengths) + indices)[indices != UNKNOWN_INDEX], return_counts=True
        )
        offsets = np.searchsorted(keys, row_keys)
        return FeatureMatrix(offsets, keys.astype(np.int32), counts.astype(np.float32), len(vocabulary))

    return map_parallel(count_chunk, split_row_ranges(terms.offsets, CHUNK_TOKENS))


def _fit_projection(matrix: Any, components: int, seed: int) -> Float32Array:
    from sklearn.decomposition import PCA

    if components >= min(matrix.shape):
        raise BaobianError(
            f"{components} components are too many for {matrix.shape[0]:,} texts with {matrix.shape[1]:,} terms. "
            f"Set components to at most {min(matrix.shape) - 1:,}, or to 0 for sparse vectors."
        )
    if not (matrix[1:] != matrix[:-1]).nnz:
        raise BaobianError("The texts all have the same terms, so PCA has no variance to fit. Use different texts.")
    # ARPACK centres a sparse matrix implicitly. With one BLAS thread its rounding is reproducible.
    with limit_blas_threads():
        pca = PCA(components, svd_solver="arpack", random_state=seed).fit(matrix)
        return np.ascontiguousarray(np.vstack([pca.components_.T, -pca.components_ @ pca.mean_]), np.float32)
