"""Plots of a training history, a confusion matrix and a method comparison."""

import math
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from baobian.insight.comparison import Comparison
from baobian.insight.evaluation import Evaluation
from baobian.utils.plotting import create_figure


def plot_history(history: list[dict[str, Any]], path: Path) -> None:
    """Plot each metric of `history` against the epoch, one subplot per task and metric, and save to `path`."""
    curves: dict[tuple[str, str], list[tuple[int, float]]] = {}
    for entry in history:
        for name in [name for name in entry if name not in ("task", "epoch")]:
            curves.setdefault((entry["task"], name), []).append((entry["epoch"], entry[name]))
    column_count = min(len(curves), 3)
    row_count = math.ceil(len(curves) / column_count)
    with create_figure(path, 4 * column_count, 3.2 * row_count) as figure:
        for index, ((task, name), points) in enumerate(curves.items(), 1):
            axes = figure.add_subplot(row_count, column_count, index, title=f"{task}: {name}", xlabel="epoch")
            axes.plot(*zip(*points, strict=True), marker="o" if len(points) <= 30 else None)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def plot_confusion(evaluation: Evaluation, path: Path) -> None:
    """Plot the row-normalized confusion matrix of `evaluation`, and save it to `path`."""
    labels, fractions = [str(label) for label in evaluation.labels], evaluation.normalized_confusion
    height = min(3 + 0.6 * len(labels), 14)
    with create_figure(path, height + 0.5, height) as figure:
        title = f"macro-F1 {evaluation.macro_f1:.3f}, accuracy {evaluation.accuracy:.3f}"
        axes = figure.add_subplot(title=title, xlabel="predicted", ylabel="true")
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(labels)), labels, rotation=90 if len(labels) > 5 else 0)
        axes.set_yticks(range(len(labels)), labels)
        for row, counts in enumerate(evaluation.confusion if len(labels) <= 15 else []):
            for column, (count, fraction) in enumerate(zip(counts, fractions[row], strict=True)):
                color = "white" if fraction > 0.55 else "black"
                axes.text(column, row, f"{fraction:.0%}\n{count:,}", ha="center", va="center", color=color)


def add_throughput_axes(figure: Figure, **subplot_options: Any) -> Axes:
    """Add a subplot with texts per second on a logarithmic x-axis.

    Args:
        figure: The parent figure.
        **subplot_options: Keywords for `Figure.add_subplot`.

    Returns:
        The new axes.
    """
    axes = figure.add_subplot(xscale="log", xlabel="texts per second", **subplot_options)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,.0f}")  # The default formatter needs mathtext, which is disabled.
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params("x", labelrotation=45)  # Horizontal labels overlap over several orders of magnitude.
    axes.margins(x=0.2)
    return axes


def plot_comparison(comparison: Comparison, path: Path) -> None:
    """Plot macro-F1 against throughput for each method of `comparison`, and save to `path`."""
    with create_figure(path, 7, 4.5) as figure:
        axes = add_throughput_axes(figure, ylabel="macro-F1, with its 95% interval")
        for result in comparison.results:
            point = result.texts_per_second, result.macro_f1
            color = "C1" if result.method == comparison.pick else "C0"
            axes.vlines(point[0], *result.macro_f1_interval, color=color, alpha=0.4)
            axes.plot(*point, "o", color=color)
            axes.annotate(result.method, point, xytext=(7, 0), textcoords="offset points", va="center")
