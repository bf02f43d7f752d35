"""Pictures of how much each position of a sequence draws on each other one.

A larger square is a larger value, and a staircase separates the past from the future.
"""

from collections.abc import Mapping, Sequence

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from teachsafe.lab.plots import BLUE, GREY, ORANGE, WIDTH

LARGEST_SQUARE = 110  # Square points. It just fills a cell in a grid of 11 by 11.
SMALLEST_SQUARE = 4  # So that a small value does not look like 0.


def _draw_grid(panel: Axes, values: Tensor, threshold: float = 0) -> None:
    """Draws a square for each value above `threshold`. A value of 1 fills its cell."""
    rows, columns = (values > threshold).nonzero().T
    areas = (LARGEST_SQUARE * values[rows, columns]).clamp(min=SMALLEST_SQUARE)
    colours = [ORANGE if above else BLUE for above in columns > rows]
    panel.scatter(columns, rows, s=areas, c=colours, marker="s", linewidths=0)
    size = len(values)
    edges = torch.arange(size + 1) - 0.5
    panel.step(edges, edges, where="post", color="black", linewidth=0.8, linestyle="-")
    limits = (-0.5, size - 0.5)
    panel.set(xlim=limits, ylim=limits[::-1], xticks=range(size), yticks=range(size), aspect=1)
    panel.tick_params(length=0)
    panel.spines[:].set_color(GREY)


def _grids(grids: Mapping[str, Tensor], height: float, threshold: float) -> list[Axes]:
    whole = Figure(figsize=(WIDTH, height), layout="constrained")
    panels = whole.subplots(ncols=len(grids), sharey=True, squeeze=False)[0]
    for panel, (title, values) in zip(panels, grids.items(), strict=True):
        _draw_grid(panel, values, threshold)
        panel.set_title(title, fontsize=11, fontweight="bold")
    return list(panels)


def attention_maps(maps: Mapping[str, Tensor], tokens: Sequence[str]) -> Axes:
    """Draws attention weights side by side, and leaves out those of 1% or less."""
    panels = _grids(maps, height=3.3, threshold=0.01)
    for panel in panels:
        panel.set_xticks(range(len(tokens)), tokens, rotation=90)
        panel.set_xlabel("looks at this token")
    panels[0].set_yticks(range(len(tokens)), tokens)
    panels[0].set_ylabel("this token")
    return panels[0]


def dependency_grids(grids: Mapping[str, Tensor]) -> Axes:
    """Draws tables of changes side by side, each scaled to its largest. Only 0 is left blank."""
    scaled = {title: changes / changes.max() for title, changes in grids.items()}
    panels = _grids(scaled, height=3.1, threshold=0)
    for panel in panels:
        panel.set_xlabel("position of the changed token")
    panels[0].set_ylabel("position of the output")
    return panels[0]
