"""Deterministic parallel doc2vec: the model does not depend on the thread count.

The texts are partitioned into shards, and the vocabulary into the same number of blocks. In each round, every
shard predicts only the terms of one block, and no two shards have the same block, so no two threads write the
same output vector. PV-DM's word vectors cannot be partitioned this way: each shard trains a copy, and the
copies are merged after every epoch.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from baobian.features import doc2vec_kernels as kernels
from baobian.features.doc2vec_kernels import NOISE_BITS, SIMD_WIDTH, Network, ScratchBuffers
from baobian.features.terms import TermSettings, extract_terms
from baobian.features.vocabulary import UNKNOWN_INDEX, Vocabulary
from baobian.text.batch import TextBatch
from baobian.text.tokens import TokenBatch, lengths_to_offsets
from baobian.utils.array_types import AnyArray, Float32Array, Int32Array, Int64Array, UInt64Array
from baobian.utils.errors import BaobianError
from baobian.utils.parallel import map_parallel, split_row_ranges
from baobian.utils.progress import ProgressCallback, ProgressEvent, ignore_progress
from baobian.utils.settings import SearchRange, declare_parameter, override_default, parse_seed
from baobian.utils.simd import allocate_aligned_zeros
from baobian.utils.state import State

_FINAL_LEARNING_RATE = 0.0001
_INITIALIZATION_SCALE = 3  # Relative to gensim's, with which a small training set converges slowly.
_NOISE_EXPONENT = 0.75
_INFERENCE_CHUNK_TERMS = 1 << 11


@dataclass(frozen=True)
class Doc2VecSettings(TermSettings):
    """The settings of `Doc2VecFeatureExtractor`."""

    ngrams: int = override_default(TermSettings, "ngrams", 1, description="maximum n-gram length that PV-DBOW predicts")
    mode: str = declare_parameter("dbow", "PV-DBOW or PV-DM", choices=("dbow", "dm"))
    dimensions: int = declare_parameter(
        100, "vector dimension", low=1, high=4096, search=SearchRange(50, 800, log=True)
    )
    epochs: int = declare_parameter(
        20,
        "passes over the texts, in training and inference",
        low=1,
        high=10_000,
        search=SearchRange(5, 60, log=True),
    )
    min_count: int = declare_parameter(2, "minimum number of occurrences of a term", low=1)
    window: int = declare_parameter(5, "maximum context size on each side, for PV-DM", low=1, high=100)
    negatives: int = declare_parameter(5, "negative samples per prediction", low=1, high=100)
    subsample: float = declare_parameter(1e-3, "frequency above which terms are subsampled; 0 keeps all", high=1)
    vector_rate: float = declare_parameter(
        0.025,
        "initial learning rate of the vectors; decays linearly",
        low=_FINAL_LEARNING_RATE,
        high=1,
        search=SearchRange(0.01, 0.2, log=True),
    )
    shards: int = declare_parameter(4, "partitions that train in parallel; a power of two", low=1, high=64)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shards.bit_count() != 1:
            raise BaobianError(f"shards must be a power of two, such as 4 or 8, not {self.shards}.")
        if self.mode == "dm":
            object.__setattr__(self, "ngrams", 1)  # A context window consists of single tokens.


@dataclass(frozen=True)
class Doc2VecFeatureExtractor:
    """A trained doc2vec model.

    Attributes:
        settings: The training and inference settings.
        seed: The random seed, which inference uses too.
        vocabulary: The terms, in descending order of frequency.
        term_counts: The number of occurrences of each term in the training texts.
        output_vectors: The output layer, padded to multiples of `shards` rows and `SIMD_WIDTH` columns.
        word_vectors: PV-DM's input vectors, padded likewise. It has no rows for PV-DBOW.
    """

    settings_type = Doc2VecSettings

    settings: Doc2VecSettings
    seed: int
    vocabulary: Vocabulary
    term_counts: Int64Array
    output_vectors: Float32Array
    word_vectors: Float32Array

    @property
    def feature_count(self) -> int:
        """The dimension of a document vector."""
        return self.settings.dimensions

    @classmethod
    def fit(
        cls,
        texts: TextBatch,
        settings: Doc2VecSettings,
        seed: int = 0,
        progress: ProgressCallback = ignore_progress,
    ) -> tuple[Self, Float32Array]:
        """Return the result of `train`, and the vectors that its `transform` infers for `texts`."""
        extractor = cls.train(texts, settings, seed, progress)
        return extractor, extractor.transform(texts)

    @classmethod
    def train(
        cls,
        texts: TextBatch,
        settings: Doc2VecSettings,
        seed: int = 0,
        progress: ProgressCallback = ignore_progress,
    ) -> Self:
        """Train a doc2vec model.

        Args:
            texts: The training texts.
            settings: The training settings.
            seed: The random seed.
            progress: Receives the mean loss after each epoch.

        Returns:
            The trained extractor.

        Raises:
            BaobianError: If no term occurs `min_count` times, or training diverges.
        """
        terms = extract_terms(texts, settings)
        vocabulary, term_counts = Vocabulary.from_ids(terms.ids, settings.min_count)
        vocabulary.check_not_empty()
        generator, dimensions = np.random.default_rng(seed), settings.dimensions
        output_vectors, word_vectors = _allocate_weights(len(vocabulary), settings)
        document_vectors = allocate_aligned_zeros(len(texts), output_vectors.shape[1])
        for vectors in (word_vectors, document_vectors):
            vectors[:, :dimensions] = (
                (generator.random((len(vectors), dimensions), np.float32) * 2 - 1) * _INITIALIZATION_SCALE / dimensions
            )
        extractor = cls(settings, seed, vocabulary, term_counts, output_vectors, word_vectors)
        extractor._run_epochs(*extractor._encode_terms(terms), document_vectors, generator, progress)
        return extractor

    def transform(self, texts: TextBatch) -> Float32Array:
        """Infer document vectors with the model's weights frozen.

        Args:
            texts: The texts to embed.

        Returns:
            An array of shape (texts, `feature_count`). A text without known terms has the zero vector.
        """
        indices, offsets = self._encode_terms(extract_terms(texts, self.settings))
        vectors = allocate_aligned_zeros(len(texts), self.output_vectors.shape[1])
        # Seed each text with a hash of its terms, so that its vector does not depend on the batch.
        fingerprints = TokenBatch(indices.astype(np.uint64) << np.uint64(2), offsets).compute_fingerprints()
        seeds = fingerprints + np.uint64(self.seed)
        rates = np.linspace(self.settings.vector_rate, _FINAL_LEARNING_RATE, self.settings.epochs + 1)[None, :-1].copy()
        network = self.network

        def infer_chunk(rows: slice) -> None:
            order = np.arange(rows.start, rows.stop, dtype=np.int64)
            buffers = self._allocate_buffers(offsets, order)
            kernels.update_document_vectors(
                network, indices, offsets, order, vectors, seeds[rows], rates, 0, 1, False, buffers
            )

        map_parallel(infer_chunk, split_row_ranges(offsets, _INFERENCE_CHUNK_TERMS))
        return np.ascontiguousarray(vectors[:, : self.feature_count])

    def _run_epochs(
        self,
        indices: Int32Array,
        offsets: Int64Array,
        vectors: Float32Array,
        generator: np.random.Generator,
        progress: ProgressCallback,
    ) -> None:
        """Train the weights and the document `vectors` in place."""
        shards, epochs, word_count = self.settings.shards, self.settings.epochs, len(self.word_vectors)
        word_copies = allocate_aligned_zeros(shards * word_count, self.word_vectors.shape[1])
        word_copies[:] = np.tile(self.word_vectors, (shards, 1))
        networks = [self.network._replace(word_vectors=copy) for copy in np.split(word_copies, shards)]
        # Average a word's updates over the shards in which it can occur. Their sum would overshoot.
        merge_weights = (1 / np.minimum(np.resize(self.term_counts, word_count), shards)).astype(np.float32)
        round_rates = np.linspace(self.settings.vector_rate, _FINAL_LEARNING_RATE, epochs * shards + 1)

        def train_shard(job: tuple[int, int, Int64Array, UInt64Array]) -> tuple[float, int]:
            round_index, shard, order, seeds = job
            rates = np.linspace(round_rates[round_index], round_rates[round_index + 1], len(order))[:, None].copy()
            block, buffers = (shard + round_index) % shards, self._allocate_buffers(offsets, order)
            return kernels.update_document_vectors(
                networks[shard], indices, offsets, order, vectors, seeds, rates, block, shards, True, buffers
            )

        for epoch in range(epochs):
            orders = np.array_split(generator.permutation(len(vectors)), shards)
            totals = np.zeros(2)  # The summed loss and the number of predictions.
            for round_index in range(epoch * shards, (epoch + 1) * shards):
                jobs = [
                    (round_index, shard, order, generator.integers(2**64, size=len(order), dtype=np.uint64))
                    for shard, order in enumerate(orders)
                ]
                totals += np.sum(map_parallel(train_shard, jobs), axis=0)
            if word_count:
                map_parallel(
                    lambda rows: kernels.merge_word_vectors(self.word_vectors, word_copies, merge_weights, *rows),
                    pairwise(np.linspace(0, word_count, shards + 1).astype(np.int64).tolist()),
                )
            if not np.isfinite(vectors).all() or np.abs(vectors).max() > 1e6:
                raise BaobianError("Training diverged. Lower vector_rate.")
            progress(ProgressEvent("doc2vec", epoch + 1, epochs, {"loss": float(totals[0] / max(totals[1], 1))}))

    def _encode_terms(self, terms: TokenBatch) -> tuple[Int32Array, Int64Array]:
        """Return the vocabulary indices of the known terms, and each text's offset into them."""
        indices = self.vocabulary.get_indices(terms.ids)
        is_known = indices != UNKNOWN_INDEX
        return indices[is_known], lengths_to_offsets(is_known)[terms.offsets]

    @cached_property
    def network(self) -> Network:
        """The weights and sampling tables that the kernels read."""
        counts, subsample = self.term_counts.astype(np.float64), self.settings.subsample or 1
        ratios = subsample * counts.sum() / counts
        keep_thresholds = (np.minimum(np.sqrt(ratios) + ratios, 1) * (2**32 - 1)).astype(np.uint32)
        # Terms are sorted by frequency, so the inverse CDF is smooth and a small table approximates it well.
        cdf = np.concatenate([[0], np.cumsum(counts**_NOISE_EXPONENT)])
        quantiles = np.interp(np.linspace(0, cdf[-1], (1 << NOISE_BITS) + 1), cdf, np.arange(len(cdf)))
        window = self.settings.window if self.settings.mode == "dm" else 0
        return Network(self.output_vectors, self.word_vectors, keep_thresholds, quantiles * (1 - 1e-12), window)

    def _allocate_buffers(self, offsets: Int64Array, order: Int64Array) -> ScratchBuffers:
        max_length = (offsets[order + 1] - offsets[order]).max(initial=0) + 1
        target_count = self.settings.negatives + 1
        # Padding the small arrays prevents false sharing between threads.
        return ScratchBuffers(
            hidden=allocate_aligned_zeros(1, self.output_vectors.shape[1]),
            targets=np.empty(2 * target_count + 64, np.int32)[32:-32].reshape(2, -1),
            errors=np.empty(target_count + 64, np.float32)[32:-32],
            sampled_terms=np.empty(max_length, np.int32),
            target_positions=np.empty(max_length, np.int32),
        )

    def get_state(self) -> State:
        """Return the values and arrays to save."""
        arrays: dict[str, AnyArray] = {
            "terms": self.vocabulary.ids,
            "counts": self.term_counts,
            "outputs": self.output_vectors,
            "words": self.word_vectors,
        }
        return State({"seed": self.seed, "settings": self.settings.as_dict()}, arrays)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the result of `get_state`. Raises ValueError if an array is invalid."""
        settings = Doc2VecSettings.from_mapping(state.values["settings"])
        term_ids = state.get_array("terms", np.uint64, None)
        term_counts = state.get_array("counts", np.int64, len(term_ids))
        if term_counts.min() < 1:
            raise ValueError("array 'counts' contains values below 1")
        weights = _allocate_weights(len(term_ids), settings)
        for name, matrix in zip(("outputs", "words"), weights, strict=True):
            matrix[:] = state.get_array(name, np.float32, *matrix.shape)
        return cls(settings, parse_seed(state.values["seed"]), Vocabulary(term_ids), term_counts, *weights)


def _allocate_weights(term_count: int, settings: Doc2VecSettings) -> tuple[Float32Array, Float32Array]:
    """Return zeroed and padded output vectors and word vectors."""
    row_count = term_count + -term_count % settings.shards
    column_count = settings.dimensions + -settings.dimensions % SIMD_WIDTH
    word_count = row_count if settings.mode == "dm" else 0
    return allocate_aligned_zeros(row_count, column_count), allocate_aligned_zeros(word_count, column_count)
