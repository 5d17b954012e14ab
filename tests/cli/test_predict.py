import csv
import pickle
import sys

import pytest
import typer

from baobian.cli.optional_values import Aspects, OptionalValueCommand, RayAddress
from baobian.cli.predict import predict
from baobian.model.annotation import Annotator
from baobian.model.packs import load_pack
from baobian.tables.datasets import read_labelled_texts
from baobian.tables.options import ReadOptions
from baobian.utils.errors import BaobianError

MIXED_REVIEW = "物流很好，满意。客服太差，退货。"


def invoke_command(command, *arguments):
    app = typer.Typer()
    app.command(cls=OptionalValueCommand)(command)
    return app(list(arguments), standalone_mode=False)


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    model.save("m.baobian")
    (tmp_path / "in.csv").write_text(f"text,aspect_post\n{MIXED_REVIEW},mine\n很好,\n,x\n", "utf-8")
    (tmp_path / "mine.toml").write_text('post = ["物流"]\nhelp = ["客服"]\n', "utf-8")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("in.csv", (None, None)),
        ("in.csv --ray --aspects", ("local", "product")),
        ("--ray in.csv --aspects hotel", ("local", "hotel")),
        ("--aspects in.csv --ray head:6379", ("head:6379", "product")),
        ("--aspects mine.toml --ray=auto in.csv", ("auto", "mine.toml")),
        ("--aspects - --ray", ("local", "product")),
    ],
)
def test_optional_value_defaults_when_omitted(arguments, expected):
    def command(file: str, ray: RayAddress = None, aspects: Aspects = None):
        return ray, aspects

    assert invoke_command(command, *arguments.split()) == expected


def test_predict_adds_aspect_columns_without_replacing_input_columns(tmp_path):
    invoke_command(predict, "in.csv", "-m", "m.baobian", "--aspects", "mine.toml", "-o", "out.csv")
    mixed_row, no_aspect_row, empty_row = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert list(mixed_row)[-4:] == ["aspect_post_2", "clause_post", "aspect_help", "clause_help"]
    assert [mixed_row[name] for name in ("aspect_post", "aspect_post_2", "aspect_help")] == [
        "mine",
        "positive",
        "negative",
    ]
    assert "物流" in mixed_row["clause_post"]
    assert "客服" in mixed_row["clause_help"]
    assert list(no_aspect_row.values())[-4:] == list(empty_row.values())[-4:] == [""] * 4


def test_predicted_aspect_columns_are_not_detected_as_labels(tmp_path):
    invoke_command(predict, "-t", MIXED_REVIEW, "-m", "m.baobian", "--aspects", "mine.toml", "-o", "out.csv")
    with pytest.raises(BaobianError, match="no label or rating column"):
        read_labelled_texts([tmp_path / "out.csv"], ReadOptions())


def test_predict_on_terminal_joins_aspects_in_one_column(monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")
    invoke_command(predict, "in.csv", "-m", "m.baobian", "--aspects", "mine.toml")
    assert "post positive, help negative" in capsys.readouterr().out


def test_pickled_annotator_keeps_threshold_and_pack(model):
    annotator = Annotator(model.at_precision(0.99), aspects=load_pack("mine.toml"))
    unpickled = pickle.loads(pickle.dumps(annotator))
    assert unpickled.model.decision.confidence_threshold == annotator.model.decision.confidence_threshold
    assert repr(unpickled.compute_columns([MIXED_REVIEW])) == repr(annotator.compute_columns([MIXED_REVIEW]))


@pytest.mark.parametrize(("arguments", "message"), [("in.csv --ray", "files of a directory"), (".", "with -o")])
def test_predict_rejects_ray_without_directory_and_directory_without_output(arguments, message):
    with pytest.raises(BaobianError, match=message):
        invoke_command(predict, "-m", "m.baobian", *arguments.split())
