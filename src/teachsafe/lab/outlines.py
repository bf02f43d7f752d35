"""Loss curves as outlines that stretch to fit any box, while their text keeps its size.

Positions are percentages of the box, from its top left corner.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

EDGE = 100.0
OVERSHOOT = 20.0  # A value above the axis is drawn this far outside, so that its line leaves.


@dataclass(frozen=True)
class Axis:
    """The range of a vertical axis."""

    low: float
    high: float
    log: bool = False

    def position(self, value: float) -> float:
        scale = np.log if self.log else np.asarray
        share = (scale(max(value, self.low)) - scale(self.low)) / (
            scale(self.high) - scale(self.low)
        )
        return round(max(EDGE * (1 - float(share)), -OVERSHOOT), 1)


@dataclass(frozen=True)
class Outline:
    """A curve up to its first value that is not finite."""

    points: str  # As an SVG polyline takes them.
    cross: tuple[float, float] | None  # Marks where the finite values end, if they do.


def outline(values: Sequence[float], axis: Axis) -> Outline:
    """Spreads the values evenly over the width of the box."""
    finite = int(np.isfinite(values).cumprod().sum())
    xs = np.linspace(0, EDGE, len(values)).round(1).tolist()
    ys = [axis.position(value) for value in values[:finite]]
    points = " ".join(f"{x:g},{y:g}" for x, y in zip(xs, ys, strict=False))
    if finite == len(values):
        return Outline(points, None)
    return Outline(points, (xs[finite], max(ys[-1], 0.0) if ys else 0.0))
