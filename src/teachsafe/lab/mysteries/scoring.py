"""Runs a mystery's training script and measures it, for the learner and for the checks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from teachsafe.core.errors import InputError
from teachsafe.lab.models import seeded
from teachsafe.lab.mysteries.starters import holds_pasted_script
from teachsafe.lab.mysteries.tasks import Task

# Takes training rows and their targets, and returns `predict, losses`.
Script = Callable[[Tensor, Tensor], Any]

PASS_SHARE = 0.2  # A repaired script's error is at most this share of the baseline's.


class PastedScriptError(InputError):
    """An answer only defines a whole script inside itself, and never runs it."""


def run_script(
    script: Script, X: Tensor, y: Tensor, requests: Sequence[Tensor], classes: int, seed: int
) -> tuple[list[float], list[Tensor]]:
    """Returns the script's losses, and for each request a predicted class or quantity per row."""
    with seeded(seed):
        predict, losses = train(script, X, y)
        return losses, [send_request(predict, rows, classes) for rows in requests]


def train(script: Script, X: Tensor, y: Tensor) -> tuple[Callable, list[float]]:
    """Runs the script on copies of the data, and returns its `predict` and its losses."""
    with torch.enable_grad():
        returned = script(X.clone(), y.clone())
    if returned is None and holds_pasted_script(script):
        raise PastedScriptError(
            "a whole script was pasted inside your function, where it never runs; delete the "
            "second `def` line, and move the lines below it one level to the left."
        )
    try:
        predict, history = returned
        losses = [float(loss.detach() if torch.is_tensor(loss) else loss) for loss in history]
    except (TypeError, ValueError, RuntimeError):
        predict, losses = None, []
    if not callable(predict) or not losses:
        raise InputError(
            "the script must end with `return predict, losses`: a function, and a list of "
            "at least one number."
        )
    return predict, losses


def send_request(predict: Callable, rows: Tensor, classes: int) -> Tensor:
    """Returns a predicted class or quantity for each of the rows."""
    return _per_row(predict(rows.clone()), len(rows), classes)


def error(task: Task, predictions: Tensor, targets: Tensor) -> float:
    """Returns the share of wrong classes, where NaN is wrong, or the mean squared error."""
    misses = predictions != targets if task.classes else (predictions - targets).square()
    return misses.double().mean().item()


def baseline(task: Task) -> float:
    """Returns the held-out error of always giving the commonest class, or the mean."""
    guess = task.y.mode().values if task.classes else task.y.mean()
    return error(task, guess, task.targets)


def pass_mark(task: Task) -> float:
    """Returns the highest held-out error that counts as repaired."""
    return PASS_SHARE * baseline(task)


def loss_at_chance(task: Task) -> float:
    """Returns the training loss that a model can reach while it ignores its input."""
    if task.classes:
        return torch.special.entr(task.y.bincount() / len(task.y)).sum().item()
    return task.y.var().item()


def describe(task: Task, amount: float) -> str:
    """Puts an error into words, in the task's own unit."""
    if task.classes:
        return f"{amount:.1%} of examples wrong"
    return f"mean squared error {amount:.3g}".replace("nan", "NaN")


def _per_row(output: Any, rows: int, classes: int) -> Tensor:
    """Reads what `predict` returned as one class or quantity per row."""
    try:
        values = torch.as_tensor(output).detach().cpu().double()
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"`predict` must return a tensor, not {type(output).__name__}.") from None
    if rows == 1 and values.ndim < 2:  # A bare `squeeze()` drops the dimension of the rows too.
        values = values.reshape(1, -1)
    if values.shape in [(rows,), (rows, 1)]:
        return values.flatten()
    if classes and values.ndim == 2 and len(values) == rows:
        return torch.where(values.isnan().any(1), torch.nan, values.argmax(1).double())
    wanted = f"({rows}, {classes}) or ({rows},)" if classes else f"({rows},) or ({rows}, 1)"
    raise InputError(
        f"`predict` returned shape {tuple(values.shape)} for {rows} examples; return {wanted}."
    )
