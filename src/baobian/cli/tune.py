"""`baobian tune`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from baobian.cli import options
from baobian.cli.optional_values import RayAddress
from baobian.cli.output import print_stderr, print_stdout, print_table, show_progress
from baobian.methods.registry import DEFAULT_METHOD
from baobian.tables.options import ReadOptions
from baobian.utils.outputs import check_outputs

if TYPE_CHECKING:
    from baobian.tuning.search import TuningResult
    from baobian.tuning.trials import TrialRunner


@options.add_read_options
def tune(
    files: options.InputFiles,
    output: options.OutputModel,
    method: options.MethodName = DEFAULT_METHOD,
    search: Annotated[str, Option(help="One of: pseudo-gradient, paper, grid, random, tpe.")] = "pseudo-gradient",
    trials: Annotated[int | None, Option(help="Maximum number of trials. Default: 20, or the whole grid.")] = None,
    minutes: Annotated[float | None, Option(help="Start no trial after this long.")] = None,
    ranges: Annotated[
        list[str] | None,
        Option(
            "--range",
            metavar="KEY=LOW:HIGH",
            help="A setting's search range, or KEY=A,B,C; repeat for more.",
        ),
    ] = None,
    study: Annotated[Path | None, Option(help="A file that stores the trials, so that the search can resume.")] = None,
    ray: RayAddress = None,
    setting_pairs: options.SettingPairs = None,
    seed: options.Seed = 0,
    precision: options.Precision = None,
    unlabelled: options.Unlabelled = None,
    plot: options.PlotPath = None,
    ratings: options.Ratings = None,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Search for a method's best settings, and train a model with them."""
    from baobian.model.serialization import MODEL_OUTPUT
    from baobian.tuning.plan import SearchPlan
    from baobian.tuning.search import run_search
    from baobian.tuning.study import STUDY_OUTPUT

    settings = options.parse_user_settings(setting_pairs, precision)
    plan = SearchPlan(method, settings, options.parse_pairs(ranges, "--range"), search, trials, minutes)
    outputs = [(output, MODEL_OUTPUT), (study, STUDY_OUTPUT), *options.get_plot_outputs(plot)]
    check_outputs(outputs, [*files, *(unlabelled or [])], overwrite)
    examples = options.read_examples(files, unlabelled, read_options, ratings, seed)
    with _open_trial_runner(ray) as runner, show_progress() as progress:
        result = run_search(examples, plan, study, progress, runner)
    result.model.save(output, overwrite=overwrite)
    _print_trials(result)
    _print_gain(result)
    print_stderr(f"Saved {output}.")
    if plot:
        from baobian.tuning.plot import plot_search

        plot_search(result, plot)


@contextmanager
def _open_trial_runner(address: str | None) -> Iterator[TrialRunner | None]:
    """Yield a Ray runner connected to `address`, or None for the in-process default."""
    if address is None:
        yield None
        return
    from baobian.cluster.session import connect
    from baobian.cluster.trials import RayRunner

    with connect(address):
        yield RayRunner()


def _print_trials(result: TuningResult) -> None:
    setting_names, rows = result.varied_settings, []
    for trial_number, trial in enumerate(result.trials, 1):
        tags = {"defaults": trial_number == 1, "best": trial is result.best}
        tags["out of range"] = not result.plan.is_eligible(trial.settings)
        score = "failed" if trial.score is None else f"{trial.score:.4f}"
        values = [str(trial.settings[name]) for name in setting_names]
        rows.append([trial_number, *values, score, f"{trial.seconds:.1f}", ", ".join(filter(tags.get, tags))])
    print_table(["trial", *setting_names, result.plan.metric_name, "seconds", ""], rows)
    print_stdout()
    print_stdout("Best: " + " ".join(f"--set {name}={result.best.settings[name]}" for name in setting_names))


def _print_gain(result: TuningResult) -> None:
    if not (gain := result.gain):
        print_stdout("The defaults failed, so there is no gain to measure.")
        return
    test_summary = f"On {gain.rows:,} rows that the search never saw, {result.plan.metric_name} is {gain.tuned:.4f}"
    if result.best is result.trials[0]:
        print_stdout(f"No trial beat the defaults. {test_summary}.")
        return
    print_stdout(f"{test_summary}, against {gain.defaults:.4f} with the defaults: {gain.tuned - gain.defaults:+.4f}.")
    if gain.within_noise:
        conclusion = "That is within noise: the defaults may be just as good"
    elif gain.tuned > gain.defaults:
        conclusion = "That gain is more than noise"
    else:
        conclusion = "That loss is more than noise: the defaults are better, and `baobian train` uses them"
    print_stdout(f"{conclusion} (paired test, p = {gain.p_value:.2g}).")
