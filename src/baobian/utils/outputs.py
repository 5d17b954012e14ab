"""The overwrite rule that every command and public Python call applies before it starts work."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from baobian.utils.errors import BaobianError
from baobian.utils.files import check_output_path

_PREFIX_BYTES = 2048


@dataclass(frozen=True)
class OutputKind:
    """A kind of output file. Each is declared beside the code that writes it.

    Attributes:
        description: Noun phrase for error messages, such as "a baobian model".
        matcher: Returns whether an existing file is of this kind. It may raise ValueError or OSError instead
            of returning False.
    """

    description: str
    matcher: Callable[[Path], bool]

    def matches(self, path: Path) -> bool:
        """Return whether `path` is a readable file of this kind."""
        try:
            return self.matcher(path)
        except ValueError, OSError:
            return False


def check_outputs(
    outputs: Iterable[tuple[Path | None, OutputKind]],
    inputs: Iterable[Path | None] = (),
    overwrite: bool = False,
) -> None:
    """Check that writing `outputs` destroys no file of the user's.

    An output may replace an empty file or an earlier output of its kind. Any other file needs `overwrite`.
    An input is never replaced. Devices and pipes are written to, not replaced, so they always pass.

    Args:
        outputs: Each output path with its kind. A path of None is skipped.
        inputs: The files that the operation reads; `-` is standard input. None is skipped.
        overwrite: Whether to allow replacing a file that is not an earlier output of the same kind.

    Raises:
        BaobianError: If a path is a directory, lacks a parent directory, occurs twice, is an input, or holds
            another kind of file while `overwrite` is False.
    """
    input_ids = {_get_file_id(path) for path in inputs if path is not None}
    resolved_paths: set[Path] = set()
    existing_outputs: list[tuple[Path, OutputKind]] = []
    for path, kind in outputs:
        if path is None:
            continue
        check_output_path(path)
        if path.resolve() in resolved_paths:
            raise BaobianError(f"Two outputs are both {path}. Give each its own file.")
        resolved_paths.add(path.resolve())
        if path.is_file():
            if _get_file_id(path.absolute()) in input_ids:
                raise BaobianError(f"{path} is also an input, which is never replaced. Choose another path.")
            existing_outputs.append((path, kind))
    for path, kind in existing_outputs:
        if not overwrite and path.stat().st_size and not kind.matches(path):
            raise BaobianError(
                f"{path} already exists and is not {kind.description}. Choose another path, "
                "or enable {parameter} to replace it.",
                parameter_name="overwrite",
            )


def read_file_prefix(path: Path) -> bytes:
    """Return enough leading bytes of `path` to identify its format."""
    with path.open("rb") as stream:
        return stream.read(_PREFIX_BYTES)


def _get_file_id(path: Path) -> tuple[int, int] | None:
    """Return the device and inode, which identify a file through links and redirection."""
    with suppress(OSError):  # The reader reports a missing input.
        status = os.fstat(sys.stdin.fileno()) if str(path) == "-" else path.stat()
        return status.st_dev, status.st_ino
    return None
