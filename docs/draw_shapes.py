"""Draws the README's picture from the runs of the site's gallery: python docs/draw_shapes.py"""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from teachsafe.lab.demos.welcome import GALLERY_AXIS, SHAPES, Shape
from teachsafe.lab.demos.welcome_runs import STEPS, VALIDATE_EVERY
from teachsafe.lab.plots import BLUE, GREY, ORANGE

PICTURE = Path(__file__).with_name("shapes.svg")
LEFT_OUT = {"Climbs steadily", "Spikes once", "Validation is NaN", "Looks fine, fails in use"}
# The picture has its own background, so that it reads on a light page and on a dark one.
PAPER, INK, ACCENT = "#faf7f2", "#222832", "#b23a0a"
STYLE = {
    "svg.fonttype": "none",  # Text stays text, which keeps the file small.
    "svg.hashsalt": "teachsafe",  # The same runs give the same file.
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans"],
    "font.serif": ["Georgia", "Liberation Serif"],
    "text.color": INK,
}


def draw(axes: Axes, shape: Shape) -> None:
    losses = np.array(shape.run.training)
    axes.plot(losses, color=BLUE, linewidth=1.5)
    if shape.shows_validation:
        steps = range(0, STEPS, VALIDATE_EVERY)
        axes.plot(steps, shape.run.validation, "--", color=ORANGE, linewidth=1.5)
    if not np.isfinite(losses).all():
        step = int(np.isfinite(losses).argmin())
        end = step, min(losses[step - 1], 0.93 * GALLERY_AXIS.high)
        axes.plot(*end, "X", color=ORANGE, markersize=7, clip_on=False)
        axes.annotate("NaN", end, xytext=(6, 1), textcoords="offset points")
    axes.set(xlim=(0, STEPS), ylim=(-0.1, GALLERY_AXIS.high), xticks=[], yticks=[])
    axes.set_facecolor(PAPER)
    axes.set_xlabel(shape.caption, loc="left", fontsize=11, color=INK)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)


def main() -> None:
    sheet = Figure(figsize=(9, 3.9), facecolor=PAPER)
    sheet.subplots_adjust(left=0.035, right=0.965, top=0.82, bottom=0.1, wspace=0.16, hspace=0.42)
    title = "Which one looks like your run?"
    sheet.text(0.035, 0.89, title, family="serif", size=18, weight="bold", color=ACCENT)
    sheet.text(0.965, 0.89, "The loss against the step, in eight real runs", ha="right")
    shown = [shape for shape in SHAPES if shape.caption not in LEFT_OUT]
    for axes, shape in zip(sheet.subplots(2, 4).flat, shown, strict=True):
        draw(axes, shape)
    sheet.savefig(PICTURE, metadata={"Date": None})


if __name__ == "__main__":
    with matplotlib.rc_context(STYLE):
        main()
