"""What a picture of a run shows. Matplotlib draws it in Python, and a script on the website."""

from dataclasses import dataclass

import numpy as np

from teachsafe.toolkit.diagnose.comparison import Comparison
from teachsafe.toolkit.diagnose.curves import Curve, Log

MOST_POINTS = 2000  # A longer curve is thinned out.
MOST_DOTS = 30  # A curve with no more points than this shows each one.
LARGEST = 1e100  # The arithmetic of an axis overflows near the largest float.


@dataclass(frozen=True)
class Line:
    """The finite values of one loss."""

    label: str  # "training", "validation", "good training" or "good validation".
    steps: list[float]
    values: list[float]
    has_dots: bool


@dataclass(frozen=True)
class Mark:
    """A step at which something happens."""

    kind: str  # "nonfinite" or "parting".
    label: str
    step: float


@dataclass(frozen=True)
class Plot:
    """The lines and marks of a picture, and its axes."""

    unit: str
    logarithmic: bool
    lines: list[Line]
    good_lines: list[Line]
    marks: list[Mark]


def plot_of(log: Log, shape: str, comparison: Comparison | None = None) -> Plot:
    """Chooses what to draw of a log, and of the good run that it is compared with."""
    marks = []
    bad = np.concatenate([curve.steps[~np.isfinite(curve.values)] for curve in log.watched])
    if len(bad):
        first = float(bad.min())
        marks.append(Mark("nonfinite", f"not finite at {log.unit} {first:.12g}", first))
    if comparison and comparison.step is not None and comparison.step not in bad:
        step = float(comparison.step)
        marks.append(Mark("parting", f"they part at {log.unit} {step:.12g}", step))
    good_lines = _lines(comparison.good, "good ") if comparison else []
    return Plot(
        unit=log.unit,
        logarithmic=_suits_a_log_axis([log, *([comparison.good] if comparison else [])], shape),
        lines=_lines(log),
        good_lines=[line for line in good_lines if line.steps],
        marks=marks,
    )


def _lines(log: Log, prefix: str = "") -> list[Line]:
    return [
        Line(prefix + label, *_outline(curve.finite()), has_dots=len(curve) <= MOST_DOTS)
        for label, curve in {"training": log.train, "validation": log.validation}.items()
        if len(curve)
    ]


def _suits_a_log_axis(logs: list[Log], shape: str) -> bool:
    curves = [curve.finite() for log in logs for curve in (log.train, log.validation)]
    values = np.concatenate([curve.values for curve in curves])
    if shape == "overfitting" and values.max() < 10 * logs[0].validation.values.min():
        return False  # A training loss that nears zero would dwarf the rise.
    return bool(len(values) and values.min() > 0)


def _outline(curve: Curve) -> tuple[list[float], list[float]]:
    """Thins a long curve to the lowest and highest value of each stretch, so no spike is lost."""
    keep = np.arange(len(curve))
    if len(curve) > MOST_POINTS:
        stretches = np.array_split(keep, MOST_POINTS // 2)
        lowest = [stretch[curve.values[stretch].argmin()] for stretch in stretches]
        highest = [stretch[curve.values[stretch].argmax()] for stretch in stretches]
        keep = np.union1d(lowest, highest)
    return curve.steps[keep].tolist(), curve.values[keep].clip(-LARGEST, LARGEST).tolist()
