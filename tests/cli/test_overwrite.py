"""The overwrite rule, through every command and public Python call that writes."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reviews import make_reviews

import baobian
from baobian import BaobianError
from baobian.cli.app import app
from baobian.cli.output import format_message
from baobian.cluster.folders import FileLabeller, label_folder
from baobian.model.annotation import Annotator
from baobian.tuning.search import tune

TABLE_SUFFIXES = [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet", ""]
USER_CONTENT = b"order,comment\n1,keep this\n"
PREDICT = "predict in.csv -m m.baobian"
TUNE = "tune in.csv --method linear --trials 2"
# Each command ends with the option that takes the output path.
WRITERS = [
    *((f"{PREDICT} --aspects product -o", f"out{suffix}") for suffix in TABLE_SUFFIXES),
    *(("audit in.csv -o", f"out{suffix}") for suffix in (".csv", ".jsonl", ".xlsx")),
    *(("embed in.csv --features tfidf -o", f"out.{suffix}") for suffix in ("npy", "npz", "csv", "parquet")),
    *(("evaluate in.csv -m m.baobian --plot", f"out.{suffix}") for suffix in ("png", "svg", "pdf")),
    ("embed in.csv --features tfidf -o v.npz --save", "out.baobian"),
    ("report in.csv -m m.baobian -o", "out.html"),
    ("train in.csv --method linear -o", "out.baobian"),
    ("train in.csv --method linear -o new.baobian --plot", "out.png"),
    ("compare in.csv --method linear --plot", "out.png"),
    (f"{TUNE} -o", "out.baobian"),
    (f"{TUNE} -o new.baobian --study", "out.json"),
    (f"{TUNE} -o new.baobian --plot", "out.png"),
]


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    model.save("m.baobian")
    write_rows("in.csv", [["text", "label"], *zip(*make_reviews(120), strict=True), ["", ""]])


def run_command(command):
    app(command.split(), standalone_mode=False)


def read_rows(path):
    return list(csv.reader(Path(path).read_text("utf-8-sig").splitlines()))


def write_rows(path, rows, encoding="utf-8"):
    with Path(path).open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream).writerows(rows)


def snapshot_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_rejected(command, message="already exists.*--overwrite"):
    expected_files = snapshot_files()
    with pytest.raises(BaobianError) as error_info:
        run_command(command)
    assert re.search(message, format_message(error_info.value.message))
    assert snapshot_files() == expected_files


@pytest.mark.parametrize(("command", "output"), WRITERS)
def test_command_replaces_user_file_only_with_flag_and_own_output_always(command, output):
    Path(output).write_bytes(USER_CONTENT)
    # A missing input shows that the check precedes all reading.
    assert_rejected(f"{command.replace('in.csv', 'absent.csv')} {output}", f"{output} already.*--overwrite")
    run_command(f"{command} {output} --overwrite")
    assert Path(output).read_bytes() != USER_CONTENT
    run_command(f"{command} {output}")


@pytest.mark.parametrize(
    ("first_command", "second_command"),
    [
        (f"{PREDICT} -o out.csv", "audit in.csv -o out.csv"),
        ("audit in.csv -o out.csv", f"{PREDICT} -o out.csv"),
        (f"{PREDICT} -o out.parquet", "embed in.csv --features tfidf -o out.parquet"),
        ("embed in.csv --features tfidf -o v.npz --save s.baobian", "train in.csv -o s.baobian"),
        (f"{PREDICT} -o out.csv", "embed in.csv --features tfidf -o v.npz --save m.baobian"),
    ],
)
def test_output_of_another_kind_is_not_replaced(first_command, second_command):
    run_command(first_command)
    assert_rejected(second_command)


@pytest.mark.parametrize(
    ("command", "output", "content"),
    [
        ("report in.csv -o", "index.html", b"<!doctype html><html><head><title>Shop</title>"),
        ("evaluate in.csv --plot", "photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
        ("evaluate in.csv --plot", "contract.pdf", b"%PDF-1.4\n/Creator (Matplotlib)"),
        (f"{TUNE} -o new.baobian --study", "package.json", b'{"name": "shop"}'),
    ],
)
def test_user_file_in_the_same_format_is_not_replaced(command, output, content):
    Path(output).write_bytes(content)
    assert_rejected(f"{command} {output}")


@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
def test_input_is_not_replaced_through_link_even_with_flag(create_link):
    create_link(Path("link.csv"), Path("in.csv"))
    assert_rejected(f"{PREDICT} -o link.csv --overwrite", "also an input")


def test_standard_input_is_not_replaced_even_with_flag(monkeypatch):
    with Path("in.csv").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert_rejected("predict - -o in.csv --overwrite", "also an input")


def test_aspect_pack_is_not_replaced_even_with_flag():
    Path("pack").write_text('delivery = ["courier"]\n')
    assert_rejected(f"{PREDICT} --aspects=pack -o pack --overwrite", "also an input")


@pytest.mark.parametrize(
    ("row_index", "column_index", "value"),
    [(1, 2, "other"), (1, 2, ""), (1, 3, "0.1"), (-1, 2, "positive"), (0, 8, "notes"), (5, 8, "check this")],
)
def test_edited_csv_is_not_replaced(row_index, column_index, value):
    run_command(f"{PREDICT} -o out.csv")
    rows = read_rows("out.csv")
    rows[row_index][column_index : column_index + 1] = [value]
    write_rows("out.csv", rows)
    assert_rejected(f"{PREDICT} -o out.csv")


def test_csv_with_appended_row_is_not_replaced():
    run_command(f"{PREDICT} -o out.csv")
    write_rows("out.csv", [*read_rows("out.csv"), ["a new review"]])
    assert_rejected(f"{PREDICT} -o out.csv")


@pytest.mark.parametrize("edit", ["sentiment", "column", "sheet"])
def test_edited_workbook_is_not_replaced(edit):
    run_command(f"{PREDICT} -o out.xlsx")
    workbook = openpyxl.load_workbook("out.xlsx")
    if edit == "sentiment":
        workbook.active["C100"] = "neutral" if workbook.active["C100"].value != "neutral" else "positive"
    elif edit == "column":
        workbook.active["K100"] = "check this"
    else:
        workbook.create_sheet("summary")["A1"] = "total"
    workbook.save("out.xlsx")
    assert_rejected(f"{PREDICT} -o out.xlsx")


@pytest.mark.parametrize("changes", [{"sentiment": "positive"}, {"notes": "check this"}])
def test_edited_json_lines_and_parquet_are_not_replaced(changes):
    run_command(f"{PREDICT} -o out.jsonl")
    records = [json.loads(line) for line in Path("out.jsonl").read_text("utf-8").splitlines()]
    records[-1] |= changes
    Path("out.jsonl").write_text("\n".join(map(json.dumps, records)))
    pq.write_table(pa.Table.from_pylist(records[::-1]), "out.parquet")
    assert_rejected(f"{PREDICT} -o out.jsonl")
    assert_rejected(f"{PREDICT} -o out.parquet")


def test_sorted_and_reencoded_output_is_replaced():
    run_command(f"{PREDICT} -o out.csv")
    expected_content = Path("out.csv").read_bytes()
    header, *rows = read_rows("out.csv")
    write_rows("out.csv", [header, *sorted(rows)], "gbk")
    run_command(f"{PREDICT} -o out.csv")
    assert Path("out.csv").read_bytes() == expected_content


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@pytest.mark.parametrize(
    "rows",
    [
        [["text"]],
        [["great, love it"], ['"awful"\tand\nbroken']],
        [["text", "Sentiment", "confidence", "p_-bad", "status"], ["awful", "mine", "1", "0", "paid"]],
    ],
    ids=["no rows", "no header", "duplicate names"],
)
def test_predict_rerun_accepts_unusual_tables_and_labels(rows, suffix):
    texts, labels = make_reviews(60)
    names = {"negative": "-bad", "neutral": "1", "positive": "good_2"}
    baobian.train(texts, [names[label] for label in labels], "linear").save("m.baobian")
    write_rows("in.csv", rows)
    run_command(f"{PREDICT} --text-column 1 -o out{suffix}")
    os.utime(f"out{suffix}", (0, 0))
    run_command(f"{PREDICT} --text-column 1 -o out{suffix}")
    assert Path(f"out{suffix}").stat().st_mtime > 0


def test_directory_output_checks_every_target_before_writing_or_starting_ray(model, monkeypatch):
    monkeypatch.delattr("baobian.cluster.session.connect")
    for path in map(Path, ("jan/a.csv", "jan/b.csv", "feb/b.csv")):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(USER_CONTENT)
    assert_rejected("predict jan -m m.baobian -o feb --ray", r"b\.csv already exists.*--overwrite")
    labeller = FileLabeller(Annotator(model))
    with pytest.raises(BaobianError, match="`overwrite`"):
        label_folder(labeller, "jan", "feb")
    assert label_folder(labeller, "jan", "feb", overwrite=True) == label_folder(labeller, "jan", "feb")
    Path("feb/a.csv").unlink()
    Path("feb/a.csv").symlink_to("../jan/b.csv")
    assert_rejected("predict jan -m m.baobian -o feb --overwrite", "also an input")


@pytest.mark.parametrize("writer", ["model", "report", "study"])
def test_python_call_replaces_user_file_only_with_overwrite(model, writer):
    def save_study(path, **options):
        tune(*make_reviews(120), "linear", trials=2, study=path, **options)

    save = {"model": model.save, "report": baobian.report("in.csv", model).save, "study": save_study}[writer]
    Path("out").write_bytes(USER_CONTENT)
    with pytest.raises(BaobianError, match=r"out already exists.*`overwrite`"):
        save("out")
    assert Path("out").read_bytes() == USER_CONTENT
    save("out", overwrite=True)
    save("out")
    assert Path("out").read_bytes() != USER_CONTENT


def test_report_save_does_not_replace_its_input(model):
    report = baobian.report("in.csv", model)
    with pytest.raises(BaobianError, match="also an input"):
        report.save("in.csv", overwrite=True)
    assert "input_paths" not in report.as_dict()


@pytest.mark.skipif(os.name == "nt", reason="needs SIGHUP")
@pytest.mark.parametrize(
    ("disposition", "expected_status", "expected_files"),
    [(signal.SIG_DFL, 129, set()), (signal.SIG_IGN, 0, {"out.csv"})],
    ids=["default", "nohup"],
)
def test_sighup_removes_temporary_file_unless_ignored(disposition, expected_status, expected_files):
    script = f"import signal; signal.signal(signal.SIGHUP, signal.{disposition.name}); import baobian.__main__"
    command = [sys.executable, "-c", script, "predict", "-", "-m", "m.baobian", "-o", "out.csv"]
    environment = os.environ | {"PYTHONPATH": str(Path(baobian.__file__).parents[1])}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"text,id\n" + b"great item,1\n" * 100_000)
        process.stdin.flush()
        while not list(Path().glob(".baobian-*")):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=120)
    assert process.returncode == expected_status
    assert {path.name for path in Path().iterdir()} == {"in.csv", "m.baobian", *expected_files}
