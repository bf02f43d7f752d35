"""A picture of the curves that a diagnosis read."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from teachsafe.lab.plots import figure, legend, log_axis
from teachsafe.toolkit.diagnose import Curve, Log

MOST_POINTS = 2000  # A longer curve is thinned out.
MOST_DOTS = 30  # A curve with no more points than this shows each one.
LARGEST = 1e100  # Matplotlib's axes overflow near the largest float.


def draw_log(log: Log, shape: str) -> Axes:
    """Plots a log's training and validation loss, and marks the first value that is not finite."""
    logarithmic = _suits_a_log_axis(log, shape)
    axes = figure(log.unit, "loss (log scale)" if logarithmic else "loss", f"Shape: {shape}")
    for label, curve in {"training": log.train, "validation": log.validation}.items():
        if len(curve):
            dots = "o" if len(curve) <= MOST_DOTS else None
            axes.plot(*_outline(curve.finite()), label=label, lw=1.5, marker=dots, markersize=3)
    bad = np.concatenate([curve.steps[~np.isfinite(curve.values)] for curve in log.watched])
    if len(bad):
        label = f"not finite at {log.unit} {bad.min():.12g}"
        axes.axvline(bad.min(), color="black", linewidth=1, linestyle=":", label=label)
    if logarithmic:
        log_axis(axes)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    legend(axes)
    return axes


def save_plot(log: Log, shape: str, path: Path) -> None:
    """Writes the plot of a log to a file, in the format that the suffix names."""
    whole_figure: Any = draw_log(log, shape).figure
    whole_figure.savefig(path, dpi=200)


def _suits_a_log_axis(log: Log, shape: str) -> bool:
    values = np.concatenate([log.train.finite().values, log.validation.finite().values])
    if shape == "overfitting" and values.max() < 10 * log.validation.values.min():
        return False  # A training loss that nears zero would dwarf the rise.
    return bool(len(values) and values.min() > 0)


def _outline(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """Thins a long curve to the lowest and highest value of each stretch, so no spike is lost."""
    keep = np.arange(len(curve))
    if len(curve) > MOST_POINTS:
        stretches = np.array_split(keep, MOST_POINTS // 2)
        lowest = [stretch[curve.values[stretch].argmin()] for stretch in stretches]
        highest = [stretch[curve.values[stretch].argmax()] for stretch in stretches]
        keep = np.union1d(lowest, highest)
    return curve.steps[keep], curve.values[keep].clip(-LARGEST, LARGEST)
