"""Chapter 4's demo: what is left on disk after a fault, for each way of saving."""

from functools import cache
from typing import NamedTuple

import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from teachsafe.lab.data import digits, labelled
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.plots import GREEN, GREY, ORANGE, curves, legend

ROWS, EPOCHS, FAULTY_EPOCH = 520, 10, 5
FAULTS = ["NaN gradient", "NaN input, step skipped", "Huge gradient"]
CHECKS = ["the loss", "the weights", "all that is saved"]


class Epoch(NamedTuple):
    loss: float
    finite: dict[str, bool]  # For the loss and for each part of the checkpoint.


def data() -> tuple[Tensor, Tensor, Tensor]:
    """520 digits, which leave a last batch of 8 after batches of 64. A quarter are labelled."""
    X, y = digits()
    return X[:ROWS], y[:ROWS], labelled(0.25)[:ROWS]


@cache
def run(fault: str) -> list[Epoch]:
    """A short run of full-batch steps, in which the last step of one epoch meets the fault."""
    X, y = digits(128)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = nn.Sequential(nn.Linear(64, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    epochs = []
    for epoch in range(EPOCHS):
        for step in range(3):
            now = fault if (epoch, step) == (FAULTY_EPOCH, 2) else None
            if now == "NaN input, step skipped":
                model(X.index_fill(0, torch.tensor(0), torch.nan))
                continue
            loss = nn.functional.binary_cross_entropy_with_logits(model(X), y)
            optimizer.zero_grad()
            (loss * {"NaN gradient": torch.nan, "Huge gradient": 1e30}.get(now or "", 1)).backward()
            optimizer.step()
        parts: dict[str, list[Tensor]] = {
            "the loss": [loss],
            "the weights": list(model.parameters()),
            "BatchNorm's statistics": list(model.buffers()),
            "Adam's state": [each for state in optimizer.state.values() for each in state.values()],
        }
        finite = {name: all(each.isfinite().all() for each in part) for name, part in parts.items()}
        epochs.append(Epoch(loss.item(), finite))
    return epochs


def draw(fault: str, check: str, keep: int) -> tuple[Axes, str]:
    epochs = run(fault)
    clean = [all(epoch.finite.values()) for epoch in epochs]
    saved = [at for at, epoch in enumerate(epochs) if epoch.finite.get(check, clean[at])]
    kept = saved[-keep:]
    good, bad = [at for at in kept if clean[at]], [at for at in kept if not clean[at]]
    title = f"Check {check}, keep {keep}"
    plot = curves({"loss": [e.loss for e in epochs]}, title, xlabel="epoch", log=False)
    plot.set(ylim=(-0.17, 0.75), xlim=(-0.4, EPOCHS - 0.6), yticks=[0, 0.2, 0.4, 0.6])
    marks = [
        ("overwritten", saved[:-keep], ".", GREY),
        ("clean file", good, "o", GREEN),
        ("poisoned file", bad, "v", ORANGE),
    ]
    for label, where, marker, colour in marks:
        if where:
            plot.plot(where, [-0.08] * len(where), marker, color=colour, markersize=9, label=label)
    legend(plot)
    spoilt = " and ".join(name for name, ok in epochs[FAULTY_EPOCH].finite.items() if not ok)
    cause = f"In epoch {FAULTY_EPOCH} the fault spoils {spoilt}."
    if not bad:
        return plot, f"{cause} The check refuses to save, so epoch {good[-1]} stays on disk."
    if good:
        return plot, f"{cause} The check misses it, but epoch {good[-1]} is still on disk."
    return plot, f"{cause} The check misses it, and no clean file is left."


def explorer() -> None:
    explore(
        draw,
        fault=Control("Fault", FAULTS),
        check=Control("Before saving, check", CHECKS),
        keep=Control("Files kept", [1, 3]),
    )
