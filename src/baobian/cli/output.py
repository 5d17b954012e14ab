"""Terminal output: results go to stdout, progress and log messages to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from baobian.utils.errors import Message
from baobian.utils.progress import ProgressCallback, ProgressEvent

_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 10_000  # Wide enough that redirected output is never wrapped.


def _create_console(stderr: bool) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPE_WIDTH
    # User text must never be interpreted as markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def replace_control_characters(value: object) -> str:
    """Return `str(value)` with control and bidirectional characters as spaces, to prevent escape injection."""
    return _CONTROL_CHARACTER_PATTERN.sub(" ", str(value))


def truncate_text(text: str, max_length: int) -> str:
    """Return the first `max_length` characters of `text`, with an ellipsis if any were removed."""
    return text if len(text) <= max_length else text[:max_length] + "…"


def format_message(message: str) -> str:
    """Return a library message with its parameter names as flags. A plain string is returned unchanged."""
    return Message(message).format_parameters(lambda name: "--" + name.replace("_", "-"))


def print_stdout(text: str = "") -> None:
    """Print one sanitized line of a result."""
    print(replace_control_characters(text))


def print_stderr(message: str) -> None:
    """Print one sanitized log or error message, with parameter names as flags."""
    print(replace_control_characters(format_message(message)), file=sys.stderr)


def print_json(value: Any) -> None:
    """Print `value` as JSON, escaped to ASCII unless stdout is UTF-8."""
    print(json.dumps(value, indent=2, ensure_ascii=sys.stdout.encoding.lower() != "utf-8"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_column_count: int = 1) -> None:
    """Print a table with sanitized cells.

    Args:
        header: Column names.
        rows: Cell values. Floats get three decimals; None and NaN are blank.
        text_column_count: Number of leading left-aligned columns. The others are right-aligned.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(map(replace_control_characters, header)):
        table.add_column(name, justify="left" if index < text_column_count else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_format_cell, row))
    _create_console(stderr=False).print(table)


def _format_cell(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if type(value) is int else replace_control_characters(value)


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that prints each epoch's metrics and, on a terminal, draws a progress bar per task."""
    from rich.progress import Progress, TaskID

    task_ids: dict[str, TaskID] = {}
    console = _create_console(stderr=True)
    display = Progress(
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )

    def update_display(event: ProgressEvent) -> None:
        if event.task not in task_ids:
            task_ids[event.task] = display.add_task(event.task, total=event.total, completed=int(event.done))
        task_id = task_ids[event.task]
        display.update(task_id, completed=event.done, total=event.total, visible=event.done < event.total)
        if event.figures:
            metrics = ", ".join(f"{name} {value:.4g}" for name, value in event.figures.items())
            seconds = display.tasks[task_id].time_remaining or 0
            time_left = f"; at most {seconds // 60:.0f}:{seconds % 60:02.0f} left" if seconds > 5 else ""
            print_stderr(f"{event.task}, epoch {event.done:.0f}/{event.total:.0f}: {metrics}{time_left}")

    with display:
        yield update_display
