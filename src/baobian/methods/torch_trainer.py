"""The shared PyTorch training loop: device selection, threads, seeds, batches and epochs."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from baobian.methods.base import Scores, TrainerSettings, TrainingSet
from baobian.methods.torch_state import TrainingState, get_checkpoint_path
from baobian.stats.calibration import Calibration, compute_log_loss
from baobian.utils.array_types import Int64Array
from baobian.utils.devices import DeviceError, InvalidDeviceError, get_device_name
from baobian.utils.errors import BaobianError
from baobian.utils.parallel import get_thread_count
from baobian.utils.progress import ProgressEvent
from baobian.utils.state import State

type EpochMetrics = dict[str, float]

_WARMUP_FRACTION = 0.06
_DIVERGENCE_MESSAGE = "Training diverged. Lower learning_rate."
_GPU_MEMORY_PATTERN = re.compile(r"out of memory|ALLOC(ATION)?_FAILED")  # CUDA, MPS, cuBLAS and cuDNN.
_GPU_MEMORY_MESSAGE = (
    "The GPU is out of memory. Stop other programs that use it, train with a smaller batch_size, max_tokens or "
    "hidden_size, or set {parameter} to cpu."
)

if hasattr(os, "register_at_fork"):  # A forked child would deadlock on the parent's PyTorch thread pool.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class TrainingTask[Network: nn.Module, Batch](Protocol):
    """The method-specific part of training: batches, losses and validation."""

    def create_batches(self, random_generator: np.random.Generator) -> list[Batch]:
        """Return the batches of one epoch. The trainer shuffles their order."""

    def iter_losses(self, network: Network, batch: Batch) -> Iterator[Tensor]:
        """Yield the losses of `batch`. The trainer updates the weights after each one."""

    def evaluate_network(self, network: Network) -> EpochMetrics:
        """Return the result of `compute_validation_metrics`, with any additional metrics."""


def select_device() -> torch.device:
    """Return the device that `get_device_name` names. "auto" is the first available of CUDA, MPS and the CPU.

    Raises:
        InvalidDeviceError: If that device is not available.
    """
    if (name := get_device_name()) == "cpu":
        return torch.device(name)
    cuda_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    names = ["cuda"] * (cuda_count > 0) + [f"cuda:{index}" for index in range(cuda_count)]
    names += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name != "auto" and name not in names:
        message = f"PyTorch finds no {name} device. Set {{parameter}} to one of: {', '.join(names)}."
        raise InvalidDeviceError(message, "device")
    return torch.device(names[0] if name == "auto" else name)


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    """Convert PyTorch's allocation failures inside the block, which are all of type `RuntimeError`.

    Raises:
        DeviceError: If a GPU is out of memory.
        MemoryError: If the CPU allocator fails.
    """
    try:
        yield
    except RuntimeError as error:
        if "DefaultCPUAllocator" in str(error):
            raise MemoryError(str(error)) from error
        if isinstance(error, torch.OutOfMemoryError) or _GPU_MEMORY_PATTERN.search(str(error)):
            raise DeviceError(_GPU_MEMORY_MESSAGE, "device") from error
        raise


@translate_memory_errors()
def move_to_device[Network: nn.Module](network: Network) -> Network:
    """Move `network` to `select_device()`, and return it.

    Raises:
        DeviceError: If the device is unavailable or out of memory.
    """
    return network.to(select_device())


def has_native_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has bfloat16 instructions. Emulation is ten times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Seed PyTorch with `seed` inside the block, and restore the previous random state on exit."""
    device = select_device()
    accelerators = range(0 if device.type == "cpu" else torch.get_device_module(device).device_count())
    with torch.random.fork_rng(accelerators, device_type=device.type):
        # `torch.manual_seed` also seeds every GPU, whose state is not restored when `device` is the CPU.
        (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)
        yield


@contextmanager
def limit_threads() -> Iterator[None]:
    """Limit the calling thread's PyTorch operations to `get_thread_count()` threads inside the block.

    The OpenMP limit is thread-local. `torch.set_num_threads` also sets the initial count of every other thread,
    so a thread that first used PyTorch during the block would keep the limit, and could restore it as the default.
    """
    with _get_openmp_controller().limit(limits=min(torch.get_num_threads(), get_thread_count())):
        yield


@cache
def _get_openmp_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def batch_by_length(
    rows: Int64Array, lengths: Int64Array, batch_size: int, generator: np.random.Generator | None = None
) -> list[Int64Array]:
    """Group rows of similar length, to minimize padding.

    Args:
        rows: Indices into `lengths`.
        lengths: Length of every sequence.
        batch_size: Maximum number of rows per batch.
        generator: Perturbs the lengths by up to 10%, so that batches differ between epochs.

    Returns:
        Arrays of row indices, each sorted by descending length.
    """
    keys = lengths[rows] * (1 if generator is None else generator.uniform(0.9, 1.1, len(rows)))
    sorted_rows = rows[np.argsort(-keys, kind="stable")]
    batches = (sorted_rows[start : start + batch_size] for start in range(0, len(rows), batch_size))
    return [batch[np.argsort(-lengths[batch], kind="stable")] for batch in batches]


def compute_validation_metrics(scores: Scores, classes: Int64Array) -> EpochMetrics:
    """Compute accuracy and log loss. The loss is calibrated, so overconfidence alone does not stop training.

    Args:
        scores: Scores of the validation rows.
        classes: Their true class indices.

    Returns:
        `validation_loss` and `validation_accuracy`, or an empty dictionary if there are no rows.

    Raises:
        BaobianError: If a score is not finite.
    """
    if not len(classes):
        return {}
    if not np.isfinite(scores).all():
        raise BaobianError(_DIVERGENCE_MESSAGE)
    probabilities = Calibration.fit(scores, classes).compute_probabilities(scores)
    return {
        "validation_loss": float(compute_log_loss(probabilities.T, classes) / len(classes)),
        "validation_accuracy": float((scores.argmax(axis=1) == classes).mean()),
    }


def export_weights(network: nn.Module) -> State:
    """Return the `state_dict` of `network` as NumPy arrays."""
    return State({}, {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()})


def load_weights(network: nn.Module, state: State) -> None:
    """Copy the result of `export_weights` into `network`.

    Raises:
        BaobianError: If an array of `state` has an unexpected dtype, shape or value range.
    """
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    arrays = {name: state.get_array(name, np.float32, *shape) for name, shape in shapes.items()}
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})


@translate_memory_errors()
def train_network[Network: nn.Module, Batch](
    name: str,
    network: Network,
    task: TrainingTask[Network, Batch],
    data: TrainingSet,
    settings: TrainerSettings,
    linear_decay: bool = False,
    checkpoint_key_data: bytes = b"",
) -> Network:
    """Train a network with AdamW and early stopping, resuming from a matching checkpoint if there is one.

    Args:
        name: Task name in progress events, and prefix of the checkpoint file name.
        network: Initialized network, which is modified in place.
        task: Source of batches, losses and validation metrics.
        data: Seed, progress callback and checkpoint directory. Its texts and classes identify the checkpoint.
        settings: Epoch limit, patience and learning rate.
        linear_decay: Whether the learning rate warms up and then decays linearly to zero.
        checkpoint_key_data: Any other training input, which also identifies the checkpoint.

    Returns:
        A copy of `network` with the moving average of its weights at the epoch of lowest validation loss.

    Raises:
        BaobianError: If training diverges, or the device is unavailable or out of memory.
    """
    state = TrainingState(move_to_device(network), settings.learning_rate)
    path = get_checkpoint_path(name, data, settings, checkpoint_key_data)
    if path and path.exists():
        state.load_checkpoint(path)
    for epoch, metrics in enumerate(state.history, 1):
        data.progress(ProgressEvent(name, epoch, settings.epochs, metrics))
    while (epoch := len(state.history)) < settings.epochs and state.count_stale_epochs() < settings.patience:
        # Randomness depends only on the seed and the epoch, so checkpoints need no generator state.
        random_generator = np.random.default_rng([data.seed, epoch])
        batches = task.create_batches(random_generator)
        losses: list[Tensor] = []
        with use_seed(int(random_generator.integers(2**63))), limit_threads(), torch.enable_grad():
            for step, batch_index in enumerate(random_generator.permutation(len(batches))):
                data.progress(ProgressEvent(name, epoch + step / len(batches), settings.epochs))
                if linear_decay:
                    fraction = (epoch + (step + 0.5) / len(batches)) / settings.epochs
                    factor = min(fraction / _WARMUP_FRACTION, (1 - fraction) / (1 - _WARMUP_FRACTION))
                    state.optimizer.param_groups[0]["lr"] = settings.learning_rate * factor
                losses += map(state.update_weights, task.iter_losses(state.network, batches[batch_index]))
        if not math.isfinite(loss := torch.stack(losses).mean().item()):
            raise BaobianError(_DIVERGENCE_MESSAGE)
        state.history.append({"loss": loss} | task.evaluate_network(state.average))
        if state.count_stale_epochs() == 0:
            state.best.load_state_dict(state.average.state_dict())
        if path:
            state.save_checkpoint(path)
        data.progress(ProgressEvent(name, epoch + 1, settings.epochs, state.history[-1]))
    return state.best
