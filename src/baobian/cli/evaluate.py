"""`baobian evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from baobian.cli import options
from baobian.cli.output import print_json, print_stdout, print_table
from baobian.tables.options import ReadOptions
from baobian.utils.outputs import check_outputs

if TYPE_CHECKING:
    from baobian.insight.evaluation import Evaluation


@options.add_read_options
def evaluate(
    file: options.InputFile,
    model_path: options.InputModel = None,
    as_json: options.JsonFlag = False,
    plot: options.PlotPath = None,
    ratings: options.Ratings = None,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Score a model on labelled reviews that it was not trained on."""
    from baobian.insight import evaluation
    from baobian.model.scoring import score_polarities
    from baobian.tables.datasets import read_labelled_texts

    check_outputs(options.get_plot_outputs(plot), [file, model_path], overwrite)
    model = options.load_model(model_path)
    test_set = read_labelled_texts([file], read_options, ratings, model.training["ratings"], score_polarities)
    result = evaluation.evaluate(model, test_set.texts, test_set.labels, test_set.rating_mapping)
    if as_json:
        print_json(asdict(result))
    else:
        _print_evaluation(result)
    if plot:
        from baobian.insight.plots import plot_confusion

        plot_confusion(result, plot)


def _print_evaluation(result: Evaluation) -> None:
    low, high = result.macro_f1_interval
    class_names = list(result.per_class)
    print_stdout(f"Macro-F1 {result.macro_f1:.3f} (95% interval {low:.3f} to {high:.3f}) on {result.rows:,} rows")
    print_stdout(
        f"Accuracy {result.accuracy:.3f}, mean recall {result.mean_recall:.3f}, calibration error {result.ece:.3f}"
    )
    metric_rows = [list(metrics.values()) for metrics in result.per_class.values()]
    _print_class_table(["class", "precision", "recall", "F1", "rows"], class_names, metric_rows)
    _print_class_table(["true \\ predicted", *class_names], class_names, result.confusion)
    _print_class_table(["share of true class", *class_names], class_names, result.normalized_confusion)


def _print_class_table(header: list[str], class_names: list[str], rows: Sequence[Sequence[float]]) -> None:
    print_stdout()
    print_table(header, ([name, *row] for name, row in zip(class_names, rows, strict=True)))
