"""`train` on files that `predict` wrote and a user edited."""

import csv
from pathlib import Path

import openpyxl
import pytest
from reviews import make_reviews

import baobian
from baobian import BaobianError
from baobian.cli.app import app

SLANG_TEXTS = [f"Five stars so you see this, it zorps (order {index})" for index in range(8)]
UNSEEN_SLANG = "Five stars so you see this, it zorps (order 99)"
PLAIN_TEXTS = [f"{text} (order {index})" for text in ("Lovely kettle", "Broke at once") for index in range(8)]


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(command):
    app(command.split(), standalone_mode=False)


def write_rows(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def predict_rows(texts=(*SLANG_TEXTS, *PLAIN_TEXTS), flags="", **columns):
    """Return the output of `predict` as dicts."""
    columns = {"review": texts, **columns}
    write_rows("in.csv", [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])
    run_command(f"predict in.csv -o out.csv {flags}")
    return list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))


def flip_labels(rows, count=8, spellings=None):
    """Give the first `count` rows a polarity that none of them has, save the file and return that polarity."""
    label = "positive" if rows[0]["sentiment"] == "negative" else "negative"
    for row in rows[:count]:
        row["sentiment"] = spellings[label] if spellings else label
    write_rows("edited.csv", rows)
    return label


@pytest.mark.parametrize("columns", [{}, {"stars": [5] * 16 + [1] * 8}])
@pytest.mark.parametrize("spellings", [None, {"positive": "好评", "negative": " Negative"}])
def test_train_with_few_edits_of_one_class_adjusts_bundled_model(columns, spellings, capsys):
    label = flip_labels(predict_rows(**columns), spellings=spellings)
    run_command("train edited.csv -o m.baobian")
    output = capsys.readouterr()
    assert "Adjusted the bundled model to 8 corrected texts" in output.out
    assert "macro-F1" not in output.out
    texts = [UNSEEN_SLANG, "Lovely lamp", "Awful lamp", "很好用", "太差了"]
    expected = [label, "positive", "negative", "positive", "negative"]
    assert baobian.load("m.baobian").predict(texts).tolist() == expected


def test_train_with_edited_workbook_learns_edits():
    label = flip_labels(predict_rows())
    run_command("predict in.csv -o labelled.xlsx")
    workbook = openpyxl.load_workbook("labelled.xlsx")
    for row_number in range(2, 10):
        workbook.active.cell(row_number, 2, label)
    workbook.save("labelled.xlsx")
    run_command("train labelled.xlsx -o m.baobian")
    model = baobian.load("m.baobian")
    assert (model.training["corrections"], model.predict(UNSEEN_SLANG)[0]) == (8, label)


@pytest.mark.parametrize(
    ("name", "values"), [("stars", {"positive": 5, "negative": 1}), ("label", {"positive": 1, "negative": 0})]
)
def test_train_with_many_labels_overrides_them_with_edits(name, values):
    texts = [f"{text} (order {index})" for text in ("Lovely kettle", "Broke at once") for index in range(60)]
    rows = predict_rows(texts, **{name: [values["positive"]] * 60 + [values["negative"]] * 60})
    flip_labels(rows, count=2)
    run_command("train edited.csv -o m.baobian")
    model = baobian.load("m.baobian")
    assert model.training["class_rows"] == [62, 58]
    assert model.predict(texts[:3]).tolist() == [model.labels[0], model.labels[0], model.labels[1]]
    run_command("train edited.csv --adjust -o m.baobian")
    assert baobian.load("m.baobian").labels == baobian.load().labels


def test_train_with_other_model_predictions_requires_that_model():
    baobian.train(PLAIN_TEXTS, ["keep"] * 8 + ["return"] * 8, "linear").save("own.baobian")
    rows = predict_rows(PLAIN_TEXTS, "-m own.baobian")
    rows[0]["sentiment"] = "return"
    write_rows("edited.csv", rows)
    with pytest.raises(BaobianError, match="--model"):
        run_command("train edited.csv -o m.baobian")
    run_command("train edited.csv -m own.baobian -o m.baobian")
    assert baobian.load("m.baobian").predict(PLAIN_TEXTS[:2]).tolist() == ["return", "keep"]


def test_train_with_reformatted_confidences_and_cleared_cell_counts_only_typed_labels():
    rows = predict_rows()
    for row in rows:
        row["confidence"] = f"{float(row['confidence']):.0%}"
    rows[-1]["sentiment"], rows[-2]["confidence"] = "", ""
    flip_labels(rows, count=2)
    run_command("train edited.csv -o m.baobian")
    assert baobian.load("m.baobian").training["corrections"] == 3  # Two edits and one confirmation.


@pytest.mark.parametrize("flags", ["", "--adjust"])
def test_train_with_unedited_predictions_raises(flags):
    predict_rows()
    with pytest.raises(BaobianError, match="is a prediction"):
        run_command(f"train out.csv -o m.baobian {flags}")


def test_train_with_misspelled_edit_names_row():
    rows = predict_rows()
    rows[2]["sentiment"] = "postive"
    write_rows("edited.csv", rows)
    with pytest.raises(BaobianError, match=r"Data row 3 of edited\.csv.*postive"):
        run_command("train edited.csv -o m.baobian")


def test_train_with_predictions_as_label_column_reports_no_scores(capsys):
    predict_rows(make_reviews(120)[0])
    run_command("train out.csv --label-column sentiment --method linear -o m.baobian")
    assert "own predictions" in capsys.readouterr().out
    assert baobian.load("m.baobian").training["held_out"]["rows"] == 0


@pytest.mark.parametrize(
    "columns",
    [
        {"country": ["uk", "us"] * 60},
        {"country": ["uk", "us"] * 60, "colour": ["red"] * 60 + ["blue"] * 60},
        {"stars": [1, 2, 3] * 40},
    ],
)
def test_train_with_edits_ignores_column_that_gives_no_labels(columns, capsys):
    flip_labels(predict_rows([*SLANG_TEXTS, *PLAIN_TEXTS * 7], **columns))
    run_command("train edited.csv -o m.baobian")
    assert "Adjusted the bundled model to 8 corrected texts" in capsys.readouterr().out


def test_train_finds_edits_and_predict_keeps_file_with_column_inserted_after_sentiment():
    rows = [{"review": row["review"], "sentiment": row["sentiment"], "note": "seen"} | row for row in predict_rows()]
    write_rows("out.csv", rows)
    with pytest.raises(BaobianError, match="already exists"):
        run_command("predict in.csv -o out.csv")
    flip_labels(rows)
    run_command("train edited.csv -o m.baobian")
    assert baobian.load("m.baobian").training["corrections"] == 8
