"""Reproduce the paper's experiment: its 27-point grid against both forms of the pseudo-gradient search.

Both searches begin at the paper's three starting points, and stop within 0.5 points of the grid's best score.
The score is the paper's metric, mean recall, on validation rows from the training file. Each trial is cached
in the results directory, so a second run resumes and no point is trained twice.
"""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.metrics import balanced_accuracy_score

from baobian import PseudoGradientSampler
from baobian.model.training import fit_model, prepare_examples
from baobian.text.batch import TextBatch
from baobian.utils.files import open_atomic_writer
from benchmarks.datasets import sample_training_rows
from benchmarks.reporting import Row, parse_arguments, print_table

type Point = tuple[int, int, float]

SPACE = {
    "num_steps": IntDistribution(10, 100),
    "hidden_size": IntDistribution(100, 1000),
    "keep_prob": FloatDistribution(0.1, 1, step=0.1),
}
GRID = list(itertools.product((10, 20, 40), (100, 200, 400), (0.5, 0.7, 1.0)))
STARTING_POINTS = [(10, 200, 1.0), (20, 400, 0.5), (40, 100, 0.7)]
SCORE_MARGIN = 0.5


class _TrialResult(NamedTuple):
    point: Point
    score: float  # Mean recall, in percent.
    seconds: float
    cpu_seconds: float


class _TrialRunner:
    """Trains and scores points for one cell type, with a cache on disk."""

    def __init__(self, cell: str, arguments: argparse.Namespace) -> None:
        dataset = arguments.data / "jd_balanced"
        self.cell = cell
        self.settings = {"form": "paper", "tokens": "words", "objective": "raw", "epochs": arguments.epochs}
        self.examples = prepare_examples(
            *sample_training_rows(dataset, arguments.rows, arguments.validation), arguments.seed
        )
        texts, labels = sample_training_rows(dataset, arguments.validation)
        self.validation_texts = TextBatch(texts)
        self.validation_classes = list(map(self.examples.labels.index, labels))
        for batch in (self.validation_texts, self.examples.training_set.texts):
            batch.get_tokens("words")  # Tokenization is shared, so it is excluded from the trials' times.
        scale = f"{arguments.rows}-rows-{arguments.validation}-validation-{arguments.epochs}-epochs"
        self.cache_path = arguments.results / f"{cell}-{scale}-seed-{arguments.seed}.json"
        records = json.loads(self.cache_path.read_text()) if self.cache_path.exists() else []
        self.results = {tuple(point): _TrialResult(tuple(point), *metrics) for point, *metrics in records}

    def run_trial(self, point: Point) -> _TrialResult:
        if point not in self.results:
            start, cpu_start = time.monotonic(), time.process_time()
            model = fit_model(self.examples, self.cell, self.settings | dict(zip(SPACE, point, strict=True)))
            predicted_classes = model.decision.select_classes(model.compute_probabilities(self.validation_texts))
            score = 100 * balanced_accuracy_score(self.validation_classes, predicted_classes)
            self.results[point] = _TrialResult(point, score, time.monotonic() - start, time.process_time() - cpu_start)
            with open_atomic_writer(self.cache_path) as stream:
                stream.write(json.dumps(list(self.results.values())).encode())
            print(f"{self.cell} {point}: {score:.2f} in {self.results[point].seconds:.0f} s", file=sys.stderr)
        return self.results[point]


def _run_search(
    runner: _TrialRunner, refine: bool, target_score: float, arguments: argparse.Namespace
) -> list[_TrialResult]:
    study = optuna.create_study(direction="maximize", sampler=PseudoGradientSampler(refine, arguments.seed))
    for point in STARTING_POINTS:
        study.enqueue_trial(dict(zip(SPACE, point, strict=True)))
    results: list[_TrialResult] = []
    while len(results) < arguments.trials and all(result.score < target_score for result in results):
        trial = study.ask(SPACE)
        results.append(runner.run_trial(tuple(trial.params[name] for name in SPACE)))
        study.tell(trial, results[-1].score)
    return results


def _compare_searches(cell: str, arguments: argparse.Namespace) -> Iterator[Row]:
    """Print each search's trials, and yield its summary row."""
    runner = _TrialRunner(cell, arguments)
    searches = {"grid": list(map(runner.run_trial, GRID))}
    target_score = max(result.score for result in searches["grid"]) - SCORE_MARGIN
    for name, refine in (("paper's rule", False), ("refined", True)):
        searches[name] = _run_search(runner, refine, target_score, arguments)
    hit_count = sum(result.score >= target_score for result in searches["grid"])
    print(f"\n{cell}: {hit_count} grid points reach the target of {target_score:.2f}.")
    print(f"In random order, the first is expected after {(len(GRID) + 1) / (hit_count + 1):.1f} trials.")
    for name, results in searches.items():
        print(f"\n{name}:", ", ".join(f"{result.point} {result.score:.2f}" for result in results))
        best = max(results, key=lambda result: result.score)
        # A cached trial counts with its full time whenever a search requests it.
        times = np.sum([(result.seconds, result.cpu_seconds) for result in results], axis=0).round().astype(int)
        reached = "yes" if best.score >= target_score else "no"
        yield [cell, name, reached, len(results), *times, f"{best.score:.2f}", best.point]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory that contains jd_balanced")
    parser.add_argument("--results", type=Path, required=True, help="a directory for the cached trials")
    parser.add_argument("--rows", type=int, default=3000, help="number of training rows")
    parser.add_argument("--validation", type=int, default=2000, help="number of validation rows")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--cells", nargs="+", choices=["lstm", "gru"], default=["lstm", "gru"])
    parser.add_argument("--trials", type=int, default=len(GRID), help="maximum number of trials per search")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parse_arguments(parser)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    arguments.results.mkdir(parents=True, exist_ok=True)
    rows = [row for cell in arguments.cells for row in _compare_searches(cell, arguments)]
    header = [
        "Cell",
        "Search",
        "Reached",
        "Trials",
        "Seconds",
        "CPU seconds",
        "Best mean recall",
        "Best point",
    ]
    print_table("Grid and pseudo-gradient searches", header, rows, "paper-search")


if __name__ == "__main__":
    main()
