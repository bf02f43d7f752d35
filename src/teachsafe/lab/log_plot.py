"""A picture of the curves that a diagnosis read."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from teachsafe.lab.plots import GREEN, GREY, figure, legend, log_axis
from teachsafe.toolkit.diagnose import Log
from teachsafe.toolkit.diagnose.comparison import Comparison
from teachsafe.toolkit.diagnose.plot import plot_of
from teachsafe.toolkit.diagnose.report import Report

LONGEST_NAME = 28  # Characters of a run's name that fit in the title.
# The good run is a wide, pale band behind the thin lines, so that colour is not needed.
BAND: dict[str, Any] = {"linewidth": 3.5, "alpha": 0.5, "zorder": 1.5}
GOOD_STYLES: dict[str, dict[str, Any]] = {
    "good training": {"color": GREY, "linestyle": "-"},
    "good validation": {"color": GREEN, "linestyle": ":"},
}
MARK_STYLES = {"nonfinite": ":", "parting": "-."}


def draw_report(report: Report) -> Axes:
    """Plots the run that a report describes, under its name if there are others."""
    run = report.described
    name = run.name if len(report.runs) > 1 else ""
    return draw_log(run.log, run.diagnosis.shape, report.comparison, name)


def draw_log(log: Log, shape: str, comparison: Comparison | None = None, name: str = "") -> Axes:
    """Plots a log's training and validation loss, and marks the first value that is not finite."""
    plot = plot_of(log, shape, comparison)
    axes = figure(
        plot.unit, "loss (log scale)" if plot.logarithmic else "loss", _title(shape, name)
    )
    for line in plot.lines:
        dots = "o" if line.has_dots else None
        axes.plot(line.steps, line.values, label=line.label, lw=1.5, marker=dots, markersize=3)
    for line in plot.good_lines:
        axes.plot(line.steps, line.values, label=line.label, **BAND, **GOOD_STYLES[line.label])
    for mark in plot.marks:
        style = MARK_STYLES[mark.kind]
        axes.axvline(mark.step, color="black", linewidth=1, linestyle=style, label=mark.label)
    if plot.logarithmic:
        log_axis(axes)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    legend(axes)
    return axes


def save_plot(report: Report, path: Path) -> None:
    """Writes the plot of a report to a file, in the format that the suffix names."""
    whole_figure: Any = draw_report(report).figure
    whole_figure.savefig(path, dpi=200)


def _title(shape: str, name: str) -> str:
    if len(name) > LONGEST_NAME:
        name = "..." + name[-LONGEST_NAME:]
    # Between two dollar signs, Matplotlib would read a formula.
    name = "".join(filter(str.isprintable, name)).replace("$", r"\$")
    return f"Shape of {name}: {shape}" if name else f"Shape: {shape}"
