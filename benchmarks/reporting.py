"""Printing result tables, and recording them in `benchmarks/results` if BAOBIAN_RECORD_RESULTS=1."""

import argparse
import json
import os
import platform
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import baobian

type Row = Sequence[Any]

RESULTS_DIRECTORY = Path(__file__).with_name("results")
DATA_HELP = "a directory of datasets, each with train.csv.gz and test.csv.gz"

_path_placeholders: dict[Path, str] = {}


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the command line. A recorded command shows each path as its argument's name, such as DATA."""
    arguments = parser.parse_args()
    _path_placeholders.update({path: name.upper() for name, path in vars(arguments).items() if isinstance(path, Path)})
    return arguments


def format_duration(seconds: float) -> str:
    """Return `seconds` with three significant digits, in s, ms or µs."""
    unit, scale = ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 0.9995e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Row], result_name: str | None = None) -> None:
    """Print a Markdown table, flushing each row when it is measured.

    Args:
        title: The heading above the table.
        header: The column names.
        rows: The cells of each row. Floats are rounded to one decimal.
        result_name: The file in `benchmarks/results` to record the table in, without its extension.
    """
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    formatted_rows = []
    for row in rows:
        formatted_rows.append([f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in row])
        print(f"| {' | '.join(formatted_rows[-1])} |", flush=True)
    if result_name and os.environ.get("BAOBIAN_RECORD_RESULTS") == "1":
        result = {
            "command": _format_command(),
            "hardware": f"{os.process_cpu_count()} {_get_cpu_name()} cores; {platform.system()}",
            "software": f"baobian {baobian.__version__}, Python {platform.python_version()}",
            "header": list(header),
            "rows": formatted_rows,
        }
        content = json.dumps(result, ensure_ascii=False, indent=2) + "\n"
        (RESULTS_DIRECTORY / f"{result_name}.json").write_text(content, "utf-8")


def _format_command() -> str:
    args = (arg.rpartition("=") for arg in sys.orig_argv[1:])
    return shlex.join(
        [
            "python",
            *(option + equals + _path_placeholders.get(Path(value), value) for option, equals, value in args),
        ]
    )


def _get_cpu_name() -> str:
    cpu_info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    return match[1] if match else platform.machine()
