"""A picture of the curves that a diagnosis read."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from teachsafe.lab.plots import figure, legend, log_axis
from teachsafe.toolkit.diagnose import Curve, Log

MOST_POINTS = 2000
LARGEST = 1e100  # Matplotlib's axes overflow near the largest float.


def draw_log(log: Log, shape: str) -> Axes:
    curves = {"training": log.train, "validation": log.validation}
    values = np.concatenate([curve.finite().values for curve in curves.values()])
    logarithmic = bool(len(values) and values.min() > 0)
    if shape == "overfitting" and values.max() < 10 * log.validation.values.min():
        logarithmic = False  # A training loss that nears zero would dwarf the rise.
    axes = figure(log.unit, "loss (log scale)" if logarithmic else "loss", f"Shape: {shape}")
    for label, curve in curves.items():
        if len(curve):
            dots = "o" if len(curve) <= 30 else None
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
    whole: Any = draw_log(log, shape).figure
    whole.savefig(path, dpi=200)


def _outline(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """Of a long curve, the lowest and highest value of each stretch, so that no spike is lost."""
    keep = np.arange(len(curve))
    if len(curve) > MOST_POINTS:
        stretches = np.array_split(keep, MOST_POINTS // 2)
        keep = np.unique([s[f(curve.values[s])] for s in stretches for f in (np.argmin, np.argmax)])
    return curve.steps[keep], curve.values[keep].clip(-LARGEST, LARGEST)
