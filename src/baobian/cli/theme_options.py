"""The options that save and apply a theme set, and the second pass over the input that themes need."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

ThemeFileOption = Annotated[
    Path | None,
    Option("--theme-file", help="Apply the themes that --save-themes wrote. Any other theme is marked as new."),
]
SaveThemesOption = Annotated[
    Path | None,
    Option("--save-themes", help="Write the themes to a TOML file, in which to rename, merge or drop them."),
]


@contextmanager
def make_rereadable(path: Path) -> Iterator[Path]:
    """Yield `path`, or a temporary copy if it is standard input or a pipe, which can be read only once."""
    is_stdin = str(path) == "-"
    if not (is_stdin or path.is_fifo()):
        yield path
        return
    with TemporaryDirectory() as directory:
        copy_path = Path(directory, "standard input" if is_stdin else path.name)  # Messages show this name.
        with (
            nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as source,
            copy_path.open("wb") as copy,
        ):
            shutil.copyfileobj(source, copy)
        yield copy_path
