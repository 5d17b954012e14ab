"""A class-conditional recurrent language model.

The names of the parameters and submodules of `LanguageModel` and `TreeSoftmax` are keys in the model file.
These modules train, and predict on a GPU. `language_model_kernels` computes the same forward pass on the CPU.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from baobian.features.vocabulary import UNKNOWN_INDEX, Vocabulary
from baobian.methods.torch_trainer import (
    batch_by_length,
    has_native_bfloat16,
    limit_threads,
    translate_memory_errors,
)
from baobian.text.tokens import TokenBatch
from baobian.utils.array_types import Float64Array, Int32Array, Int64Array

# The boundary token is the first input and the last target of every text.
BOUNDARY_TOKEN, UNKNOWN_TOKEN, SPECIAL_TOKEN_COUNT = 0, 1, 2
EMBEDDING_SCALE = 0.3  # Standard deviation of the initial embeddings.

_MIN_BFLOAT16_HIDDEN_SIZE = 200  # In smaller layers, conversions cost more than the faster products save.
_INFERENCE_BATCH_SIZE, _INFERENCE_WINDOW_LENGTH = 128, 64

type HiddenState = Tensor | tuple[Tensor, ...] | None  # Of a GRU, of an LSTM, or at the start of a text.


class Window(NamedTuple):
    """Consecutive time steps of the unfinished sequences of a batch. Each tensor has shape (steps, texts)."""

    inputs: Tensor
    targets: Tensor
    is_token: Tensor  # False at padding.


@dataclass(frozen=True)
class TokenSequences:
    """The concatenated token indices of several texts, each delimited by `BOUNDARY_TOKEN`."""

    indices: Int64Array
    starts: Int64Array
    lengths: Int64Array  # Targets per text: its tokens and the final boundary.

    @classmethod
    def from_tokens(cls, tokens: TokenBatch, vocabulary: Vocabulary) -> Self:
        """Encode `tokens`, mapping those outside `vocabulary` to `UNKNOWN_TOKEN`."""
        indices = vocabulary.get_indices(tokens.ids)
        return cls._from_indices(indices, tokens.offsets, UNKNOWN_INDEX)

    @classmethod
    def from_longest_matches(cls, tokens: TokenBatch, vocabulary: Vocabulary) -> Self:
        """Like `from_tokens`, but merge Chinese characters into the longest word of `vocabulary`."""
        indices, offsets, _ = vocabulary.encode_longest_matches(tokens)
        return cls._from_indices(indices, offsets, len(vocabulary))

    @classmethod
    def _from_indices(cls, indices: Int32Array, offsets: Int64Array, unknown_index: int) -> Self:
        boundaries = offsets + np.arange(len(offsets))
        is_token = np.ones(boundaries[-1] + 1, np.bool_)
        is_token[boundaries] = False
        delimited = np.full(len(is_token), BOUNDARY_TOKEN, np.int64)
        delimited[is_token] = np.where(indices == unknown_index, UNKNOWN_TOKEN, indices + SPECIAL_TOKEN_COUNT)
        return cls(delimited, boundaries[:-1], boundaries[1:] - boundaries[:-1])

    def reverse_tokens(self) -> Self:
        """Return the same sequences, each in reverse token order."""
        starts = len(self.indices) - 1 - self.starts - self.lengths
        return replace(self, indices=self.indices[::-1], starts=starts)

    def limit_length(self, max_length: int) -> Self:
        """Return the sequences truncated to `max_length` targets."""
        return replace(self, lengths=np.minimum(self.lengths, max_length))

    def take_rows(self, rows: Int64Array) -> Self:
        """Return the sequences at `rows`, without copying the token indices."""
        return replace(self, starts=self.starts[rows], lengths=self.lengths[rows])

    def count_targets(self, rows: Int64Array, vocabulary_size: int) -> Int64Array:
        """Return each token's frequency as a target in `rows`. Valid only on newly encoded sequences."""
        is_counted = np.repeat(np.isin(np.arange(len(self.lengths)), rows), self.lengths)
        return np.bincount(self.indices[1:][is_counted], minlength=vocabulary_size)

    def iter_windows(self, window_length: int, device: torch.device) -> Iterator[Window]:
        """Yield windows on `device`. Sequences must be sorted longest first, so the unfinished are a prefix."""
        for start in range(0, self.lengths[0], window_length):
            is_active = self.lengths > start
            steps = np.arange(start, min(start + window_length, self.lengths[0]))[:, None]
            is_token = steps < self.lengths[is_active]
            positions = self.starts[is_active] + steps * is_token
            arrays = self.indices[positions], self.indices[positions + 1], is_token
            yield Window(*(torch.as_tensor(array, device=device) for array in arrays))


class TreeSoftmax(nn.Module):
    """A hierarchical softmax (Morin and Bengio 2005): exact probabilities with log2(V) products per token.

    The tree has a binary heap layout: node n has the children 2n and 2n + 1, and token t is leaf V + t.
    A token's probability is the product of the branch probabilities on its path.

    Args:
        vocabulary_size: V, including the special tokens.
        context_size: Dimension of the input vectors.
        class_count: Number of classes, each with its own bias.
    """

    path_nodes: Tensor
    path_signs: Tensor

    def __init__(self, vocabulary_size: int, context_size: int, class_count: int) -> None:
        super().__init__()
        depth = (vocabulary_size - 1).bit_length()
        paths = torch.arange(vocabulary_size, 2 * vocabulary_size)[:, None] >> torch.arange(depth)
        self.register_buffer("path_nodes", paths >> 1, persistent=False)
        # +1 for a left branch and -1 for a right branch. 0 pads the paths that are shorter than `depth`.
        self.register_buffer("path_signs", ((1 - 2 * (paths & 1)) * (paths > 1)).float(), persistent=False)
        self.vectors = nn.Parameter(0.25 * torch.randn(vocabulary_size, context_size))
        self.bias = nn.Parameter(torch.zeros(vocabulary_size, 1))
        self.class_bias = nn.Parameter(torch.zeros(vocabulary_size, class_count))

    def initialize_bias(self, token_counts: Int64Array) -> None:
        """Set the bias to the add-one smoothed unigram distribution of `token_counts`."""
        totals = np.concatenate([np.ones(len(token_counts)), token_counts + 1.0])
        for node in range(len(token_counts) - 1, 0, -1):
            totals[node] = totals[2 * node] + totals[2 * node + 1]
        self.bias.detach()[1:, 0] = torch.from_numpy(np.log(totals[2::2] / totals[3::2]))

    def forward(self, contexts: Tensor, tokens: Tensor) -> Tensor:
        """Return the (tokens, classes) log-probabilities of `tokens`, given (tokens, classes, size) `contexts`."""
        nodes, signs = self.path_nodes[tokens], self.path_signs[tokens, :, None]
        # `index_select` has a much faster backward pass than indexing or `embedding`.
        vectors, bias = (
            table.index_select(0, nodes.flatten()).unflatten(0, nodes.shape)
            for table in (self.vectors, self.bias + self.class_bias)
        )
        logits = torch.baddbmm(bias, vectors, contexts.mT)
        return (nn.functional.logsigmoid(logits * signs) * signs.abs()).sum(dim=1)


class LanguageModel(nn.Module):
    """A language model whose classes share the embeddings and recurrent layers, with one projection each.

    Args:
        recurrent: Recurrent layers. Their input size is the embedding size.
        vocabulary_size: Number of tokens, including the special tokens.
        class_count: Number of classes.
        keep_prob: One minus the dropout rate.
    """

    def __init__(self, recurrent: nn.RNNBase, vocabulary_size: int, class_count: int, keep_prob: float) -> None:
        super().__init__()
        embedding_size = recurrent.input_size
        self.keep_prob = keep_prob
        self.embeddings = nn.Parameter(EMBEDDING_SCALE * torch.randn(vocabulary_size, embedding_size))
        self.recurrent = recurrent
        self.context = nn.Linear(recurrent.hidden_size, embedding_size)
        # Zero initialization: any difference between the classes is learned from the data.
        self.class_context = nn.Parameter(torch.zeros(class_count, embedding_size, recurrent.hidden_size))
        self.softmax = TreeSoftmax(vocabulary_size, embedding_size, class_count)

    def compute_log_likelihoods(self, sequences: TokenSequences) -> Float64Array:
        """Return log-likelihoods with shape (texts, classes). Memory use is independent of text length."""
        totals, device = np.zeros((len(sequences.lengths), len(self.class_context))), self.embeddings.device
        with torch.no_grad(), limit_threads(), translate_memory_errors():
            for rows in batch_by_length(np.arange(len(totals)), sequences.lengths, _INFERENCE_BATCH_SIZE):
                windows = sequences.take_rows(rows).iter_windows(_INFERENCE_WINDOW_LENGTH, device)
                for log_probs, _ in self.score_windows(windows):
                    totals[rows[: log_probs.shape[1]]] += log_probs.cpu().numpy().sum(0, dtype=np.float64)
        return totals

    def score_windows(self, windows: Iterable[Window]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the log-probabilities and `is_token` mask of each window of a batch, carrying over the state."""
        state = None
        for window in windows:
            log_probs, state = self(window, state)
            yield log_probs, window.is_token

    def forward(self, window: Window, state: HiddenState) -> tuple[Tensor, HiddenState]:
        """Return the (steps, texts, classes) log-probabilities of the targets, 0 at padding, and the new state."""
        step_count, text_count = window.inputs.shape
        inputs = self.embeddings.index_select(0, window.inputs.flatten()).view(step_count, text_count, -1)
        outputs, state = self._run_recurrent(self._apply_dropout(inputs), _detach_state(state, text_count))
        positions = window.is_token.flatten().nonzero()[:, 0]
        outputs = self._apply_dropout(outputs).flatten(0, 1).index_select(0, positions)
        weights = self.context.weight + self.class_context
        contexts = (outputs @ weights.flatten(0, 1).T).unflatten(1, weights.shape[:2]) + self.context.bias
        log_probs = self.softmax(contexts, window.targets.flatten()[positions])
        padded = log_probs.new_zeros(window.inputs.numel(), len(weights)).index_copy(0, positions, log_probs)
        return padded.view(step_count, text_count, -1), state

    def _run_recurrent(self, inputs: Tensor, state: HiddenState) -> tuple[Tensor, HiddenState]:
        is_large = self.recurrent.hidden_size >= _MIN_BFLOAT16_HIDDEN_SIZE
        if not (self.training and is_large and inputs.is_cpu and has_native_bfloat16(inputs.device)):
            return self.recurrent(inputs, state)
        with torch.autocast("cpu", torch.bfloat16):
            outputs, state = self.recurrent(inputs.bfloat16(), state)
        return outputs.float(), state

    def _apply_dropout(self, values: Tensor) -> Tensor:
        """Apply variational dropout (Gal and Ghahramani 2016): one mask for all time steps of a window."""
        if not self.training:
            return values
        return values * nn.functional.dropout(torch.ones_like(values[0]), 1 - self.keep_prob)


def _detach_state(state: HiddenState, active_count: int) -> HiddenState:
    """Return the state of the first `active_count` sequences, detached from the previous window's graph."""
    if isinstance(state, tuple):
        return tuple(tensor[:, :active_count].detach().contiguous() for tensor in state)
    return None if state is None else state[:, :active_count].detach().contiguous()
