"""Questions 1 to 6: a repaired script trains on fresh data, and predicts held-out examples."""

import math
import zlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from teachsafe.checks.assignments.mystery_runs.faults import WATCHES
from teachsafe.checks.assignments.mystery_runs.requests import judge_requests, observe_requests
from teachsafe.checks.model import NOT_ATTEMPTED, Case, NamedMistake, Plain, Question, Verdict
from teachsafe.lab.models import seeded
from teachsafe.lab.mysteries import scripts
from teachsafe.lab.mysteries.scoring import (
    PastedScriptError,
    Script,
    baseline,
    describe,
    error,
    loss_at_chance,
    pass_mark,
    send_request,
    train,
)
from teachsafe.lab.mysteries.starters import holds_pasted_script, is_unchanged, starter
from teachsafe.lab.mysteries.tasks import Task, draw_task

MYSTERIES = range(1, 7)
ASPECT = "repair"

# The next few numbers only choose the message for a failure.
LAST_PART = 10  # A run's final loss is the mean over the last tenth of its steps.
# The final loss, as a multiple of the loss at chance.
EXPLODED_LOSS, FAIR_LOSS, GOOD_LOSS = 1000, 0.5, 0.1
# The error on the training examples, as a multiple of the pass mark.
GOOD_FIT, POOR_FIT = 0.5, 2
USELESS_ERROR = 0.75  # The held-out error, as a multiple of the baseline's.

# A script that still shows these is told only that, because the message of its watch would give
# the cause away to a learner who has not begun.
SYMPTOMS_AS_GIVEN = {
    1: ["exploded"],
    2: ["at_baseline", "history_disagrees"],
    3: ["at_baseline", "history_disagrees"],
    4: ["at_baseline", "history_disagrees"],
    5: ["predictions_not_finite", "history_disagrees"],
    6: ["fails_on_requests"],
}

PROBE_ROWS = 8  # So many examples show how much each column moves the predictions.
NO_EFFECT = 1e-5  # A column that moves them by less is ignored,
NORMAL_EFFECT = (0.1, 100)  # provided that the strongest column moves them by this much.


def cases(mystery: int, seed: int) -> list[Case]:
    task = draw_task(mystery, seed, practice=False)
    inputs = {
        "mystery": mystery,
        "X": task.X,
        "y": task.y,
        "requests": task.requests,
        "classes": task.classes,
        # For the weights. Made from what the script sees anyway, so it gives nothing away.
        "seed": zlib.crc32(task.y.numpy().tobytes()),
    }
    shown = f"Trained on {len(task.X)} new examples, scored on {len(task.targets)} held-out ones."
    return [Case(ASPECT, inputs, shown, secret=task)]


def _column_probe(X: Tensor) -> Tensor:
    """A few rows, and then the same rows with each column in turn taken from other rows."""
    probe = X[:PROBE_ROWS].repeat(1 + X.shape[1], 1, 1)
    for column in range(X.shape[1]):
        probe[1 + column, :, column] = X[-PROBE_ROWS:, column]
    return probe.flatten(0, 1)


def observe(script: Script, inputs: dict[str, Any]) -> Plain:
    if is_unchanged(script, starter(f"mystery_{inputs['mystery']}")):
        return {"unchanged": True}
    X, y = inputs["X"], inputs["y"]
    watch = WATCHES[inputs["mystery"]](X, y)
    optimizers: set[Optimizer] = set()
    step_hook = register_optimizer_step_post_hook(lambda stepped, *_: optimizers.add(stepped))
    with seeded(inputs["seed"]), step_hook:
        with watch:
            predict, losses = train(script, X, y)
            watch.training = False
            ask = partial(send_request, predict, classes=inputs["classes"])
            held_out = torch.cat([ask(rows) for rows in inputs["requests"]])
            trained = ask(X)
        # These rows are made up, so what they set off in the script is no sign of its fault.
        probed, special = ask(_column_probe(X)), observe_requests(ask, X, y)
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    weights = [weight for group in groups for weight in group["params"]]
    return {
        "losses": losses,
        "held_out": held_out.tolist(),
        "trained": trained.tolist(),
        "probed": probed.tolist(),
        "special": special,
        "nan_hidden": watch.nan_hidden,
        "fault": float(watch.measure()),
        "weights_finite": all(weight.isfinite().all() for weight in weights),
    }


def judge(case: Case, seen: Plain) -> Verdict:
    if "unchanged" in seen:
        return NOT_ATTEMPTED
    # An error can be NaN, so each comparison here asks whether it is low enough.
    task: Task = case.secret
    losses = _numbers(seen["losses"], -1)
    held_out = _numbers(seen["held_out"], len(task.targets))
    held_out_error, mark = error(task, held_out, task.targets), pass_mark(task)
    accurate = held_out_error <= mark
    yours, expected = describe(task, held_out_error), f"{describe(task, mark)}, or less"
    if seen["nan_hidden"]:
        return NamedMistake("nan_hidden", yours, f"{expected}\nno NaN or Inf to replace")
    usual = ~task.rare
    if not accurate and error(task, held_out[usual], task.targets[usual]) <= mark:
        return NamedMistake("rare_rows_lost", yours, expected)
    finite = losses.isfinite()
    if not finite.all():
        step = int(finite.int().argmin())
        first_bad_loss = f"loss {losses[step]} at step {step}"
        return NamedMistake("loss_not_finite", first_bad_loss, "a finite loss")
    if not accurate and held_out.isfinite().all() and not seen["weights_finite"]:
        return NamedMistake("weights_not_finite", yours, expected)
    if not task.classes and (column := _ignored_column(task, seen["probed"])) is not None:
        return NamedMistake(
            "column_ignored", f"{yours}\ncolumn {column} of X has no effect", expected
        )
    mystery = case.inputs["mystery"]
    watch = WATCHES[mystery]
    fault = watch.MISTAKE if seen["fault"] > watch.LIMIT else None
    if accurate:
        return judge_requests(task, seen["special"]) or fault
    symptom = _name_symptom(task, losses, held_out, _numbers(seen["trained"], len(task.y)))
    if fault and symptom.name not in SYMPTOMS_AS_GIVEN[mystery]:
        return fault
    return symptom.showing(yours, expected)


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
    """`train` raises InputError for a script of the wrong form, and names the right form in it."""
    if f"{PastedScriptError.__name__}: " in summary:
        return NamedMistake("pasted_inside")
    _, is_input_error, remedy = summary.partition("InputError: ")
    return NamedMistake("wrong_form", expected=remedy) if is_input_error else None


class Mystery(Question):
    """A question that notices a script which was pasted whole, as `engine.FindsMisplacedAnswer`."""

    def find_misplaced_answer(self, namespace: Mapping[str, Any]) -> NamedMistake | None:
        if holds_pasted_script(namespace.get(self.id)):
            return NamedMistake("pasted_inside")
        original_name = self.id.replace("mystery", "broken")
        imported = getattr(scripts, original_name)
        # Notebooks of release 1 define the original themselves, and have it copied by hand.
        defined = namespace.get(original_name, imported)
        if defined is imported:
            return None
        original = starter(self.id).replace(self.id, original_name, 1)
        if self.id in namespace and is_unchanged(defined, original):
            return None
        return NamedMistake(
            "wrong_name", placeholders={"answer": self.id, "original": original_name}
        )


QUESTIONS = tuple(
    Mystery(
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
