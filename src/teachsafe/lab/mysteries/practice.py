"""Lets a learner try a script on practice data, which the checks never use."""

import math

import torch
from torch import Tensor

from teachsafe.lab.mysteries import scoring
from teachsafe.lab.mysteries.starters import starter
from teachsafe.lab.mysteries.tasks import Task, check_number, draw_task


def practice_data(mystery: int, seed: int = 0) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
    """Returns training rows, their targets, the held-out requests, and the targets of those."""
    task = draw_task(mystery, seed, practice=True)
    return task.X, task.y, task.requests, task.targets


def print_script(mystery: int) -> None:
    """Prints a mystery's answer cell as it was handed out, ready to be pasted over yours."""
    check_number(mystery)
    print(starter(f"mystery_{int(mystery)}"))


def try_out(mystery: int, script: scoring.Script, seed: int = 0) -> None:
    """Trains `script` on practice data, plots its losses and prints its held-out error."""
    task = draw_task(mystery, seed, practice=True)
    try:
        losses, predictions = scoring.run_script(
            script, task.X, task.y, task.requests, task.classes, seed
        )
    except NotImplementedError as stub:
        if stub.args:
            raise
        print(
            "Not attempted yet. Replace everything in your answer cell with the script below, "
            f"and run that cell. Its first line must name mystery_{mystery}.\n"
        )
        print_script(mystery)
        return
    _show_losses(task, losses, name=getattr(script, "__name__", "script"))
    error = scoring.error(task, torch.cat(predictions), task.targets)
    print(f"Held-out error: {scoring.describe(task, error)}")
    print(f"Baseline:       {scoring.describe(task, scoring.baseline(task))}")
    print(f"To pass:        {scoring.describe(task, scoring.pass_mark(task))}, or less")


def _show_losses(task: Task, losses: list[float], name: str) -> None:
    # Imported late, because the checks load this package and draw nothing.
    from teachsafe.lab.plots import curves, number, show

    # A run that dies early would be squeezed against the axis by its long tail of NaN.
    last_finite = max((step for step, loss in enumerate(losses) if math.isfinite(loss)), default=0)
    shown = losses[: last_finite + last_finite // 2 + 5]
    chance = {"loss at chance": scoring.loss_at_chance(task)}
    plot = curves({"training loss": shown}, name, levels=chance, log=not min(shown) < 0)
    show(plot, f"The loss of {name} starts at {number(losses[0])}, ends at {number(losses[-1])}.")
