"""Works out which step each row of a log belongs to."""

from dataclasses import dataclass, replace

import numpy as np

from teachsafe.toolkit.diagnose.curves import Curve
from teachsafe.toolkit.diagnose.logs.columns import Candidates, Columns

MOST_RESTARTS = 10  # A counter that starts again more often is the batch number within an epoch.


@dataclass(frozen=True)
class Steps:
    """The columns of a log, placed on its steps."""

    columns: Columns
    unit: str  # The word for a step: "step", "epoch", "line" and so on.
    counter: str | None = None  # The column that gave the steps.
    first_row: int = 0  # If the file holds several runs, where the last one starts.

    def sum_of(self, names: list[str]) -> Curve:
        """Adds up columns, in order of step. Of a repeated step, the last value counts."""
        if not names:
            return Curve("", np.empty(0), np.empty(0))
        terms = [self.columns[name] for name in names]
        with np.errstate(invalid="ignore", over="ignore"):
            values = np.sum([term.values for term in terms], axis=0)
        steps, last = np.unique(terms[0].steps[::-1], return_index=True)
        keep = steps >= self.first_row if self.first_row else slice(None)
        return Curve(" + ".join(names), steps[keep], values[::-1][last][keep])


def assign_steps(columns: Columns, candidates: Candidates, loss: Curve, row_word: str) -> Steps:
    """Takes the first counter that tells the rows of `loss` apart, or else the rows' order."""
    counters = [columns[name] for name in candidates.counters]
    if not counters:
        return Steps(_counted_from_zero(columns, candidates.losses), unit="step")
    for counter in counters:
        if _tells_rows_apart(counter, loss):
            counted = {name: _counted_by(counter, curve) for name, curve in columns.items()}
            return Steps(counted, unit=_unit_of(counter.name), counter=counter.name)
    return Steps(columns, unit=row_word, first_row=_start_of_last_run(loss, counters))


def _counted_from_zero(columns: Columns, losses: list[str]) -> Columns:
    """Counts as `diagnose()` does, whatever stands above the data."""
    rows = np.unique(np.concatenate([columns[name].steps for name in losses]))
    return {
        name: replace(curve, steps=rows.searchsorted(curve.steps))
        for name, curve in columns.items()
    }


def _counted_by(counter: Curve, curve: Curve) -> Curve:
    """A row without a count takes the one above it."""
    above = (counter.steps.searchsorted(curve.steps, side="right") - 1).clip(0)
    return replace(curve, steps=counter.values[above])


def _tells_rows_apart(counter: Curve, loss: Curve) -> bool:
    """A resumed run may repeat some steps, but neither the first nor most of them."""
    if not len(counter) or not np.isfinite(counter.values).all():
        return False
    steps = _counted_by(counter, loss).steps
    return (steps == steps[0]).sum() == 1 and len(np.unique(steps)) > len(steps) / 2


def _start_of_last_run(loss: Curve, counters: list[Curve]) -> int:
    """The row at which every counter starts again and the loss is back near its first value."""
    counts = [_counted_by(counter, loss).steps for counter in counters if len(counter)]
    if not counts:
        return 0
    all_at_first_count = np.all([steps[1:] == steps[0] for steps in counts], axis=0)
    any_went_back = np.any([steps[1:] < steps[:-1] for steps in counts], axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        loss_carries_on = abs(np.diff(loss.values)) < abs(loss.values[1:] - loss.values[0])
    restarts = loss.steps[1:][all_at_first_count & any_went_back & ~loss_carries_on]
    return int(restarts[-1]) if 0 < len(restarts) <= MOST_RESTARTS else 0


def _unit_of(counter: str) -> str:
    return next((word for word in ("epoch", "batch") if word in counter.lower()), "step")
