"""Chapter 5's data and demo: five causes of a flat loss, and what each guess does to them."""

from dataclasses import dataclass, replace
from functools import cache

import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from teachsafe.lab.data import dataset, digits, standardize, tumours
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.models import mlp, seeded, update
from teachsafe.lab.plots import curves, number

STEPS = 150
TOP_OF_AXIS = 1.0  # The same in every frame, so that they can be compared.
FIXED_FACTOR = 3  # A fix divides the last loss by more than this.
NOTICEABLE_GAIN = 0.05  # A last loss that falls by less counts as unchanged.


def wine_task() -> tuple[Tensor, Tensor]:
    """Returns 13 standardized measurements, and 1.0 for the second of the three growers."""
    X, grower = dataset("wine")
    return standardize(X), (grower[:, None] == 1).float()


def xor() -> tuple[Tensor, Tensor]:
    """Returns the four corners of a square, and 1.0 where the signs differ."""
    corners = torch.tensor([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])
    return corners, torch.tensor([[0.0], [1], [1], [0]])


TASKS = {
    "digits": digits,
    "xor": xor,
    "weak features": lambda: tumours("texture error", "smoothness error"),
    "strong features": lambda: tumours("worst radius", "worst texture"),
}


@dataclass(frozen=True)
class Recipe:
    """The settings of one run. The defaults give a healthy one."""

    task: str = "digits"
    learning_rate: float = 0.05
    width: int = 32
    relu: bool = True
    detach: bool = False


# Cause: (broken, fixed, what the fix is).
CAUSES = {
    "useless features": (Recipe("weak features"), Recipe("strong features"), "better features"),
    "a cut graph": (Recipe(detach=True), Recipe(), "no detach"),
    "dead units": (Recipe(learning_rate=5), Recipe(), "learning rate 0.05"),
    "low learning rate": (Recipe(learning_rate=5e-4), Recipe(), "learning rate 0.05"),
    "no activation": (Recipe("xor", relu=False), Recipe("xor"), "a ReLU"),
}
REMEDIES = [
    "twice as wide",
    "learning rate times 10",
    "learning rate divided by 10",
    "fix the cause",
]


@cache
def run(recipe: Recipe) -> tuple[float, ...]:
    """Returns the losses of the loop that chapter 5 prints. The chapter asserts that they agree."""
    X, y = TASKS[recipe.task]()
    with seeded(0):
        model = mlp(X.shape[1], recipe.width, recipe.width, 1, relu=recipe.relu)
    body, head = model[:-1], model[-1]
    optimizer = torch.optim.SGD(model.parameters(), lr=recipe.learning_rate, momentum=0.9)
    losses = []
    for _ in range(STEPS):
        hidden = body(X).detach() if recipe.detach else body(X)
        loss = nn.functional.binary_cross_entropy_with_logits(head(hidden), y)
        update(optimizer, loss)
        losses.append(loss.item())
    return tuple(losses)


def draw(cause: str, remedy: str) -> tuple[Axes, str]:
    """Plots the broken run beside the same run with the remedy."""
    broken, fixed, fix = CAUSES[cause]
    tried = {
        "twice as wide": replace(broken, width=2 * broken.width),
        "learning rate times 10": replace(broken, learning_rate=broken.learning_rate * 10),
        "learning rate divided by 10": replace(broken, learning_rate=broken.learning_rate / 10),
        "fix the cause": fixed,
    }[remedy]
    before, after = run(broken), run(tried)
    label = fix if tried is fixed else remedy
    runs = {"broken run": before, label: after}
    plot = curves(runs, cause.capitalize(), log=False, ylim=(-0.03, TOP_OF_AXIS))
    return plot, _caption(before[-1], after[-1])


def _caption(before: float, after: float) -> str:
    if after < before / FIXED_FACTOR:
        verdict = "Fixed."
    elif after < before - NOTICEABLE_GAIN:
        verdict = "A little better, and still broken."
    elif after < TOP_OF_AXIS:
        verdict = "No help."
    else:
        verdict = "Worse: the loss leaves the plot."
    return f"{verdict} The last loss was {number(before, 2)}, and is now {number(after, 2)}."


def explorer() -> None:
    """Shows the demo."""
    explore(
        draw,
        cause=Control("Real cause", list(CAUSES), start="a cut graph"),
        remedy=Control("You try", REMEDIES, start="learning rate times 10"),
    )
