import csv
import io
import pickle
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer
from theme_reviews import make_kettle_reviews

from baobian import BaobianError, label_frame
from baobian.cli.optional_values import OptionalValueCommand
from baobian.cli.predict import predict
from baobian.insight.themes.column import create_theme_formatter
from baobian.insight.themes.discovery import discover_themes
from baobian.model.annotation import Annotator
from baobian.tables.reviews import ReviewBatch

REVIEWS, ROWS = make_kettle_reviews()


def run_predict(arguments):
    app = typer.Typer()
    app.command(cls=OptionalValueCommand)(predict)
    app(arguments.split(), standalone_mode=False)


def write_reviews(path, reviews):
    Path(path).write_text("shop,review\n" + "".join(f'A,"{text}"\n' for text in reviews), "utf-8")


def read_themes(path):
    return [row["themes"] for row in csv.DictReader(Path(path).read_text("utf-8-sig").splitlines())]


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_reviews("in.csv", REVIEWS)


def test_themes_column_has_one_name_per_complaint_and_its_output_can_be_replaced():
    for _ in range(2):
        run_predict("in.csv --themes -o out.csv")
    cells = read_themes("out.csv")
    for rows in ROWS.values():
        assert {row for row, cell in enumerate(cells) if cell == cells[min(rows)]} == rows


def test_standard_input_gives_the_same_output_as_a_file(monkeypatch):
    run_predict("in.csv --themes -o file.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("in.csv").read_bytes())))
    run_predict("- --themes -o piped.csv")
    assert Path("piped.csv").read_bytes() == Path("file.csv").read_bytes()


def test_files_of_a_directory_share_one_theme_set():
    Path("in").mkdir()
    write_reviews("in/a.csv", REVIEWS)
    write_reviews("in/b.csv", [REVIEWS[min(ROWS["leak"])]])
    run_predict("in --themes -o out")
    assert read_themes("out/b.csv") == [read_themes("out/a.csv")[min(ROWS["leak"])]] != [""]


def test_saved_themes_are_applied_reported_as_new_and_not_overwritten(capsys):
    write_reviews("earlier.csv", make_kettle_reviews(["leak"])[0])
    run_predict("earlier.csv --save-themes themes.toml -o earlier_out.csv")
    run_predict("in.csv --theme-file themes.toml -o out.csv")
    cells = read_themes("out.csv")
    new_names = capsys.readouterr().err.partition("New themes: ")[2].splitlines()[0].split("; ")
    assert set(new_names) == {cells[min(ROWS[name])] for name in ("noise", "rust")}
    with pytest.raises(BaobianError, match="already exists"):
        run_predict("in.csv --save-themes themes.toml -o other.csv")
    assert not Path("other.csv").exists()


def test_unreadable_input_is_reported_and_saves_no_themes():
    with pytest.raises(BaobianError, match="no file"):
        run_predict("absent.csv --save-themes themes.toml")
    assert not Path("themes.toml").exists()


def test_label_frame_gives_the_themes_of_the_command():
    run_predict("in.csv --themes -o out.csv")
    assert label_frame(pd.read_csv("in.csv"), themes=True).themes.fillna("").tolist() == read_themes("out.csv")


def test_pickled_annotator_keeps_its_themes(model):
    annotator = Annotator(model, format_themes=create_theme_formatter(discover_themes(REVIEWS)))
    batch = ReviewBatch.from_texts(REVIEWS)
    expected = annotator.compute_review_columns(batch)["themes"]
    assert pickle.loads(pickle.dumps(annotator)).compute_review_columns(batch)["themes"] == expected
