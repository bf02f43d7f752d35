"""Grades a repair: trains the script on fresh data, and scores its held-out predictions."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.overrides import TorchFunctionMode

from teachsafe.checks.assignments.mystery_runs.mistakes import mistake
from teachsafe.checks.model import Case, Mistake, Plain
from teachsafe.lab.mysteries.scoring import (
    Script,
    baseline,
    describe,
    error,
    loss_at_chance,
    pass_mark,
    run_script,
)
from teachsafe.lab.mysteries.tasks import Task, draw_task

ASPECT = "repair"
PROBE_ROWS = 8


def cases(mystery: int, seed: int) -> list[Case]:
    task = draw_task(mystery, seed, practice=False)
    inputs = {
        "X": task.X,
        "y": task.y,
        # The last two earn nothing. They let the judge say why an answer failed.
        "requests": [*task.requests, task.X, _column_probe(task.X)],
        "classes": task.classes,
        # For the weights. Made from what the script sees anyway, so it gives nothing away.
        "seed": zlib.crc32(task.y.numpy().tobytes()),
    }
    shown = f"Trained on {len(task.X)} fresh rows, scored on {len(task.targets)} held-out rows."
    return [Case(ASPECT, inputs, shown, secret=task)]


def observe(script: Script, inputs: dict[str, Any]) -> Plain:
    optimizers: set[Optimizer] = set()
    noting = register_optimizer_step_post_hook(lambda stepped, *_: optimizers.add(stepped))
    with noting, _NanToNumWatch() as watch:
        losses, (*held_out, trained, probed) = run_script(script, **inputs)
    weights = [w for each in optimizers for group in each.param_groups for w in group["params"]]
    return {
        "losses": losses,
        "held_out": torch.cat(held_out).tolist(),
        "trained": trained.tolist(),
        "probed": probed.tolist(),
        "nan_hidden": watch.replaced,
        "weights_finite": all(weight.isfinite().all() for weight in weights),
    }


def judge(case: Case, observed: Plain) -> Mistake | None:
    task: Task = case.secret
    losses = _numbers(observed["losses"], -1)
    held_out = _numbers(observed["held_out"], len(task.targets))
    amount, mark = error(task, held_out, task.targets), pass_mark(task)
    yours, expected = describe(task, amount), f"{describe(task, mark)}, or less"
    if observed["nan_hidden"]:
        return mistake("nan_hidden", yours, f"{expected}\nno NaN or Inf to replace")
    finite = losses.isfinite()
    if amount <= mark and finite.all():
        return None
    usual = ~task.rare
    if not amount <= mark and error(task, held_out[usual], task.targets[usual]) <= mark:
        return mistake("rare_rows_lost", yours, expected)
    if not finite.all():
        step = int(finite.int().argmin())
        return mistake("loss_not_finite", f"loss {losses[step]} at step {step}", "a finite loss")
    if held_out.isfinite().all() and not observed["weights_finite"]:
        return mistake("weights_not_finite", yours, expected)
    if not task.classes and (column := _ignored_column(task, observed["probed"])) is not None:
        return mistake("column_ignored", f"{yours}\ncolumn {column} has no effect", expected)
    trained = _numbers(observed["trained"], len(task.y))
    return mistake(_symptom(task, losses, held_out, trained), yours, expected)


def explain_error(case: Case, summary: str) -> Mistake | None:
    _, ours, remedy = summary.partition("InputError: ")
    return mistake("wrong_form", expected=remedy) if ours else None


def _symptom(task: Task, losses: Tensor, held_out: Tensor, trained: Tensor) -> str:
    """Why predictions fail although every loss is finite."""
    chance, end = loss_at_chance(task), losses[-math.ceil(len(losses) / 10) :].mean()
    if error(task, trained, task.y) <= pass_mark(task) / 2:
        return "fails_on_requests"
    if end > 1000 * chance:
        return "exploded"
    useless = not error(task, held_out, task.targets) < 0.75 * baseline(task)
    poor_on_training_rows = error(task, trained, task.y) > 2 * pass_mark(task)
    if (useless and end < chance / 2) or (poor_on_training_rows and end < chance / 10):
        return "history_disagrees"
    if not held_out.isfinite().all():
        return "predictions_not_finite"
    return "at_baseline" if useless else "falls_short"


def _column_probe(X: Tensor) -> Tensor:
    """A few rows, and then the same rows with each column in turn taken from other rows."""
    probe = X[:PROBE_ROWS].repeat(1 + X.shape[1], 1, 1)
    for column in range(X.shape[1]):
        probe[1 + column, :, column] = X[-PROBE_ROWS:, column]
    return probe.flatten(0, 1)


def _ignored_column(task: Task, probed: Plain) -> int | None:
    outputs = _numbers(probed, (1 + task.X.shape[1]) * PROBE_ROWS).view(-1, PROBE_ROWS)
    effects = (outputs[1:] - outputs[0]).abs().amax(1)
    # A model that responds to next to nothing has another problem than a dropped column.
    if effects.min() < 1e-5 and 0.1 < effects.max() < 100:
        return int(effects.argmin())
    return None


def _numbers(values: Plain, count: int) -> Tensor:
    """Raises ValueError or TypeError, which the engine reports, on anything but such a list."""
    if not len(values):
        raise ValueError("no numbers")
    return torch.from_numpy(np.array(values, dtype=float).reshape(count))


class _NanToNumWatch(TorchFunctionMode):
    """Notes a `nan_to_num` that had something to replace. One that changes nothing is harmless."""

    replaced = False

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in ("nan_to_num", "nan_to_num_"):
            self.replaced |= not (args[0] if args else kwargs["input"]).isfinite().all()
        return func(*args, **kwargs)
