"""`compact`: a small bidirectional GRU that is distilled from a teacher and predicts without PyTorch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from baobian.features.sequences import encode_texts
from baobian.features.vocabulary import Vocabulary
from baobian.methods import compact_kernels
from baobian.methods.base import RATING_COUNT, Method, Scores, TrainingSet
from baobian.methods.compact_kernels import HEAD_SIZE, POOLING_COUNT, Weights
from baobian.methods.compact_settings import CompactSettings
from baobian.text.batch import TextBatch
from baobian.text.tokens import CHUNK_TOKENS, lengths_to_offsets
from baobian.utils.array_types import AnyArray, Float32Array
from baobian.utils.extras import require_extra
from baobian.utils.jit import is_interpreter_enabled
from baobian.utils.parallel import map_parallel, split_row_ranges
from baobian.utils.simd import copy_aligned
from baobian.utils.state import State

_MAX_REFIT_ROWS = 50_000  # More rows do not improve a single linear layer.
_REFIT_FOLD_COUNT = 5
_STORED_WEIGHT_KEYS = ("table", "scales", "into", "across", "head")  # Model file key of each `Weights` field.


@dataclass(frozen=True)
class Compact(Method[CompactSettings]):
    """The compact network as NumPy arrays.

    Attributes:
        vocabulary: Tokens and Chinese words that have an embedding.
        weights: All layers except the output layer.
        output_weights: Shape (classes, HEAD_SIZE + 1); the last column is the bias.
        rating_weights: An optional second output layer, whose logits of 1 to 5 stars are calibrated.
        normalizes_texts: The `normalize` argument of `encode_texts` that the network was trained with.
    """

    settings_type = CompactSettings

    vocabulary: Vocabulary
    weights: Weights
    output_weights: Float32Array
    rating_weights: Float32Array | None = None
    normalizes_texts: bool = True

    @property
    def has_rating_head(self) -> bool:
        return self.rating_weights is not None

    @classmethod
    def fit(cls, data: TrainingSet, settings: CompactSettings) -> tuple[Self, Scores]:
        require_extra("torch", "torch", "Training the compact method")
        from baobian.methods.distillation import train_student

        method = cls(*train_student(data, settings))
        _, rows = data.split_rows(settings.validation)
        return method, data.scatter_validation_scores(rows, method.compute_scores(data.texts.take_rows(rows)))

    def refit_output_layer(self, data: TrainingSet) -> tuple[Self, Scores]:
        """Return a copy whose output layer is fitted to `data`, and its held-out scores as in `fit`."""
        from baobian.stats.probe import fit_linear_probe  # Deferred: locating the BLAS library is slow.

        fraction = min(_MAX_REFIT_ROWS / len(data.classes), 1)
        _, rows = data.split_rows(fraction)
        lengths, _ = data.texts.get_lengths_and_fingerprints()
        chunks = [rows[chunk] for chunk in split_row_ranges(lengths_to_offsets(lengths[rows]), CHUNK_TOKENS)]
        features = map_parallel(lambda chunk: self.compute_features(data.texts.take_rows(chunk)), chunks)
        folds = (data.positions[rows] / fraction * _REFIT_FOLD_COUNT).astype(np.int64)
        layers = [layer for layer in (self.output_weights, self.rating_weights) if layer is not None]
        output_weights, scores = fit_linear_probe(
            np.concatenate(features), layers, data.classes[rows], data.class_count, folds
        )
        method = replace(self, output_weights=output_weights, rating_weights=None)
        return method, data.scatter_validation_scores(rows, scores)

    def compute_scores(self, texts: TextBatch) -> Scores:
        return compact_kernels.apply_output_layer(self.compute_features(texts), self.output_weights)

    def compute_scores_and_rating_logits(self, texts: TextBatch) -> tuple[Scores, Float32Array | None]:
        return self.apply_output_layers(self.compute_features(texts))

    def apply_output_layers(self, features: Float32Array) -> tuple[Scores, Float32Array | None]:
        """Convert the result of `compute_features` to scores and, with a rating head, rating logits."""
        scores = compact_kernels.apply_output_layer(features, self.output_weights)
        if self.rating_weights is None:
            return scores, None
        return scores, compact_kernels.apply_output_layer(features, self.rating_weights)

    def compute_features(self, texts: TextBatch) -> Float32Array:
        """Return the inputs of the output layer, with shape (texts, HEAD_SIZE)."""
        sequences = encode_texts(texts, self.vocabulary, self.normalizes_texts)
        cached_gates = compact_kernels.NO_CACHED_GATES if is_interpreter_enabled() else self._cached_gates
        return compact_kernels.compute_features(sequences, self.weights, cached_gates)

    @cached_property
    def _cached_gates(self) -> Float32Array:
        return compact_kernels.precompute_input_gates(self.weights)

    def get_state(self) -> State:
        arrays: dict[str, AnyArray] = dict(zip(_STORED_WEIGHT_KEYS, self.weights, strict=True))
        arrays |= {"vocabulary": self.vocabulary.ids, "output": self.output_weights}
        if self.rating_weights is not None:
            arrays["rating_output"] = self.rating_weights
        return State({"normalizes_texts": self.normalizes_texts}, arrays)

    @classmethod
    def from_state(cls, state: State, settings: CompactSettings, class_count: int) -> Self:
        vocabulary = Vocabulary(state.get_array("vocabulary", np.uint64, None))
        embedding_size, hidden_size = settings.embedding_size, settings.hidden_size
        weights = Weights(
            state.get_array("table", np.int8, len(vocabulary) + 1, embedding_size),
            state.get_array("scales", np.float32, len(vocabulary) + 1),
            copy_aligned(state.get_array("into", np.float32, 2, embedding_size + 1, 3 * hidden_size)),
            copy_aligned(state.get_array("across", np.float32, 2, hidden_size + 1, 3 * hidden_size)),
            copy_aligned(state.get_array("head", np.float32, 2 * POOLING_COUNT * hidden_size + 1, HEAD_SIZE)),
        )
        output_weights, rating_weights = (
            state.get_array("output", np.float32, class_count, HEAD_SIZE + 1),
            None,
        )
        if "rating_output" in state.arrays:
            rating_weights = state.get_array("rating_output", np.float32, RATING_COUNT, HEAD_SIZE + 1)
        normalizes_texts = bool(state.values.get("normalizes_texts"))  # Absent in model format 1.
        return cls(vocabulary, weights, output_weights, rating_weights, normalizes_texts)
