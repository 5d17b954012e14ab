"""Real HTTP clients against a server on loopback."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import requests

CLIENT_DIRECTORY = Path(__file__).with_name("clients")
TEXTS = ["物流很好，满意", "客服太差，退货"]
REPEAT_COUNT = 5000  # The upload spans several socket reads.


def run_program(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    subprocess.run([program, *arguments], check=True, timeout=120, env=os.environ | {"no_proxy": "*"})


def call_with_curl(url):
    run_program("curl", "-sf", "--http2", "-d", "@texts.json", "-o", "results.json", f"{url}predict")
    run_program("curl", "-sf", "--http2", "-F", "file=@reviews.csv", "-o", "labelled.csv", f"{url}table/labelled")


def call_with_requests(url):
    with requests.Session() as session, Path("reviews.csv").open("rb") as file:
        session.trust_env = False
        Path("results.json").write_bytes(session.post(f"{url}predict", json={"texts": TEXTS}).content)
        Path("labelled.csv").write_bytes(session.post(f"{url}table/labelled", files={"file": file}).content)


def call_with_node(url):
    run_program("node", CLIENT_DIRECTORY / "client.mjs", url)


def call_with_java(url):
    run_program(
        "java",
        CLIENT_DIRECTORY / "Client.java",
        *(f"{url}predict", "texts.json", "results.json"),
        *(f"{url}table/labelled", "reviews.csv", "labelled.csv"),
    )


@pytest.mark.parametrize("call_server", [call_with_curl, call_with_requests, call_with_node, call_with_java])
def test_client_receives_predictions_for_texts_and_upload(client, call_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("texts.json").write_text(json.dumps({"texts": TEXTS}))
    Path("reviews.csv").write_text("\n".join(["text", *TEXTS * REPEAT_COUNT]), "utf-8")
    call_server(str(client.base_url))
    results = json.loads(Path("results.json").read_bytes())["results"]
    assert [result["sentiment"] for result in results] == ["positive", "negative"]
    rows = csv.DictReader(Path("labelled.csv").read_text("utf-8-sig").splitlines())
    expected_rows = [(TEXTS[0], "positive"), (TEXTS[1], "negative")] * REPEAT_COUNT
    assert [(row["text"], row["sentiment"]) for row in rows] == expected_rows
