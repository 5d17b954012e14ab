"""The name of the device on which the PyTorch methods run. This module does not import PyTorch."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from baobian.utils.errors import BaobianError

DEVICE_VARIABLE = "BAOBIAN_DEVICE"

_DEVICE_PATTERN = re.compile(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?")
_DEVICE_CHOICES = "auto, cpu, mps, cuda or cuda:INDEX"
_device_name: ContextVar[str | None] = ContextVar("device_name", default=None)


class DeviceError(BaobianError):
    """The device is unavailable or out of memory. The data and the model file may be valid."""


class InvalidDeviceError(DeviceError):
    """The device name is malformed, or the device does not exist. No other settings would succeed."""


def get_device_name() -> str:
    """Return the device of the innermost `use_device` block, or else `BAOBIAN_DEVICE`, or else "auto".

    Raises:
        InvalidDeviceError: If `BAOBIAN_DEVICE` is used and is not a device name.
    """
    name = _device_name.get() or os.environ.get(DEVICE_VARIABLE, "").lower() or "auto"
    if not _DEVICE_PATTERN.fullmatch(name):
        raise InvalidDeviceError(f"{DEVICE_VARIABLE} is {name!r}. Set it to {_DEVICE_CHOICES}.")
    return name


@contextmanager
def use_device(device: object) -> Iterator[None]:
    """Select the device for networks that the current context trains or loads inside the block.

    Args:
        device: "auto", "cpu", "mps", "cuda", "cuda:INDEX" or a `torch.device`. None keeps the current device.

    Raises:
        InvalidDeviceError: If `device` is not a device name.
    """
    name = _device_name.get() if device is None else str(device).lower()
    if name is not None and not _DEVICE_PATTERN.fullmatch(name):
        raise InvalidDeviceError(f"{{parameter}} must be {_DEVICE_CHOICES}, not {device!r}.", "device")
    with _device_name.set(name):
        yield
