"""`lstm` and `gru`: classification by the likelihood of a text under class-conditional language models.

The `paper` form follows 张玉环 and 钱江 (2018), with a separate network per class. The `shared` form uses the same
decision rule with networks that all classes share, and adds a classification loss.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from baobian.features.vocabulary import Vocabulary
from baobian.methods import torch_trainer
from baobian.methods.base import Method, Scores, TrainingSet
from baobian.methods.language_model import (
    UNKNOWN_TOKEN,
    LanguageModel,
    Window,
)
from baobian.methods.language_model_kernels import PackedNetwork
from baobian.methods.naive_bayes import NaiveBayes
from baobian.methods.recurrent_models import ClassLanguageModels, RecurrentSettings, create_models
from baobian.methods.torch_trainer import EpochMetrics, batch_by_length, select_device
from baobian.text.batch import TextBatch
from baobian.utils.array_types import AnyArray, Float64Array, Int64Array
from baobian.utils.state import State

_MAX_SEQUENCE_LENGTH = 2000  # Training truncation, so that one very long text cannot dominate the updates.
_LOGIT_SCALE = 2.0
# Regularization of the classification loss: dropout of input tokens and of per-token log-likelihoods.
_TOKEN_DROPOUT, _LIKELIHOOD_DROPOUT = 0.15, 0.3


@dataclass(frozen=True)
class Recurrent(Method[RecurrentSettings]):
    """Language models with class priors and an optional naive Bayes model. Subclasses set `cell`."""

    settings_type = RecurrentSettings
    is_multithreaded = True
    cell: ClassVar[type[nn.LSTM | nn.GRU]]

    settings: RecurrentSettings
    models: ClassLanguageModels
    log_priors: Float64Array
    naive_bayes: NaiveBayes | None

    @classmethod
    def fit(cls, data: TrainingSet, settings: RecurrentSettings) -> tuple[Self, Scores]:
        models = create_models(cls.cell, data, settings)
        task = _LanguageModelTask(data, models)
        for network, sequences, rows in zip(models.networks, task.inputs, task.rows_by_network, strict=True):
            network.softmax.initialize_bias(sequences.count_targets(rows, len(network.embeddings)))
        key_data = b"".join(network.embeddings.detach().numpy().tobytes() for network in models.networks)
        models = torch_trainer.train_network(
            cls.cell.__name__.lower(), models, task, data, settings, checkpoint_key_data=key_data
        )
        naive_bayes = None
        log_likelihoods = models.compute_log_likelihoods(task.validation_inputs, models.pack_networks())
        if settings.uses_naive_bayes:
            is_validation = data.get_validation_mask(settings.validation)
            naive_bayes, ngram_log_likelihoods = NaiveBayes.fit(data, settings.tokens, is_validation)
            log_likelihoods += settings.ngram_weight * ngram_log_likelihoods
        scores = _compute_logits(log_likelihoods, task.validation_inputs[0].lengths, task.log_priors)
        held_out = data.scatter_validation_scores(task.validation_rows, scores)
        return cls(settings, models, task.log_priors, naive_bayes), held_out

    def compute_scores(self, texts: TextBatch) -> Scores:
        log_likelihoods, lengths = self._compute_log_likelihoods_and_lengths(texts)
        if self.naive_bayes:
            tokens = texts.get_tokens(self.settings.tokens)
            log_likelihoods += self.settings.ngram_weight * self.naive_bayes.compute_log_likelihoods(tokens)
        return _compute_logits(log_likelihoods, lengths, self.log_priors)

    def compute_perplexities(self, texts: TextBatch) -> Float64Array:
        """Return the networks' (texts, classes) perplexities, over each text's tokens and final boundary."""
        log_likelihoods, lengths = self._compute_log_likelihoods_and_lengths(texts)
        return np.exp(-log_likelihoods / lengths[:, None])

    def _compute_log_likelihoods_and_lengths(self, texts: TextBatch) -> tuple[Float64Array, Int64Array]:
        inputs = self.models.encode_texts(texts)
        return self.models.compute_log_likelihoods(inputs, self._packed_networks), inputs[0].lengths

    @cached_property
    def _packed_networks(self) -> list[PackedNetwork] | None:
        return self.models.pack_networks()

    def get_state(self) -> State:
        arrays: dict[str, AnyArray] = {"vocabulary": self.models.vocabulary.ids, "log_priors": self.log_priors}
        if self.models.word_vocabulary is not None:
            arrays["word_vocabulary"] = self.models.word_vocabulary.ids
        return State.from_children(
            own=State({"both_ways": self.models.direction_count == 2}, arrays),
            models=torch_trainer.export_weights(self.models),
            bayes=self.naive_bayes.get_state() if self.naive_bayes else State(),
        )

    @classmethod
    def from_state(cls, state: State, settings: RecurrentSettings, class_count: int) -> Self:
        metadata = state.get_child("own")
        vocabulary = Vocabulary(metadata.get_array("vocabulary", np.uint64, None))
        direction_count = 2 if metadata.values["both_ways"] else 1
        word_vocabulary = None
        if "word_vocabulary" in metadata.arrays and settings.is_shared and direction_count == 2:
            word_vocabulary = Vocabulary(metadata.get_array("word_vocabulary", np.uint64, None))
        models = ClassLanguageModels(cls.cell, settings, vocabulary, word_vocabulary, class_count, direction_count, 0)
        torch_trainer.load_weights(models, state.get_child("models"))
        log_priors, naive_bayes = metadata.get_array("log_priors", np.float64, class_count), None
        if settings.uses_naive_bayes:
            naive_bayes = NaiveBayes.from_state(state.get_child("bayes"), class_count)
        return cls(settings, torch_trainer.move_to_device(models).eval(), log_priors, naive_bayes)


class Lstm(Recurrent):
    """The `lstm` method."""

    cell = nn.LSTM


class Gru(Recurrent):
    """The `gru` method."""

    cell = nn.GRU


class _LanguageModelTask:
    """The `TrainingTask` of both forms. A batch is a network index and an array of row indices."""

    def __init__(self, data: TrainingSet, models: ClassLanguageModels) -> None:
        self.settings = settings = models.settings
        self.classes, self.inputs = data.classes, models.encode_texts(data.texts)
        rows, self.validation_rows = data.split_rows(settings.validation)
        self.validation_inputs = [sequences.take_rows(self.validation_rows) for sequences in self.inputs]
        if settings.is_shared:
            self.rows_by_network = [rows] * models.direction_count
            self.batch_size = settings.batch_size or min(max(len(rows) // 64, 4), 32)
            class_sizes = np.bincount(data.classes[rows], minlength=data.class_count) + 1
            self.log_priors = np.log(class_sizes / class_sizes.mean())
        else:
            self.rows_by_network = [rows[data.classes[rows] == index] for index in range(data.class_count)]
            self.batch_size = settings.batch_size or settings.num_steps
            self.log_priors = np.zeros(data.class_count)

    def create_batches(self, random_generator: np.random.Generator) -> list[tuple[int, Int64Array]]:
        return [
            (network_index, batch)
            for network_index, rows in enumerate(self.rows_by_network)
            for batch in batch_by_length(rows, self.inputs[network_index].lengths, self.batch_size, random_generator)
        ]

    def iter_losses(self, models: ClassLanguageModels, batch: tuple[int, Int64Array]) -> Iterator[Tensor]:
        network_index, rows = batch
        network = models.networks[network_index]
        sequences = models.orient_sequences(network_index, self.inputs[network_index].take_rows(rows))
        sequences = sequences.limit_length(_MAX_SEQUENCE_LENGTH)
        windows = sequences.iter_windows(self.settings.num_steps, select_device())
        if self.settings.is_shared:
            return self._iter_joint_losses(network, windows, self.classes[rows])
        return (-log_probs.sum() / self.batch_size for log_probs, _ in network.score_windows(windows))

    def _iter_joint_losses(
        self, network: LanguageModel, windows: Iterator[Window], class_indices: Int64Array
    ) -> Iterator[Tensor]:
        """Yield each window's token loss plus the classification loss of the prefix that ends with it."""
        weight, classes = self.settings.discriminative, torch.as_tensor(class_indices, device=select_device())
        log_priors = torch.as_tensor(self.log_priors, dtype=torch.float32, device=classes.device)
        totals, lengths = log_priors.new_zeros(len(classes), len(log_priors)), torch.zeros_like(classes)
        for log_probs, is_token in network.score_windows(map(_apply_token_dropout, windows)):
            active_count = log_probs.shape[1]
            token_loss = -log_probs.sum(dim=0).gather(1, classes[:active_count, None]).sum()
            mask = nn.functional.dropout(is_token.float(), _LIKELIHOOD_DROPOUT)
            totals = totals[:active_count].detach() + (log_probs * mask[:, :, None]).sum(dim=0)
            lengths = lengths[:active_count] + is_token.sum(dim=0)
            logits = _LOGIT_SCALE * totals / lengths[:, None].sqrt() + log_priors
            class_loss = nn.functional.cross_entropy(logits, classes[:active_count], reduction="sum")
            yield (token_loss + weight * class_loss) / ((1 + weight) * self.batch_size)

    def evaluate_network(self, models: ClassLanguageModels) -> EpochMetrics:
        """Evaluate without the naive Bayes term, which would mask the networks' progress in early epochs."""
        if not len(self.validation_rows):
            return {}
        log_likelihoods = models.compute_log_likelihoods(self.validation_inputs, models.pack_networks())
        classes, lengths = self.classes[self.validation_rows], self.validation_inputs[0].lengths
        scores = _compute_logits(log_likelihoods, lengths, self.log_priors)
        metrics = torch_trainer.compute_validation_metrics(scores, classes)
        perplexity = np.exp(-log_likelihoods[np.arange(len(classes)), classes].sum() / lengths.sum())
        return metrics | {"validation_perplexity": float(perplexity)}


def _apply_token_dropout(window: Window) -> Window:
    is_dropped = torch.rand_like(window.inputs, dtype=torch.float32) < _TOKEN_DROPOUT
    return window._replace(inputs=window.inputs.masked_fill(is_dropped, UNKNOWN_TOKEN))


def _compute_logits(log_likelihoods: Float64Array, lengths: Int64Array, log_priors: Float64Array) -> Scores:
    """Normalize by the square root of the length, as tokens are correlated. Equal priors preserve the ranking."""
    centred = log_likelihoods - log_likelihoods.mean(axis=1, keepdims=True)
    return (_LOGIT_SCALE * centred / np.sqrt(lengths)[:, None] + log_priors).astype(np.float32)
