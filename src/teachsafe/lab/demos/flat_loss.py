"""Chapter 5's data and demo: five causes of a flat loss, and what each guess does to them.

The tumours are "Breast Cancer Wisconsin (Diagnostic)" (W. H. Wolberg, W. N. Street and
O. L. Mangasarian). The wines are "Wine recognition" (M. Forina and others). Both are from the UCI
Machine Learning Repository.
"""

from dataclasses import dataclass, replace
from functools import cache

import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from teachsafe.lab.data import dataset, digits, standardize, tumours
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.plots import curves, number


def wine_task() -> tuple[Tensor, Tensor]:
    """13 standardized measurements, and 1.0 for the second of the three growers."""
    X, grower = dataset("wine")
    return standardize(X), (grower[:, None] == 1).float()


def xor() -> tuple[Tensor, Tensor]:
    corners = torch.tensor([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])
    return corners, torch.tensor([[0.0], [1], [1], [0]])


TASKS = {
    "digits": digits,
    "xor": xor,
    "weak columns": lambda: tumours("texture error", "smoothness error"),
    "strong columns": lambda: tumours("worst radius", "worst texture"),
}


@dataclass(frozen=True)
class Recipe:
    task: str = "digits"
    rate: float = 0.05
    width: int = 32
    relu: bool = True
    detach: bool = False


# Cause: (broken, repaired, what the repair is).
CAUSES = {
    "useless features": (Recipe("weak columns"), Recipe("strong columns"), "better columns"),
    "a cut graph": (Recipe(detach=True), Recipe(), "no detach"),
    "dead units": (Recipe(rate=5), Recipe(), "rate 0.05, not 5"),
    "rate too low": (Recipe(rate=5e-4), Recipe(), "rate 0.05, not 0.0005"),
    "no activation": (Recipe("xor", relu=False), Recipe("xor"), "a ReLU"),
}
TOP = 1.0  # One axis for every frame, so that they can be compared.
REMEDIES = ["twice as wide", "rate times ten", "rate over ten", "repair the cause"]


@cache
def run(recipe: Recipe) -> tuple[float, ...]:
    """The losses of the loop that chapter 5 prints; the chapter asserts that they agree."""
    (X, y), width = TASKS[recipe.task](), recipe.width
    activation = nn.ReLU if recipe.relu else nn.Identity
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        body = nn.Sequential(
            nn.Linear(X.shape[1], width), activation(), nn.Linear(width, width), activation()
        )
        head = nn.Linear(width, 1)
    parameters = [*body.parameters(), *head.parameters()]
    optimizer = torch.optim.SGD(parameters, recipe.rate, momentum=0.9)
    losses = []
    for _ in range(150):
        hidden = body(X).detach() if recipe.detach else body(X)
        loss = nn.functional.binary_cross_entropy_with_logits(head(hidden), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return tuple(losses)


def draw(cause: str, remedy: str) -> tuple[Axes, str]:
    broken, repaired, repair = CAUSES[cause]
    tried = {
        "twice as wide": replace(broken, width=2 * broken.width),
        "rate times ten": replace(broken, rate=broken.rate * 10),
        "rate over ten": replace(broken, rate=broken.rate / 10),
        "repair the cause": repaired,
    }[remedy]
    before, after = run(broken), run(tried)
    label = repair if tried is repaired else remedy
    runs = {"broken run": before, label: after}
    plot = curves(runs, cause.capitalize(), log=False, ylim=(-0.03, TOP))
    if after[-1] < before[-1] / 3:
        verdict = "Cured."
    elif after[-1] < before[-1] - 0.05:
        verdict = "A little better, and still broken."
    elif after[-1] < TOP:
        verdict = "No help."
    else:
        verdict = "Worse: the loss leaves the plot."
    numbers = f"The last loss was {number(before[-1], 2)}, and is now {number(after[-1], 2)}."
    return plot, f"{verdict} {numbers}"


def explorer() -> None:
    explore(
        draw,
        cause=Control("Real cause", list(CAUSES), start="a cut graph"),
        remedy=Control("You try", REMEDIES, start="rate times ten"),
    )
