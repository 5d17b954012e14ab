import gzip
import logging
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from baobian.cluster.folders import FileLabeller, label_folder
from baobian.model.annotation import Annotator
from baobian.utils.errors import BaobianError

VALID_CSV = "id,text\n1,很好 满意\n2,\n"


@pytest.fixture
def label_files(model, tmp_path):
    def label_files(files, output="out", **options):
        for name, content in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return label_folder(FileLabeller(Annotator(model)), tmp_path / "in", tmp_path / output, **options)

    return label_files


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def test_label_folder_mirrors_input_tree_and_skips_non_data_files(label_files, tmp_path, caplog):
    caplog.set_level(logging.INFO, "baobian")
    files = {
        "a.csv.gz": gzip.compress(VALID_CSV.encode()),
        "day=1/b.v2.json": '["great"]',
        "c.txt": "awful\n",
    }
    ignored = {
        "_SUCCESS": "",
        ".a.crc": "x",
        "_temporary/d.csv": VALID_CSV,
        "notes.docx": "x",
        "_e.csv": VALID_CSV,
    }
    assert label_files(files | ignored) == {"ok": 3, "empty": 1}
    assert list_files(tmp_path / "out") == ["_SUCCESS", "a.csv", "c.csv", "day=1/b.v2.jsonl"]
    assert "notes.docx" in caplog.text
    assert "_e.csv" in caplog.text
    assert caplog.text.count("Text column") == 1


def test_output_directory_extension_sets_file_format(label_files, tmp_path):
    label_files({"a.csv": VALID_CSV, "b.tsv": VALID_CSV.replace(",", "\t")}, "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["sentiment"].to_pylist() == ["positive", None] * 2


def test_invalid_file_does_not_stop_others_and_removes_success_marker(label_files, tmp_path, caplog):
    caplog.set_level(logging.INFO, "baobian")
    label_files({"a.csv": VALID_CSV})
    with pytest.raises(BaobianError, match=r"1 of 3 files failed, such as .*bad\.csv"):
        label_files({"bad.csv": VALID_CSV + '3,"open and long enough to be first\n', "c.csv": VALID_CSV})
    assert list_files(tmp_path / "out") == ["a.csv", "c.csv"]
    assert "unclosed quote" in caplog.text


def test_output_invisible_to_driver_counts_as_failure(label_files):
    def map_to_other_paths(labeller, pairs):
        for pair in pairs:
            yield replace(labeller(pair._replace(output=pair.output.with_stem("other"))), pair=pair)

    with pytest.raises(BaobianError, match="1 of 1 files failed"):
        label_files({"a.csv": VALID_CSV}, map_function=map_to_other_paths)


@pytest.mark.parametrize(
    ("files", "output", "expected_message"),
    [
        ({"a.csv": VALID_CSV}, "in/out", "holds the other"),
        ({"a.csv": VALID_CSV}, "in", "holds the other"),
        ({"a.csv": VALID_CSV, "a.txt": "x"}, "out", "would both be written"),
        ({"a.docx": "x"}, "out", "holds no Parquet"),
        ({"a.csv": VALID_CSV, "../out/old.csv": VALID_CSV}, "out", "already holds old.csv"),
        ({"a.csv": VALID_CSV, "../out.csv": VALID_CSV}, "out.csv", "is a file"),
    ],
)
def test_label_folder_rejects_invalid_input_or_output_directory(label_files, files, output, expected_message):
    with pytest.raises(BaobianError, match=expected_message):
        label_files(files, output)
