"""`baobian compare`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from baobian.cli import options
from baobian.cli.output import format_message, print_json, print_stdout, print_table, show_progress
from baobian.tables.options import ReadOptions
from baobian.utils.outputs import check_outputs

if TYPE_CHECKING:
    from baobian.insight.comparison import Comparison


@options.add_read_options
def compare(
    file: options.InputFile,
    test: Annotated[Path | None, Option(help="A test file. Default: a 20% split of FILE.")] = None,
    methods: Annotated[list[str] | None, Option("--method", help="A method to try; repeat for more.")] = None,
    setting_pairs: Annotated[
        list[str] | None, Option("--set", metavar="METHOD.KEY=VALUE", help="A setting of one method.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.JsonFlag = False,
    plot: options.PlotPath = None,
    ratings: options.Ratings = None,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Train several methods on one split, and recommend one."""
    from baobian.insight.comparison import compare_methods
    from baobian.model.scoring import score_polarities
    from baobian.tables.datasets import read_labelled_texts

    check_outputs(options.get_plot_outputs(plot), [file, test], overwrite)
    examples = options.read_examples([file], None, read_options, ratings, seed)
    test_set = read_labelled_texts([test], read_options, ratings, scorer=score_polarities) if test else None
    with show_progress() as progress:
        comparison = compare_methods(
            examples,
            (test_set.texts, test_set.labels) if test_set else None,
            methods or (),
            options.parse_pairs(setting_pairs),
            progress,
        )
    comparison = replace(
        comparison, skipped={name: format_message(reason) for name, reason in comparison.skipped.items()}
    )
    if as_json:
        print_json(asdict(comparison))
    else:
        _print_comparison(comparison)
    if plot:
        from baobian.insight.plots import plot_comparison

        plot_comparison(comparison, plot)


def _print_comparison(comparison: Comparison) -> None:
    best_result = comparison.results[0]
    print_stdout(f"Trained on {comparison.training_rows:,} rows and scored on {comparison.test_rows:,}.")
    print_table(
        ["method", "macro-F1", "95% interval", "accuracy", "train s", "texts/s", "MB"],
        (
            [
                result.method + (" ~" if result.within_noise and result is not best_result else ""),
                result.macro_f1,
                "{:.3f}-{:.3f}".format(*result.macro_f1_interval),
                result.accuracy,
                f"{result.training_seconds:.1f}",
                round(result.texts_per_second),
                f"{result.model_bytes / 1e6:.1f}",
            ]
            for result in comparison.results
        ),
    )
    if any(result.within_noise for result in comparison.results[1:]):
        print_stdout(
            f"~ is within noise of {best_result.method} (paired test). Pick {comparison.pick}, the fastest of those."
        )
    else:
        print_stdout(f"Pick {comparison.pick}.")
    for method, reason in comparison.skipped.items():
        print_stdout(f"Skipped {method}. {reason}")
