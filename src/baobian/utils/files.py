"""Output path validation, atomic file writes, and reading of user-edited TOML files."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from baobian.utils.errors import BaobianError


def check_output_path(path: Path) -> None:
    """Check that a file can be created at `path`.

    Raises:
        BaobianError: If `path` is a directory, or its parent directory does not exist.
    """
    if path.is_dir():
        raise BaobianError(f"{path} is a directory. Specify an output file name.")
    if not path.parent.is_dir():
        raise BaobianError(f"The directory {path.parent} does not exist. Create it or choose another.")


@contextmanager
def open_atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` only if the block succeeds.

    Args:
        path: File to write. An existing file keeps its permissions. A device or pipe is written directly.

    Raises:
        BaobianError: If `check_output_path` rejects `path`.
        OSError: If writing fails. Its `filename` is `path`, not the temporary file.
    """
    check_output_path(path)
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    target_path = path.resolve()
    temporary_path = target_path.with_name(f".baobian-{os.urandom(6).hex()}.partial")
    try:
        with temporary_path.open("xb") as stream:
            if target_path.exists():
                temporary_path.chmod(target_path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(target_path)
    except OSError as error:
        if error.filename in (None, str(temporary_path)):
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def read_toml(path: Path, advice: str) -> dict[str, Any]:
    """Parse a TOML file, with or without a byte order mark.

    Args:
        path: File to read.
        advice: The sentence that follows a syntax error.

    Raises:
        BaobianError: If the file is not UTF-8 or not TOML.
    """
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise BaobianError(f"{path} is not in UTF-8. Save it again with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise BaobianError(f"{path} is not valid TOML: {error}. {advice}") from None
