"""Compare the pseudo-gradient search with Optuna's samplers at 20 trials.

Regret is the noise-free loss of the trial with the best observed loss, minus the minimum loss. With
`--start defaults`, every search gets the same first trial, as in `baobian tune`.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
import optuna

from baobian import PseudoGradientSampler
from benchmarks.reporting import parse_arguments, print_table
from benchmarks.search_objectives import (
    DESIGN_OBJECTIVES,
    HELD_OUT_OBJECTIVES,
    Problem,
    create_linear_problem,
)

TRIAL_COUNT = SEED_COUNT = 20
OBJECTIVES = DESIGN_OBJECTIVES | HELD_OUT_OBJECTIVES
PEER_SAMPLERS = {
    "TPE": optuna.samplers.TPESampler,
    "random": optuna.samplers.RandomSampler,
    "GP": optuna.samplers.GPSampler,
    # By default TPE and GP spend half of this budget on random trials, so they also run with three, like ours.
    "TPE-3": partial(optuna.samplers.TPESampler, n_startup_trials=3),
    "GP-3": partial(optuna.samplers.GPSampler, n_startup_trials=3),
}
SAMPLERS = {
    "refined": PseudoGradientSampler,
    "paper": partial(PseudoGradientSampler, refine=False),
} | PEER_SAMPLERS


def _run_search(problem: Problem, sampler_name: str, start: str, seed: int) -> float:
    """Return the noise-free loss of the best observed trial."""
    study = optuna.create_study(sampler=SAMPLERS[sampler_name](seed=seed))
    if start == "defaults":
        study.enqueue_trial(problem.defaults)
    for noise in np.random.default_rng(seed).normal(0, problem.noise_std, TRIAL_COUNT):
        trial = study.ask(problem.space)
        study.tell(trial, problem.compute_loss(trial.params) + noise)
    return problem.compute_loss(study.best_params)


def _compute_median_regrets(objective_name: str, arguments: argparse.Namespace) -> dict[str, float]:
    objective = OBJECTIVES[objective_name]
    is_dataset = isinstance(objective, str)
    if is_dataset:
        problems = [create_linear_problem(arguments.data / objective)] * SEED_COUNT
    else:
        problems = list(map(objective.create_problem, range(SEED_COUNT)))
    cache = json.loads(arguments.cache.read_text()) if arguments.cache and arguments.cache.exists() else {}
    losses = {}
    for name in [name for name in SAMPLERS if name not in arguments.skip]:
        key = f"{objective_name} / {arguments.start} / {name}"
        losses[name] = cache.get(key) or [
            _run_search(problem, name, arguments.start, seed) for seed, problem in enumerate(problems)
        ]
        if arguments.cache and name in PEER_SAMPLERS:
            cache[key] = losses[name]
            arguments.cache.write_text(json.dumps(cache))
    min_loss = min(map(min, losses.values())) if is_dataset else 0  # On real data, the best of any search.
    return {name: float(np.median(values)) - min_loss for name, values in losses.items()}


def _print_regrets(regrets: dict[str, dict[str, float]], result_name: str) -> None:
    sampler_names = list(next(iter(regrets.values())))
    baseline_indices = [sampler_names.index(name) for name in ("paper", "TPE", "random")]
    rows, win_counts = [], []
    for name, by_sampler in regrets.items():
        rounded = [float(f"{regret:.3g}") for regret in by_sampler.values()]
        rows.append([name, *(f"**{regret:g}**" if regret == min(rounded) else f"{regret:g}" for regret in rounded)])
    for group, objectives in {
        "design": DESIGN_OBJECTIVES,
        "held out": HELD_OUT_OBJECTIVES,
        "all": OBJECTIVES,
    }.items():
        matrix = np.array([list(by_sampler.values()) for name, by_sampler in regrets.items() if name in objectives])
        if len(matrix):
            ratios = np.exp(np.log(matrix / matrix[:, [sampler_names.index("TPE")]]).mean(axis=0))
            rows.append([f"Ratio to TPE, {group}", *(f"{ratio:.2f}" for ratio in ratios)])
            win_counts.append(
                f"{group} {np.sum(matrix[:, 0] < matrix[:, baseline_indices].min(axis=1))} of {len(matrix)}"
            )
    print_table("Median regret", ["Objective", *sampler_names], rows, result_name)
    print(f"\nRefined beats the paper's rule, TPE and random search together: {', '.join(win_counts)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a directory of datasets; without it, linear is not tuned")
    parser.add_argument("--cache", type=Path, help="a JSON file that caches the results of Optuna's samplers")
    parser.add_argument("--half", choices=["design", "held-out"], help="run only these objectives")
    parser.add_argument("--start", choices=["nothing", "defaults"], default="nothing", help="the first trial")
    parser.add_argument("--skip", choices=["GP", "GP-3"], nargs="+", default=[], help="omit these slow samplers")
    arguments = parse_arguments(parser)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    objectives = {"design": DESIGN_OBJECTIVES, "held-out": HELD_OUT_OBJECTIVES, None: OBJECTIVES}[arguments.half]
    names = [name for name, objective in objectives.items() if arguments.data or not isinstance(objective, str)]
    result_name = "search-default-start" if arguments.start == "defaults" else "search-random-start"
    _print_regrets({name: _compute_median_regrets(name, arguments) for name in names}, result_name)


if __name__ == "__main__":
    main()
