"""Question 3: the mean of each group of rows, and 0 for a group without any."""

from functools import partial
from typing import Any

import numpy as np
from numpy import nan, ndarray

from teachsafe.checks.assignments.safe_ops.aspects import OFF_LIMITS, POINTS, cases_from
from teachsafe.checks.assignments.safe_ops.calls import Call, Lookalikes, Operation, random_numbers
from teachsafe.checks.assignments.safe_ops.judging import explain_error, judge
from teachsafe.checks.assignments.safe_ops.observing import observe
from teachsafe.checks.model import Case, NamedMistake, Question


def cases(seed: int) -> list[Case]:
    rng = np.random.default_rng([seed, 3])
    numbers = partial(random_numbers, rng)

    def call(about: str, values: ndarray, index: Any, size: int, **options: Any) -> Call:
        typed_index = (np.array(index, dtype=float), "int64")
        return Call(OPERATION, about, values, typed_index, (size,), **options)

    size = int(rng.integers(3, 7))
    index = rng.permutation([*range(size), *rng.integers(0, size, 6)])
    ordinary = [
        call("plain", numbers(3, 2), [1, 0, 1], 2),
        call("plain", numbers(3, 1), [0, 0, 0], 1),
        call("plain", numbers(4, 3) * [1, -1, 0], [2, 0, 1, 2], 3),
        call("plain", numbers(len(index), 4) - 2, index, size),
    ]
    degenerate = [
        call("empty", numbers(3, 2), [0, 2, 2], 3),
        call("empty", numbers(3, 2), [1, 1, 1], 4),
        call("empty", numbers(0, 2), [], 2, differentiable=False),
        call("nan", numbers(3, 2) + [[nan, 0], [0, 0], [0, 0]], [0, 1, 0], 2, differentiable=False),
    ]
    extreme = [
        call("large", numbers(3, 1) * 5000 + 35000, [0, 0, 0], 1, dtype="float16"),
        call("many", numbers(700, 1), np.zeros(700), 1, dtype="bfloat16"),
        call("many", numbers(3000, 1), np.zeros(3000), 1, dtype="float16", differentiable=False),
    ]
    return cases_from(rng, ordinary, degenerate, extreme)


def right_result(values: ndarray, index: ndarray, size: int) -> ndarray:
    total, count = _totals_and_counts(values, index, size)
    return total / np.maximum(count, 1)


def right_gradient(upstream: ndarray, values: ndarray, index: ndarray, size: int) -> ndarray:
    _, count = _totals_and_counts(values, index, size)
    return (upstream / np.maximum(count, 1))[index.astype(int)]


def lookalikes(values: ndarray, index: ndarray, size: int) -> Lookalikes:
    total, count = _totals_and_counts(values, index, size)
    yield NamedMistake("no_division"), total
    yield NamedMistake("count_off_by_one"), total / (count + 1)
    yield NamedMistake("count_over_everything"), total / max(len(values), 1)
    is_first_column = np.arange(total.shape[1]) == 0
    yield NamedMistake("first_column_only"), total / count.clip(1) * is_first_column
    last = np.zeros_like(total)
    last[index.astype(int)] = values
    yield NamedMistake("rows_overwritten"), last
    yield NamedMistake("rows_overwritten"), last / count.clip(1)


def _totals_and_counts(values: ndarray, index: ndarray, size: int) -> tuple[ndarray, ndarray]:
    total = np.zeros((size, values.shape[1]))
    np.add.at(total, index.astype(int), values)
    return total, np.bincount(index.astype(int), minlength=size)[:, None]


OPERATION = Operation("group_mean", ("values", "index"), right_result, right_gradient, lookalikes)

QUESTION = Question(
    id="group_mean",
    points=POINTS,
    cases=cases,
    observe=observe,
    judge=judge,
    explain_error=explain_error,
    off_limits=OFF_LIMITS,
)
