"""One LSTM language model per class in plain PyTorch. It runs in baobian's environment."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.datasets import read_splits
from benchmarks.measurement import Metrics, compute_scores
from benchmarks.peers.tokenization import tokenize

HIDDEN_SIZE, BATCH_SIZE, EPOCHS = 200, 32, 8
_PADDING, _BOUNDARY, _UNKNOWN = range(3)


class _LanguageModel(nn.Module):
    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, HIDDEN_SIZE)
        self.lstm = nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE, batch_first=True)
        self.dropout = nn.Dropout(0.3)
        self.output = nn.Linear(HIDDEN_SIZE, vocabulary_size)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        """Return each text's summed loss. Padding is masked out before the softmax, which dominates the cost."""
        states, mask = self.lstm(self.dropout(self.embedding(batch[:, :-1])))[0], batch[:, 1:] != _PADDING
        logits = self.output(self.dropout(states[mask]))
        losses = nn.functional.cross_entropy(logits, batch[:, 1:][mask], reduction="none")
        return torch.zeros(mask.shape).masked_scatter(mask, losses).sum(dim=1)


def _encode_texts(texts: list[str], vocabulary: dict[str, int]) -> list[torch.Tensor]:
    return [
        torch.tensor([_BOUNDARY, *(vocabulary.get(token, _UNKNOWN) for token in tokenize(text)), _BOUNDARY])
        for text in texts
    ]


def _batch_by_length(sequences: list[torch.Tensor]) -> list[torch.Tensor]:
    sequences = sorted(sequences, key=len)
    return [
        nn.utils.rnn.pad_sequence(sequences[start : start + BATCH_SIZE], batch_first=True)
        for start in range(0, len(sequences), BATCH_SIZE)
    ]


def _train_model(texts: list[str], vocabulary: dict[str, int]) -> _LanguageModel:
    model = _LanguageModel(len(vocabulary) + _UNKNOWN + 1)
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    batches = _batch_by_length(_encode_texts(texts, vocabulary))
    for _ in range(EPOCHS):
        for index in torch.randperm(len(batches)):
            optimizer.zero_grad()
            (model(batches[index]).sum() / (batches[index][:, 1:] != _PADDING).sum()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimizer.step()
    return model.eval()


def measure_pytorch(dataset: Path) -> Metrics:
    """Return the test scores, the training seconds, and the training and prediction throughput."""
    torch.manual_seed(0)
    train, test = read_splits(dataset)
    start = time.perf_counter()
    token_counts = Counter(token for text in train.texts for token in tokenize(text))
    frequent_tokens = (token for token, count in token_counts.items() if count > 1)
    vocabulary = {token: index for index, token in enumerate(frequent_tokens, _UNKNOWN + 1)}
    classes = sorted(set(train.labels))
    models = [
        _train_model([text for text, label in zip(*train, strict=True) if label == class_label], vocabulary)
        for class_label in classes
    ]
    train_end = time.perf_counter()
    sequences = _encode_texts(test.texts, vocabulary)
    with torch.inference_mode():
        batches = _batch_by_length(sequences)
        losses = torch.stack([torch.cat([model(batch) for batch in batches]) for model in models])
    length_ranks = np.argsort(np.argsort(list(map(len, sequences)), kind="stable"))
    predictions = np.array(classes)[losses.argmin(dim=0).numpy()][length_ranks]
    return {
        "train": train_end - start,
        "tokens_per_second": EPOCHS * (token_counts.total() + len(train.texts)) / (train_end - start),
        "texts_per_second": len(sequences) / (time.perf_counter() - train_end),
    } | compute_scores(test.labels, predictions)
