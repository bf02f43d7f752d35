"""Chapter 3's demo: how long a run lasts before it meets a batch without labels."""

import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from teachsafe.lab.data import digits, labelled
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.plots import GREEN, curves, legend, number

STEPS = 400


def run(batch_size: int, share: float, clamp: bool) -> tuple[Tensor, Tensor]:
    """Losses and counts of the loop that chapter 3 prints; the chapter asserts that they agree."""
    (X, y), has_label = digits(), labelled(share)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1))
        batches = torch.randint(len(X), (STEPS, batch_size))
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    losses = []
    for images, targets, mask in zip(X[batches], y[batches], has_label[batches], strict=True):
        each = nn.functional.binary_cross_entropy_with_logits(
            model(images), targets, reduction="none"
        )
        loss = (each * mask).sum() / (mask.sum().clamp(min=1) if clamp else mask.sum())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses), has_label[batches].sum((1, 2))


def draw(batch_size: int, clamp: bool) -> tuple[Axes, str]:
    losses, counts = run(batch_size, 0.25, clamp)
    empty = (counts == 0).nonzero().flatten().tolist()
    title = f"Batches of {batch_size}, {'clamped count' if clamp else 'no guard'}"
    plot = curves({"loss": losses.tolist()}, title, log=False, ylim=(-0.08, 1.6))
    plot.lines[0].set_linewidth(0.9)
    plot.plot(empty, [0] * len(empty), "^", color=GREEN, markersize=5, label="empty batch")
    legend(plot)
    odds = f"About 1 batch in {number(0.75**-batch_size, 2)} has no label."
    if not empty:
        return plot, f"{odds} These {STEPS} steps met none, but a longer run will."
    if losses.isfinite().all():
        return plot, f"{odds} This run met {len(empty)}. Each gave a loss of 0 and did no harm."
    return plot, f"{odds} The first came at step {empty[0]}, and the run never recovered."


def explorer() -> None:
    explore(
        draw,
        batch_size=Control("Batch size", [4, 8, 12, 16, 24, 32], start=16),
        clamp=Control("Clamp the count", [False, True]),
    )
