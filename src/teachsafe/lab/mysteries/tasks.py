"""Made-up data for the six mystery runs. Reading this file spoils some of them.

Each draw has a new rule from inputs to targets, so nothing learnt from one draw fits the next.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from teachsafe.core.errors import InputError
from teachsafe.core.off_limits import refuse_if_off_limits

ROWS = 1024  # For training, unless a task needs more.
HELD_OUT = 400


@dataclass(frozen=True)
class Task:
    """One draw of a mystery's data: training rows `X` with targets `y`, and held-out rows."""

    X: Tensor
    y: Tensor
    requests: list[Tensor]  # The held-out rows, in the portions in which `predict` gets them.
    targets: Tensor  # Of all requests, in order.
    rare: Tensor  # True for a held-out row of a kind that training seldom meets.

    @property
    def classes(self) -> int:
        """The number of classes, or 0 when the target is a quantity."""
        return 0 if self.y.is_floating_point() else int(self.y.max()) + 1


def draw_task(mystery: int, seed: int, practice: bool) -> Task:
    """Makes up a mystery's data. With any seed, a check never meets the practice data."""
    check_number(mystery)
    return TASKS[mystery](np.random.default_rng([int(mystery), int(practice), seed % 2**64]))


def check_number(mystery: int) -> None:
    """Raises an InputError unless there is a mystery with this number."""
    if mystery not in TASKS:
        raise InputError(f"there is no mystery {mystery!r}; give a number from 1 to {len(TASKS)}.")


def _pumps(rng: Generator) -> Task:
    """A linear quantity, with one column in the thousands."""
    X = rng.normal(size=(ROWS + HELD_OUT, 8))
    X[:, 5] = rng.uniform(-1, 1, len(X)) * 3**0.5
    # Half of the target's variance lies in column 5, so a model cannot do without it.
    weights = rng.choice([-1, 1], 8) * np.where(np.arange(8) == 5, 1 / 2, 1 / 14) ** 0.5
    y = X @ weights + rng.normal(0, 0.1, len(X))
    X[:, 5] = np.round(2000 + 1000 * X[:, 5])
    return _split(X, y)


def _two_sided(rng: Generator) -> Task:
    """Four classes that only trained hidden layers can tell apart."""
    y = rng.integers(4, size=3 * ROWS + HELD_OUT)
    # Each class lies on both sides of the origin, in 4 directions out of 64 that look alike.
    # Neither a linear model nor untrained layers find it.
    X = rng.normal(size=(len(y), 64))
    X[:, :4] = 0.35 * X[:, :4] + 2 * rng.choice([-1, 1], (len(y), 1)) * np.eye(4)[y]
    return _split(X @ _rotation(rng, 64), y)


def _deliveries(rng: Generator) -> Task:
    """A linear quantity whose mean is far from 0."""
    X = rng.normal(size=(ROWS + HELD_OUT, 6))
    weights = rng.choice([-1, 1], 6) / 6**0.5
    return _split(X, 5 + X @ weights + rng.normal(0, 0.1, len(X)))


def _tickets(rng: Generator) -> Task:
    """Six teams, chosen by a ticket's form and its words, where 0 is padding."""
    rows, batch = 3200, 64
    total = rows + HELD_OUT
    topic, form = rng.integers(4, size=total), rng.integers(2, size=total)
    vocabulary = 1 + rng.permutation(40).reshape(4, 10)
    words = vocabulary[topic[:, None], rng.integers(10, size=(total, 12))]
    words = np.where(rng.random(words.shape) < 0.15, rng.integers(1, 41, words.shape), words)
    words[np.arange(12) >= rng.integers(4, 12, (total, 1))] = 0
    # Tickets without words come in three late bursts, and have two teams to themselves.
    # Only those rows teach that, so whatever loses them fails on half of the held-out set.
    bursts = rng.choice(np.arange(30, rows // batch), 3, replace=False)
    trained = (batch * bursts[:, None] + rng.permutation(batch)[:12]).ravel()
    blank = np.concatenate([trained, rows + rng.permutation(HELD_OUT)[: HELD_OUT // 2]])
    words[blank], form[blank] = 0, np.arange(len(blank)) % 2
    topic[blank] = 4 + form[blank]
    return _split(np.column_stack([form, words]), rng.permutation(6)[topic], rare=topic >= 4)


def _apples(rng: Generator) -> Task:
    """Four classes, in columns of different units. Each request is ten rows of one class."""
    crates = rng.permutation(HELD_OUT // 10) % 4
    y = np.concatenate([rng.integers(4, size=ROWS), crates.repeat(10)])
    X = (3 * np.eye(12)[y] + rng.normal(0, 0.6, (len(y), 12))) @ _rotation(rng, 12)
    # Dropping the scaling removes the fault too. Wider units would leave its success to luck.
    units = np.geomspace(1, 10, 12)
    return _split((X + 14) * units, y, per_request=10)


def _rotation(rng: Generator, columns: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(columns, columns)))[0]


def _split(
    X: np.ndarray, y: np.ndarray, rare: np.ndarray | None = None, per_request: int = HELD_OUT
) -> Task:
    """Holds out the last rows."""
    refuse_if_off_limits("practice_data")  # Or a script could look for its held-out targets.
    rare = np.zeros(len(y), bool) if rare is None else rare
    return Task(
        _tensor(X[:-HELD_OUT]),
        _tensor(y[:-HELD_OUT]),
        [_tensor(rows) for rows in np.split(X[-HELD_OUT:], HELD_OUT // per_request)],
        _tensor(y[-HELD_OUT:]),
        torch.tensor(rare[-HELD_OUT:]),
    )


def _tensor(values: np.ndarray) -> Tensor:
    """A copy: a view of the training labels would carry the held-out ones in its storage."""
    return torch.tensor(values, dtype=torch.float32 if values.dtype.kind == "f" else torch.int64)


TASKS = {1: _pumps, 2: _two_sided, 3: _two_sided, 4: _deliveries, 5: _tickets, 6: _apples}
