"""Options with an optional value, which Typer does not support."""

import os.path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

RayAddress = Annotated[
    str | None,
    Option(metavar="[ADDRESS]", help="Run on Ray: locally, or on the cluster at HOST:PORT or auto."),
]
Aspects = Annotated[
    str | None,
    Option(
        metavar="[PACK]",
        help="Add each aspect's sentiment and clause: product (the default), restaurant, hotel or a .toml file.",
    ),
]

_IMPLICIT_VALUES = {"--ray": "local", "--aspects": "product"}


class OptionalValueCommand(TyperCommand):
    """A command that supplies the implicit value when `--ray` or `--aspects` has none."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Insert implicit values into `args`, then parse them."""
        arguments = [
            f"{argument}={_IMPLICIT_VALUES[argument]}"
            if argument in _IMPLICIT_VALUES and not _is_option_value(next_argument)
            else argument
            for argument, next_argument in zip(args, [*args[1:], "-"], strict=False)
        ]
        return super().parse_args(ctx, arguments)


def _is_option_value(argument: str) -> bool:
    """Return False if `argument` is another option or the input path."""
    from baobian.model.packs import BUNDLED_PACK_NAMES

    if argument in (*BUNDLED_PACK_NAMES, "local", "auto") or argument.lower().endswith(".toml"):
        return True
    return not argument.startswith("-") and not os.path.exists(argument)  # noqa: PTH110
