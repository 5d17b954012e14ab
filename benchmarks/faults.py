"""Fault injection on Linux: interrupted writes, restricted environments, and a model shared by threads.

A file size limit stops a write at an exact byte, either by a fatal signal or by an error.
"""

import argparse
import multiprocessing
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import baobian
from benchmarks.fuzzing_inputs import load_model_states
from benchmarks.measurement import BAOBIAN_COMMAND, ROOT
from benchmarks.reporting import Row, parse_arguments, print_table

PASSED = "passed"
REVIEWS_PATH = ROOT / "examples" / "reviews.csv"
WRITE_COMMANDS = {
    **{
        f"predict to {suffix}": f"predict in.csv -o out.{suffix}"
        for suffix in ("csv", "tsv", "jsonl", "xlsx", "parquet")
    },
    "predict a directory": "predict inputs -o out",
    **{
        f"embed to {suffix}": f"embed in.csv --features tfidf -o out.{suffix}"
        for suffix in ("npy", "npz", "csv", "parquet")
    },
    "embed --save": "embed in.csv --features tfidf -o vectors.npz --save out.baobian",
    "train": "train in.csv --method linear -o out.baobian",
    "train with checkpoints": "train in.csv --method lstm --set epochs=2 -o out.baobian",
    "tune --study": "tune in.csv --method linear --trials 2 -o /dev/null --study out.json",
    "a plot": "evaluate in.csv --plot out.png",
    "audit": "audit in.csv -o out.csv",
    "report": "report in.csv -o out.html",
}
ENVIRONMENT_COMMANDS = [
    "train {0} --method linear -o 模型.baobian",
    "predict -m 模型.baobian -t 很好😀 --aspects=product",
    "predict {0} -o 结果.xlsx",
    "predict {0} -o 结果.parquet",
    "evaluate {0} -m 模型.baobian --plot 图.png",
    "explain -t 很好😀",
    "audit {0} --json",
    "report {0} -o 报告.html",
    "embed {0} --features doc2vec -o 向量.npy",
    "tune {0} --method linear --trials 2 -o 模型.baobian --study 记录.json",
    "info 模型.baobian",
    "predict --help",
]
_MAX_FILLED_DISK_BYTES = 100_000_000
_UNEXPECTED_OUTPUT = re.compile(r"Traceback|\ufffd|(?<!Encoding)Warning|baobian/\S+ EncodingWarning")
# Python ignores SIGXFSZ by default, which turns the signal into an OSError.
_FATAL_SIGNAL_SCRIPT = "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); import baobian.__main__"


def _run_command(
    args: list[str], directory: Path, max_file_bytes: int | None = None, is_fatal: bool = False
) -> subprocess.CompletedProcess[str]:
    def set_limits() -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if max_file_bytes is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    command = [
        sys.executable,
        "-B",
        *(["-c", _FATAL_SIGNAL_SCRIPT] if is_fatal else ["-m", "baobian"]),
        *args,
    ]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, preexec_fn=set_limits)


def _read_outputs(directory: Path) -> dict[Path, bytes]:
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {
        path: (directory / path).read_bytes()
        for path in paths
        if path.parts[0].startswith("out") and not path.name.startswith((".", "_"))
    }


def check_interrupted_write(command: str, directory: Path, fill_disk: bool = False) -> dict[str, str]:
    """Check that an interrupted rerun of `command` leaves its earlier output intact.

    Args:
        command: The arguments of `baobian`, as in `WRITE_COMMANDS`.
        directory: An empty working directory.
        fill_disk: Whether to fill the disk of `directory` instead of simulating that with a file size limit.

    Returns:
        For "killed" and "disk full", `PASSED` or a description of the failure.
    """
    args = command.split()
    (directory / "inputs").mkdir()
    for input_path in ("in.csv", "inputs/reviews.csv"):
        shutil.copy(REVIEWS_PATH, directory / input_path)
    _run_command(args, directory).check_returncode()
    expected_outputs = _read_outputs(directory)
    available_bytes = max(map(len, expected_outputs.values())) // 2
    if "--study" in args:
        args += ["--trials", "3"]
    outcomes = {}
    for fault, is_fatal in (("killed", True), ("disk full", False)):
        for temporary_path in list(directory.rglob("*.partial")):
            temporary_path.unlink()
        max_file_bytes = available_bytes
        if fill_disk and not is_fatal:
            (directory / "filler").write_bytes(
                bytes(shutil.disk_usage(directory).free - available_bytes // 4096 * 4096)
            )
            max_file_bytes = None
        result = _run_command(args, directory, max_file_bytes, is_fatal)
        has_stopped = result.returncode == (-signal.SIGXFSZ if is_fatal else 1) and "Traceback" not in result.stderr
        has_cleaned_up = is_fatal or not list(directory.rglob("*.partial"))
        is_intact = _read_outputs(directory) == expected_outputs and not list(directory.rglob("_SUCCESS"))
        has_passed = has_stopped and has_cleaned_up and is_intact
        outcomes[fault] = PASSED if has_passed else f"FAILED {result.returncode}: {result.stderr[-300:]!r}"
    return outcomes


def _check_writes(title_filter: str, small_disk: Path | None) -> Iterator[Row]:
    for title, command in WRITE_COMMANDS.items():
        if title_filter in title:
            with tempfile.TemporaryDirectory(dir=small_disk) as directory:
                yield [
                    title,
                    *check_interrupted_write(command, Path(directory), small_disk is not None).values(),
                ]


def _check_on_terminal(args: list[str], directory: Path, environment: dict[str, str]) -> str:
    master_fd, terminal_fd = pty.openpty()
    output = b""
    with subprocess.Popen(
        [*BAOBIAN_COMMAND, *args], cwd=directory, env=environment, stdout=terminal_fd, stderr=terminal_fd
    ) as process:
        os.close(terminal_fd)
        with suppress(OSError):  # A closed pseudo-terminal raises EIO.
            while block := os.read(master_fd, 1 << 16):
                output += block
    os.close(master_fd)
    text = output.decode("gbk", "replace")
    has_failed = process.returncode or _UNEXPECTED_OUTPUT.search(text)
    return f"FAILED {process.returncode}: {text[-300:]!r}" if has_failed else PASSED


def _check_restricted_environments() -> Iterator[Row]:
    """Use a Chinese path with spaces, a GBK terminal, and a package and home without a writable cache."""
    with tempfile.TemporaryDirectory(prefix="褒贬 程序 ") as directory:
        package = Path(directory, "安装 目录", "baobian")
        shutil.copytree(Path(baobian.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
        for parent in {path.parent for path in package.rglob("*.py")}:
            (parent / "__pycache__").touch()  # Unlike permissions, a file with this name also blocks root.
        input_path = shutil.copy(REVIEWS_PATH, Path(directory, "评论 导出.csv"))
        environment = {
            "HOME": os.devnull,
            "PYTHONPATH": str(package.parent),
            "PYTHONIOENCODING": "gbk",
            "PYTHONWARNDEFAULTENCODING": "1",  # Warns of a file opened in the locale's encoding.
            "LANG": "C.UTF-8",
        }
        for command in ENVIRONMENT_COMMANDS:
            args = [arg.format(input_path) for arg in command.split()]
            yield [command.format("FILE"), _check_on_terminal(args, Path(directory), environment)]


def _check_shared_model(path: Path) -> Row:
    """Compare one model's predictions from 16 concurrent threads, and from a child forked after its first use."""
    model, texts = baobian.load(path), REVIEWS_PATH.read_text("utf-8-sig").splitlines() * 10
    expected_probabilities = model.predict_proba(texts)

    def is_reproduced(_: int = 0) -> bool:
        return bool((model.predict_proba(texts) == expected_probabilities).all())

    with ThreadPoolExecutor(16) as pool:
        thread_outcome = PASSED if all(pool.map(is_reproduced, range(16))) else "FAILED"
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not is_reproduced()))
    child.start()
    child.join(60)
    child.kill()
    return [
        path.stem,
        thread_outcome,
        {0: PASSED, None: "FAILED: timeout"}.get(child.exitcode, f"FAILED {child.exitcode}"),
    ]


def _print_outcomes(title: str, header: list[str], rows: list[Row], result_name: str) -> None:
    """Print each case, then record the number of cases and the number that passed each check."""
    print_table(title, header, rows)
    passed_counts = [sum(row[index] == PASSED for row in rows) for index in range(1, len(header))]
    summary_header = ["Cases", *(f"Passed: {check}" for check in header[1:])]
    print_table("Summary", summary_header, [[len(rows), *passed_counts]], result_name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["writes", "environments", "sharing"])
    parser.add_argument("--filter", default="", help="check only the writes whose title contains this text")
    parser.add_argument("--small-disk", type=Path, help="an empty directory on a disk of under 100 MB, to fill")
    arguments = parse_arguments(parser)
    if arguments.small_disk and shutil.disk_usage(arguments.small_disk).total > _MAX_FILLED_DISK_BYTES:
        parser.error(f"--small-disk {arguments.small_disk} is on a disk of over 100 MB")
    if arguments.only in (None, "writes"):
        rows = list(_check_writes(arguments.filter, arguments.small_disk))
        _print_outcomes("The earlier output after a fault", ["Write", "killed", "disk full"], rows, "faults-writes")
    if arguments.only in (None, "environments"):
        rows = list(_check_restricted_environments())
        title = "Read-only install, Chinese path, GBK terminal"
        _print_outcomes(title, ["Command", "restricted environment"], rows, "faults-environments")
    if arguments.only in (None, "sharing"):
        print_table(
            "One shared model",
            ["Model", "16 threads", "After a fork"],
            map(_check_shared_model, load_model_states()),
        )


if __name__ == "__main__":
    main()
