"""Mapping of a directory of input tables to a directory of output tables."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from baobian.tables.predictions import PREDICTIONS_OUTPUT
from baobian.tables.readers.streams import strip_compression_suffix
from baobian.tables.table import format_count
from baobian.tables.writers import OUTPUT_SUFFIXES, check_output_format
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info
from baobian.utils.outputs import OutputKind, check_outputs

SUCCESS_MARKER_NAME = "_SUCCESS"  # The convention of Spark and Hadoop.
_MARKER_OUTPUT = OutputKind("an empty marker file", lambda _: False)
_READ_ONLY_SUFFIXES = {".json": ".jsonl", ".txt": ".csv", ".xls": ".xlsx"}  # Each with its output suffix.
_IGNORED_PREFIXES = (".", "_", "~$")  # Hidden files, Spark's markers and temporary files, and Excel's locks.


class FilePair(NamedTuple):
    """An input table and the path of its output."""

    source: Path
    output: Path


def map_input_to_output_files(
    source: Path, output: Path, overwrite: bool = False, other_inputs: Iterable[Path | None] = ()
) -> list[FilePair]:
    """Pair each table under `source` with the same relative path under `output`.

    Args:
        source: The input directory, which is searched recursively.
        output: The output directory. A table extension in its name, as in `labelled.parquet`, sets the
            format of every output. Otherwise each table keeps its format.
        overwrite: Whether to allow replacing files that are not unedited outputs of `predict`.
        other_inputs: Further files that must not be replaced.

    Returns:
        The pairs, in descending order of input size.

    Raises:
        BaobianError: If the directories are nested, `source` has no table, two tables have the same
            output, or `output` contains a file that is unrelated or must not be replaced.
    """
    source, output = source.resolve(), output.resolve()
    if output.is_relative_to(source) or source.is_relative_to(output):
        raise BaobianError(f"One of {source} and {output} holds the other. Use a separate output directory.")
    if output.is_file():
        raise BaobianError(f"{output} is a file, but the output must be a directory. Choose another path.")
    files = list(_walk_files(source))
    if skipped := [path for path in files if not _get_output_suffix(path)]:
        file_count = format_count(len(skipped), "file")
        log_info(f"Skipped {file_count} without a table extension, such as {skipped[0].name}.")
    forced_suffix = output.suffix.lower() if output.suffix.lower() in OUTPUT_SUFFIXES else None
    sources: dict[Path, Path] = {}  # By output path.
    for path in filter(_get_output_suffix, files):
        relative_path = strip_compression_suffix(path).relative_to(source)
        target = output / relative_path.with_suffix(forced_suffix or _get_output_suffix(path))
        check_output_format(target)
        if sources.setdefault(target, path) != path:
            raise BaobianError(f"{sources[target]} and {path} would both be written to {target}. Rename one.")
    if not sources:
        raise BaobianError(f"{source} holds no Parquet, CSV, JSON Lines or other table. Check the path.")
    if output.is_dir() and (unrelated := [path for path in _walk_files(output) if path not in sources]):
        problem = f"{output} already holds {unrelated[0].name}, which is not an output for these inputs."
        raise BaobianError(f"{problem} Choose an empty or a new directory.")
    kinds = dict.fromkeys(sources, PREDICTIONS_OUTPUT) | {output / SUCCESS_MARKER_NAME: _MARKER_OUTPUT}
    existing_outputs = [(path, kind) for path, kind in kinds.items() if path.exists()]
    check_outputs(existing_outputs, [*files, *other_inputs], overwrite)
    pairs = [FilePair(path, target) for target, path in sources.items()]
    return sorted(pairs, key=lambda pair: -pair.source.stat().st_size)


@contextmanager
def prepare_output_directory(output: Path, pairs: list[FilePair]) -> Iterator[None]:
    """Create the directories of the outputs, and write `_SUCCESS` if the context exits without an error.

    Args:
        output: The output directory. An existing `_SUCCESS` in it is removed on entry.
        pairs: The result of `map_input_to_output_files`.
    """
    directories = {pair.output.parent for pair in pairs}
    for directory in directories:
        directory.mkdir(parents=True, exist_ok=True)
    (output / SUCCESS_MARKER_NAME).unlink(missing_ok=True)
    yield
    for directory in directories:
        for partial_file in directory.glob(".baobian-*.partial"):  # Temporary files of killed workers.
            partial_file.unlink(missing_ok=True)
    (output / SUCCESS_MARKER_NAME).touch()


def _walk_files(directory: Path) -> Iterator[Path]:
    # Unlike a glob, `scandir` raises for an unreadable directory instead of silently omitting its tables.
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.startswith(_IGNORED_PREFIXES):
            if entry.name[0] == "_" and _get_output_suffix(Path(entry)):
                log_info(f"Skipped {entry.name}, because its name starts with an underscore.")
        elif entry.is_dir():
            yield from _walk_files(Path(entry))
        else:
            yield Path(entry)


def _get_output_suffix(path: Path) -> str:
    """Return the default output extension for the input `path`, or "" if it is not a table."""
    suffix = strip_compression_suffix(path).suffix.lower()
    return suffix if suffix in OUTPUT_SUFFIXES else _READ_ONLY_SUFFIXES.get(suffix, "")
