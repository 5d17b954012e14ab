"""The opinion tagger in PyTorch, and its training batches. It reads the sentiment network's embeddings."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from baobian.features.vocabulary import UNKNOWN_INDEX, Vocabulary
from baobian.methods.distillation import export_layer
from baobian.methods.tagger import HIDDEN_SIZE, LAYER_COUNT
from baobian.methods.tagger_kernels import BEGIN, INSIDE, LINK_SIZE, MAX_DISTANCE, MAX_LINKS, OUTSIDE, QUERY_COLUMN
from baobian.text.tokens import tokenize_with_spans
from scripts.bundled.corpus import LABELS
from scripts.bundled.training import DEVICE, IGNORED, to_device

# Every annotated row with an index that is a multiple of this is left out, to choose thresholds on.
VALIDATION_STRIDE = 25
_MAX_TOKENS, _TOKEN_BUDGET, _ANNOTATED_REPEAT_COUNT = 144, 32_768, 2


@dataclass(frozen=True)
class TaggedTexts:
    """Per token: its vocabulary index, its tags, the start of its aspect term and those of its linked ones."""

    indices: Tensor
    tags: Tensor
    aspect_starts: Tensor
    links: Tensor
    offsets: np.ndarray
    repeat_counts: np.ndarray

    def build_batches(self) -> list[tuple[np.ndarray, int]]:
        """Return (first tokens, length) of batches whose texts have the same length, so none is padded."""
        rows = np.repeat(np.arange(len(self.repeat_counts)), self.repeat_counts)
        rows = rows[torch.randperm(len(rows)).numpy()]
        groups = pd.Series(rows).groupby(np.diff(self.offsets)[rows])
        return [
            (self.offsets[part], length)
            for length, group in groups
            if 0 < length <= _MAX_TOKENS
            for part in np.array_split(group.to_numpy(), -(-len(group) * length // _TOKEN_BUDGET))
        ]


def merge_annotations(corpus: pd.DataFrame, opinions: np.ndarray, text_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Replace the teacher's opinions by people's where those exist, and return them with each text's repeat count."""
    annotated = corpus.opinions.dropna()
    expected = [
        (row, *bounds, LABELS.index(polarity))
        for row, cell in annotated.items()
        for *bounds, polarity in json.loads(cell)
        if bounds[2] >= 0
    ]
    repeat_counts = np.ones(text_count, np.int64)
    repeat_counts[annotated.index] = _ANNOTATED_REPEAT_COUNT * corpus.repeat_count[annotated.index]
    repeat_counts[annotated.index[annotated.index % VALIDATION_STRIDE == 0]] = 0
    return np.vstack([opinions[~np.isin(opinions[:, 0], annotated.index)], expected]), repeat_counts


def tag_texts(texts: list[str], opinions: np.ndarray, repeat_counts: np.ndarray, vocabulary: Vocabulary) -> TaggedTexts:
    """Convert `opinions`, rows of (text, four character offsets, polarity), to targets per token."""
    tokens, spans = tokenize_with_spans(texts)
    indices = vocabulary.get_indices(tokens.ids)
    indices[indices == UNKNOWN_INDEX] = len(vocabulary)
    starts, ends = (spans + (np.repeat(np.arange(len(texts)), tokens.lengths) << 20)[:, None]).T.copy()
    bounds = opinions[:, 1:5].clip(0) + (opinions[:, :1].astype(np.int64) << 20)
    firsts, stops = np.searchsorted(ends, bounds[:, ::2], "right"), np.searchsorted(starts, bounds[:, 1::2])
    tags = np.tile(np.array([OUTSIDE, OUTSIDE, IGNORED], np.int8), (len(indices), 1))
    aspect_starts, links = (
        np.full(len(indices), -2, np.int32),
        np.full((len(indices), MAX_LINKS), -1, np.int32),
    )
    lengths = (stops - firsts).clip(0)
    for column in (0, 1):
        owners = np.repeat(np.arange(len(opinions)), lengths[:, column])
        steps = np.arange(len(owners)) - (lengths[:, column].cumsum() - lengths[:, column])[owners]
        positions = firsts[owners, column] + steps
        tags[positions, column] = np.where(steps == 0, BEGIN, INSIDE)
        if column == 0:
            aspect_starts[positions] = firsts[owners, 0]
        else:
            tags[positions, 2] = opinions[owners, 5]
            slots = pd.Series(positions).groupby(positions).cumcount().to_numpy() % MAX_LINKS
            links[positions, slots] = np.where(lengths[owners, 0] > 0, firsts[owners, 0], -1)
    return TaggedTexts(*map(to_device, (indices, tags, aspect_starts, links)), tokens.offsets, repeat_counts)


class Tagger(nn.Module):
    def __init__(self, embedding_size: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.gru = nn.GRU(embedding_size, HIDDEN_SIZE, LAYER_COUNT, bidirectional=True)
        self.output = nn.Linear(2 * HIDDEN_SIZE, QUERY_COLUMN + 2 * LINK_SIZE)
        self.distance_bias = nn.Parameter(torch.zeros(2 * MAX_DISTANCE + 1))

    def compute_loss(self, embeddings: Tensor, texts: TaggedTexts, first_tokens: np.ndarray, length: int) -> Tensor:
        steps = torch.arange(length, device=DEVICE)
        positions = to_device(first_tokens)[:, None] + steps
        inputs = self.dropout(nn.functional.embedding(texts.indices[positions.T], embeddings))
        outputs = self.output(self.gru(inputs)[0]).transpose(0, 1)
        logits, queries, keys = outputs.split([QUERY_COLUMN, LINK_SIZE, LINK_SIZE], 2)
        tags = texts.tags[positions].long()
        tag_loss = cross_entropy(logits.reshape(-1, 3), tags.view(-1), reduction="sum")
        distances = (steps[:, None] - steps).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        link_logits = queries @ keys.mT + nn.functional.embedding(distances, self.distance_bias[:, None])[..., 0]
        is_linked = (texts.links[positions][:, :, None] == texts.aspect_starts[positions][:, None, :, None]).any(3)
        is_candidate = (tags[:, :, None, 1] != OUTSIDE) & (tags[:, None, :, 0] != OUTSIDE)
        link_loss = binary_cross_entropy_with_logits(
            link_logits, is_linked.float(), is_candidate.float(), reduction="sum"
        )
        return (tag_loss + 0.25 * link_loss) / _TOKEN_BUDGET

    def export_arrays(self) -> dict[str, np.ndarray]:
        """Return each layer as (inputs + 1, outputs), with the two directions of a GRU stacked."""
        arrays = {
            f"{name}_{layer}": np.array([export_layer(self.gru, f"_{code}_l{layer}{end}") for end in ("", "_reverse")])
            for layer in range(LAYER_COUNT)
            for name, code in (("input_weights", "ih"), ("recurrent_weights", "hh"))
        }
        return arrays | {
            "output": export_layer(self.output),
            "distance_bias": self.distance_bias.detach().cpu().numpy(),
        }
