"""Labelling a directory in one process and on a local Ray, extrapolated to a billion reviews."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq

from baobian.utils.parallel import get_thread_count
from benchmarks.datasets import read_split
from benchmarks.measurement import BAOBIAN_COMMAND, Metrics, measure_command
from benchmarks.reporting import DATA_HELP, Row, parse_arguments, print_table

DATASETS = ("jd_balanced", "imdb")
FILE_COUNT = 4
REFERENCE_TEXT_LENGTH = 60  # Characters. A dataset of longer texts gets proportionally fewer rows.


def _write_input_files(directory: Path, texts: list[str], row_count: int) -> None:
    directory.mkdir()
    for index in range(FILE_COUNT):
        columns = {
            "id": range(index * row_count, (index + 1) * row_count),
            "text": list(islice(cycle(texts), row_count)),
        }
        pq.write_table(pa.table(columns), directory / f"{index}.parquet", use_dictionary=False)


def _measure_labelling(input_directory: Path, output_directory: Path, thread_count: int, *flags: str) -> Metrics:
    # At Ray's default niceness, any other job on the computer starves the workers.
    with mock.patch.dict(os.environ, BAOBIAN_THREADS=str(thread_count), RAY_worker_niceness="0"):
        return measure_command(*BAOBIAN_COMMAND, "predict", input_directory, "-o", output_directory, *flags)


def _read_output_files(directory: Path) -> list[bytes]:
    return [path.read_bytes() for path in sorted(directory.iterdir())]


def _measure_rows(data_directory: Path, work_directory: Path, max_row_count: int) -> Iterator[Row]:
    core_count = get_thread_count()
    _write_input_files(work_directory / "tiny", ["good"], 1)
    _measure_labelling(work_directory / "tiny", work_directory / "warm-up", 1)
    startup_seconds = _measure_labelling(work_directory / "tiny", work_directory / "startup", 1)["cpu_seconds"]
    for name in DATASETS:
        texts = read_split(data_directory / name, "train").texts
        input_directory, local_output, ray_output = (
            work_directory / f"{name}-{role}" for role in ("in", "local", "ray")
        )
        mean_length = sum(map(len, texts)) / len(texts)
        row_count = round(max_row_count * min(1, REFERENCE_TEXT_LENGTH / mean_length))
        _write_input_files(input_directory, texts, row_count)
        local_run = _measure_labelling(input_directory, local_output, 1)
        throughput = FILE_COUNT * row_count / (local_run["cpu_seconds"] - startup_seconds)
        ray_cell = "-"
        if name == DATASETS[0]:
            ray_run = _measure_labelling(input_directory, ray_output, core_count, "--ray=local")
            assert _read_output_files(ray_output) == _read_output_files(local_output)
            ray_cell = f"{ray_run['seconds']:.1f} on {core_count} CPUs"
        yield [
            name,
            round(mean_length),
            f"{FILE_COUNT * row_count:,}",
            local_run["seconds"],
            ray_cell,
            f"{throughput:,.0f}",
            round(local_run["megabytes"]),
            1e9 / throughput / 3600,
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--rows", type=int, default=150_000, help="rows per file of short reviews")
    arguments = parse_arguments(parser)
    header = ["Reviews", "Characters each", "Rows", "One core, s", "Ray, s"]
    header += ["Rows per CPU second", "Peak MB", "Core-hours per billion"]
    with tempfile.TemporaryDirectory() as directory:
        rows = _measure_rows(arguments.data, Path(directory), arguments.rows)
        print_table("Parquet to Parquet with the bundled model", header, rows, "cluster")


if __name__ == "__main__":
    main()
