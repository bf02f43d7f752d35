"""One call of an answer: its arguments, its right result, and how a report shows it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy import ndarray

from teachsafe.checks.model import Case, NamedMistake

# How far a result may be off, as a share of its largest entry or of 1, whichever is more.
TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 4e-3, "bfloat16": 3e-2}
OFFSET_TOLERANCE = 0.02  # Near 1e4, float32 keeps only three decimals of the input.
LONG = 66_000  # As a count, this passes the largest float16.
LONGEST_LISTED = 24  # A report shortens an array with more entries.

# Results of well-known wrong formulas, the likeliest first.
Lookalikes = Iterator[tuple[NamedMistake, ndarray]]


@dataclass(frozen=True)
class Operation:
    """One of the three functions, in NumPy's float64. Each callable takes a call's arguments."""

    name: str
    tensor_names: tuple[str, ...]
    right_result: Callable[..., ndarray]
    right_gradient: Callable[..., ndarray]  # Takes the upstream gradient first.
    lookalikes: Callable[..., Lookalikes]


@dataclass(frozen=True, eq=False)
class Call:
    """The arguments of one call, and what is checked about it.

    `about` says what is special in the call, which helps the judge to name a mistake:

        plain       nothing
        broadcast   the mask is smaller than the values
        mask dtype  the mask is not bool
        empty       a slice or group has nothing to average
        padding     unselected entries hold NaN or Inf
        nan         an entry that counts is NaN
        inf         an entry that counts is Inf
        constant    a slice has no spread
        single      a slice has one element
        large       a sum or square passes the largest float16
        huge        the values themselves pass the largest float16
        many        a count has more digits than the dtype
        many groups a group's number has more digits than the dtype
        offset      the mean is far larger than the spread
        coarse      the dtype cannot hold the mean
    """

    operation: Operation
    about: str
    data: ndarray  # The first argument, which gets the gradient.
    mask_or_index: tuple[ndarray, str] | None = None  # With its dtype.
    positional: tuple[int, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)
    dtype: str = "float32"
    upstream: ndarray | None = None  # None: the gradient is not checked.
    differentiable: bool = True
    # An earlier call with one difficulty less. If that fails, this one costs no second aspect.
    builds_on: "Call | None" = None

    @cached_property
    def tensors(self) -> list[tuple[ndarray, str]]:
        """Each tensor argument with its dtype, rounded as the answer gets it."""
        rounded = torch.tensor(self.data, dtype=getattr(torch, self.dtype)).double().numpy()
        return [(rounded, self.dtype), *([self.mask_or_index] if self.mask_or_index else [])]

    @property
    def arguments(self) -> list[Any]:
        return [*(data for data, _ in self.tensors), *self.positional]

    @property
    def tolerance(self) -> float:
        return max(TOLERANCES[self.dtype], OFFSET_TOLERANCE if self.about == "offset" else 0)

    @cached_property
    def right_result(self) -> ndarray:
        with np.errstate(all="ignore"):
            return self.operation.right_result(*self.arguments, **self.keywords)

    @cached_property
    def right_gradient(self) -> ndarray:
        with np.errstate(all="ignore"):
            return self.operation.right_gradient(self.upstream, *self.arguments, **self.keywords)

    def as_case(self, aspect: str, after: Case | None = None, on_gpu: bool = False) -> Case:
        """The case that makes this call. The judge finds the call in its `secret`."""
        inputs = {
            "tensors": self.tensors,
            "positional": list(self.positional),
            "keywords": self.keywords,
            "upstream": self.upstream,
            "dtype": self.dtype,
        }
        return Case(
            aspect, inputs, lambda: self._as_code(on_gpu), secret=self, after=after, on_gpu=on_gpu
        )

    def _as_code(self, on_gpu: bool) -> str:
        names = self.operation.tensor_names
        lines = []
        for name, (data, dtype) in zip(names, self.tensors, strict=True):
            listed = show(data.astype(bool) if dtype == "bool" else data, indent=len(f"{name} = "))
            shape = "" if 0 < data.size <= LONGEST_LISTED else f", shape {data.shape}"
            layout = "" if data.flags.c_contiguous else ", a transposed tensor"
            lines.append(f"{name} = {listed}  # {dtype}{shape}{layout}")
        arguments = [*names, *map(str, self.positional)]
        arguments += [f"{name}={value}" for name, value in self.keywords.items()]
        where = "  # on a GPU" if on_gpu else ""
        lines.append(f"result = {self.operation.name}({', '.join(arguments)}){where}")
        if self.upstream is not None:
            lines.append(f"weights = {show(self.upstream, indent=len('weights = '))}")
            lines.append("(result * weights).sum().backward()")
        return "\n".join(lines)


def show(array: ndarray, indent: int = 0, digits: int = 6) -> str:
    """Writes an array for a report."""
    # Adding 0.0 turns -0 into 0.
    formatter: Any = {"float_kind": lambda number: f"{number + 0.0:.{digits}g}"}
    return np.array2string(
        array,
        separator=", ",
        prefix=" " * indent,
        threshold=LONGEST_LISTED,
        edgeitems=2,
        formatter=formatter,
    )


def transposed(array: ndarray) -> ndarray:
    """The same numbers, laid out in memory as a transposed tensor has them."""
    return np.asfortranarray(array)


def reordered(rng: np.random.Generator, numbers: Any) -> ndarray:
    """The numbers in a random order along the last axis, and all with a random sign.

    Rounding treats every draw alike, so an answer near the tolerance gets one score on any seed.
    """
    return rng.permutation(np.array(numbers, dtype=float), axis=-1) * rng.choice([-1, 1])


def random_numbers(rng: np.random.Generator, *shape: int) -> ndarray:
    """Draws numbers short enough for a report, and so far from 0 that zeros never pass."""
    return np.round(rng.uniform(1, 4, shape), 3)
