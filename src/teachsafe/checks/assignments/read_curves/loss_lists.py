"""What both questions do with a list of losses: make a case of it, and call the answer on it."""

import operator
from collections.abc import Callable
from typing import Any

from teachsafe.checks.assignments.read_curves.real_runs import Losses
from teachsafe.checks.model import Case, Plain
from teachsafe.lab.demos import loss_curves
from teachsafe.lab.plots import number

LONGEST_LISTED = 19  # A report sums up a run with more steps.


def case_of(aspect: str, losses: Losses, expected: int | str | None) -> Case:
    """A case in which the answer gets `losses` and should return `expected`."""
    if len(losses) <= LONGEST_LISTED:
        shown = f"losses = [{', '.join(map(number, losses))}]"
    else:
        shown = f"A run of {len(losses)} steps. {loss_curves.summary(losses)}"
    return Case(aspect, {"losses": losses}, shown, secret=expected)


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    """What the answer returns: None, a bool, a string, an int, or {"other": its repr}."""
    # New float objects, so that `math.nan in losses` fails here as it does on a real run.
    result = answer([float(repr(loss)) for loss in inputs["losses"]])
    if result is None or isinstance(result, bool):
        return result
    if isinstance(result, str):
        return result[:80]
    try:
        return operator.index(result)  # NumPy's and PyTorch's integers too.
    except TypeError:
        return {"other": repr(result)[:80]}


def show_result(seen: Plain) -> str:
    """Writes what `observe` returned as the learner would see it printed."""
    return str(seen["other"] if isinstance(seen, dict) else repr(seen))[:100]
