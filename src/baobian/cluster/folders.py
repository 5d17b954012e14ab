"""Labelling every table in a directory, in this process or through a distributed map function."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from baobian.model.annotation import Annotator
from baobian.tables.directories import FilePair, map_input_to_output_files, prepare_output_directory
from baobian.tables.options import ReadOptions
from baobian.utils.errors import BaobianError, Message
from baobian.utils.logging import log_info, redirect_logging
from baobian.utils.progress import ProgressCallback, ProgressEvent, ignore_progress


@dataclass
class FileResult:
    """The result of labelling one file.

    Attributes:
        pair: The input and output paths.
        status_counts: Number of rows per status.
        log_messages: Messages logged while the file was processed.
        output_bytes: Size of the output file.
        error: Why the file failed, or None.
    """

    pair: FilePair
    status_counts: Counter[str] = field(default_factory=Counter)
    log_messages: list[Message] = field(default_factory=list)
    output_bytes: int = 0
    error: str | None = None


@dataclass(frozen=True)
class FileLabeller:
    """A callable that labels one file. The output is written atomically, so a retry is safe.

    Attributes:
        annotator: The model and the columns to add.
        read_options: How to read each file.
        escape_formulas: Whether to prefix CSV and TSV cells that a spreadsheet would run as formulas.
    """

    annotator: Annotator
    read_options: ReadOptions = field(default_factory=ReadOptions)
    escape_formulas: bool = True

    def __call__(self, pair: FilePair) -> FileResult:
        result = FileResult(pair)
        try:
            with redirect_logging(result.log_messages.append):
                result.status_counts = self.annotator.label_file(
                    pair.source, self.read_options, pair.output, self.escape_formulas
                )
            result.output_bytes = pair.output.stat().st_size
        except BaobianError as error:
            result.error = error.message
        except (OSError, MemoryError) as error:
            result.error = str(error) or "Out of memory."
        return result


type MapFunction = Callable[[FileLabeller, list[FilePair]], Iterable[FileResult]]


def label_folder(
    labeller: FileLabeller,
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    map_function: MapFunction = map,
    progress: ProgressCallback = ignore_progress,
    *,
    overwrite: bool = False,
) -> Counter[str]:
    """Write a labelled table under `output` for each table under `source`.

    Args:
        labeller: Labels one file.
        source: Input directory, searched recursively.
        output: Output directory. A table extension in its name sets the format of every file.
        map_function: Applies `labeller` to the files: `map` in this process, or `on_ray`.
        progress: Called after each file.
        overwrite: Whether to replace files that are not unedited earlier outputs.

    Returns:
        The number of rows per status.

    Raises:
        BaobianError: Before any work, if an output path is invalid or holds another file.
            After all other files are labelled, if a file failed.
    """
    pairs = map_input_to_output_files(Path(source), Path(output), overwrite)
    return label_file_pairs(labeller, pairs, Path(source), Path(output), map_function, progress)


def label_file_pairs(
    labeller: FileLabeller,
    pairs: list[FilePair],
    source: Path,
    output: Path,
    map_function: MapFunction,
    progress: ProgressCallback,
) -> Counter[str]:
    """Like `label_folder`, for the `pairs` that `map_input_to_output_files(source, output)` returned."""
    status_counts: Counter[str] = Counter()
    logged_messages: set[str] = set()
    unfinished_pairs = set(pairs)
    with prepare_output_directory(output, pairs):
        for file_count, result in enumerate(map_function(labeller, pairs), 1):
            path = result.pair.source.relative_to(source.resolve())
            for message in result.log_messages:
                if message not in logged_messages:
                    logged_messages.add(message)
                    log_info(message if path.name in message else message.add_prefix(f"{path}: "))
            if error := result.error or _verify_output_file(result):
                log_info(Message(error).add_prefix(f"{path} failed: "))
            elif result.pair in unfinished_pairs:
                unfinished_pairs.remove(result.pair)
                status_counts += result.status_counts
            progress(ProgressEvent("files", file_count, len(pairs)))
        if unfinished_pairs:
            raise BaobianError(
                f"{len(unfinished_pairs):,} of {len(pairs):,} files failed, such as {min(unfinished_pairs).source}, "
                f"so {output} is incomplete. Fix them, then run this again or label them individually."
            )
    return status_counts


def _verify_output_file(result: FileResult) -> str | None:
    """Return an error message if the driver does not see the file that a worker wrote."""
    path = result.pair.output
    if path.is_file() and path.stat().st_size == result.output_bytes:
        return None
    return f"A worker wrote {path}, but this node cannot see it. Use a directory that every node shares."
