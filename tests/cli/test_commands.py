import csv
import io
import json
import os
import subprocess
import sys
import warnings

import numpy as np
import openpyxl
import pytest
import scipy.sparse
from reviews import make_reviews

import baobian
from baobian.cli.app import main
from baobian.methods.registry import METHODS
from baobian.utils.plotting import create_figure

STARS = {"negative": "1", "neutral": "3", "positive": "5"}
OUTPUT_COLUMNS = ["sentiment", "confidence", "p_negative", "p_neutral", "p_positive", "status"]


@pytest.fixture
def run_command(monkeypatch, capsys, tmp_path):
    """A function that runs a command and returns its output, in a directory with shop.csv and a model `m`."""

    def run_command(*arguments, expect_failure=False):
        monkeypatch.setattr(sys, "argv", ["baobian", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert bool(exit_info.value.code) == expect_failure, output.err
        return output

    monkeypatch.chdir(tmp_path)
    texts, labels = make_reviews(200)
    rows = [[f"{index:05}", text, STARS[label]] for index, (text, label) in enumerate(zip(texts, labels, strict=True))]
    run_command.rows = [
        ["订单", "评论内容", "评分"],
        *rows,
        ["007", "此用户未填写评价内容", "5"],
        ["NA", "=1+1 太差 退货", ""],
    ]
    with (tmp_path / "shop.csv").open("w", encoding="gbk", newline="") as stream:
        csv.writer(stream).writerows(run_command.rows)
    run_command.train_output = run_command("train", "shop.csv", "-o", "m", "--method", "linear")
    return run_command


def test_predict_preserves_gbk_export_and_appends_predictions(run_command):
    assert "always the largest class" in run_command.train_output.out
    assert all(
        fragment in run_command.train_output.err
        for fragment in ("评论内容", "1-2 negative", "1 placeholder", "epoch 3/3: loss")
    )
    assert run_command("predict", "shop.csv", "-m", "m", "-o", "out.xlsx").out == ""
    header, *rows = ([cell or "" for cell in row] for row in openpyxl.load_workbook("out.xlsx").active.values)
    assert header == run_command.rows[0] + OUTPUT_COLUMNS
    assert [row[:3] for row in rows] == run_command.rows[1:]
    assert [STARS[row[3]] for row in rows[:200]] == [row[2] for row in rows[:200]]
    assert rows[200][3:] == ["", "", "", "", "", "placeholder"]


def test_predict_inline_texts_match_python_api(run_command):
    texts = ["很好，满意", "awful", "Ελληνικά"]
    rows = list(csv.DictReader(io.StringIO(run_command("predict", "-m", "m", "-t", texts[0], "-t", *texts[1:]).out)))
    assert [row["text"] for row in rows] == texts
    result = [[float(row[name]) for name in OUTPUT_COLUMNS[2:5]] for row in rows]
    np.testing.assert_allclose(result, baobian.load("m").predict_proba(texts), atol=1e-4)


def test_commands_use_bundled_model_without_model_flag(run_command):
    texts = ["非常满意，很喜欢", "Awful, I hate it"]
    rows = csv.DictReader(io.StringIO(run_command("predict", "-t", *texts).out))
    assert [row["sentiment"] for row in rows] == ["positive", "negative"]
    result = json.loads(run_command("evaluate", "shop.csv", "--json").out)
    assert (result["rows"], result["labels"]) == (200, list(STARS))


def test_train_defaults_to_auto(run_command):
    run_command("train", "shop.csv", "-o", "default")
    assert baobian.load("default").method_name == "auto"


def test_predict_on_terminal_does_not_interpret_markup_or_escapes(run_command, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    stdout = run_command("predict", "-m", "m", "-t", "[red]:smile:\x1b]0;x 太差").out
    assert "[red]:smile: ]0;x" in stdout and "negative" in stdout


def test_evaluate_reports_metrics_as_json_and_text(run_command):
    result = json.loads(run_command("evaluate", "shop.csv", "-m", "m", "--json").out)
    assert result.keys() >= {"labels", "accuracy", "macro_f1", "mean_recall", "per_class", "ece"}
    assert (result["rows"], result["skipped"], np.trace(result["confusion"])) == (200, 2, 200)
    stdout = run_command("evaluate", "shop.csv", "-m", "m").out
    assert "95% interval" in stdout and "share of true class" in stdout


def test_evaluate_reuses_rating_mapping_from_training(run_command):
    run_command("train", "shop.csv", "-o", "cut", "--ratings", "1-3=negative,4-5=positive")
    assert json.loads(run_command("evaluate", "shop.csv", "-m", "cut", "--json").out)["accuracy"] == 1


def test_compare_flags_ties_recommends_method_and_skips_missing_extra(run_command, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "gru", METHODS["gru"]._replace(extra="absent", packages=("absent",)))
    arguments = "compare shop.csv --method linear --method tfidf --method gru".split()  # noqa: SIM905
    result = json.loads(run_command(*arguments, "--set", "tfidf.max_terms=1", "--json", "--plot", "speed.png").out)
    assert (result["training_rows"] + result["test_rows"], result["pick"]) == (200, "linear")
    assert [(result["method"], result["within_noise"]) for result in result["results"]] == [
        ("linear", True),
        ("tfidf", False),
    ]
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")
    stdout = run_command(*arguments, "--test", "shop.csv").out
    assert all(
        fragment in stdout for fragment in ("scored on 200", "within noise of", "Skipped gru", "baobian[absent]")
    )


def test_info_json_describes_model_file(run_command):
    info = json.loads(run_command("info", "m", "--json").out)
    model = baobian.load("m")
    assert info.keys() == {"method", "labels", "settings", "unsure_below", *model.training}
    assert (info["method"], info["labels"], info["settings"]) == ("linear", list(STARS), model.settings)
    assert info["rows"] == sum(info["class_rows"]) == 200


def test_info_json_without_model_adds_version_and_methods(run_command):
    info = json.loads(run_command("info", "--json").out)
    assert (info["version"], info["methods"]) == (baobian.__version__, list(METHODS))
    assert info["labels"] == baobian.load().labels


def test_info_json_lists_method_settings(run_command):
    settings = json.loads(run_command("info", "--method", "doc2vec", "--json").out)
    assert {tuple(setting) for setting in settings} == {("setting", "default", "allowed", "meaning")}
    assert {"classifier_epochs", "precision"} <= {setting["setting"] for setting in settings}


def test_info_prints_text_without_json_flag(run_command):
    assert run_command("info", "m").out.splitlines()[0] == "Method: linear"
    assert run_command("info").out.splitlines()[2] == "The bundled model:"
    assert "classifier_epochs" in run_command("info", "--method", "doc2vec").out


def test_log_and_error_messages_name_parameters_as_flags(run_command):
    assert "--encoding" in run_command.train_output.err
    error = run_command(
        "predict", "shop.csv", "-m", "m", "--text-column", "absent", expect_failure=True
    ).err.splitlines()[-1]
    assert "--text-column" in error
    assert "`text_column`" not in error


def test_plot_flag_writes_png_and_svg_with_literal_labels(run_command, tmp_path):
    run_command("train", "shop.csv", "-o", "zh", "--ratings", "1-3=差评,4-5=$好评$", "--plot", "loss.png")
    run_command("evaluate", "shop.csv", "-m", "zh", "--plot", "matrix.svg")
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")
    assert "<!-- $好评$ -->" in (tmp_path / "matrix.svg").read_text("utf-8")


def test_plot_font_has_chinese_glyphs(tmp_path):
    with create_figure(tmp_path / "label.png", 2, 2) as figure, warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each missing glyph.
        label = figure.text(0, 0, "褒贬 差評")
        figure.savefig(io.BytesIO())
        assert label.get_window_extent().width > 0


def test_embed_keeps_row_order_and_reuses_saved_extractor(run_command, tmp_path):
    texts = [row[1] for row in run_command.rows[1:]]
    run_command("embed", "shop.csv", "--features", "tfidf", "-o", "v.npz")
    assert (scipy.sparse.load_npz("v.npz") != baobian.Tfidf().fit_transform(texts)).nnz == 0
    run_command(
        "embed",
        "shop.csv",
        "--features",
        "doc2vec",
        "--set",
        "dimensions=5",
        "-o",
        "v.npy",
        "--save",
        "space",
    )
    (tmp_path / "new.txt").write_text("\n".join(texts[9:2:-1]), "utf-8")
    run_command("embed", "new.txt", "-m", "space", "-o", "new.csv")
    np.testing.assert_array_equal(
        np.loadtxt("new.csv", np.float32, delimiter=",", skiprows=1), np.load("v.npy")[9:2:-1]
    )
    run_command("train", "shop.csv", "-o", "pca", "--method", "tfidf", "--set", "components=4")
    run_command("embed", "new.txt", "-m", "pca", "-o", "pca.npy")
    assert np.load("pca.npy").shape == (7, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv -o new", "absent.csv"),
        ("train shop.csv -o shop.csv", "also an input"),
        ("train shop.csv -o nowhere/new", "does not exist"),
        ("train shop.csv -o new --set speed=1", "Choose from: optimizer"),
        ("train shop.csv -o new --set epochs", "KEY=VALUE"),
        ("train shop.csv -o new --plot loss.bmp", ".png"),
        ("evaluate shop.csv -m m --ratings keep", "not one of the model's classes"),
        ("predict shop.csv -m shop.csv", "not a baobian model"),
        ("predict shop.csv -m absent", "no model file"),
        ("predict shop.csv -m m -o m", "also an input"),
        ("predict shop.csv -m m -o out.doc", ".xlsx"),
        ("predict shop.csv -m m -t 好", "one file"),
        ("predict shop.csv -m m --precision 95", "such as 0.95"),
        ("predict shop.csv -m m --perplexities -o out.csv", "lstm or gru"),
        ("embed shop.csv -o v.npy", "--features"),
        ("embed shop.csv -m m -o v.npy", "has no vectors"),
    ],
)
def test_invalid_arguments_print_error_and_change_no_file(run_command, tmp_path, arguments, message):
    expected_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run_command(*arguments.split(), expect_failure=True).err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected_files


def test_predict_exits_silently_when_stdout_is_closed(run_command, tmp_path):
    (tmp_path / "many.txt").write_text("很好\n" * 100_000, "utf-8")
    arguments = [sys.executable, "-m", "baobian", "predict", "-", "-m", "m"]
    environment = os.environ | {"PYTHONIOENCODING": "gbk"}
    with (tmp_path / "many.txt").open("rb") as source:
        process = subprocess.Popen(
            arguments, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
        )
        assert b"sentiment" in process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
        process.wait()
