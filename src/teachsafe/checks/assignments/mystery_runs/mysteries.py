"""Questions 1 to 6: a repaired script trains on fresh data, and predicts held-out examples."""

import math
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.overrides import TorchFunctionMode

from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict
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

MYSTERIES = range(1, 7)
ASPECT = "repair"

# Points depend on `pass_mark`. The numbers below only choose the message for a failure.
LAST_PART = 10  # A run's final loss is the mean over the last tenth of its steps.
# The final loss, as a multiple of the loss at chance.
EXPLODED_LOSS, FAIR_LOSS, GOOD_LOSS = 1000, 0.5, 0.1
# The error on the training examples, as a multiple of the pass mark.
GOOD_FIT, POOR_FIT = 0.5, 2
USELESS_ERROR = 0.75  # The held-out error, as a multiple of the baseline's.

PROBE_ROWS = 8  # So many examples show how much each column moves the predictions.
NO_EFFECT = 1e-5  # A column that moves them by less is ignored,
NORMAL_EFFECT = (0.1, 100)  # provided that the strongest column moves them by this much.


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


def _column_probe(X: Tensor) -> Tensor:
    """A few rows, and then the same rows with each column in turn taken from other rows."""
    probe = X[:PROBE_ROWS].repeat(1 + X.shape[1], 1, 1)
    for column in range(X.shape[1]):
        probe[1 + column, :, column] = X[-PROBE_ROWS:, column]
    return probe.flatten(0, 1)


def observe(script: Script, inputs: dict[str, Any]) -> Plain:
    optimizers: set[Optimizer] = set()
    step_hook = register_optimizer_step_post_hook(lambda stepped, *_: optimizers.add(stepped))
    with step_hook, _NanToNumWatch() as watch:
        losses, (*held_out, trained, probed) = run_script(script, **inputs)
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    weights = [weight for group in groups for weight in group["params"]]
    return {
        "losses": losses,
        "held_out": torch.cat(held_out).tolist(),
        "trained": trained.tolist(),
        "probed": probed.tolist(),
        "nan_hidden": watch.replaced,
        "weights_finite": all(weight.isfinite().all() for weight in weights),
    }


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


def judge(case: Case, seen: Plain) -> Verdict:
    # An error can be NaN, so each comparison here asks whether it is low enough.
    task: Task = case.secret
    losses = _numbers(seen["losses"], -1)
    held_out = _numbers(seen["held_out"], len(task.targets))
    held_out_error, mark = error(task, held_out, task.targets), pass_mark(task)
    accurate = held_out_error <= mark
    yours, expected = describe(task, held_out_error), f"{describe(task, mark)}, or less"
    if seen["nan_hidden"]:
        return NamedMistake("nan_hidden", yours, f"{expected}\nno NaN or Inf to replace")
    finite = losses.isfinite()
    if accurate and finite.all():
        return None
    usual = ~task.rare
    if not accurate and error(task, held_out[usual], task.targets[usual]) <= mark:
        return NamedMistake("rare_rows_lost", yours, expected)
    if not finite.all():
        step = int(finite.int().argmin())
        first_bad_loss = f"loss {losses[step]} at step {step}"
        return NamedMistake("loss_not_finite", first_bad_loss, "a finite loss")
    if held_out.isfinite().all() and not seen["weights_finite"]:
        return NamedMistake("weights_not_finite", yours, expected)
    if not task.classes and (column := _ignored_column(task, seen["probed"])) is not None:
        return NamedMistake("column_ignored", f"{yours}\ncolumn {column} has no effect", expected)
    trained = _numbers(seen["trained"], len(task.y))
    return _name_symptom(task, losses, held_out, trained).showing(yours, expected)


def _name_symptom(task: Task, losses: Tensor, held_out: Tensor, trained: Tensor) -> NamedMistake:
    """Why predictions fail although every loss is finite."""
    chance = loss_at_chance(task)
    final_loss = losses[-math.ceil(len(losses) / LAST_PART) :].mean()
    training_error = error(task, trained, task.y)
    if training_error <= GOOD_FIT * pass_mark(task):
        return NamedMistake("fails_on_requests")
    if final_loss > EXPLODED_LOSS * chance:
        return NamedMistake("exploded")
    useless = not error(task, held_out, task.targets) < USELESS_ERROR * baseline(task)
    if useless and final_loss < FAIR_LOSS * chance:
        return NamedMistake("history_disagrees")
    if training_error > POOR_FIT * pass_mark(task) and final_loss < GOOD_LOSS * chance:
        return NamedMistake("history_disagrees")
    if not held_out.isfinite().all():
        return NamedMistake("predictions_not_finite")
    return NamedMistake("at_baseline") if useless else NamedMistake("falls_short")


def _ignored_column(task: Task, probed: Plain) -> int | None:
    outputs = _numbers(probed, (1 + task.X.shape[1]) * PROBE_ROWS).view(-1, PROBE_ROWS)
    effects = (outputs[1:] - outputs[0]).abs().amax(1)
    # A model that responds to next to nothing has another problem than a dropped column.
    low, high = NORMAL_EFFECT
    if effects.min() < NO_EFFECT and low < effects.max() < high:
        return int(effects.argmin())
    return None


def _numbers(values: Plain, count: int) -> Tensor:
    """A list of `count` numbers as a tensor. Anything else raises, and is "unreadable"."""
    if not len(values):
        raise ValueError("no numbers")
    return torch.from_numpy(np.array(values, dtype=float).reshape(count))


def explain_error(case: Case, summary: str) -> Verdict:
    """`run` raises InputError for a script of the wrong form, and names the right form in it."""
    _, is_input_error, remedy = summary.partition("InputError: ")
    return NamedMistake("wrong_form", expected=remedy) if is_input_error else None


QUESTIONS = tuple(
    Question(
        id=f"mystery_{mystery}",
        points={ASPECT: 5.0},
        cases=partial(cases, mystery),
        observe=observe,
        judge=judge,
        explain_error=explain_error,
        off_limits=("practice_data",),
    )
    for mystery in MYSTERIES
)
