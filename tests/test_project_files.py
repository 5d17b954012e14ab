"""The lock files, and the recording of benchmark results."""

import argparse
import json
import re
import sys
from pathlib import Path

import pytest

from benchmarks import reporting

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("lock_path", ["uv.lock", "benchmarks/peers/uv.lock"])
def test_lock_file_names_only_pypi_and_its_own_project(lock_path):
    content = (ROOT / lock_path).read_text("utf-8")
    locations = re.findall(r'\b(?:url|registry|path|directory|git|editable|virtual) = "((?:https://)?[^/"]*)', content)
    assert set(locations) == {".", "https://pypi.org", "https://files.pythonhosted.org"}


def test_print_table_records_only_on_request_and_without_local_paths(tmp_path, monkeypatch):
    args = [str(tmp_path), f"--model={tmp_path / 'm'}"]
    monkeypatch.setattr(sys, "argv", ["benchmarks", *args])
    monkeypatch.setattr(sys, "orig_argv", [sys.executable, "-m", "benchmarks", *args])
    monkeypatch.setattr(reporting, "RESULTS_DIRECTORY", tmp_path)
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    reporting.parse_arguments(parser)
    monkeypatch.delenv("BAOBIAN_RECORD_RESULTS", raising=False)
    reporting.print_table("Title", ["Set", "Seconds"], [["imdb", 1.26]], "example")
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("BAOBIAN_RECORD_RESULTS", "1")
    reporting.print_table("Title", ["Set", "Seconds"], [["imdb", 1.26]], "example")
    result = json.loads((tmp_path / "example.json").read_text("utf-8"))
    assert (result["command"], result["rows"]) == (
        "python -m benchmarks DATA --model=MODEL",
        [["imdb", "1.3"]],
    )
