"""Turns a question's calls into the cases of the five aspects.

Every aspect starts with an ordinary call that counts whatever else failed, so no aspect pays for
an answer that is simply wrong. The other cases count only where their simpler twin passed, so
that an answer with one flaw keeps the points of the other aspects.
"""

from dataclasses import replace

import numpy as np

from teachsafe.checks.assignments.safe_ops.calls import Call
from teachsafe.checks.model import Case

POINTS = {"values": 2.0, "degenerate input": 2.0, "gradients": 2.0, "precision": 2.0, "device": 2.0}
OFF_LIMITS = ("masked_mean", "normalize", "group_mean")  # The toolkit has all three.

OTHER_DTYPES = ("float64", "float16", "bfloat16")
# Halves are exact in every dtype, so they add no rounding error of their own.
UPSTREAM_VALUES = [-2, -1.5, -1, 1, 1.5, 2, 2.5]
# A longer call takes a Python loop seconds under the simulation, and shows it nothing new.
MOST_ENTRIES_ON_GPU = 10_000


def cases_from(
    rng: np.random.Generator,
    ordinary: list[Call],
    degenerate: list[Call],
    variants: list[Call],
    extreme: list[Call],
) -> list[Case]:
    """The cases of all five aspects.

    Args:
        rng: Draws the upstream gradients.
        ordinary: The calls for "values". The first must be the simplest.
        degenerate: The calls for "degenerate input", which "precision" repeats in every dtype.
        variants: More of those, with other shapes and arguments, in float32 alone.
        extreme: The calls for "precision", each in its own dtype.
    """
    cases: list[Case] = []
    forward_cases: dict[Call | None, Case] = {}
    backward_cases: dict[Call | None, Case] = {}

    def add(call: Call, aspect: str, after: Case | None = None, on_gpu: bool = False) -> Case:
        cases.append(call.as_case(aspect, after, on_gpu))
        return cases[-1]

    def add_forward(call: Call, aspect: str) -> Case:
        forward_cases[call] = add(call, aspect, after=forward_cases.get(call.builds_on))
        return forward_cases[call]

    def with_gradient(call: Call) -> Call:
        upstream = np.resize(rng.permutation(UPSTREAM_VALUES), call.right_result.shape)
        return replace(call, upstream=upstream)

    def add_forward_and_backward(call: Call, aspect: str) -> tuple[Call, Case]:
        """Returns the harder of the two calls, and its case."""
        forward = add_forward(call, aspect)
        if not call.differentiable:
            return call, forward
        backward = with_gradient(call)
        backward_cases[call] = add(backward, "gradients", None if call is simplest else forward)
        return backward, backward_cases[call]

    # Values, degenerate input and gradients, all in float32.
    simplest = ordinary[0]
    add(simplest, "degenerate input")
    on_cpu = [add_forward_and_backward(call, "values") for call in ordinary]
    in_every_dtype = [add_forward_and_backward(call, "degenerate input") for call in degenerate]
    on_cpu += in_every_dtype
    on_cpu += [add_forward_and_backward(call, "degenerate input") for call in variants]

    # Precision: the simplest and the degenerate calls in the other dtypes, and the extreme ones.
    for dtype in OTHER_DTYPES:
        add(replace(simplest, dtype=dtype), "precision")
    for call, twin in [on_cpu[0], *in_every_dtype]:
        for dtype in OTHER_DTYPES:
            converted = replace(call, dtype=dtype)
            on_cpu.append((converted, add(converted, "precision", after=twin)))
    for call in extreme:
        forward = add_forward(call, "precision")
        if call.differentiable:
            backward = with_gradient(call)
            after = backward_cases.get(call.builds_on, backward_cases[simplest])
            on_cpu.append((backward, add(backward, "precision", after=after)))
        else:
            on_cpu.append((call, forward))

    # Device: all of those once more, on a GPU.
    simplest_case = add(simplest, "device")
    add(simplest, "device", after=simplest_case, on_gpu=True)
    for call, twin in on_cpu:
        if call.data.size <= MOST_ENTRIES_ON_GPU:
            add(call, "device", after=twin, on_gpu=True)
    return cases
