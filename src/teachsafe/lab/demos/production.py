"""Chapter 7's data and demo: which swapped columns accuracy notices, and which parity does.

The wines are "Wine recognition" (M. Forina and others, UCI Machine Learning Repository).
"""

from collections.abc import Callable

import torch
from matplotlib.axes import Axes
from torch import Tensor

from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.plots import BLUE, ORANGE, figure, legend, log_axis, number

SAVED_ROWS, TOLERANCE = 5, 1e-4
FLOOR = 1e-6  # A log axis has no zero.
NO_SWAP = "nothing"


def swapped(X: Tensor, a: int, b: int) -> Tensor:
    order = list(range(X.shape[1]))
    order[a], order[b] = b, a
    return X[:, order]


def explorer(model: Callable[[Tensor], Tensor], X: Tensor, y: Tensor, names: list[str]) -> None:
    """Swaps two columns of the scaled rows `X` before `model` sees them."""

    @torch.no_grad()
    def draw(first: str, second: str) -> tuple[Axes, str]:
        other = first if second == NO_SWAP else second
        right, served = model(X), model(swapped(X, names.index(first), names.index(other)))
        moved = (served - right).abs().amax(1)
        changed = served.argmax(1) != right.argmax(1)
        plot = figure("test wine", "change in output (log scale)", f"Swap {first} and {second}")
        rows, heights = torch.arange(len(X)), moved.clamp(min=FLOOR)
        plot.plot(rows[~changed], heights[~changed], "o", color=BLUE, ms=4, label="same answer")
        plot.plot(rows[changed], heights[changed], "X", color=ORANGE, ms=8, label="other answer")
        plot.axhline(TOLERANCE, color="black", linewidth=0.9, linestyle=":", label="tolerance")
        plot.set_ylim(FLOOR / 3, 100)
        log_axis(plot)
        legend(plot)
        before, after = ((each.argmax(1) == y).float().mean() for each in (right, served))
        worst = float(moved[:SAVED_ROWS].max())
        verdict = "fails" if worst > TOLERANCE else "passes"
        note = f" Zero is drawn at {number(FLOOR)}." if worst < FLOOR else ""
        return plot, (
            f"Accuracy is {after:.0%}, against {before:.0%} without the swap. The parity test on "
            f"{SAVED_ROWS} rows {verdict}, with a largest difference of {number(worst, 2)}.{note}"
        )

    explore(
        draw,
        first=Control("Swap this column", ["magnesium", "alcohol", "proline"]),
        second=Control(
            "with this one",
            [NO_SWAP, "total_phenols", "ash", "flavanoids", "hue"],
            start="total_phenols",
        ),
    )
