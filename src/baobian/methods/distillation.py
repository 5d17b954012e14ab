"""Training of the compact network in PyTorch. `compact_kernels` implements the same network for prediction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from baobian.features.sequences import EncodedSequences, build_vocabulary, encode_texts
from baobian.features.vocabulary import Vocabulary
from baobian.methods import torch_trainer
from baobian.methods.base import Scorer, SupportsEmbeddings, TrainingSet
from baobian.methods.compact_kernels import HEAD_SIZE, POOLING_COUNT, Weights
from baobian.methods.compact_settings import CompactSettings
from baobian.methods.torch_trainer import EpochMetrics, batch_by_length, select_device
from baobian.stats.blending import compute_log_probabilities
from baobian.text.batch import TextBatch
from baobian.utils.array_types import Float32Array, Int64Array
from baobian.utils.errors import BaobianError
from baobian.utils.progress import ProgressEvent

_MAX_SEQUENCE_LENGTH = 256  # Training keeps the start and the end of a longer sequence.
_PRIOR_COMPONENT_COUNT = 192
_RESIDUAL_SCALE = 0.1  # With a prior, residuals learn slowly, so that rare words do not overfit.
_TEACHER_BATCH_SIZE = 10_000


class Student(nn.Module):
    """The compact network. An embedding is a learned projection of a fixed prior, plus a learned residual.

    Args:
        prior: Teacher features of each vocabulary entry, or a single column of zeros.
        settings: Layer sizes and dropout rate.
        class_count: Number of classes.
    """

    prior: Tensor

    def __init__(self, prior: Float32Array, settings: CompactSettings, class_count: int) -> None:
        super().__init__()
        self.register_buffer("prior", torch.from_numpy(prior), persistent=False)
        self.prior_projection = nn.Linear(prior.shape[1], settings.embedding_size)
        self.residuals = nn.Parameter(torch.randn(len(prior), settings.embedding_size) * 0.1)
        self.grus = nn.ModuleList(nn.GRU(settings.embedding_size, settings.hidden_size) for _ in range(2))
        self.head = nn.Linear(2 * POOLING_COUNT * settings.hidden_size, HEAD_SIZE)
        self.output = nn.Linear(HEAD_SIZE, class_count)
        self.dropout = nn.Dropout(settings.dropout)

    def embed_entries(self, indices: Tensor) -> Tensor:
        """Return the embedding of each vocabulary index."""
        residuals = nn.functional.embedding(indices, self.residuals)
        scale = _RESIDUAL_SCALE if self.prior.shape[1] > 1 else 1
        return self.prior_projection(self.prior[indices]) + residuals * scale

    def forward(self, indices: Tensor, lengths: Tensor) -> Tensor:
        """Return the logits for `indices`, with shape (steps, texts). Steps beyond `lengths` are ignored."""
        steps = torch.arange(len(indices), device=indices.device)[:, None]
        rows, is_padding = torch.arange(len(lengths), device=indices.device), (steps >= lengths)[:, :, None]
        unique_indices, inverse = indices.unique(return_inverse=True)
        inputs = self.dropout(nn.functional.embedding(inverse, self.embed_entries(unique_indices)))
        reversed_steps = ((lengths - 1 - steps) % len(indices))[:, :, None].expand_as(inputs)
        pooled = []
        for gru, embeddings in zip(self.grus, (inputs, inputs.gather(0, reversed_steps)), strict=True):
            states = gru(embeddings)[0]
            masked = states.masked_fill(is_padding, 0)
            mean = masked.sum(dim=0) / lengths.clamp(min=1)[:, None]
            pooled += [mean, states.masked_fill(is_padding, -1).amax(dim=0), masked[lengths - 1, rows]]
        return self.output(self.head(torch.cat(pooled, dim=1)).relu())

    def compute_logits(self, sequences: EncodedSequences, rows: Int64Array) -> Tensor:
        """Return the logits of `rows` of `sequences`, after removing the middle of overlong sequences."""
        starts, full_lengths = sequences.offsets[rows], sequences.offsets[rows + 1] - sequences.offsets[rows]
        lengths = np.minimum(full_lengths, _MAX_SEQUENCE_LENGTH)
        steps = np.arange(max(lengths.max(), 1))[:, None]
        positions = starts + steps + (steps >= _MAX_SEQUENCE_LENGTH // 4) * (full_lengths - lengths)
        arrays = sequences.indices.take(positions, mode="clip"), lengths
        return self(*(torch.from_numpy(array).to(self.prior.device, non_blocking=True) for array in arrays))

    @torch.no_grad()
    def export_quantized_weights(self) -> tuple[Weights, Float32Array]:
        """Return the `weights` and `output_weights` of `Compact`, with embeddings quantized to int8."""
        embeddings = self.embed_entries(torch.arange(len(self.prior)).to(self.prior.device)).cpu().numpy()
        scales = np.maximum(np.abs(embeddings).max(axis=1), 1e-9) / 127
        quantized = (embeddings / scales[:, None]).round().astype(np.int8)
        input_weights = np.array([export_layer(gru, "_ih_l0") for gru in self.grus])
        recurrent_weights = np.array([export_layer(gru, "_hh_l0") for gru in self.grus])
        weights = Weights(quantized, scales, input_weights, recurrent_weights, export_layer(self.head))
        return weights, export_layer(self.output).T.copy()


def export_layer(layer: nn.Module, suffix: str = "") -> Float32Array:
    """Return the parameters named by `suffix` with shape (inputs + 1, outputs); the last row is the bias."""
    weight, bias = layer.get_parameter(f"weight{suffix}"), layer.get_parameter(f"bias{suffix}")
    return torch.cat([weight.T, bias[None]]).detach().cpu().numpy()


def train_student(data: TrainingSet, settings: CompactSettings) -> tuple[Vocabulary, Weights, Float32Array]:
    """Train the compact network.

    Args:
        data: Training set. With a teacher, the targets mix its probabilities with the labels, and the
            unlabelled texts are also used.
        settings: Architecture and training settings.

    Returns:
        The fields of `Compact`.

    Raises:
        BaobianError: If the teacher's classes differ from those of `data`, or training diverges.
    """
    training_rows, validation_rows = data.split_rows(settings.validation)
    texts = data.texts.take_rows(training_rows)
    targets = one_hot = np.eye(data.class_count, dtype=np.float32)[data.classes[training_rows]]
    if data.teacher:
        texts = TextBatch(texts.strings + data.unlabelled.strings)
        # With label_weight=1, the teacher does not need to score the labelled texts.
        skipped_count = len(one_hot) if settings.label_weight == 1 else 0
        soft_targets = _compute_soft_targets(data.teacher, texts.strings[skipped_count:], data)
        targets = np.vstack([one_hot[:skipped_count], soft_targets])
        targets[: len(one_hot)] += settings.label_weight * (one_hot - targets[: len(one_hot)])
    vocabulary, entry_strings = build_vocabulary(texts, settings.min_count, settings.vocabulary_size)
    sequences = encode_texts(texts, vocabulary)
    validation_inputs = encode_texts(data.texts.take_rows(validation_rows), vocabulary)
    batch_size = settings.batch_size or min(max(len(targets) // 300, min(len(targets) // 32, 16), 1), 1024)
    task = _DistillationTask(sequences, targets, validation_inputs, data.classes[validation_rows], batch_size)
    with torch_trainer.use_seed(data.seed):
        student = Student(_compute_prior(data.teacher, TextBatch(entry_strings)), settings, data.class_count)
    key_data = targets.tobytes() + sequences.indices.tobytes()
    student = torch_trainer.train_network(
        "compact", student, task, data, settings, linear_decay=True, checkpoint_key_data=key_data
    )
    return vocabulary, *student.export_quantized_weights()


def _compute_soft_targets(teacher: Scorer, strings: list[str], data: TrainingSet) -> Float32Array:
    """Return the teacher's probabilities in the class order of `data`, scoring each distinct string once."""
    if sorted(teacher.class_names) != sorted(data.class_names):
        raise BaobianError(
            f"The teacher's classes ({', '.join(teacher.class_names)}) differ from the training labels "
            f"({', '.join(data.class_names)}). Train the teacher on the same labels."
        )
    columns = [teacher.class_names.index(name) for name in data.class_names]
    unique_strings = list(dict.fromkeys(strings))
    row_by_string = {string: row for row, string in enumerate(unique_strings)}
    probabilities = np.empty((len(unique_strings), len(columns)), np.float32)
    for start in range(0, len(unique_strings), _TEACHER_BATCH_SIZE):
        batch = slice(start, start + _TEACHER_BATCH_SIZE)
        probabilities[batch] = teacher.compute_probabilities(TextBatch(unique_strings[batch]))[:, columns]
        data.progress(ProgressEvent("teacher", min(batch.stop, len(unique_strings)), len(unique_strings)))
    return probabilities[[row_by_string[string] for string in strings]]


def _compute_prior(teacher: Scorer | None, entries: TextBatch) -> Float32Array:
    """Return each entry's log-probabilities and principal embedding components under the teacher."""
    if not (teacher and isinstance(teacher.method, SupportsEmbeddings) and len(entries) > 1):
        return np.zeros((len(entries) + 1, 1), np.float32)
    log_probs = compute_log_probabilities(teacher.compute_probabilities(entries))
    embeddings = teacher.method.compute_embeddings(entries)
    log_probs, embeddings = log_probs - log_probs.mean(axis=0), embeddings - embeddings.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(embeddings.T @ embeddings)
    variances, axes = eigenvalues[-_PRIOR_COMPONENT_COUNT:], eigenvectors[:, -_PRIOR_COMPONENT_COUNT:]
    # Partial whitening: the leading components keep the largest variance without dominating the others.
    components = embeddings @ axes / np.maximum(variances, variances[-1] * 1e-6 + 1e-12) ** 0.25
    prior = np.hstack([block / (block.std() or 1) for block in (log_probs, components)])
    return np.vstack([prior, np.zeros(prior.shape[1])]).astype(np.float32)


@dataclass(frozen=True)
class _DistillationTask:
    """The `TrainingTask` that minimizes the cross-entropy with soft targets."""

    sequences: EncodedSequences
    targets: Float32Array
    validation_inputs: EncodedSequences
    validation_classes: Int64Array
    batch_size: int

    def create_batches(self, random_generator: np.random.Generator) -> list[Int64Array]:
        lengths = np.diff(self.sequences.offsets)
        return batch_by_length(np.arange(len(lengths)), lengths, self.batch_size, random_generator)

    def iter_losses(self, student: Student, rows: Int64Array) -> Iterator[Tensor]:
        targets = torch.from_numpy(self.targets[rows]).to(select_device(), non_blocking=True)
        yield nn.functional.cross_entropy(student.compute_logits(self.sequences, rows), targets)

    @torch.no_grad()
    def evaluate_network(self, student: Student) -> EpochMetrics:
        scores = np.empty((len(self.validation_classes), self.targets.shape[1]), np.float32)
        for rows in batch_by_length(np.arange(len(scores)), np.diff(self.validation_inputs.offsets), 256):
            scores[rows] = student.compute_logits(self.validation_inputs, rows).cpu().numpy()
        return torch_trainer.compute_validation_metrics(scores, self.validation_classes)
