"""Labelling an xlsx file into a copy with added columns, compared with openpyxl's load and save."""

import argparse
import datetime
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import xlsxwriter

from benchmarks.datasets import read_split
from benchmarks.measurement import BAOBIAN_COMMAND, PairedMeasurements, measure_command
from benchmarks.reporting import DATA_HELP, Row, parse_arguments, print_table

DATASET = "online_shopping"
MAX_PEER_ROWS = 50_000
HEADER = ["订单号", "商品名称", "评论时间", "评分", "评论内容", "单价", "数量", "金额"]
CHANGED_PARTS = {"xl/worksheets/sheet1.xml", "xl/styles.xml", "xl/workbook.xml"}
OPENPYXL_SCRIPT = "import sys, openpyxl; openpyxl.load_workbook(sys.argv[1]).save(sys.argv[2])"
# Reads every row and appends six constant columns, which excludes the model.
COPY_SCRIPT = """
import sys
from pathlib import Path
import numpy as np
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_tables
from baobian.tables.writers.tables import open_table_writers

with (
    open_tables(Path(sys.argv[1]), ReadOptions(), keep_hidden=True) as tables,
    open_table_writers(Path(sys.argv[2]), tables, list("abcdef")) as writers,
):
    for table, writer in writers:
        for rows in table.iter_batches():
            labels, numbers = ["positive"] * len(rows), np.linspace(0, 1, len(rows))
            writer.write_rows(rows, [labels, *[numbers] * 4, labels])
"""


def _write_workbook(path: Path, texts: list[str], row_count: int) -> None:
    """Write an export with shared strings, dates, a cached formula in every row, and a filter."""
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        for index, text in enumerate(islice(cycle(texts), row_count), 1):
            day = datetime.date(2024, 1, 1) + datetime.timedelta(index % 365)
            sheet.write_row(index, 0, [f"{index:018}", f"型号 {index % 20}", day, 1 + index % 5])
            sheet.write_string(index, 4, f"{text} {index}")
            sheet.write_row(index, 5, [19.5, 2])
            sheet.write_formula(index, 7, f"=F{index + 1}*G{index + 1}", value=39)
        sheet.autofilter(0, 0, row_count, len(HEADER) - 1)


def _find_changed_parts(source: Path, output: Path) -> set[str]:
    with zipfile.ZipFile(source) as before, zipfile.ZipFile(output) as after:
        assert after.namelist() == before.namelist()
        return {name for name in before.namelist() if before.read(name) != after.read(name)}


def _measure_rows(
    texts: list[str], directory: Path, row_counts: list[int], run_count: int, time_key: str
) -> Iterator[Row]:
    source, output = directory / "in.xlsx", directory / "out.xlsx"
    commands = {
        "read and append": (sys.executable, "-c", COPY_SCRIPT, source, output),
        "`baobian predict`": (*BAOBIAN_COMMAND, "predict", source, "-o", output),
    }
    run_peer = partial(measure_command, sys.executable, "-c", OPENPYXL_SCRIPT, source, directory / "peer.xlsx")
    measure_command(*BAOBIAN_COMMAND, "predict", "-t", "很好")  # Fills the JIT cache.
    for row_count in row_counts:
        _write_workbook(source, texts, row_count)
        for name, command in commands.items():
            if row_count <= MAX_PEER_ROWS:
                runs = PairedMeasurements.measure(run_count, partial(measure_command, *command), run_peer)
                cells = [runs.format_times(time_key), runs.format_memory()]
            else:
                run = measure_command(*command)
                cells = [f"{run[time_key]:.3g} s", f"{run['megabytes']:,.0f}"]
            assert _find_changed_parts(source, output) == CHANGED_PARTS
            yield [f"{row_count:,}", name, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000], help="rows per workbook")
    parser.add_argument("--runs", type=int, default=3, help="number of runs for each median")
    parser.add_argument("--cpu-time", action="store_true", help="compare CPU time, as on a busy machine")
    arguments = parse_arguments(parser)
    texts = read_split(arguments.data / DATASET, "train").texts
    time_key, clock_name = ("cpu_seconds", "CPU time") if arguments.cpu_time else ("seconds", "Wall clock")
    header = ["Rows", "Job", f"{clock_name}, baobian / openpyxl", "Peak MB"]
    with tempfile.TemporaryDirectory() as directory:
        rows = _measure_rows(texts, Path(directory), arguments.rows, arguments.runs, time_key)
        print_table("xlsx to xlsx", header, rows, "workbooks")


if __name__ == "__main__":
    main()
