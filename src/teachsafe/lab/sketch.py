"""A plain plot as a small SVG. A page with hundreds of matplotlib figures would be too heavy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import LogLocator, MaxNLocator

from teachsafe.core.templates import render_html
from teachsafe.lab.plots import BLUE, ORANGE, number

# The edges of the plotting area, in a picture that a phone shows at about its own size.
LEFT, RIGHT, TOP, BOTTOM = 44, 330, 24, 150
LOG_RANGE = (1e-4, 1e12)  # Values beyond it are drawn at its edge.
LEAST_LOG_SPAN = 5  # So that a flat line looks flat.
LOG_PADDING = 0.04  # Of the axis, at each end.
PENS = [(BLUE, "none"), (ORANGE, "6 3")]  # The colour and the dashes of each series.


@dataclass(frozen=True)
class _Series:
    label: str
    colour: str
    dashes: str
    points: list[tuple[int, int]]
    not_finite_at: int | None  # Where to put the cross.


def sketch(
    series: Mapping[str, Sequence[float]],
    description: str,
    *,
    xlabel: str = "step",
    ylabel: str = "loss",
    log: bool = True,
    level: tuple[str, float] | None = None,
    top: float | None = None,
    dots: bool = False,
    steps: int | None = None,
    pens: Sequence[tuple[str, str]] = PENS,
) -> Markup:
    """Draws one or two series, each up to its first value that is not finite.

    Each series is spread evenly over `steps`, which by default is the length of the longest.
    `level` names a dotted line. A linear axis runs from 0 to `top`, or to the largest value.
    """
    arrays = {label: np.asarray(values, dtype=float) for label, values in series.items()}
    shown = np.concatenate([*arrays.values(), [level[1]] if level else []])
    low, high, ticks = _axis(shown[np.isfinite(shown)], log, top)
    scale = np.log if log else np.asarray
    steps = steps or max(map(len, arrays.values()))

    def x(position: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * position / steps)

    def y(value: float) -> int:
        share = (scale(np.clip(value, low, high)) - scale(low)) / (scale(high) - scale(low))
        return round(BOTTOM - (BOTTOM - TOP) * float(share))

    drawn = []
    for (label, values), pen in zip(arrays.items(), pens, strict=False):
        xs = [x((at + 1) * steps / len(values)) for at in range(len(values))]
        finite = int(np.isfinite(values).cumprod().sum())
        points = [(xs[at], y(values[at])) for at in range(finite)]
        drawn.append(_Series(label, *pen, points, xs[finite] if finite < len(values) else None))
    x_ticks = MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(0, steps)
    return render_html(
        "lab/templates/sketch.html.jinja",
        description=description,
        series=drawn,
        dots=dots,
        level=level and (level[0], y(level[1])),
        xlabel=xlabel,
        ylabel=f"{ylabel} (log scale)" if log else ylabel,
        x_ticks=[(x(tick), number(tick)) for tick in x_ticks if 0 < tick <= steps],
        y_ticks=[(y(tick), number(tick)) for tick in ticks if low <= tick <= high],
        left=LEFT,
        right=RIGHT,
        top=TOP,
        bottom=BOTTOM,
    )


def _axis(values: np.ndarray, log: bool, top: float | None) -> tuple[float, float, Sequence[float]]:
    """The lowest and the highest value on the y axis, and its ticks."""
    if not log:
        high = top or float(values.max())
        return 0.0, high, MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, high)
    low, high = np.clip([values.min(), values.max()], *LOG_RANGE)
    widening = max((high / low) ** LOG_PADDING, (LEAST_LOG_SPAN * low / high) ** 0.5)
    low, high = low / widening, high * widening
    locator = LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=6)
    return low, high, locator.tick_values(low, high)
