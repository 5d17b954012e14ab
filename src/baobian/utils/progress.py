"""Progress reporting for long-running tasks."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ProgressEvent:
    """The argument of a progress callback.

    Attributes:
        task: Name of the running task.
        done: Completed units of work.
        total: Total units of work.
        figures: Metric values by name. Only an event that ends an epoch has them; it is printed and stored.
    """

    task: str
    done: float
    total: float
    figures: dict[str, float] = field(default_factory=dict)


type ProgressCallback = Callable[[ProgressEvent], None]


def ignore_progress(event: ProgressEvent) -> None:
    """Discard `event`. This is the default progress callback."""
