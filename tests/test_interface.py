"""Snapshot of the external interface: commands, flags, output columns, JSON keys, HTTP fields, stored keys.

This module uses only the command line, HTTP and documented Python names, so internal renames cannot affect it.
After an intended change, regenerate the snapshot and review its diff:

    UPDATE_SNAPSHOT=1 pytest tests/test_interface.py
"""

import contextlib
import csv
import io
import json
import os
import re
import runpy
import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

import httpx
import pytest
from safetensors import safe_open

import baobian

TESTS_DIRECTORY = Path(__file__).parent
SNAPSHOT_PATH = TESTS_DIRECTORY / "interface_snapshot.json"
REVIEWS_PATH = TESTS_DIRECTORY.parent / "examples" / "reviews.csv"
RELEASED_DIRECTORY = TESTS_DIRECTORY / "released" / "format-1"
LINEAR_MODEL_PATH = RELEASED_DIRECTORY / "linear.baobian"
COMMANDS = "train evaluate predict explain report audit embed compare tune serve info".split()  # noqa: SIM905
# The children of these keys are named by the user's data or by a third-party configuration.
DATA_DEPENDENT_KEYS = {"config", "tokenizer"}


def assert_matches_snapshot(section, actual):
    snapshot = json.loads(SNAPSHOT_PATH.read_text("utf-8"))
    if os.environ.get("UPDATE_SNAPSHOT"):
        snapshot[section] = actual
        SNAPSHOT_PATH.write_text(json.dumps(snapshot, ensure_ascii=False, indent=1) + "\n", "utf-8")
    assert actual == snapshot[section]


def run_command(*arguments):
    """Run `python -m baobian` in this process, and return its standard output."""
    with (
        mock.patch.object(sys, "argv", ["baobian", *map(str, arguments)]),
        mock.patch.object(signal, "signal"),
        contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as stdout,
        pytest.raises(SystemExit) as exit_info,
    ):
        runpy.run_module("baobian", run_name="__main__")
    assert not exit_info.value.code, arguments
    stdout.seek(0)
    return stdout.read()


def list_key_paths(value, prefix=""):
    """Return the sorted dotted paths of all keys in a JSON value, with `[]` for array items."""
    if isinstance(value, list):
        paths = {path for item in value for path in list_key_paths(item, f"{prefix}[]")}
    elif isinstance(value, dict) and prefix.rpartition(".")[2] not in DATA_DEPENDENT_KEYS:
        paths = {path for key, item in value.items() for path in list_key_paths(item, f"{prefix}.{key}")}
    else:
        paths = set()
    return sorted(path.lstrip(".") for path in paths or {prefix})


def read_csv_header(path):
    return next(csv.reader(path.read_text("utf-8-sig").splitlines()))


def read_stored_keys(path):
    with safe_open(path, "np") as file:
        header = json.loads(file.metadata()["baobian"])
        array_names = [name for name in file.keys() if ".network." not in name]  # noqa: SIM118
    return {"header": list_key_paths(header), "arrays": sorted(array_names)}


def test_python_exports_and_extras_match_snapshot():
    project = tomllib.loads((TESTS_DIRECTORY.parent / "pyproject.toml").read_text("utf-8"))["project"]
    exports = [name for name in sorted(baobian.__all__) if getattr(baobian, name)]
    assert_matches_snapshot("python", {"exports": exports, "extras": sorted(project["optional-dependencies"])})


def test_commands_and_flags_match_snapshot():
    def list_help_entries(*command):
        help_text = re.sub(r"\x1b\[[\d;]*m", "", run_command(*command, "--help"))
        entry = r"--[\w-]+(?: +--?[\w-]+)*" if command else r"(?<=│ )-*[a-z][\w-]*"
        matches = re.findall(rf"^│[ *]{{1,4}}({entry})", help_text, re.MULTILINE)
        return sorted(" ".join(match.split()) for match in matches)

    with mock.patch("typer.rich_utils.MAX_WIDTH", 400):
        flags = {"baobian": list_help_entries()} | {name: list_help_entries(name) for name in COMMANDS}
    assert_matches_snapshot("flags", flags)


def test_output_columns_match_snapshot(tmp_path):
    invocations = {
        "predict": ["predict", REVIEWS_PATH, "--aspects", "product"],
        "predict --perplexities": [
            *("predict", REVIEWS_PATH, "--perplexities", "-m", RELEASED_DIRECTORY / "lstm.baobian")
        ],
        "audit": ["audit", REVIEWS_PATH],
        "embed": ["embed", REVIEWS_PATH, "--features", "tfidf", "--set", "components=2"],
    }
    columns = {}
    for index, (name, arguments) in enumerate(invocations.items()):
        run_command(*arguments, "-o", tmp_path / f"{index}.csv")
        columns[name] = read_csv_header(tmp_path / f"{index}.csv")
    assert_matches_snapshot("columns", columns)


def test_json_keys_match_snapshot():
    invocations = {
        "evaluate": ["evaluate", REVIEWS_PATH],
        "compare": ["compare", REVIEWS_PATH, "--method", "linear"],
        "explain": ["explain", "-t", "物流很快，但是噪音太大"],
        "audit": ["audit", REVIEWS_PATH, "--test", REVIEWS_PATH],
        "report": ["report", REVIEWS_PATH],
        "info": ["info"],
        "info MODEL": ["info", LINEAR_MODEL_PATH],
        "info --method": ["info", "--method", "linear"],
    }
    keys = {
        name: list_key_paths(json.loads(run_command(*arguments, "--json"))) for name, arguments in invocations.items()
    }
    assert_matches_snapshot("json", keys)


def test_stored_keys_match_snapshot(tmp_path):
    keys = {}
    for path in sorted(RELEASED_DIRECTORY.glob("*.baobian")):
        baobian.load(path).save(tmp_path / path.name)
        keys[path.stem] = read_stored_keys(tmp_path / path.name)

    model_path, study_path, features_path = tmp_path / "new", tmp_path / "study.json", tmp_path / "features"
    run_command("tune", REVIEWS_PATH, "--method", "linear", "--trials", 2, "--study", study_path, "-o", model_path)
    run_command("embed", REVIEWS_PATH, "--features", "tfidf", "--save", features_path, "-o", tmp_path / "a.npz")
    keys["tune -o"] = read_stored_keys(model_path)
    keys["tune --study"] = list_key_paths(json.loads(study_path.read_text("utf-8")))
    keys["embed --save"] = read_stored_keys(features_path)
    assert_matches_snapshot("stored", keys)


@pytest.fixture
def http_client():
    command = [sys.executable, "-m", "baobian", "serve", "--port", "0", "-m", LINEAR_MODEL_PATH]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            url = next(match[0] for line in process.stderr if (match := re.search(r"http://[\d.:]+", line)))
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def test_http_fields_match_snapshot(http_client):
    upload = {"content": REVIEWS_PATH.read_bytes(), "params": {"name": "reviews.csv"}}
    responses = {
        "/predict": http_client.post("/predict", json={"texts": ["很好", ""]}),
        "/explain": http_client.post("/explain", json={"text": "物流很好", "aspects": "product"}),
        "/table/columns": http_client.post("/table/columns", **upload),
        "/table/rows": http_client.post("/table/rows", **upload),
        "/corrections/update": http_client.post("/corrections/update", json={"texts": ["很好"]}),
        "/model": http_client.get("/model"),
        "/health": http_client.get("/health"),
    }
    fields = {path: list_key_paths(response.raise_for_status().json()) for path, response in responses.items()}
    summary = http_client.post("/table/labelled", **upload).headers["Baobian-Summary"]
    fields["Baobian-Summary"] = list_key_paths(json.loads(summary))
    fields["query parameters"] = {
        f"{method.upper()} {path}": sorted(parameter["name"] for parameter in operation.get("parameters", []))
        for path, operations in sorted(http_client.get("/openapi.json").json()["paths"].items())
        for method, operation in operations.items()
    }
    error_responses = [
        http_client.post("/predict", content=b"{"),
        http_client.post("/predict", json={}),
        http_client.get("/predict"),
        http_client.get("/missing"),
    ]
    fields["errors"] = [
        f"{response.status_code} {response.json()['error']}: {', '.join(sorted(response.json()))}"
        for response in error_responses
    ]
    metrics_text = re.sub(r'="[^"]*"', "", http_client.get("/metrics").text)
    fields["/metrics"] = sorted(set(re.findall(r"^baobian_\S+", metrics_text, re.MULTILINE)))
    assert_matches_snapshot("http", fields)
