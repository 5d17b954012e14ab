"""The objectives of the search benchmark: standard test functions, and tuning `linear` on real data."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution, FloatDistribution

from baobian.methods.linear import LinearSettings
from baobian.model.training import fit_model, prepare_examples
from baobian.tuning.ranges import SearchRanges
from benchmarks.datasets import sample_training_rows

type Vector = NDArray[np.float64]

LINEAR_ROW_COUNT = 2000


@dataclass(frozen=True)
class Problem:
    """A search space with its default point and noise-free loss."""

    space: dict[str, BaseDistribution]
    defaults: dict[str, Any]
    compute_loss: Callable[[dict[str, Any]], float]
    noise_std: float = 0


@dataclass(frozen=True)
class SyntheticObjective:
    """A test function with a known minimum.

    Attributes:
        function: The function to minimize.
        minimizer: The coordinates of its minimum.
        domain_width: The width of its conventional domain, overall or per coordinate.
        relative_noise: The noise's standard deviation, as a fraction of a random point's median regret.
    """

    function: Callable[[Vector], float]
    minimizer: tuple[float, ...]
    domain_width: float | tuple[float, ...]
    relative_noise: float = 0

    def create_problem(self, seed: int) -> Problem:
        """Return the problem on the unit cube, translated so that the minimum is at a random point."""
        dimension_count = len(self.minimizer)
        generator = np.random.default_rng([seed, dimension_count])
        optimum = generator.uniform(0.1, 0.9, dimension_count)
        min_value = self.function(np.array(self.minimizer, float))

        def compute_regret(point: Vector) -> float:
            return float(self.function(self.minimizer + (point - optimum) * self.domain_width) - min_value)

        noise_std = 0
        if self.relative_noise:
            noise_std = self.relative_noise * np.median(
                list(map(compute_regret, generator.random((200, dimension_count))))
            )
        space = {f"x{axis}": FloatDistribution(0, 1) for axis in range(dimension_count)}
        default_point = np.clip(optimum + generator.normal(0, 0.2, dimension_count), 0, 1)
        defaults = dict(zip(space, default_point.tolist(), strict=True))
        return Problem(
            space,
            defaults,
            lambda values: compute_regret(np.array([values[name] for name in space])),
            noise_std,
        )


def create_linear_problem(dataset: Path) -> Problem:
    """Return the problem that `baobian tune` solves. The loss is the negated cross-validated macro-F1 in percent."""
    examples = prepare_examples(*sample_training_rows(dataset, LINEAR_ROW_COUNT))

    def compute_loss(settings: dict[str, Any]) -> float:
        return -100 * fit_model(examples, "linear", settings).training["held_out"]["model"]["macro_f1"]

    ranges = SearchRanges(LinearSettings.get_parameters(), (), {})
    return Problem(ranges.space, ranges.snap_values(LinearSettings().as_dict()), compute_loss)


def _evaluate_sphere(x: Vector) -> float:
    return x @ x


def _evaluate_ellipsoid(x: Vector) -> float:
    """Schwefel's problem 1.2, whose principal axes are not aligned with the coordinates."""
    return _evaluate_sphere(np.cumsum(x))


def _evaluate_branin(x: Vector) -> float:
    valley = x[1] - 5.1 / (4 * np.pi**2) * x[0] ** 2 + 5 / np.pi * x[0] - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10


def _evaluate_rosenbrock(x: Vector) -> float:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def _evaluate_ackley(x: Vector) -> float:
    return -20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def _evaluate_hartmann(x: Vector) -> float:
    if len(x) == 3:
        widths = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
        centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    else:
        widths = [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14]]
        widths += [[3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
        centres = [[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991]]
        centres += [[2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]]
    return -np.exp(-np.sum(widths * (x - np.divide(centres, 1e4)) ** 2, axis=1)) @ [1, 1.2, 3, 3.2]


def _evaluate_six_hump_camel(x: Vector) -> float:
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def _evaluate_levy(x: Vector) -> float:
    w = (x - 1) / 4 + 1
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def _evaluate_styblinski_tang(x: Vector) -> float:
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


def _evaluate_griewank(x: Vector) -> float:
    return _evaluate_sphere(x) / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1))))


def _evaluate_dixon_price(x: Vector) -> float:
    return (x[0] - 1) ** 2 + np.arange(2, len(x) + 1) @ (2 * x[1:] ** 2 - x[:-1]) ** 2


# A string names the dataset on which `linear` is tuned.
DESIGN_OBJECTIVES = {
    "Branin 2": SyntheticObjective(_evaluate_branin, (np.pi, 2.275), 15),
    "Rosenbrock 3": SyntheticObjective(_evaluate_rosenbrock, (1,) * 3, 4.096),
    "Ackley 4": SyntheticObjective(_evaluate_ackley, (0,) * 4, 65.536),
    "ellipsoid 6": SyntheticObjective(_evaluate_ellipsoid, (0,) * 6, 131.072),
    "Hartmann 3, noisy": SyntheticObjective(_evaluate_hartmann, (0.114614, 0.555649, 0.852547), 1, relative_noise=0.05),
    "sphere 5, noisy": SyntheticObjective(_evaluate_sphere, (0,) * 5, 10.24, relative_noise=0.05),
    "linear on waimai_10k": "waimai_10k",
}
HELD_OUT_OBJECTIVES = {
    "six-hump camel 2": SyntheticObjective(_evaluate_six_hump_camel, (0.089842, -0.712656), (6, 4)),
    "Styblinski-Tang 3": SyntheticObjective(_evaluate_styblinski_tang, (-2.903534,) * 3, 10),
    "Dixon-Price 4": SyntheticObjective(_evaluate_dixon_price, tuple(2 ** (2.0 ** -np.arange(4) - 1)), 20),
    "Hartmann 6": SyntheticObjective(_evaluate_hartmann, (0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573), 1),
    "Levy 3, noisy": SyntheticObjective(_evaluate_levy, (1,) * 3, 20, relative_noise=0.05),
    "Griewank 5, noisy": SyntheticObjective(_evaluate_griewank, (0,) * 5, 1200, relative_noise=0.05),
    "linear on mr": "mr",
}
