"""Chapter 2's demo: which kinds of NaN a lower learning rate cures."""

import math
from functools import lru_cache

import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from teachsafe.lab.data import digits
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.models import mlp, seeded, update
from teachsafe.lab.plots import curves, number

STEPS = 150
UNHEALTHY_PEAK = 100  # Times the first loss.
RATES = [0.003, 0.03, 0.3, 3]
FAULTS = ["none", "one huge column", "log of a probability", "zero in the scaling"]


def _log_of_probability(logits: Tensor, y: Tensor) -> Tensor:
    p = logits.sigmoid()
    return -(y * p.log() + (1 - y) * (1 - p).log()).mean()


@lru_cache(maxsize=16)
def run(fault: str, rate: float) -> tuple[float, ...]:
    """Returns the losses of the loop that chapter 2 prints, up to the first that is not finite.

    The chapter asserts that they agree.
    """
    X, y = digits(big_column=fault == "one huge column")
    if fault == "zero in the scaling":
        X = X / X.std(0)
    loss_fn = _log_of_probability if fault == "log of a probability" else nn.functional.mse_loss
    with seeded(0):
        model = mlp(64, 32, 32, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=rate, momentum=0.9)
    losses = []
    for _ in range(STEPS):
        loss = loss_fn(model(X), y)
        losses.append(loss.item())
        if not loss.isfinite():
            break
        update(optimizer, loss)
    return tuple(losses)


def _caption(losses: tuple[float, ...]) -> str:
    *before, last = losses
    if not before:
        return f"{number(last)} at step 0, before any update. No rate can change that."
    start = f"Starts at {number(before[0])}"
    if not math.isfinite(last):
        verb = "grows" if before[-1] > before[0] else "falls"
        return (
            f"{start}, {verb} to {number(before[-1])}, and is {number(last)} at step {len(before)}."
        )
    if max(losses) > UNHEALTHY_PEAK * before[0]:
        return (
            f"{start} and peaks at {number(max(losses))}. It stays finite, but it is not healthy."
        )
    return f"{start} and ends at {number(last)}. All {STEPS} losses are finite."


def draw(fault: str, rate: float) -> tuple[Axes, str]:
    """Plots the run with this fault and learning rate beside a healthy one."""
    losses = run(fault, rate)
    runs = {"this run": losses, "no fault, rate 0.3": run("none", 0.3)}
    return curves(runs, f"Rate {number(rate)}, other fault: {fault}"), _caption(losses)


def explorer() -> None:
    """Shows the demo."""
    explore(
        draw,
        fault=Control("Other fault", FAULTS),
        rate=Control("Learning rate", RATES, start=3),
    )
