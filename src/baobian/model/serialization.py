"""The model file: safetensors with one metadata key, whose JSON holds a version, a digest and the values."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy

from baobian.tables import limits
from baobian.utils.devices import DeviceError
from baobian.utils.errors import BaobianError
from baobian.utils.extras import MissingExtraError
from baobian.utils.files import open_atomic_writer
from baobian.utils.outputs import OutputKind
from baobian.utils.state import State

# Format 2 adds optional keys to `compact`, `lstm` and `gru`, so format 1 needs no migration.
FORMAT_VERSION = 2
_METADATA_KEY = "baobian"
_LENGTH_PREFIX_BYTES = 8
# The exceptions that parsing and restoring raise on a malformed file.
_MALFORMED_FILE_ERRORS = (
    safetensors.SafetensorError,
    ValueError,
    LookupError,
    ArithmeticError,
    TypeError,
    AttributeError,
    RecursionError,
)

MODEL_OUTPUT = OutputKind("a baobian model", lambda path: _has_section(path, "about"))
EXTRACTOR_OUTPUT = OutputKind("an output of `embed --save`", lambda path: _has_section(path, "features"))


def write_state(state: State, path: Path) -> None:
    """Write a model file atomically.

    Args:
        state: The values and arrays to save.
        path: The output path.

    Raises:
        BaobianError: If the file would exceed a size limit of `read_state`, or cannot be written.
    """
    # safetensors writes an array's buffer as it is, so any other memory order would corrupt it.
    arrays = {name: np.require(array, requirements="C") for name, array in state.arrays.items()}
    digest = _compute_digest(State(state.values, arrays))
    header = {"version": FORMAT_VERSION, "digest": digest, "values": state.values}
    content = safetensors.numpy.save(arrays, {_METADATA_KEY: json.dumps(header, sort_keys=True)})
    if violation := _find_size_violation(len(content), content[:_LENGTH_PREFIX_BYTES]):
        raise BaobianError(f"Cannot save the model {path}: {violation}. Train it with smaller settings.")
    with open_atomic_writer(path) as stream:
        stream.write(content)


def read_state[T](path: Path, restore: Callable[[State], T]) -> T:
    """Read and verify a model file.

    Args:
        path: The file to read.
        restore: Builds the result from the file's state. Its exceptions are reported as errors in the file.

    Returns:
        The result of `restore`.

    Raises:
        BaobianError: If the file is missing, too large, damaged, of a newer format or not a baobian model.
    """
    if not path.is_file():
        raise BaobianError(f"There is no model file at {path}. Check the path, or create one with `baobian train`.")
    try:
        return restore(_read_verified_state(path))
    except MissingExtraError, DeviceError:
        raise
    except BaobianError as error:
        raise BaobianError(f"Cannot open the model {path}: {str(error).rstrip('.')}.") from error
    except _MALFORMED_FILE_ERRORS as error:
        raise BaobianError(f"{path} is not a baobian model, or is damaged. Copy it again or retrain it.") from error


def _read_verified_state(path: Path) -> State:
    with path.open("rb") as stream:
        if violation := _find_size_violation(path.stat().st_size, stream.read(_LENGTH_PREFIX_BYTES)):
            raise BaobianError(f"{violation}. Check that it is the right file")
    with safetensors.safe_open(path, "np") as file:
        if _METADATA_KEY not in (file.metadata() or {}):
            raise BaobianError("it contains another program's weights")
        header = json.loads(file.metadata()[_METADATA_KEY])
        if header["version"] > FORMAT_VERSION:
            raise BaobianError(f"it has the newer format {header['version']}. Upgrade baobian to open it")
        state = State(header["values"], {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    if _compute_digest(state) != header["digest"]:
        raise BaobianError("it is damaged, as its digest does not match. Copy it again or retrain it")
    return state


def _has_section(path: Path, section: str) -> bool:
    """Return whether `path` is a baobian file whose header has the top-level key `section`."""
    try:
        with safetensors.safe_open(path, "np") as file:
            return section in json.loads(file.metadata()[_METADATA_KEY])["values"]
    except _MALFORMED_FILE_ERRORS:
        return False


def _find_size_violation(file_size: int, length_prefix: bytes) -> str | None:
    """Describe the size limit that a file exceeds, if any. `length_prefix` encodes the size of its header."""
    if file_size > limits.MAX_MODEL_BYTES:
        return f"it has over {limits.MAX_MODEL_BYTES:,} bytes"
    # Parsed JSON can take 20 times its size in memory. A header longer than the file is reported as damage.
    if limits.MAX_MODEL_HEADER_BYTES < int.from_bytes(length_prefix, "little") < file_size:
        return f"its header has over {limits.MAX_MODEL_HEADER_BYTES:,} bytes"
    return None


def _compute_digest(state: State) -> str:
    digest = hashlib.sha256(json.dumps(state.values, sort_keys=True).encode())
    for name, array in sorted(state.arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).data)
    return digest.hexdigest()
