import csv
import json
import subprocess
import sys

import pytest
from page_actions import format_slang_csv, get_slang_label, make_slang_rows
from serving import get_status_and_error_code, start_test_server

import baobian
from baobian.insight.report import Report
from baobian.model.corrections import Corrector
from baobian.server import uploads
from baobian.server.corrected_model import CorrectedModel
from baobian.server.schemas import LabelQuery, ReportQuery, RowsQuery, TableRows, UpdatedRows

ROWS = make_slang_rows(60)
TEXTS = [text for _, text in ROWS]
CORRECTIONS = {row: get_slang_label(TEXTS[row]) for row in range(20)}
BODY = {"texts": TEXTS, "corrections": CORRECTIONS}


def test_rows_have_prediction_group_and_rating_of_each_row(run_job, model):
    lines = [
        {"product": "fan", "rating": 5, "review": "great \ud83d item, love it"},
        {"product": "FAN", "rating": 1, "review": "awful, broken"},
        {"product": "", "rating": 3, "review": ""},
    ]
    response = run_job(RowsQuery(name="a.jsonl"), "\n".join(map(json.dumps, lines)).encode())
    rows = TableRows.model_validate_json(response.body)
    assert rows.texts == ["great ? item, love it", "awful, broken", ""]
    assert rows.classes == [model.labels.index("positive"), model.labels.index("negative"), None]
    assert (rows.groups, rows.group_names, rows.ratings) == ([0, 0, None], ["fan"], ["5", "1", "3"])
    assert sorted(rows.queue) == [0, 1]


def test_update_equals_library_result_and_does_not_affect_other_requests(client, model):
    def get_other_responses():
        paths = ("/predict", "/corrections/update", "/corrections/model")
        return [client.post(path, json={"texts": TEXTS}).content for path in paths]

    responses_before = get_other_responses()
    response = client.post("/corrections/update", json=BODY | {"skipped_rows": [20, 21]})
    result = UpdatedRows.model_validate_json(response.content)
    expected_labels = Corrector(model, TEXTS).adjust_model(CORRECTIONS).predict(TEXTS)
    assert [model.labels[index] for index in result.classes] == list(expected_labels)
    assert list(expected_labels) != list(model.predict(TEXTS))
    assert (result.gain.labelled_count, min(result.queue) >= 22) == (20, True)
    assert get_other_responses() == responses_before


def test_update_in_worker_process_equals_update_in_thread(client, monkeypatch):
    expected = client.post("/corrections/update", json=BODY).json()
    monkeypatch.setattr(uploads, "_MAX_THREAD_BODY_BYTES", 0)
    assert client.post("/corrections/update", json=BODY).json() == expected


@pytest.mark.parametrize("texts", [[], ["", "系统默认好评"]])
def test_update_without_reviews_returns_empty_queue(client, texts):
    assert client.post("/corrections/update", json={"texts": texts}).json()["queue"] == []


@pytest.mark.parametrize(
    "corrections",
    [
        {"60": "negative"},
        {"-1": "negative"},
        {"9" * 30: "negative"},
        {"a": "negative"},
        {"0": "angry"},
        {"0": 1},
        [],
    ],
)
def test_invalid_corrections_return_bad_request(client, threaded_worker, corrections):
    responses = [
        client.post("/corrections/update", json={"texts": TEXTS, "corrections": corrections}),
        client.post(
            "/table/labelled",
            files={"file": format_slang_csv(ROWS)},
            data={"corrections": json.dumps(corrections)},
        ),
    ]
    assert list(map(get_status_and_error_code, responses)) == [(422, "bad_request")] * 2


def test_request_over_correction_row_or_size_limit_returns_too_large(model, threaded_worker):
    form = {"files": {"file": format_slang_csv(ROWS[:30])}, "data": {"corrections": json.dumps(CORRECTIONS)}}
    with start_test_server(model, corrections=19, listed_rows=59, upload_bytes=10_000) as client:
        responses = [
            client.post("/corrections/queue", json={"texts": TEXTS}),
            client.post("/corrections/model", json=BODY | {"texts": TEXTS[:30]}),
            client.post("/corrections/update", json={"texts": ["a" * 10_000]}),
            client.post("/table/rows", content=format_slang_csv(ROWS)),
            client.post("/table/labelled", **form),
            client.post("/table/report", **form),
        ]
    assert list(map(get_status_and_error_code, responses)) == [(413, "too_large")] * 6


def test_labelled_file_has_user_label_and_blank_confidence_on_every_copy_of_text(client, threaded_worker):
    content = "text\n很好，满意\n太差，退货\n很好，满意\n系统默认好评\n".encode()
    corrections = json.dumps({0: "negative", 3: "negative"})
    response = client.post("/table/labelled", params={"corrections": corrections}, content=content)
    rows = list(csv.DictReader(response.content.decode("utf-8-sig").splitlines()))
    assert [row["sentiment"] for row in rows] == ["negative"] * 3 + [""]
    assert [bool(row["confidence"]) for row in rows] == [False, True, False, False]


def test_corrected_model_gives_user_label_probability_one_in_report_input(model):
    corrected = CorrectedModel.from_corrections(model, ["很好，满意", "推荐，喜欢"], {0: "neutral"})
    assessment = corrected.assess(["很好，满意"])
    assert (assessment.sentiments[0], assessment.confidences[0], assessment.statuses[0]) == (
        "neutral",
        1,
        "ok",
    )
    assert assessment.probabilities[0, model.labels.index("neutral")] == 1


def test_report_counts_corrected_row_under_user_label(run_job, monkeypatch):
    reports = []
    monkeypatch.setattr(Report, "html", lambda report, language: reports.append(report) or "")
    run_job(ReportQuery(corrections='{"0": "neutral"}'), "text\n很好，满意\n太差，退货\n".encode())
    counts = {name: statuses["counted"] for name, statuses in reports[0].predicted.items()}
    assert counts == {"negative": 1, "neutral": 1, "positive": 0}


def test_invalid_theme_file_error_omits_server_path(run_job, tmp_path):
    error = run_job(RowsQuery(theme_file="name = "), b"text\ngreat\n")
    assert (error.code, error.detail.startswith("`theme_file`"), str(tmp_path) in error.detail) == (
        "bad_request",
        True,
        False,
    )


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_train_on_downloaded_table_finds_exactly_the_corrections(run_job, model, tmp_path, extension):
    query = LabelQuery(format=extension, themes=True, corrections=json.dumps(CORRECTIONS))
    (table_path := tmp_path / f"download.{extension}").write_bytes(run_job(query, format_slang_csv(ROWS)).body)
    model.save(base_path := tmp_path / "base.baobian")
    command = ["baobian", "train", table_path, "-m", base_path, "-o", tmp_path / "shop.baobian"]
    subprocess.run([sys.executable, "-m", *command], check=True)
    adjusted = baobian.load(tmp_path / "shop.baobian")
    assert adjusted.training["corrections"] == len(CORRECTIONS)
    assert list(adjusted.predict(TEXTS[:20])) == list(CORRECTIONS.values())
