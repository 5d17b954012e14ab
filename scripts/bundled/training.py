"""Batching and optimisation shared by the teachers and the students."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
IGNORED = -100  # The target that PyTorch's cross-entropy skips.


def to_device(array: Any) -> torch.Tensor:
    tensor = torch.as_tensor(array)
    return tensor.pin_memory().to(DEVICE, non_blocking=True) if DEVICE == "cuda" else tensor


def group_by_length(lengths: np.ndarray, token_budget: int, max_rows: int) -> list[np.ndarray]:
    """Return batches of indices with similar `lengths`, each of at most `token_budget` padded tokens."""
    jitter = 1 + torch.rand(len(lengths)).numpy() / 8
    keys = np.maximum(lengths, 1) * jitter
    order, batches, start = np.argsort(-keys), [], 0
    while start < len(order):
        row_count = int(min(max(token_budget // keys[order[start]], 1), max_rows))
        batches.append(order[start : start + row_count])
        start += row_count
    return batches


def optimize[Batch](
    groups: Iterable[dict[str, Any]], batches: Sequence[Batch], compute_loss: Callable[[Batch], torch.Tensor]
) -> None:
    """Run AdamW over `batches`, with a linear warm-up and decay of each parameter group's `lr`."""
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, fused=DEVICE == "cuda")
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / min(0.06 * len(batches), 300), 1 - step / len(batches))
    )
    for step, batch in enumerate(batches):
        loss = compute_loss(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 2)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % max(len(batches) // 6, 1) == 0:
            logging.info("Step %d of %d: loss %.3f", step, len(batches), loss.item())
