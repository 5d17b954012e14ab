"""`baobian info`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from baobian import __version__
from baobian.cli import options
from baobian.cli.output import print_json, print_stdout, print_table
from baobian.methods.registry import METHODS, get_method_class

if TYPE_CHECKING:
    from baobian.model.model import Model


def info(
    path: Annotated[Path | None, Argument(metavar="[MODEL]", help="A model file; default: the bundled model.")] = None,
    method: Annotated[str | None, Option(help="List this method's settings instead.")] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Describe a model, or a method's settings."""
    if method:
        _print_method_settings(method, as_json)
    elif path:
        _print_model_info(options.load_model(path), as_json)
    elif as_json:
        print_json({"version": __version__, "methods": list(METHODS)} | _get_model_info(options.load_model(None)))
    else:
        print_stdout(f"baobian {__version__}. Methods: {', '.join(METHODS)}.")
        print_stdout()
        print_stdout("The bundled model:")
        _print_model_info(options.load_model(None), as_json)


def _print_method_settings(name: str, as_json: bool) -> None:
    from baobian.model.decision import DecisionSettings

    parameters = get_method_class(name).settings_type.get_parameters() | DecisionSettings.get_parameters()
    header = ["setting", "default", "allowed", "meaning"]
    rows = [
        [key, parameter.default, parameter.allowed_values, parameter.description]
        for key, parameter in parameters.items()
    ]
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        print_table(header, ([str(cell) for cell in row] for row in rows), text_column_count=4)


def _get_model_info(model: Model) -> dict[str, Any]:
    model_info = {"method": model.method_name, "labels": model.labels, "settings": model.settings}
    return model_info | {"unsure_below": model.decision.confidence_threshold, **model.training}


def _print_model_info(model: Model, as_json: bool) -> None:
    if as_json:
        print_json(_get_model_info(model))
        return
    print_stdout(f"Method: {model.method_name}")
    print_stdout(f"Settings: {', '.join(f'{name}={value}' for name, value in model.settings.items())}")
    print_stdout(f"Unsure below a confidence of {min(model.decision.confidence_threshold, 1):.3f}.")
    print_training_summary(model)


def print_training_summary(model: Model) -> None:
    """Print the class counts of the training data, and the held-out scores beside a majority baseline."""
    training, held_out = model.training, model.training["held_out"]
    class_counts = (f"{name} {rows:,}" for name, rows in zip(model.class_names, training["class_rows"], strict=True))
    print_stdout(f"Trained on {training['rows']:,} rows: {', '.join(class_counts)}.")
    if "corrections" in training:
        print_stdout(f"Then adjusted to {training['corrections']:,} corrected texts, which no score here reflects.")
    if not held_out["rows"]:
        reason = held_out.get("reason", "There were too few rows to hold any out")
        print_stdout(f"{reason}, so there are no scores to show.")
        return
    row_titles = {"model": model.method_name, "majority": "always the largest class"}
    print_table(
        [f"On {held_out['rows']:,} held-out rows", "macro-F1", "accuracy"],
        ([name, held_out[key]["macro_f1"], held_out[key]["accuracy"]] for key, name in row_titles.items()),
    )
