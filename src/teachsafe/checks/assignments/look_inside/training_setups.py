"""The model, optimizer and loss that `range_test` is given, and the sweep that it should make."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from teachsafe.checks.assignments.look_inside.snapshots import fingerprint
from teachsafe.lab.models import seeded

EXAMPLES, FEATURES, WIDTH, CLASSES = 32, 4, 6, 3
BATCHES = 16  # More than any sweep has steps.

SETUPS = {
    "new SGD": "a new model, and a new SGD optimizer with momentum",
    "used SGD": "an MLP whose BatchNorm alone is in evaluation mode, and SGD with momentum",
    "used Adam": "a CNN with BatchNorm, all in evaluation mode, and Adam",
}
MID_RUN = (
    "they are in the middle of a run, and the last step's gradients are still there\n"
    "the optimizer has two groups with different learning rates"
)


class LossFailed(RuntimeError):
    """Stands for any fault in a step, such as running out of memory."""


class Setup:
    """A model and its optimizer, and a loss that moves on to a new batch after each update.

    Counting updates instead of calls lets an answer train a copy, or look at a loss twice.
    """

    def __init__(self, name: str, seed: int) -> None:
        with seeded(seed):
            self.model = _model(name)
            self.batches = torch.randn(BATCHES, EXAMPLES, FEATURES)
            self.labels = torch.randint(CLASSES, (BATCHES, EXAMPLES))
        self.optimizer = _optimizer(name, self.model)
        if name.startswith("used"):
            self._loss_on(self.model, batch=-1).backward()
            self.optimizer.step()
            (self.model if name == "used Adam" else self.model[1]).eval()
        self.step = -1  # The number of updates that the latest loss has seen.
        self.calls_in_step = 0
        self.backpropagated: list[float] = []  # Only `loss_on_new_batch` fills it.
        self._weights: list[str] = []

    def _loss_on(self, model: nn.Module, batch: int) -> Tensor:
        batch %= BATCHES
        return nn.functional.cross_entropy(model(self.batches[batch]), self.labels[batch])

    def loss(self, model: nn.Module) -> Tensor:
        weights = [fingerprint(parameter) for parameter in model.parameters()]
        if weights != self._weights:
            self.step, self._weights = self.step + 1, weights
            self.calls_in_step = 0
        self.calls_in_step += 1
        return self._loss_on(model, self.step)

    def loss_on_new_batch(self, model: nn.Module) -> Tensor:
        """Like a data loader, gives another loss at every call. It notes those that are used."""
        loss = self.loss(model) * (1 + self.calls_in_step / BATCHES)
        if loss.requires_grad:
            value = loss.item()
            loss.register_hook(lambda _: self.backpropagated.append(value))
        return loss

    def scripted_loss(self, script: Sequence[float | None]) -> Callable[[nn.Module], Tensor]:
        """A loss with real gradients and the values of `script`. At a None, it raises."""

        def compute_loss(model: nn.Module) -> Tensor:
            loss = self.loss(model)
            value = script[min(self.step, len(script) - 1)]
            if value is None:
                raise LossFailed("the check made this step fail")
            return loss - loss.detach() + value

        return compute_loss


def _model(name: str) -> nn.Sequential:
    # Tanh has no kink at which rounding could change a gradient. A bias before BatchNorm would
    # have a gradient of pure rounding error, which Adam would turn into full steps.
    if name == "used Adam":
        first: nn.Module = nn.Sequential(
            nn.Unflatten(1, (1, FEATURES)), nn.Conv1d(1, WIDTH, FEATURES, bias=False), nn.Flatten()
        )
    else:
        first = nn.Linear(FEATURES, WIDTH, bias=False)
    norm = nn.Identity() if name == "new SGD" else nn.BatchNorm1d(WIDTH)
    return nn.Sequential(first, norm, nn.Tanh(), nn.Linear(WIDTH, CLASSES))


def _optimizer(name: str, model: nn.Sequential) -> torch.optim.Optimizer:
    if name == "new SGD":
        return torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    groups: list[dict[str, Any]] = [
        {"params": model[:-1].parameters(), "lr": 0.004},
        {"params": model[-1].parameters()},
    ]
    if name == "used Adam":
        return torch.optim.Adam(groups, lr=0.02)
    return torch.optim.SGD(groups, lr=0.02, momentum=0.9)


@torch.enable_grad()
def sweep(name: str, seed: int, learning_rates: Sequence[float], flaw: str = "") -> np.ndarray:
    """The losses of a right range test or, to recognize a mistake, of one with that flaw."""
    setup = Setup(name, seed)
    model, optimizer = setup.model, setup.optimizer
    if flaw != "mode kept":
        model.train()
    if flaw == "state dropped":
        optimizer.state.clear()
    groups = {"first group": optimizer.param_groups[:1], "never set": []}.get(
        flaw, optimizer.param_groups
    )
    losses = []
    for step, learning_rate in enumerate(learning_rates):
        for group in groups:
            group["lr"] = learning_rate
        if flaw != "never cleared" and (flaw != "cleared late" or step > 0):
            optimizer.zero_grad()
        loss = setup.loss(model)
        loss.backward()
        optimizer.step()
        losses.append((setup.loss(model) if flaw == "after update" else loss).item())
    return np.array(losses)
