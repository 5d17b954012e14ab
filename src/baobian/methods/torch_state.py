"""The state of a PyTorch training run: weight updates, weight averaging, early stopping and checkpoints."""

import copy
import hashlib
import json
import math
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from baobian.methods.base import TrainerSettings, TrainingSet
from baobian.utils.files import open_atomic_writer
from baobian.utils.logging import log_info
from baobian.utils.version import __version__

_MAX_GRADIENT_NORM = 5.0
_MIN_AVERAGING_WEIGHT = 0.01  # Weight of the latest parameters in the exponential moving average.
_MIN_LOSS_IMPROVEMENT = 1e-3  # Early stopping ignores smaller decreases of the validation loss.


class TrainingState[Network: nn.Module]:
    """The mutable state of a training run, which is the content of a checkpoint."""

    def __init__(self, network: Network, learning_rate: float) -> None:
        self.network, device = network.train(), next(network.parameters()).device
        # `to` restores the contiguous weight layout that cuDNN requires and `deepcopy` loses.
        self.average, self.best = (copy.deepcopy(network).to(device).eval() for _ in range(2))
        self.optimizer = torch.optim.AdamW(network.parameters(), learning_rate, fused=True)
        self.history: list[dict[str, float]] = []
        self._update_count = 0
        self._networks = nn.ModuleDict({"network": self.network, "average": self.average, "best": self.best})
        self._pairs = list(zip(network.parameters(), self.average.parameters(), strict=True))

    def update_weights(self, loss: Tensor) -> Tensor:
        """Take one optimizer step on `loss`, update the moving average, and return the detached loss."""
        loss.backward()
        self._update_count += 1
        # Not `AveragedModel`: at every step it also averages parameters without a gradient, and copies buffers.
        parameters, averages = zip(*(pair for pair in self._pairs if pair[0].grad is not None), strict=True)
        nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
        self.optimizer.step()
        # Early updates have a larger weight, which removes the random initialization from the average.
        weight = max(_MIN_AVERAGING_WEIGHT, 4 / (self._update_count + 3))
        get_ema_multi_avg_fn(1 - weight)(averages, parameters, self._update_count)
        self.optimizer.zero_grad()
        return loss.detach()

    def count_stale_epochs(self) -> int:
        """Return the number of epochs since the validation loss last improved, or 0 without validation rows."""
        best_loss, stale_count = math.inf, 0
        for metrics in self.history:
            if (loss := metrics.get("validation_loss")) is not None:
                has_improved = loss < best_loss - _MIN_LOSS_IMPROVEMENT
                best_loss, stale_count = (loss, 0) if has_improved else (best_loss, stale_count + 1)
        return stale_count

    def save_checkpoint(self, path: Path) -> None:
        """Write the networks, the optimizer's moments and the history to `path`, atomically."""
        tensors = dict(self._networks.state_dict())
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"{index}.{name}": tensor for name, tensor in moments.items()}
        # Copy, because safetensors rejects tensors that share storage, as cuDNN weights do.
        tensors = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
        metadata = {"progress": json.dumps([self._update_count, self.history])}
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic_writer(path) as stream:
            stream.write(safetensors.torch.save(tensors, metadata))

    def load_checkpoint(self, path: Path) -> None:
        """Restore the checkpoint at `path`. A corrupt file is ignored."""
        try:
            with safetensors.safe_open(path, "pt") as file:
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
                self._update_count, self.history = json.loads(file.metadata()["progress"])
        except safetensors.SafetensorError:
            log_info(f"The checkpoint {path} is corrupt. Training restarts from the first epoch.")
            return
        self._networks.load_state_dict({name: tensors.pop(name) for name in self._networks.state_dict()})
        moments: dict[int, dict[str, Any]] = {}
        for key, tensor in tensors.items():
            index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = tensor
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        log_info(f"Resuming after epoch {len(self.history)}.")


def get_checkpoint_path(name: str, data: TrainingSet, settings: TrainerSettings, key_data: bytes) -> Path | None:
    """Return a path that depends on every training input and the package version, or None without a directory."""
    if data.checkpoint_directory is None:
        return None
    inputs = [name, __version__, data.seed, data.class_count, settings.as_dict(), data.texts.strings]
    digest = hashlib.sha256(json.dumps(inputs).encode())
    digest.update(data.classes.tobytes() + data.positions.tobytes() + key_data)
    return data.checkpoint_directory / f"{name}-{digest.hexdigest()[:24]}.safetensors"
