"""The pseudo-gradient rule of 张玉环 and 钱江 (2018), in rational arithmetic.

Several of the paper's example steps end exactly on .5, where floating-point error would change the rounding.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from baobian.tuning.space import (
    NumericDistribution,
    Point,
    SearchSpace,
    convert_to_fraction,
    round_half_up,
    snap_to_distribution,
)

STARTUP_TRIAL_COUNT = 3


def compute_pseudo_gradient_step(
    points: Sequence[Point], scores: Sequence[float], space: SearchSpace
) -> dict[str, Any]:
    """Compute the next point by the paper's rule. Local names follow the paper's notation.

    Args:
        points: At least `STARTUP_TRIAL_COUNT` evaluated points, oldest first.
        scores: The score of each point. Higher is better.
        space: The distribution of each parameter.

    Returns:
        A value for each parameter of `space`. A categorical parameter keeps the best point's value.
    """
    # The paper retains x0, x3 and the better of x1 and x2: the two best earlier points and the latest.
    *earlier, latest = zip(points, map(convert_to_fraction, scores), strict=True)
    retained = [*sorted(earlier, key=lambda pair: -pair[1])[:2], latest]
    (x0, y0), (x1, y1), (x2, y2) = sorted(retained, key=lambda pair: -pair[1])
    l1, l2 = 1, round_half_up((y0 - y2) / (y0 - y1)) if y0 > y1 else 1

    def compute_value(name: str, distribution: NumericDistribution) -> float:
        is_log = distribution.log
        a0, a1, a2 = (convert_to_fraction(math.log(x[name]) if is_log else x[name]) for x in (x0, x1, x2))
        a3: Fraction | float = a0 + (l1 * (a0 - a1) + l2 * (a0 - a2)) / (l1 + l2)
        return snap_to_distribution(math.exp(a3) if is_log else a3, distribution)

    return {
        name: compute_value(name, distribution) if isinstance(distribution, NumericDistribution) else x0[name]
        for name, distribution in space.items()
    }
