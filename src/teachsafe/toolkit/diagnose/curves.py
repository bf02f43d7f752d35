"""What is known of a run, wherever it came from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Curve:
    """One logged quantity: its values, and the step of each."""

    name: str
    steps: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def finite(self) -> "Curve":
        """Returns the curve without its NaN and Inf."""
        keep = np.isfinite(self.values)
        return Curve(self.name, self.steps[keep], self.values[keep])

    def between(self, start: float, stop: float) -> "Curve":
        """Returns the part from step `start` up to `stop`. The steps must be in order."""
        keep = slice(*self.steps.searchsorted([start, stop]))
        return Curve(self.name, self.steps[keep], self.values[keep])


@dataclass(frozen=True)
class Log:
    """The curves of one run."""

    train: Curve
    validation: Curve  # Empty if there is none.
    watched: list[Curve]  # Every loss column, row by row. A NaN in any of them counts.
    gradient_norms: list[Curve] = field(default_factory=list)
    unit: str = "step"  # The word for a place in the run: "step", "epoch", "line" and so on.
    columns: dict[str, Any] = field(default_factory=dict)  # The file's columns that were used.
    notes: list[str] = field(default_factory=list)  # What the reader of the file noticed.
    learning_rates: list[Curve] = field(default_factory=list)  # On the steps of the losses.
    all_columns: list[str] = field(default_factory=list)  # Their names, used or not.


def spread_evenly(count: int, over: int) -> np.ndarray:
    """Returns the steps of `count` values that were logged at equal intervals in `over` steps."""
    return np.ceil(np.arange(1, count + 1) * over / max(count, 1)) - 1
