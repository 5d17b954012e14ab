"""`baobian train`."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from baobian.cli import options
from baobian.cli.info import print_training_summary
from baobian.cli.output import print_stderr, print_stdout, show_progress
from baobian.methods.registry import DEFAULT_METHOD
from baobian.tables.options import ReadOptions
from baobian.utils.errors import BaobianError
from baobian.utils.outputs import check_outputs

if TYPE_CHECKING:
    from baobian.model.model import Model
    from baobian.stats.gain import GainEstimate
    from baobian.tables.corrected import CorrectedTexts

# Unless two classes have this many labels, edits adjust a model instead of training one.
_MIN_CLASS_ROWS = 50
_UNLABELLED_SAMPLE_ROWS = 2000


@options.add_read_options
def train(
    files: options.InputFiles,
    output: options.OutputModel,
    method: options.MethodName = DEFAULT_METHOD,
    setting_pairs: options.SettingPairs = None,
    seed: options.Seed = 0,
    precision: options.Precision = None,
    unlabelled: options.Unlabelled = None,
    teacher: Annotated[Path | None, Option(help="A model file for the compact method to learn from.")] = None,
    plot: options.PlotPath = None,
    ratings: options.Ratings = None,
    adjust: Annotated[
        bool,
        Option("--adjust", help="Adjust a model to the edited sentiment cells, ignoring stars and labels."),
    ] = False,
    base_path: Annotated[
        Path | None,
        Option("--model", "-m", help="The model to adjust, which implies --adjust; default: the bundled model."),
    ] = None,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Train a model on labelled or star-rated reviews, or on predictions that you corrected."""
    from baobian.model import training
    from baobian.model.model import parse_settings
    from baobian.model.serialization import MODEL_OUTPUT
    from baobian.tables.edits import override_labels

    settings = options.parse_user_settings(setting_pairs, precision)
    parse_settings(method, settings)
    adjust = adjust or base_path is not None
    has_training_options = bool(method != DEFAULT_METHOD or setting_pairs or teacher or plot or ratings)
    if adjust and has_training_options:
        raise BaobianError("--adjust and --model do not take --method, --set, --teacher, --plot or --ratings.")
    outputs = [(output, MODEL_OUTPUT), *options.get_plot_outputs(plot)]
    check_outputs(outputs, [teacher, base_path, *files, *(unlabelled or [])], overwrite)
    dataset, unlabelled_texts = options.read_training_files(files, unlabelled, read_options, ratings)
    checkpoint_directory = output.with_name(f".{output.name}.baobian-checkpoints")
    if adjust or (dataset.edits and not has_training_options and not _has_enough_labels(dataset)):
        if not adjust and any(dataset.labels):
            print_stderr(f"Using only the edits: fewer than two classes have {_MIN_CLASS_ROWS} stars or labels.")
        model = _adjust_model(dataset, unlabelled_texts, base_path, precision)
        model.save(output, overwrite=overwrite)
    else:
        labels = override_labels(dataset.labels, dataset.edits)
        examples = training.prepare_examples(dataset.texts, labels, seed, unlabelled_texts, ratings)
        if teacher:
            examples = examples.attach_teacher(options.load_model(teacher))
        with show_progress() as progress:
            model = training.fit_model(examples, method, settings, progress, checkpoint_directory)
        if dataset.has_predictions_as_labels:
            held_out = {"rows": 0, "reason": "The labels include a model's own predictions"}
            model = replace(model, training={**model.training, "held_out": held_out})
        if dataset.edits and any(dataset.labels):  # A few edits among many stars would have little effect.
            print_stderr("The edits override the stars or labels of their rows. --adjust uses the edits alone.")
            model = _apply_remaining_edits(model, dataset, labels)
        model.save(output, overwrite=overwrite)
        shutil.rmtree(checkpoint_directory, ignore_errors=True)
        print_training_summary(model)
    print_stderr(f"Saved {output}.")
    if plot:
        from baobian.insight.plots import plot_history

        plot_history(model.history, plot)


def _has_enough_labels(dataset: CorrectedTexts) -> bool:
    counts = Counter(filter(None, dataset.labels))
    return sum(count >= _MIN_CLASS_ROWS for count in counts.values()) >= 2


def _apply_remaining_edits(model: Model, dataset: CorrectedTexts, labels: list[str | None]) -> Model:
    """Adjust `model` to the edits that it misclassifies. The others were trained on, so they confirm nothing."""
    from baobian.model.corrections import adjust
    from baobian.tables.labels import match_labels

    texts = [dataset.texts[row] for row in dataset.edits]
    sentiments = model.assess(texts).sentiments.tolist()
    reviewed = [
        labels[row] if sentiment is not None else None for row, sentiment in zip(dataset.edits, sentiments, strict=True)
    ]
    is_wrong = match_labels(reviewed, model.labels) != match_labels(sentiments, model.labels)
    remaining = [label if wrong else None for label, wrong in zip(reviewed, is_wrong, strict=True)]
    return adjust(
        texts,
        remaining,
        model,
        unlabelled=dataset.texts[:: len(dataset.texts) // _UNLABELLED_SAMPLE_ROWS + 1],
    )


def _adjust_model(
    dataset: CorrectedTexts, unlabelled_texts: list[str], base_path: Path | None, precision: float | None
) -> Model:
    """Adjust the model at `base_path`, or the bundled model, to the edits, and print the effect."""
    from baobian.model.corrections import Corrector

    base = options.load_model(base_path, precision)
    if not dataset.edits:
        raise BaobianError("Found no edited sentiment cell. Correct some in a file that `predict` wrote.")
    if not dataset.predicted_labels.issuperset(base.class_names):
        raise BaobianError("A model with other labels wrote these predictions. Pass that model as --model.")
    corrections = {row: edit.match_class(base.labels) for row, edit in dataset.edits.items()}
    corrector = Corrector(base, dataset.texts + unlabelled_texts)
    gain = corrector.estimate_gain(corrections)
    if not gain.labelled_count:
        raise BaobianError("Every edited row is empty or a placeholder, so there is no review to learn from.")
    print_stdout(f"Adjusted {base_path or 'the bundled model'} to {gain.labelled_count:,} corrected texts.")
    _print_gain(gain)
    return corrector.adjust_model(corrections)


def _print_gain(gain: GainEstimate) -> None:
    print_stdout(
        f"With each held out, {gain.correct_after:,} of them are right, against {gain.correct_before:,} before."
    )
    print_stdout(f"The label of {gain.changed_count:,} of the other {gain.unlabelled_count:,} reviews changes.")
    if gain.verdict == "too_few":
        print_stdout(
            "An estimate of the net gain needs more labels, including right ones. "
            "To confirm a label, clear its confidence cell."
        )
    else:
        print_stdout(
            f"Estimated rows fixed minus rows broken: {gain.net_fixed_rows:+,} "
            f"(90% interval {gain.net_fixed_low:+,} to {gain.net_fixed_high:+,})."
        )
