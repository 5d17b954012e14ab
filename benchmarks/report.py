"""Time and peak memory of `baobian report` on a real export and on concatenated copies of it."""

import argparse
import statistics
import tempfile
from pathlib import Path

from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from benchmarks.measurement import BAOBIAN_COMMAND, measure_command
from benchmarks.reporting import Row, parse_arguments, print_table


def _measure_row(export_path: Path, copy_count: int) -> Row:
    with open_table(export_path, ReadOptions()) as table:
        row_count = copy_count * sum(map(len, table.iter_batches()))
    header, _, body = export_path.read_bytes().partition(b"\n")
    with tempfile.TemporaryDirectory() as directory:
        input_path = Path(directory, export_path.name)
        with input_path.open("wb") as stream:
            stream.writelines([header + b"\n", *[body] * copy_count])
        command = [*BAOBIAN_COMMAND, "report", input_path, "-o", Path(directory, "report.html")]
        if copy_count == 1:
            runs = [measure_command(*command) for _ in range(5)]
        else:  # Without the flag, the copies would be skipped as duplicates.
            runs = [measure_command(*command, "--keep-repeats")]
        page_megabytes = Path(directory, "report.html").stat().st_size / 1e6
    return [
        f"{row_count:,}",
        *(statistics.median(run[key] for run in runs) for key in ("seconds", "megabytes")),
        page_megabytes,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains exports/jd_aircon.csv")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 15, 75])
    arguments = parse_arguments(parser)
    export_path = arguments.data / "exports" / "jd_aircon.csv"
    rows = (_measure_row(export_path, copy_count) for copy_count in arguments.copies)
    print_table(f"report on {export_path.name}", ["Rows", "Seconds", "Peak MB", "Page MB"], rows, "report")


if __name__ == "__main__":
    main()
