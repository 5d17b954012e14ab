"""Inputs just inside and just past each documented limit, under a 2 GB memory limit (Linux)."""

import argparse
import gzip
import json
import os
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

from baobian.tables import limits
from benchmarks.fuzzing import limit_memory
from benchmarks.fuzzing_inputs import build_table_files
from benchmarks.measurement import BAOBIAN_COMMAND, get_child_cpu_seconds
from benchmarks.reporting import parse_arguments, print_table

type FileWriter = Callable[[Path], None]

MILLION = 1_000_000


class Case(NamedTuple):
    """An input file and the expected behaviour on it."""

    title: str
    file_name: str
    write_file: FileWriter
    expected_error: str | None  # A substring of the error message, or None if the file must be labelled.
    command: str = "predict {} -o out.csv"


def _create_gzip_writer(generate_chunks: Callable[[], Iterable[str]]) -> FileWriter:
    def write_file(path: Path) -> None:
        with gzip.open(path, "wt", 1, "utf-8") as stream:
            stream.writelines(generate_chunks())

    return write_file


def _create_repeat_writer(prefix: str, repeated_text: str, count: int, suffix: str = "") -> FileWriter:
    return _create_gzip_writer(lambda: chain([prefix], repeat(repeated_text * 1000, count // 1000), [suffix]))


def _create_xlsx_writer(generate_rows: Callable[[], Iterable[str]], shared_string: str = "text") -> FileWriter:
    def write_file(path: Path) -> None:
        path.with_name("template").write_bytes(build_table_files()["a.xlsx"])
        with (
            zipfile.ZipFile(path.with_name("template")) as template,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as workbook,
        ):
            for name in {*template.namelist()} - {"xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"}:
                workbook.writestr(name, template.read(name))
            workbook.writestr("xl/sharedStrings.xml", f"<sst><si><t>{shared_string}</t></si></sst>")
            with workbook.open("xl/worksheets/sheet1.xml", "w", force_zip64=True) as sheet:
                for chunk in chain(["<worksheet><sheetData>"], generate_rows(), ["</sheetData></worksheet>"]):
                    sheet.write(chunk.encode())

    return write_file


def _create_far_cell_writer(cell: str) -> FileWriter:
    return _create_xlsx_writer(lambda: ['<row r="1"><c r="A1"><v>1</v></c></row>', cell])


def _write_sparse_xls(path: Path) -> None:
    import xlwt

    workbook = xlwt.Workbook()
    for index in range(8):
        sheet = workbook.add_sheet(str(index))
        sheet.write(0, 0, "text")
        sheet.write(65_535, 255, "stray")
    workbook.save(path)


def _create_parquet_writer(build_columns: Callable[[], dict[str, Any]]) -> FileWriter:
    def write_file(path: Path) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.table(build_columns()), path, compression="zstd")

    return write_file


def _create_sparse_writer(prefix: bytes, size: int) -> FileWriter:
    def write_file(path: Path) -> None:
        path.write_bytes(prefix)
        os.truncate(path, size)

    return write_file


def _create_header_writer(size: int) -> FileWriter:
    def write_file(path: Path) -> None:
        values = '{"version": 1, "digest": "", "values": [' + "{}," * (size // 3) + "0]}"
        header = json.dumps({"__metadata__": {"baobian": values}}).encode()
        path.write_bytes(len(header).to_bytes(8, "little") + header)

    return write_file


_MAX_ROW_CHARACTERS, _LOAD_MODEL_COMMAND = limits.MAX_ROW_CHARACTERS, "predict -t good -m {}"
_SHARED_STRING_CELL = '<c t="s"><v>0</v></c>'
CASES = [
    Case(
        "a review of 10 million characters",
        "a.csv.gz",
        _create_repeat_writer("text\n", "很好，a ", _MAX_ROW_CHARACTERS // 5 - 1),
        None,
    ),
    Case(
        "the same, with --aspects",
        "a.csv.gz",
        _create_repeat_writer("text\n", "物流快, ", _MAX_ROW_CHARACTERS // 5 - 1),
        None,
        "predict {} --aspects=product -o out.csv",
    ),
    Case("a line of 1 GB, gzipped", "a.txt.gz", _create_repeat_writer("", "a" * 1000, MILLION), "characters"),
    Case(
        "an unclosed quote before 1 GB",
        "a.csv.gz",
        _create_repeat_writer('id,text\n1,"', "a" * 999 + "\n", MILLION),
        "characters",
    ),
    Case(
        "a header of 9 million columns",
        "a.csv.gz",
        _create_repeat_writer("text", ",a", 4_500_000, "\n1\n"),
        "columns",
    ),
    Case(
        "a late row of 9 million cells",
        "a.csv.gz",
        _create_repeat_writer("id,text\n" + "1,good\n" * 99_999, ",", 9 * MILLION, "x"),
        "cells",
    ),
    Case(
        "16,384 columns",
        "a.csv.gz",
        _create_repeat_writer("text" + ",c" * 16_383 + "\n", "good" + "," * 16_383 + "\n", 1000),
        None,
    ),
    Case(
        "a JSON line of 500,000 keys",
        "a.jsonl.gz",
        _create_gzip_writer(lambda: [json.dumps(dict.fromkeys(range(500_000)))]),
        "columns",
    ),
    Case(
        "JSON nested 5 million deep",
        "a.jsonl.gz",
        _create_repeat_writer('{"text": ', "[", 5 * MILLION),
        "nested",
    ),
    Case(
        "a JSON array of 1 GB",
        "a.json.gz",
        _create_repeat_writer("[", f'"{"a" * 997}",', MILLION, '""]'),
        "JSON Lines",
    ),
    Case(
        "a JSON array of 30 million values",
        "a.json.gz",
        _create_repeat_writer("[", "{},", 30 * MILLION, "{}]"),
        "JSON Lines",
    ),
    Case(
        "a JSON array of 95 million characters",
        "a.json.gz",
        _create_repeat_writer('["😀",', f'"{"a" * 947}",', 100_000, '""]'),
        None,
    ),
    Case(
        "5,000 classes",
        "a.csv.gz",
        _create_gzip_writer(lambda: ["text,label\n", *(f"good {index},c{index % 5000}\n" for index in range(50_000))]),
        "1,000",
        "train {} --method linear -o m",
    ),
    Case("a workbook file of 3 GB", "a.xlsx", _create_sparse_writer(b"PK\x03\x04", 3000 * MILLION), "bytes"),
    Case(
        "xlsx that unpacks to 1.1 GB",
        "a.xlsx",
        _create_xlsx_writer(lambda: repeat(" " * MILLION, 1100)),
        "unpacks",
    ),
    Case(
        "xlsx with a cell at XFD1048576",
        "a.xlsx",
        _create_far_cell_writer('<row><c r="XFD1048576"><v>1</v></c></row>'),
        "cells",
    ),
    Case(
        "one at CC1048576, its attributes reordered",
        "a.xlsx",
        _create_far_cell_writer("<row><c t='n' r='cc1048576'><v>1</v></c></row>"),
        "cells",
    ),
    Case(
        "a far row with no cell references",
        "a.xlsx",
        _create_far_cell_writer(f'<row r="1048576">{"<c><v>1</v></c>" * 9999}</row>'),
        "cells",
    ),
    Case(
        "xlsx with one 30 kB text in 500,000 cells",
        "a.xlsx",
        _create_xlsx_writer(lambda: repeat(f"<row>{_SHARED_STRING_CELL}</row>", 500_000), "a" * 30_000),
        "unpacks",
    ),
    Case("xls with 8 sheets of 65,536 × 256", "a.xls", _write_sparse_xls, "cells"),
    Case(
        "a Parquet cell of 30 MB",
        "a.parquet",
        _create_parquet_writer(lambda: {"text": ["a" * 30 * MILLION]}),
        "characters",
    ),
    Case(
        "a Parquet cell of 500 MB",
        "a.parquet",
        _create_parquet_writer(lambda: {"text": ["a" * 500 * MILLION]}),
        "characters",
    ),
    Case(
        "20,000 Parquet columns",
        "a.parquet",
        _create_parquet_writer(lambda: {f"c{index}": ["a"] for index in range(20_000)}),
        "columns",
    ),
    Case("a model file of 9 GB", "m", _create_sparse_writer(b"", 9000 * MILLION), "bytes", _LOAD_MODEL_COMMAND),
    Case("a model header of 90 MB", "m", _create_header_writer(90 * MILLION), "header", _LOAD_MODEL_COMMAND),
    Case(
        "a model header of 29 MB of empty objects",
        "m",
        _create_header_writer(29 * MILLION),
        "damaged",
        _LOAD_MODEL_COMMAND,
    ),
]


def _run_case(case: Case) -> tuple[str, float, str]:
    """Return the title, the CPU seconds and the outcome of `case`."""
    with tempfile.TemporaryDirectory() as directory:
        case.write_file(Path(directory, case.file_name))
        command, cpu_start = (
            [*BAOBIAN_COMMAND, *case.command.format(case.file_name).split()],
            get_child_cpu_seconds(),
        )
        result = subprocess.run(command, cwd=directory, capture_output=True, text=True, preexec_fn=limit_memory)
        cpu_seconds = get_child_cpu_seconds() - cpu_start
    message = result.stderr.strip().rpartition("\n")[2]
    if case.expected_error is None and result.returncode == 0:
        return case.title, cpu_seconds, "labelled"
    if (
        case.expected_error
        and result.returncode == 1
        and message.startswith("Error:")
        and case.expected_error in message
    ):
        return case.title, cpu_seconds, "rejected"
    return case.title, cpu_seconds, f"FAILED {result.returncode}: {message[:200]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "filter", nargs="?", default="", help="run only the cases whose title or file name contains this"
    )
    arguments = parse_arguments(parser)
    rows = [_run_case(case) for case in CASES if arguments.filter in case.title + case.file_name]
    print_table("Limits with 2 GB of memory", ["Input", "CPU seconds", "Outcome"], rows)
    _, cpu_seconds, outcomes = zip(*rows, strict=True)
    summary = [len(rows), outcomes.count("rejected"), outcomes.count("labelled"), max(cpu_seconds)]
    print_table("Summary", ["Inputs", "Rejected", "Labelled", "Maximum CPU seconds"], [summary], "limits")


if __name__ == "__main__":
    main()
