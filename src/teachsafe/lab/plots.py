"""Figures that read in light and dark, on a phone, and without colour."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import (
    FuncFormatter,
    LogFormatterMathtext,
    LogLocator,
    MaxNLocator,
    NullLocator,
)

from teachsafe.lab.host import display_html
from teachsafe.lab.svg import inline_svg

WIDTH = 5.4  # Inches, or 389 points. Across a phone of 390 pixels, 10-point text is 10 pixels.
SHORT_LABEL = 16  # Characters. Three such labels fit side by side.

# Each has a contrast of at least 3 against both white and the dark theme's background.
BLUE, ORANGE, GREEN, PURPLE, GREY = "#2f83d0", "#d9640f", "#1a9470", "#b565b0", "#858b94"
STYLES: list[dict[str, Any]] = [
    {"color": BLUE, "linestyle": "-"},
    {"color": ORANGE, "linestyle": "--"},
    {"color": GREEN, "linestyle": "-."},
    {"color": PURPLE, "linestyle": (0, (1, 1))},
    {"color": GREY, "linestyle": (0, (6, 2, 1, 2, 1, 2))},
]


def figure(xlabel: str, ylabel: str, title: str = "", height: float = 3.1) -> Axes:
    """Returns an empty plot in the book's style. Black in it takes the page's text colour."""
    axes = Figure(figsize=(WIDTH, height), layout="constrained").add_subplot()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.set_prop_cycle(
        color=[style["color"] for style in STYLES],
        linestyle=[style["linestyle"] for style in STYLES],
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color=GREY, alpha=0.25, linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def curves(
    runs: Mapping[str, Any],
    title: str = "",
    *,
    xlabel: str = "step",
    ylabel: str = "loss",
    log: bool = True,
    levels: Mapping[str, float] | None = None,
    ylim: tuple[float, float] | None = None,
) -> Axes:
    """Plots a line per run, with a cross where it first is not finite, and dotted `levels`."""
    axes = figure(xlabel, f"{ylabel} (log scale)" if log else ylabel, title)
    for label, run in runs.items():
        values = np.array([float(value) for value in run])
        finite = np.isfinite(values)
        (line,) = axes.plot(np.where(finite, values, np.nan), label=label, linewidth=1.8)
        if not finite.all():
            step = int(finite.argmin())
            what = "NaN" if np.isnan(values[step]) else "Inf"
            _mark_with_cross(axes, step, line.get_color(), label=f"{what} at {xlabel} {step}")
    for label, level in (levels or {}).items():
        axes.axhline(level, color="black", linewidth=0.9, linestyle=":", label=label)
    last = max(1, *(len(run) - 1 for run in runs.values()))
    axes.set_xlim(-0.02 * last, 1.02 * last)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    if log:
        log_axis(axes)
    if ylim:
        axes.set_ylim(ylim)
    if len(axes.get_legend_handles_labels()[1]) > 1:
        legend(axes)
    return axes


def _mark_with_cross(axes: Axes, step: int, colour: Any, label: str) -> None:
    axes.axvline(step, color=colour, linewidth=0.8, linestyle="-", alpha=0.6)
    axes.plot(
        step,
        0.96,  # Of the plot's height, since the value itself has no place on the axis.
        transform=axes.get_xaxis_transform(),
        label=label,
        color=colour,
        marker="X",
        markersize=9,
        linestyle="none",
        clip_on=False,
    )


def log_axis(axes: Axes) -> None:
    """Makes the y axis logarithmic, over at least a decade so that a flat line looks flat."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 10 * low:
        middle = (low * high) ** 0.5
        low, high = axes.set_ylim(middle / 3.3, middle * 3.3)
    ticks_in_a_decade = (1, 3) if high < 100 * low else (1,)
    axes.yaxis.set_major_locator(LogLocator(subs=ticks_in_a_decade, numticks=7))
    axes.yaxis.set_minor_locator(NullLocator())
    _write_ticks_plainly(axes.yaxis)


def _write_ticks_plainly(axis: Axis) -> None:
    """Labels ticks as the text would, as in 1e-4. A raised exponent is too small on a phone."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))


def legend(axes: Axes) -> None:
    """Puts the legend below the plot, where it covers no data, in place of any earlier one."""
    labels = axes.get_legend_handles_labels()[1]
    fit_in_three = max(map(len, labels)) <= SHORT_LABEL
    columns = 3 if fit_in_three and len(labels) != 4 else 2  # Four look better as two by two.
    whole_figure: Any = axes.figure
    whole_figure.legends.clear()
    whole_figure.legend(loc="outside lower center", ncols=columns, frameon=False)


def number(value: float, digits: int = 3) -> str:
    """Formats a number as the text writes it: 0.693, 1200, 3e5, NaN."""
    if np.isnan(value):
        return "NaN"
    if np.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    text = f"{value:.{digits}g}"
    if 1 <= abs(value) < 1e4:
        return f"{float(text):g}"  # 1.2e+03 as 1200.
    if abs(value) >= 1e4 and "e" not in text:
        text = f"{value:.{digits - 1}e}"
    return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", text)  # 3e+05 as 3e5.


def show(plot: Axes | Figure, description: str) -> None:
    """Displays a plot. `description` says what it shows to someone who cannot see it."""
    whole_figure: Any = plot.figure
    for axis in whole_figure.findobj(Axis):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            _write_ticks_plainly(axis)
    display_html(inline_svg(plot, description), description)
