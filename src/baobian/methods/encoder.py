"""`encoder`: a pretrained Hugging Face encoder, fine-tuned with a classification head."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from huggingface_hub.errors import StrictDataclassError
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification

from baobian.methods import encoder_pretrained, torch_trainer
from baobian.methods.base import Method, Scores, TrainerSettings, TrainingSet
from baobian.methods.encoder_tokenizer import EncoderTokenizer, clean_text
from baobian.methods.torch_trainer import EpochMetrics, batch_by_length, select_device
from baobian.text import scanner
from baobian.text.batch import TextBatch
from baobian.text.tokens import TokenBatch, lengths_to_offsets
from baobian.utils.array_types import Float32Array, Int64Array
from baobian.utils.devices import use_device
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info
from baobian.utils.settings import SearchRange, declare_parameter, override_default
from baobian.utils.state import State

CHINESE_MODEL = "google-bert/bert-base-chinese"
ENGLISH_MODEL = "FacebookAI/roberta-base"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MONOLINGUAL_FRACTION = 0.9  # Minimum fraction of texts in one language for a monolingual model.
_INFERENCE_BATCH_TOKENS = {"cpu": 1024, "mps": 8192, "cuda": 65_536}  # A CPU batch should fit in the cache.
_SAMPLE_SIZE = 200  # Number of training texts on which the tokenizer is validated.
_MAX_PROBE_TOKENS = 512
_PROBE_TOLERANCE = 1e-3  # Relative to the largest output.


@dataclass(frozen=True)
class EncoderSettings(TrainerSettings):
    """The pretrained model and its fine-tuning settings."""

    model: str = declare_parameter("", "Hugging Face model name or directory; empty selects by language")
    max_tokens: int = declare_parameter(256, "token limit; the start and end are kept", low=8, high=8192)
    batch_size: int = declare_parameter(0, "texts per batch; 0 scales with the data, to 16", high=1024)
    frozen: float = declare_parameter(0.5, "fraction of layers that are frozen, from the input side", high=1)
    epochs: int = override_default(TrainerSettings, "epochs", 2, search=SearchRange(2, 5))
    patience: int = override_default(TrainerSettings, "patience", 2)
    learning_rate: float = override_default(
        TrainerSettings, "learning_rate", 5e-5, search=SearchRange(1e-5, 1e-4, log=True)
    )


@dataclass(frozen=True)
class Encoder(Method[EncoderSettings]):
    """A Transformers sequence classifier with its tokenizer and token limit."""

    settings_type = EncoderSettings
    is_multithreaded = True

    network: Any
    tokenizer: EncoderTokenizer
    max_tokens: int

    @classmethod
    def fit(cls, data: TrainingSet, settings: EncoderSettings) -> tuple[Self, Scores]:
        name = settings.model or select_pretrained_model(data.texts)
        log_info(f"Fine-tuning {name} on the {str(select_device()).upper()} device.")
        with torch_trainer.use_seed(data.seed), torch_trainer.limit_threads():
            encoder = cls._load_pretrained(name, data, settings)
        _freeze_layers(encoder.network, settings.frozen)
        task = _FineTuningTask(encoder.tokenize_texts(data.texts), data, settings)
        network = torch_trainer.train_network("encoder", encoder.network, task, data, settings, linear_decay=True)
        scores = _run_inference(network, task.validation_tokens)
        return replace(encoder, network=network), data.scatter_validation_scores(task.validation_rows, scores)

    @classmethod
    def _load_pretrained(cls, name: str, data: TrainingSet, settings: EncoderSettings) -> Self:
        strings = data.texts.strings[:: len(data.texts) // _SAMPLE_SIZE + 1]
        sample = [clean_text(text, settings.max_tokens) for text in strings]
        try:
            with encoder_pretrained.suppress_transformers_warnings():
                network = encoder_pretrained.load_network(name, data.class_count)
                tokenizer = encoder_pretrained.load_tokenizer(name, network.config.vocab_size, sample)
                max_positions = getattr(network.config, "max_position_embeddings", 8192) - 2  # RoBERTa reserves two.
                encoder = cls(network, tokenizer, min(settings.max_tokens, max_positions))
                with use_device("cpu"):
                    encoder._check_reproducibility(settings, sample)
        except MemoryError:
            raise
        except BaobianError as error:
            raise BaobianError(f"Cannot use the encoder {name!r}: {error}. Choose another model.") from error
        except Exception as error:  # Transformers raises many types, and `tokenizers` a bare Exception.
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            hint = "Check the name and the network connection, or use the setting model=DIRECTORY."
            if not isinstance(error, OSError):
                hint = "Check that it has the config, weights and tokenizer files of a BERT-like model."
            raise BaobianError(f"Cannot load the encoder {name!r}: {cause}. {hint}") from error
        return encoder

    def _check_reproducibility(self, settings: EncoderSettings, sample: list[str]) -> None:
        """Raise unless the outputs are independent of padding, and are the same after saving and loading."""
        restored = self.from_state(self.get_state(), settings, self.network.config.num_labels)
        long_text = " ".join(sample * (_MAX_PROBE_TOKENS // len(sample) + 1))
        strings = [long_text, sample[0][:8], ""]
        tokens = self.tokenizer.tokenize_strings(strings, min(self.max_tokens, _MAX_PROBE_TOKENS))
        single_rows = [tokens.take_rows(np.array([row])) for row in range(len(tokens))]
        # Only the copy returns hidden states, for which Transformers installs hooks that cannot be pickled.
        with torch.inference_mode():
            expected = torch.cat([_compute_features(restored.network, row) for row in single_rows])
            if not _is_close(_compute_features(restored.network, tokens), expected):
                model_type = self.network.config.model_type
                raise BaobianError(f"a {model_type} model's output depends on the other texts in its batch")
            logits, _ = _run_network(self.network, tokens, return_embeddings=False)
            if not _is_close(logits, expected[:, : logits.shape[1]]):
                raise BaobianError("its output changes when it is saved and loaded")

    def tokenize_texts(self, texts: TextBatch) -> TokenBatch:
        """Return at most `max_tokens` subword ids per text: a quarter from its start, and the rest from its end."""
        return self.tokenizer.tokenize_strings(texts.strings, self.max_tokens)

    def compute_scores(self, texts: TextBatch) -> Scores:
        return _run_inference(self.network, self.tokenize_texts(texts))

    def compute_embeddings(self, texts: TextBatch) -> Float32Array:
        """Return each text's mean hidden state over all layers and tokens, which encodes meaning and sentiment."""
        prefixed = TextBatch([f" {text}" for text in texts.strings])  # Tokenize a word as in mid-sentence.
        return _run_inference(self.network, self.tokenize_texts(prefixed), return_embeddings=True)

    def get_state(self) -> State:
        config = encoder_pretrained.sanitize_config(self.network.config.to_dict())
        tokenizer = self.tokenizer.get_state()
        metadata = State({"config": config, "max_tokens": self.max_tokens} | tokenizer.values, tokenizer.arrays)
        return State.from_children(own=metadata, network=torch_trainer.export_weights(self.network))

    @classmethod
    def from_state(cls, state: State, settings: EncoderSettings, class_count: int) -> Self:
        metadata, weights = state.get_child("own"), state.get_child("network")
        tokenizer = EncoderTokenizer.from_state(metadata)
        try:
            config = encoder_pretrained.build_config(metadata.values["config"], class_count)
            if config.num_hidden_layers > len(weights.arrays):  # Bounds the time to build the network.
                raise BaobianError("its encoder has more layers than weight arrays")
            with torch_trainer.use_seed(0):  # The initialization must not advance the caller's generator.
                network = AutoModelForSequenceClassification.from_config(config, trust_remote_code=False)
            torch_trainer.load_weights(network, weights)
            encoder = cls(torch_trainer.move_to_device(network).eval(), tokenizer, int(metadata.values["max_tokens"]))
            # Some config values are used only in the forward pass, so validate them with one.
            if not np.isfinite(encoder.compute_scores(TextBatch(["a"]))).all():
                raise BaobianError("its encoder returns non-finite scores")
        except (RuntimeError, StrictDataclassError) as error:
            raise BaobianError(f"its encoder cannot be built: {str(error).splitlines()[0]}") from error
        return encoder


def select_pretrained_model(texts: TextBatch) -> str:
    """Return the name of the Chinese, English or multilingual default model, by the language of `texts`."""
    tokens = texts.get_tokens()
    han_counts = np.diff(lengths_to_offsets(tokens.ids & scanner.CATEGORY_MASK == scanner.HAN)[tokens.offsets])
    chinese_fraction = (han_counts > 0).mean()
    if chinese_fraction >= _MONOLINGUAL_FRACTION:
        return CHINESE_MODEL
    return ENGLISH_MODEL if chinese_fraction <= 1 - _MONOLINGUAL_FRACTION else MULTILINGUAL_MODEL


def _freeze_layers(network: Any, fraction: float) -> None:
    """Freeze the lowest `fraction` of the layers, which are the least task-specific, to skip their gradients."""
    # Also freeze embeddings that are over half of the parameters, as in multilingual models.
    embeddings = network.get_input_embeddings().weight
    embeddings.requires_grad_(embeddings.numel() < network.num_parameters() / 2)
    depth = network.config.num_hidden_layers
    stacks = [item for item in network.modules() if isinstance(item, nn.ModuleList) and len(item) == depth]
    if stacks and (frozen_count := int(fraction * depth)):  # ALBERT shares weights, so it has no layer stack.
        *_, last_frozen = stacks[0][frozen_count - 1].parameters()
        for parameter in network.parameters():  # In forward order, starting with the embeddings.
            parameter.requires_grad_(False)
            if parameter is last_frozen:
                break


def _build_inputs(network: Any, tokens: TokenBatch) -> dict[str, Tensor]:
    mask = np.arange(tokens.lengths.max()) < tokens.lengths[:, None]
    input_ids = np.full(mask.shape, network.config.pad_token_id or 0)
    input_ids[mask] = tokens.ids
    arrays = {"input_ids": input_ids, "attention_mask": mask.astype(np.int64)}
    return {name: torch.as_tensor(array, device=network.device) for name, array in arrays.items()}


def _run_network(network: Any, tokens: TokenBatch, return_embeddings: bool) -> tuple[Tensor, Tensor | None]:
    """Return the logits of one padded batch and, on request, the mean of its hidden states."""
    inputs = _build_inputs(network, tokens)
    output = network(**inputs, output_hidden_states=return_embeddings)
    if not return_embeddings:
        return output.logits, None
    hidden_states = output.encoder_hidden_states if network.config.is_encoder_decoder else output.hidden_states
    mask = inputs["attention_mask"][:, :, None]
    return output.logits, (torch.stack(hidden_states).mean(dim=0) * mask).sum(dim=1) / mask.sum(dim=1)


def _compute_features(network: Any, tokens: TokenBatch) -> Tensor:
    """Return the logits of one padded batch, followed by its embeddings."""
    return torch.cat([part for part in _run_network(network, tokens, True) if part is not None], dim=1)


def _is_close(actual: Tensor, expected: Tensor) -> bool:
    return bool((actual - expected).abs().max() <= _PROBE_TOLERANCE * max(expected.abs().max().item(), 1))


def _run_inference(network: Any, tokens: TokenBatch, return_embeddings: bool = False) -> Float32Array:
    """Return logits or mean-pooled hidden states, computed in batches of similar length."""
    output_size = network.config.hidden_size if return_embeddings else network.config.num_labels
    outputs, lengths = np.empty((len(tokens), output_size), np.float32), tokens.lengths
    pending_rows = np.argsort(-lengths, kind="stable")
    with torch.inference_mode(), torch_trainer.limit_threads(), torch_trainer.translate_memory_errors():
        while len(pending_rows):
            batch_size = _INFERENCE_BATCH_TOKENS[network.device.type] // lengths[pending_rows[0]] + 1
            rows, pending_rows = np.split(pending_rows, [batch_size])
            logits, embeddings = _run_network(network, tokens.take_rows(rows), return_embeddings)
            outputs[rows] = (logits if embeddings is None else embeddings).float().cpu().numpy()
    return outputs


class _FineTuningTask:
    """The `TrainingTask` that minimizes the cross-entropy with the labels."""

    def __init__(self, tokens: TokenBatch, data: TrainingSet, settings: EncoderSettings) -> None:
        self.tokens, self.classes = tokens, data.classes
        self.training_rows, self.validation_rows = data.split_rows(settings.validation)
        self.validation_tokens = tokens.take_rows(self.validation_rows)
        self.batch_size = settings.batch_size or min(max(len(self.training_rows) // 64, 4), 16)

    def create_batches(self, random_generator: np.random.Generator) -> list[Int64Array]:
        return batch_by_length(self.training_rows, self.tokens.lengths, self.batch_size, random_generator)

    def iter_losses(self, network: Any, rows: Int64Array) -> Iterator[Tensor]:
        device = network.device
        with torch.autocast(device.type, torch.bfloat16, torch_trainer.has_native_bfloat16(device)):
            logits = network(**_build_inputs(network, self.tokens.take_rows(rows))).logits
        yield nn.functional.cross_entropy(logits.float(), torch.as_tensor(self.classes[rows], device=device))

    def evaluate_network(self, network: Any) -> EpochMetrics:
        scores = _run_inference(network, self.validation_tokens)
        return torch_trainer.compute_validation_metrics(scores, self.classes[self.validation_rows])
