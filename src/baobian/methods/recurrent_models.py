"""The settings, vocabularies and networks of `lstm` and `gru`."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from baobian.features.vocabulary import Vocabulary
from baobian.methods import language_model_kernels, torch_trainer
from baobian.methods.base import TrainerSettings, TrainingSet
from baobian.methods.compact import Compact
from baobian.methods.language_model import (
    EMBEDDING_SCALE,
    SPECIAL_TOKEN_COUNT,
    LanguageModel,
    TokenSequences,
)
from baobian.methods.language_model_kernels import PackedNetwork
from baobian.methods.pretrained_embeddings import build_word_vocabulary, copy_embeddings
from baobian.text.batch import TOKEN_TYPES, TextBatch
from baobian.utils.array_types import Float64Array
from baobian.utils.settings import SearchRange, declare_parameter

_MIN_TOKEN_COUNT = 2  # Singletons become UNKNOWN_TOKEN, which trains the probability of unseen tokens.
_MAX_BIDIRECTIONAL_TOKENS = 1_000_000  # A second direction doubles the time, and helps small data sets most.


@dataclass(frozen=True)
class RecurrentSettings(TrainerSettings):
    """Architecture and training settings of the language models."""

    form: str = declare_parameter("shared", "shared networks, or one per class", choices=("shared", "paper"))
    tokens: str = declare_parameter("characters", "tokenization of Chinese", choices=TOKEN_TYPES)
    num_steps: int = declare_parameter(
        64, "backpropagation window", low=1, high=1000, search=SearchRange(10, 100, grid=(10, 20, 40))
    )
    hidden_size: int = declare_parameter(
        100, "hidden units per layer", low=1, high=4096, search=SearchRange(100, 1000, grid=(100, 200, 400))
    )
    keep_prob: float = declare_parameter(
        0.6, "1 - dropout rate", low=0.01, high=1, search=SearchRange(0.1, 1, step=0.1, grid=(0.5, 0.7, 1))
    )
    layers: int = declare_parameter(1, "number of recurrent layers", low=1, high=8)
    batch_size: int = declare_parameter(0, "texts per batch; 0 is num_steps if form=paper, else up to 32", high=1024)
    embedding_size: int = declare_parameter(32, "dimension of an embedding", low=1, high=1024)
    vocabulary_size: int = declare_parameter(20_000, "maximum number of distinct tokens", low=1)
    directions: int = declare_parameter(0, "shared form: 2 is bidirectional; 0 is 2 for small data, else 1", high=2)
    discriminative: float = declare_parameter(50.0, "shared form: classification loss weight", high=1e6)
    ngram_weight: float = declare_parameter(0.1, "shared form: naive Bayes likelihood weight", high=100)
    pretrained: bool = declare_parameter(True, "shared form: start from the bundled model's words and embeddings")

    @property
    def is_shared(self) -> bool:
        """Whether all classes share the networks."""
        return self.form == "shared"

    @property
    def uses_naive_bayes(self) -> bool:
        """Whether the scores include the naive Bayes likelihood."""
        return self.is_shared and self.ngram_weight > 0


class ClassLanguageModels(nn.Module):
    """One network per class in the `paper` form, or one per direction in the `shared` form.

    Args:
        cell: `nn.LSTM` or `nn.GRU`.
        settings: Form, layer sizes and dropout.
        vocabulary: Tokens that have an embedding.
        word_vocabulary: Tokens and Chinese words of the right-to-left network. If None, it uses `vocabulary`.
        class_count: Number of classes.
        direction_count: 2 adds a right-to-left network to the `shared` form.
        seed: Seed of the weight initialization.
    """

    def __init__(
        self,
        cell: type[nn.LSTM | nn.GRU],
        settings: RecurrentSettings,
        vocabulary: Vocabulary,
        word_vocabulary: Vocabulary | None,
        class_count: int,
        direction_count: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.settings, self.direction_count = settings, direction_count
        self.vocabulary, self.word_vocabulary = vocabulary, word_vocabulary
        network_count, output_count = (direction_count, class_count) if settings.is_shared else (class_count, 1)
        self.vocabularies = [vocabulary] * network_count if word_vocabulary is None else [vocabulary, word_vocabulary]
        dropout = 1 - settings.keep_prob if settings.layers > 1 else 0
        self.networks: list[LanguageModel] = []
        for index in range(network_count):
            vocabulary_size = SPECIAL_TOKEN_COUNT + len(self.vocabularies[index])
            # Per-class networks share a seed, which reduces the variance of their likelihood ratios.
            with torch_trainer.use_seed(seed + index * settings.is_shared):
                layers = cell(settings.embedding_size, settings.hidden_size, settings.layers, dropout=dropout)
                self.networks.append(LanguageModel(layers, vocabulary_size, output_count, settings.keep_prob))
            self.add_module(str(index), self.networks[-1])  # The name is a key in the model file.

    @property
    def is_on_cpu(self) -> bool:
        """Whether the parameters are in CPU memory."""
        return self.networks[0].embeddings.is_cpu

    def encode_texts(self, texts: TextBatch) -> list[TokenSequences]:
        """Return the input of each network, in left-to-right order."""
        sequences = TokenSequences.from_tokens(texts.get_tokens(self.settings.tokens), self.vocabulary)
        if self.word_vocabulary is None:
            return [sequences] * len(self.networks)
        return [sequences, TokenSequences.from_longest_matches(texts.get_tokens(), self.word_vocabulary)]

    def orient_sequences(self, network_index: int, sequences: TokenSequences) -> TokenSequences:
        """Return `sequences` in the token order of network `network_index`."""
        return sequences.reverse_tokens() if self.settings.is_shared and network_index else sequences

    def pack_networks(self) -> list[PackedNetwork] | None:
        """Return the current weights in the layout of the CPU kernels, or None on a GPU."""
        if not self.is_on_cpu:
            return None
        states = map(torch_trainer.export_weights, self.networks)
        return [language_model_kernels.pack_network(state.arrays, self.settings.layers) for state in states]

    def compute_log_likelihoods(
        self, inputs: list[TokenSequences], packed_networks: list[PackedNetwork] | None
    ) -> Float64Array:
        """Return (texts, classes) log-likelihoods, averaged over the directions.

        Args:
            inputs: The result of `encode_texts`.
            packed_networks: The result of `pack_networks`. If None, PyTorch computes the result.
        """
        outputs = []
        for index, network in enumerate(self.networks):
            sequences = self.orient_sequences(index, inputs[index])
            if packed_networks is None:
                outputs.append(network.compute_log_likelihoods(sequences))
            else:
                arrays = sequences.indices, sequences.starts, sequences.lengths
                outputs.append(language_model_kernels.compute_log_likelihoods(packed_networks[index], *arrays))
        return np.add.reduce(outputs) / len(outputs) if self.settings.is_shared else np.hstack(outputs)


def create_models(cell: type[nn.LSTM | nn.GRU], data: TrainingSet, settings: RecurrentSettings) -> ClassLanguageModels:
    """Build the vocabularies of the training rows, and initialize the networks."""
    tokens, (rows, _) = data.texts.get_tokens(settings.tokens), data.split_rows(settings.validation)
    vocabulary, _ = Vocabulary.from_ids(tokens.take_rows(rows).ids, _MIN_TOKEN_COUNT, settings.vocabulary_size)
    is_small = len(tokens.ids) <= _MAX_BIDIRECTIONAL_TOKENS
    direction_count = (settings.directions or (2 if is_small else 1)) if settings.is_shared else 1
    source = data.teacher.method if data.teacher and settings.is_shared and settings.pretrained else None
    word_vocabulary = None
    if isinstance(source, Compact) and direction_count == 2:
        characters = data.texts.get_tokens().take_rows(rows)
        word_vocabulary = build_word_vocabulary(source, characters, _MIN_TOKEN_COUNT, settings.vocabulary_size)
    models = ClassLanguageModels(
        cell, settings, vocabulary, word_vocabulary, data.class_count, direction_count, data.seed
    )
    if isinstance(source, Compact):
        for network, entries in zip(models.networks, models.vocabularies, strict=True):
            copy_embeddings(source, entries, network.embeddings.detach().numpy()[SPECIAL_TOKEN_COUNT:], EMBEDDING_SCALE)
    return models
