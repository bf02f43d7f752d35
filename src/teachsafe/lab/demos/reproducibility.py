"""Chapter 8's demo: how far apart two runs drift, for each thing that can differ between them."""

from functools import lru_cache

import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from teachsafe.lab.data import dataset
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.plots import curves, number

EPOCHS = 12
ZERO = 1e-10  # Where the log axis draws a gap of exactly 0.
CAUSES = ["nothing", "initial weights", "one extra draw", "order of addition"]


@lru_cache(maxsize=16)
def run(cause: str, rate: float, seed: int = 0) -> Tensor:
    """All the weights, as one row before training and one after each step."""
    pixels, digit = dataset("digits")
    X, y = pixels[:600] / 16, digit[:600]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed + (cause == "initial weights"))
        model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
    optimizer = torch.optim.SGD(model.parameters(), rate, momentum=0.9)
    generator = torch.Generator().manual_seed(seed)
    history = [nn.utils.parameters_to_vector(model.parameters()).detach()]
    for _ in range(EPOCHS):
        for batch in torch.randperm(600, generator=generator).split(50):
            rows = batch.flip(0) if cause == "order of addition" else batch
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(X[rows]), y[rows]).backward()
            optimizer.step()
            history.append(nn.utils.parameters_to_vector(model.parameters()).detach())
        if cause == "one extra draw":
            torch.rand(1, generator=generator)
    return torch.stack(history)


def gaps(cause: str, rate: float, seed: int = 0) -> Tensor:
    """The largest difference in any weight from the plain run, at each step."""
    return (run(cause, rate, seed) - run("nothing", rate, seed)).abs().amax(1)


def draw(cause: str, rate: float) -> tuple[Axes, str]:
    gap = gaps(cause, rate)
    title = f"What differs: {cause}. Rate {number(rate)}"
    runs = {"gap": gap.clamp(min=ZERO).tolist()}
    plot = curves(runs, title, ylabel="largest gap", ylim=(ZERO / 4, 200))
    ticks = [1e-8, 1e-6, 1e-4, 1e-2, 1, 100]
    plot.set_yticks([ZERO, *ticks], ["none", *map(number, ticks)])
    if not gap.any():
        return plot, f"Every weight is identical after each of the {len(gap) - 1} steps."
    step = int(gap.nonzero()[0])
    when = f"part at step {step}" if step else "differ before the first step"
    first, last = number(gap[step].item(), 1), number(gap[-1].item(), 1)
    return plot, f"The runs {when}, by {first}. At the end they differ by {last}."


def explorer() -> None:
    explore(
        draw,
        cause=Control("What differs", CAUSES, start="order of addition"),
        rate=Control("Learning rate", [0.1, 0.5, 1]),
    )
