"""The `--device` option of the commands that train or load a model."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

from baobian.utils.devices import use_device

_HELP = "For the PyTorch methods: auto, cpu, mps, cuda or cuda:INDEX. Default: BAOBIAN_DEVICE, or auto."


def add_device_option(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate `command` with a `--device` option, which selects the device while it runs."""

    @wraps(command)
    def run_command(device: str | None, **arguments: Any) -> None:
        with use_device(device):
            command(**arguments)

    annotation = Annotated[str | None, Option(help=_HELP)]
    parameter = Parameter("device", Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    original = signature(command)
    run_command.__signature__ = original.replace(parameters=[*original.parameters.values(), parameter])  # type: ignore[attr-defined]
    return run_command
