"""Fine-tune a pretrained encoder on one language's corpus, and score the transfer set with it.

The encoder has four heads: polarity, star rating, token tags, and links from opinion terms to aspect terms.
"""

import json
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import AutoModel, AutoTokenizer

from baobian.methods.tagger_kernels import BEGIN, INSIDE, OUTSIDE
from scripts.bundled.corpus import LABELS, STAR_GROUPS
from scripts.bundled.training import DEVICE, IGNORED, group_by_length, optimize, to_device

OPINION_COLUMNS = ["row", "aspect_start", "aspect_end", "opinion_start", "opinion_end", "polarity"]
_MAX_TOKENS, _LINK_SIZE, _PRIOR_SIZE, _CHUNK_SIZE = 256, 128, 96, 100_000
_TARGET_GROUP_SHARES = np.array([0.37, 0.26, 0.37])


class Teacher(nn.Module):
    def __init__(self, model_name: str) -> None:
        super().__init__()
        # The Chinese vocabulary is lower case, though its tokenizer's configuration says otherwise.
        options = {"do_lower_case": True} if "chinese" in model_name else {}
        tokenizer = AutoTokenizer.from_pretrained(model_name, **options)
        self.tokenizer, self.padding_id = tokenizer.backend_tokenizer, tokenizer.pad_token_id
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.encoder = AutoModel.from_pretrained(model_name, add_pooling_layer=False)
        width = self.encoder.config.hidden_size
        self.text_head, self.token_head = nn.Linear(width, 3 + 5), nn.Linear(width, 3 * 3)
        self.query, self.key = nn.Linear(width, _LINK_SIZE), nn.Linear(width, _LINK_SIZE)
        self.distance_bias = nn.Parameter(torch.zeros(2 * _MAX_TOKENS))

    def forward(self, sequences: list[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the token states, the padding mask and the mean state of each sequence."""
        lengths = np.array([len(sequence) for sequence in sequences])
        is_token = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(is_token.shape, self.padding_id)
        ids[is_token] = np.concatenate(sequences)
        mask = to_device(is_token)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
            states = self.encoder(input_ids=to_device(ids), attention_mask=mask).last_hidden_state.float()
        return states, mask, (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def compute_link_logits(self, states: Tensor) -> Tensor:
        """Return logits of shape (text, first token of an opinion term, first token of an aspect term)."""
        positions = torch.arange(states.shape[1], device=DEVICE)
        bias = 10 * self.distance_bias[positions[:, None] - positions + _MAX_TOKENS]
        return self.query(states) @ self.key(states).mT / _LINK_SIZE**0.5 + bias

    def encode(self, texts: list[str]) -> tuple[list[Any], list[np.ndarray]]:
        """Return the encodings, and their ids with the middle of an over-long text removed."""
        encodings, head = self.tokenizer.encode_batch(texts), _MAX_TOKENS // 4
        id_lists = (encoding.ids for encoding in encodings)
        return encodings, [np.array(ids[:head] + ids[head:][head - _MAX_TOKENS :]) for ids in id_lists]


def train_teacher(model_name: str, corpus: pd.DataFrame) -> Teacher:
    """Fine-tune `model_name` for one epoch, in which each row occurs `repeat_count` times."""
    teacher = Teacher(model_name).to(DEVICE).train()
    table = corpus.loc[corpus.index.repeat(corpus.repeat_count)].reset_index(drop=True)
    encodings, sequences = teacher.encode(table.text.tolist())
    annotations = {
        index: _encode_opinions(json.loads(opinions), encodings[index])
        for index, opinions in table.opinions.dropna().items()
        if len(encodings[index]) <= _MAX_TOKENS
    }
    polarities = table.polarity.map(LABELS.index, na_action="ignore").fillna(IGNORED).to_numpy(np.int64)
    stars = np.arange(1, 6)
    is_possible = (table.min_stars.to_numpy()[:, None] <= stars) & (stars <= table.max_stars.to_numpy()[:, None])
    offsets = _compute_prior_offsets(table.source, polarities, is_possible)
    is_possible[~is_possible.any(1)] = True  # An unrated row has a rating loss of 0.
    batches = group_by_length(np.array([len(sequence) for sequence in sequences]), 10_240, 224)

    def compute_loss(rows: np.ndarray) -> Tensor:
        states, _, pooled = teacher([sequences[row] for row in rows])
        logits = teacher.text_head(pooled) + to_device(offsets[rows])
        loss = cross_entropy(logits[:, :3], to_device(polarities[rows]), reduction="sum", label_smoothing=0.01)
        star_logs = logits[:, 3:].log_softmax(1).masked_fill(to_device(~is_possible[rows]), -1e4)
        loss = loss - star_logs.logsumexp(1).sum()
        if tagged := [index for index, row in enumerate(rows) if row in annotations]:
            targets = [annotations[rows[index]] for index in tagged]
            loss = loss + _compute_tagging_loss(teacher, states[to_device(tagged)], targets)
        return loss * len(batches) / len(table)

    encoder_rate = 2e-5 if teacher.encoder.config.num_hidden_layers > 12 else 7e-5
    heads = [parameter for name, parameter in teacher.named_parameters() if not name.startswith("encoder.")]
    groups = [{"params": teacher.encoder.parameters(), "lr": encoder_rate}, {"params": heads, "lr": 4e-4}]
    optimize(groups, [batches[index] for index in torch.randperm(len(batches))], compute_loss)
    teacher.encoder.to(torch.bfloat16 if DEVICE == "cuda" else torch.float32)
    return teacher.eval()


def _compute_prior_offsets(sources: pd.Series, polarities: np.ndarray, is_possible: np.ndarray) -> np.ndarray:
    """Return each row's logit adjustment (Menon et al. 2021), from its source's class frequencies.

    Without it the teacher learns that hotels are praised, and that a source with two classes has no 3-star text.
    """
    offsets = np.zeros((len(sources), 8), np.float32)
    group_weights = np.add.reduceat(is_possible, [0, 2, 3], 1, dtype=float)
    # A range of 1 to 3 stars says nothing about how common 3 stars are.
    group_weights[:, 1] *= is_possible.sum(1) == 1
    for rows in sources.groupby(sources).indices.values():
        negative_count, positive_count = ((polarities[rows] == label).sum() + 20 for label in (0, 2))
        offsets[rows, :3] = 0.4 * np.log(positive_count / negative_count) * np.array([-1, 0, 1])
        counts = (group_weights[rows] > 0).sum(0) + 1
        offsets[rows, 3:] = np.log(counts / counts.sum() / _TARGET_GROUP_SHARES)[STAR_GROUPS]
    return offsets


def _encode_opinions(opinions: list[list[Any]], encoding: Any) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Return tags of shape (token, [aspect, opinion, polarity]), and (opinion, aspect) token index pairs."""
    starts, ends = np.array(encoding.offsets).T
    tags, links = np.tile([OUTSIDE, OUTSIDE, IGNORED], (len(starts), 1)), []
    for *bounds, polarity in opinions:
        aspect, opinion = (np.flatnonzero((starts < bounds[i + 1]) & (ends > bounds[i])) for i in (0, 2))
        for column, indices in enumerate((aspect, opinion)):
            tags[indices, column] = INSIDE
            tags[indices[:1], column] = BEGIN
        tags[opinion, 2] = LABELS.index(polarity)
        if len(aspect) and len(opinion):
            links.append((opinion[0], aspect[0]))
    return tags, links


def _compute_tagging_loss(teacher: Teacher, states: Tensor, annotations: list[Any]) -> Tensor:
    row_count, width = states.shape[:2]
    tag_array = np.full((row_count, width, 3), IGNORED)
    link_array = np.zeros((row_count, width, width), np.float32)
    for row, (row_tags, row_links) in enumerate(annotations):
        tag_array[row, : len(row_tags)] = row_tags
        for opinion, aspect in row_links:
            link_array[row, opinion, aspect] = 1
    tags, logits = to_device(tag_array), teacher.compute_link_logits(states)
    is_candidate = (tags[:, :, None, 1] == BEGIN) & (tags[:, None, :, 0] == BEGIN)
    link_losses = binary_cross_entropy_with_logits(logits, to_device(link_array), reduction="none")
    tag_loss = cross_entropy(teacher.token_head(states).view(-1, 3), tags.view(-1), reduction="sum")
    return 0.3 * tag_loss + 0.7 * (link_losses * is_candidate).sum()


def _run_batches(teacher: Teacher, texts: list[str]) -> Iterator[tuple[np.ndarray, list[Any], Any]]:
    """Yield each batch's row indices, encodings and encoder outputs. The next chunk is tokenised meanwhile."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(teacher.encode, texts[:_CHUNK_SIZE])
        for start in range(0, len(texts), _CHUNK_SIZE):
            encodings, sequences = pending.result()
            pending = pool.submit(teacher.encode, texts[start + _CHUNK_SIZE : start + 2 * _CHUNK_SIZE])
            for rows in group_by_length(np.array([len(ids) for ids in sequences]), 65_536, 8192):
                yield (
                    rows + start,
                    [encodings[row] for row in rows],
                    teacher([sequences[row] for row in rows]),
                )


@torch.inference_mode()
def score_texts(teacher: Teacher, texts: list[str], with_opinions: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return percentages of 3 polarities and 5 ratings per text, and rows of `OPINION_COLUMNS`."""
    scores, opinions = torch.empty(len(texts), 8, device=DEVICE), []
    for rows, encodings, (states, mask, pooled) in _run_batches(teacher, texts):
        logits = teacher.text_head(pooled)
        scores[to_device(rows)] = torch.cat([part.softmax(1) for part in logits.split([3, 5], 1)], 1)
        for index, *tokens, polarity in _decode_opinions(teacher, states, mask) if with_opinions else ():
            if len(encoding := encodings[index]) <= _MAX_TOKENS:
                spans = [encoding.token_to_chars(token) or (-1, -1) for token in tokens]
                opinions.append((rows[index], spans[0][0], spans[1][1], spans[2][0], spans[3][1], polarity))
    logging.info("Scored %d texts", len(texts))
    percentages = (scores * 100).round().to(torch.uint8).cpu().numpy()
    return percentages, np.array(sorted(opinions), np.int32).reshape(-1, len(OPINION_COLUMNS))


@torch.no_grad()
def compute_pooled_states(teacher: Teacher, texts: list[str]) -> Tensor:
    """Return the mean of each text's token states."""
    vectors = torch.empty(len(texts), teacher.encoder.config.hidden_size, device=DEVICE)
    for rows, _, (_, _, pooled) in _run_batches(teacher, texts):
        vectors[to_device(rows)] = pooled
    return vectors


def compute_entry_vectors(teacher: Teacher, entries: list[str]) -> np.ndarray:
    """Return the partly whitened principal components of each entry's mean state, as int8."""
    vectors = compute_pooled_states(teacher, entries)
    vectors -= vectors.mean(0)
    variances, axes = (values[..., -_PRIOR_SIZE:] for values in torch.linalg.eigh(vectors.T @ vectors))
    components = (vectors @ axes / variances**0.25).flip(1)
    return (6 * components / components.std()).round().clamp(-127, 127).to(torch.int8).cpu().numpy()


def _decode_spans(tags: Tensor) -> tuple[Tensor, Tensor]:
    """Return whether each token starts a span, and the last token of the span that would start there."""
    is_start = (tags == BEGIN) | ((tags == INSIDE) & (tags.roll(1, 1) == OUTSIDE))
    positions = torch.arange(tags.shape[1], device=DEVICE).expand_as(tags)
    ends = positions.masked_fill(tags.roll(-1, 1) == INSIDE, _MAX_TOKENS)
    return is_start, ends.flip(1).cummin(1).values.flip(1)


def _decode_opinions(teacher: Teacher, states: Tensor, mask: Tensor) -> list[list[int]]:
    """Return rows of (text, first and last aspect token or 0, first and last opinion token, polarity)."""
    is_content = mask.roll(-1, 1)
    is_content[:, 0] = is_content[:, -1] = False
    tags = teacher.token_head(states).unflatten(-1, (3, 3)).argmax(-1) * is_content[..., None]
    is_aspect, aspect_ends = _decode_spans(tags[..., 0])
    is_opinion, opinion_ends = _decode_spans(tags[..., 1])
    links = (teacher.compute_link_logits(states) > 0) & is_opinion[:, :, None] & is_aspect[:, None]
    links[:, :, 0] = is_opinion & ~links.any(2)
    text, opinion, aspect = links.nonzero(as_tuple=True)
    columns = (
        text,
        aspect,
        aspect_ends[text, aspect],
        opinion,
        opinion_ends[text, opinion],
        tags[text, opinion, 2],
    )
    return torch.stack(columns, 1).tolist()
