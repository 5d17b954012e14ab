"""Options and helpers that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from baobian.methods.registry import METHODS
from baobian.tables.options import ReadOptions
from baobian.utils.errors import BaobianError
from baobian.utils.outputs import OutputKind

if TYPE_CHECKING:
    from baobian.model.model import Model
    from baobian.model.training import TrainingExamples
    from baobian.tables.corrected import CorrectedTexts

_READ_PANEL = "Reading the file"
_FORMATS_HELP = "CSV, TSV, JSON, JSON Lines, Parquet, xlsx, xls or plain text, compressed or not; - is standard input."

_READ_OPTION_HELP = {
    "text_column": "Name or position of the text column; repeat to read several together.",
    "label_column": "Name or position of the label column.",
    "sheet": "Name or position of the worksheet.",
    "encoding": "Such as utf-8, gbk or big5.",
    "delimiter": "One character, tab, or none for one review per line.",
    "header_row": "Number of the header row, counting from 1; 0 for no header.",
}
_READ_OPTION_TYPES = {"text_column": list[str] | None, "header_row": int | None}

InputFile = Annotated[Path, Argument(metavar="FILE", help=_FORMATS_HELP)]
InputFiles = Annotated[list[Path], Argument(metavar="FILE...", help=_FORMATS_HELP)]
Ratings = Annotated[
    str | None,
    Option(
        help="Mapping of ratings to labels, as in 1=bad,2-3=fair,4-5=good; or keep.",
        rich_help_panel=_READ_PANEL,
    ),
]

InputModel = Annotated[Path | None, Option("--model", "-m", help="A model file; default: the bundled model.")]
OutputModel = Annotated[Path, Option("--output", "-o", help="The model file to write.")]
MethodName = Annotated[str, Option("--method", help=f"One of: {', '.join(METHODS)}.")]
SettingPairs = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting; repeat for more. `baobian info --method M` lists them."),
]
Seed = Annotated[int, Option(help="On a CPU, the same data and seed give the same model.")]
Precision = Annotated[float | None, Option(help="Target precision of the predictions not marked unsure, such as 0.95.")]
Unlabelled = Annotated[
    list[Path] | None, Option(help="A file of additional texts, for methods that learn without labels.")
]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Replace an existing file that is not an earlier output of the same kind."),
]
PlotPath = Annotated[Path | None, Option(help="Write a plot to this .png, .svg or .pdf file.")]


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate `command`, replacing its `read_options` parameter with one Typer option per field."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        command(read_options=ReadOptions(**{name: arguments.pop(name) for name in _READ_OPTION_HELP}), **arguments)

    command_parameters = [
        parameter for parameter in signature(command).parameters.values() if parameter.name != "read_options"
    ]
    read_parameters = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                _READ_OPTION_TYPES.get(name, str | None), Option(help=help_text, rich_help_panel=_READ_PANEL)
            ],
        )
        for name, help_text in _READ_OPTION_HELP.items()
    ]
    run_command.__signature__ = Signature([*command_parameters, *read_parameters])  # type: ignore[attr-defined]
    return run_command


def parse_pairs(pairs: list[str] | None, flag: str = "--set") -> dict[str, str]:
    """Parse the KEY=VALUE arguments of the option `flag`.

    Raises:
        BaobianError: If an element of `pairs` has no equals sign.
    """
    if invalid_pairs := [pair for pair in pairs or [] if "=" not in pair]:
        raise BaobianError(f"{flag} takes KEY=VALUE, not {invalid_pairs[0]!r}.")
    return {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in pairs or [])}


def parse_user_settings(pairs: list[str] | None, precision: float | None) -> dict[str, Any]:
    """Merge the values of `--set` and `--precision` into one mapping."""
    return parse_pairs(pairs) | ({} if precision is None else {"precision": precision})


def read_examples(
    files: list[Path],
    unlabelled: list[Path] | None,
    read_options: ReadOptions,
    ratings: str | None,
    seed: int,
) -> TrainingExamples:
    """Read the labelled `files` and the `unlabelled` files, and prepare them for training."""
    from baobian.model.training import prepare_examples
    from baobian.tables.edits import override_labels

    dataset, unlabelled_texts = read_training_files(files, unlabelled, read_options, ratings)
    labels = override_labels(dataset.labels, dataset.edits)
    return prepare_examples(dataset.texts, labels, seed, unlabelled_texts, ratings)


def read_training_files(
    files: list[Path], unlabelled: list[Path] | None, read_options: ReadOptions, ratings: str | None
) -> tuple[CorrectedTexts, list[str]]:
    """Return the rows of `files` with their labels and edits, and the texts of the `unlabelled` files."""
    from baobian.model.scoring import score_polarities
    from baobian.tables.corrected import read_corrected_texts
    from baobian.tables.datasets import read_texts

    dataset = read_corrected_texts(files, read_options, ratings, score_polarities)
    return dataset, read_texts(unlabelled or [], read_options, score_polarities)


def load_model(path: Path | None, precision: float | None = None) -> Model:
    """Load the model at `path`, or the bundled model, with its confidence threshold set for any `precision`."""
    from baobian.model.model import load

    model = load(path)
    return model if precision is None else model.at_precision(precision)


def get_plot_outputs(plot_path: Path | None) -> list[tuple[Path, OutputKind]]:
    """Validate the extension of `--plot`, and return it as outputs for `check_outputs`."""
    if plot_path is None:
        return []
    from baobian.utils.plotting import PLOT_OUTPUT, get_plot_format  # Imports Matplotlib.

    get_plot_format(plot_path)
    return [(plot_path, PLOT_OUTPUT)]
