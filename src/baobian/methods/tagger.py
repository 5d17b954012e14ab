"""The opinion tagger: a stacked bidirectional GRU over tokens, on the embeddings of a compact network."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from baobian.features.vocabulary import UNKNOWN_INDEX
from baobian.methods.compact import Compact
from baobian.methods.gru_kernels import LOCKSTEP_SIZE, project_rows
from baobian.methods.tagger_kernels import MAX_DISTANCE, MAX_LINKS, Thresholds, decode_opinions, run_gru
from baobian.text.tokens import TokenBatch
from baobian.utils.array_types import Float32Array, Int32Array, Int64Array
from baobian.utils.parallel import split_row_ranges
from baobian.utils.simd import allocate_aligned_zeros, copy_aligned
from baobian.utils.state import State

HIDDEN_SIZE, LAYER_COUNT = 64, 2
OUTPUT_SIZE = 96  # The tag logits, query and key, padded to what `project_rows` requires.
_WINDOW_TOKENS = 1024  # A longer text is tagged in consecutive windows, which bounds memory.
_CHUNK_TOKENS = 2048  # Small enough that the activations stay in the CPU cache.


class TaggedOpinions(NamedTuple):
    """The opinions of a batch, in order of their opinion terms.

    Attributes:
        aspect_ranges: The (start, stop) indices of each aspect term in the batch's token ids. The range of an
            implicit aspect is empty.
        opinion_ranges: Those of each opinion term.
        polarities: 0 for negative, 1 for neutral and 2 for positive.
        confidences: The probability that the term is an opinion of that polarity.
    """

    aspect_ranges: Int64Array
    opinion_ranges: Int64Array
    polarities: Int64Array
    confidences: Float32Array


@dataclass(frozen=True)
class OpinionTagger:
    """Finds opinion terms, their polarities and the aspect terms that they describe.

    Attributes:
        network: Supplies the vocabulary and the embeddings.
        layers: Each layer's input and recurrent weights, with one matrix per direction.
        output_weights: The dense layer from the last states to each token's outputs.
        distance_bias: The addend of a link's logit, by signed distance in tokens.
        thresholds: The decoding thresholds.
    """

    network: Compact
    layers: list[tuple[Float32Array, Float32Array]]
    output_weights: Float32Array
    distance_bias: Float32Array
    thresholds: Thresholds

    def tag_tokens(self, tokens: TokenBatch) -> TaggedOpinions:
        """Return the opinions in `tokens`. A text's result does not depend on its batch."""
        indices = self.network.vocabulary.get_indices(tokens.ids)
        indices[indices == UNKNOWN_INDEX] = len(self.network.vocabulary)
        offsets = tokens.offsets
        if (long_rows := np.flatnonzero(tokens.lengths > _WINDOW_TOKENS)).size:
            starts = [np.arange(offsets[row], offsets[row + 1], _WINDOW_TOKENS) for row in long_rows]
            offsets = np.unique(np.concatenate([offsets, *starts]))
        chunks = [
            self._tag_windows(indices, offsets[rows.start : rows.stop + 1])
            for rows in split_row_ranges(offsets, _CHUNK_TOKENS)
        ]
        opinions, confidences = map(np.concatenate, zip(*chunks, strict=True))
        return TaggedOpinions(opinions[:, :2], opinions[:, 2:4], opinions[:, 4], confidences)

    def compute_outputs(self, indices: Int32Array, offsets: Int64Array) -> Float32Array:
        """Return the logits, query and key of each token of the sequences that `offsets` delimit in `indices`."""
        weights, row_count = self.network.weights, len(indices)
        # The first layer projects each distinct token once.
        distinct, gate_rows = np.unique(indices, return_inverse=True)
        inputs = weights.embeddings[distinct] * weights.embedding_scales[distinct, None]
        gates = allocate_aligned_zeros(row_count, 3 * HIDDEN_SIZE)
        scratch = (
            allocate_aligned_zeros(LOCKSTEP_SIZE, HIDDEN_SIZE),
            allocate_aligned_zeros(LOCKSTEP_SIZE, 3 * HIDDEN_SIZE),
        )
        longest_first = np.argsort(offsets[:-1] - offsets[1:])
        for input_weights, recurrent_weights in self.layers:
            states = allocate_aligned_zeros(row_count, 2 * HIDDEN_SIZE)
            for direction in range(2):
                project_rows(inputs, input_weights[direction], gates)
                run_gru(
                    gates, gate_rows, offsets, longest_first, recurrent_weights[direction], direction, *scratch, states
                )
            inputs, gate_rows = states, np.arange(len(indices))
        outputs = np.empty((row_count, OUTPUT_SIZE), np.float32)
        project_rows(inputs, self.output_weights, outputs)
        return outputs

    def _tag_windows(self, indices: Int32Array, offsets: Int64Array) -> tuple[Int64Array, Float32Array]:
        first, local_offsets = offsets[0], offsets - offsets[0]
        outputs = self.compute_outputs(indices[first : offsets[-1]], local_offsets)
        opinions = np.empty((MAX_LINKS * len(outputs), 5), np.int64)
        confidences = np.empty(len(opinions), np.float32)
        count = decode_opinions(outputs, local_offsets, self.distance_bias, self.thresholds, opinions, confidences)
        return opinions[:count] + np.array([first] * 4 + [0]), confidences[:count].copy()

    @classmethod
    def from_state(cls, state: State, network: Compact) -> Self:
        """Restore a tagger that was trained together with `network`."""
        input_sizes = [network.weights.embeddings.shape[1]] + [2 * HIDDEN_SIZE] * (LAYER_COUNT - 1)
        layers = [
            (
                _load_weights(state, f"input_weights_{layer}", 2, input_size + 1, 3 * HIDDEN_SIZE),
                _load_weights(state, f"recurrent_weights_{layer}", 2, HIDDEN_SIZE + 1, 3 * HIDDEN_SIZE),
            )
            for layer, input_size in enumerate(input_sizes)
        ]
        return cls(
            network,
            layers,
            _load_weights(state, "output", 2 * HIDDEN_SIZE + 1, OUTPUT_SIZE),
            state.get_array("distance_bias", np.float32, 2 * MAX_DISTANCE + 1),
            Thresholds(*map(float, state.values["thresholds"])),
        )


def _load_weights(state: State, name: str, *shape: int) -> Float32Array:
    return copy_aligned(state.get_array(name, np.float32, *shape))
