"""Chapter 10's folder of images, its picture of a batch, and its demo of the ten-row test."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from torch import Tensor, nn

from teachsafe.lab.data import dataset
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.plots import BLUE, curves, number

PASS_MARK = 0.05  # Of the first loss.
FAULTS = [
    "nothing",
    "rate 1e-12",
    "softmax twice",
    "inputs all zero",
    "labels shuffled each step",
    "labels shuffled once",
    "no activation",
]


def folder(count: int = 1797) -> tuple[dict[str, Tensor], Tensor]:
    """Images by file name, "0.png" onwards, and their labels in the order of those numbers."""
    pixels, digit = dataset("digits")
    return {f"{at}.png": image / 16 for at, image in enumerate(pixels[:count])}, digit[:count]


def pictures(images: Tensor, labels: Sequence[int] | Tensor) -> Figure:
    """Ten images, each under its label."""
    whole = Figure(figsize=(5.4, 2.7), layout="constrained")
    ink = LinearSegmentedColormap.from_list("ink", [to_rgba(BLUE, 0), to_rgba(BLUE, 1)])
    for axes, image, label in zip(whole.subplots(2, 5).flat, images, labels, strict=True):
        axes.imshow(image.reshape(8, 8).numpy(), cmap=ink, interpolation="none")
        axes.set_title(f"label {int(label)}", fontsize=11)
        axes.set_axis_off()
    return whole


@lru_cache(maxsize=32)
def run(fault: str, rows: int, seed: int) -> tuple[tuple[float, ...], float]:
    """The losses on the first rows, and the accuracy on digits that the model has not seen."""
    pixels, digit = dataset("digits")
    X, y = pixels[:rows] / 16 * (fault != "inputs all zero"), digit[:rows]
    activation = nn.Identity() if fault == "no activation" else nn.ReLU()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = nn.Sequential(nn.Linear(64, 64), activation, nn.Linear(64, 10))
    optimizer = torch.optim.Adam(model.parameters(), 1e-12 if fault == "rate 1e-12" else 0.01)
    generator = torch.Generator().manual_seed(seed)
    losses = []
    for step in range(100):
        if fault == "labels shuffled each step" or (fault == "labels shuffled once" and step == 0):
            y = y[torch.randperm(rows, generator=generator)]
        out = model(X).softmax(1) if fault == "softmax twice" else model(X)
        loss = nn.functional.cross_entropy(out, y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    right = model(pixels[600:] / 16).argmax(1) == digit[600:]
    return tuple(losses), right.float().mean().item()


def draw(fault: str, rows: int) -> tuple[Axes, str]:
    losses, accuracy = run(fault, rows, 0)
    mark = PASS_MARK * losses[0]
    verdict = "passes" if losses[-1] < mark else "fails"
    title = f"Fault: {fault}. {rows} rows"
    plot = curves({"training loss": losses}, title, levels={"pass mark": mark}, ylim=(1e-4, 10))
    return plot, (
        f"The test {verdict}: the loss goes from {number(losses[0])} to {number(losses[-1])}. "
        f"On unseen digits the model is right {accuracy:.0%} of the time, where guessing gives 10%."
    )


def explorer() -> None:
    explore(draw, fault=Control("Fault", FAULTS), rows=Control("Rows", [10, 100]))
