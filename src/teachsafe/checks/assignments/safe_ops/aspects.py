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


def cases_from(
    rng: np.random.Generator, ordinary: list[Call], degenerate: list[Call], extreme: list[Call]
) -> list[Case]:
    """The cases of all five aspects. The first ordinary call must be the simplest."""
    cases: list[Case] = []

    def add(call: Call, aspect: str, after: Case | None = None, on_gpu: bool = False) -> Case:
        cases.append(call.as_case(aspect, after, on_gpu))
        return cases[-1]

    def with_gradient(call: Call) -> Call:
        upstream = np.resize(rng.permutation(UPSTREAM_VALUES), call.right_result.shape)
        return replace(call, upstream=upstream)

    def add_forward_and_backward(call: Call, aspect: str) -> tuple[Call, Case]:
        """Returns the harder of the two calls, and its case."""
        forward = add(call, aspect)
        if not call.differentiable:
            return call, forward
        backward = with_gradient(call)
        return backward, add(backward, "gradients", after=None if call is simplest else forward)

    # Values, degenerate input and gradients, all in float32.
    simplest, *others = ordinary
    add(simplest, "degenerate input")
    simplest_backward, simplest_backward_case = add_forward_and_backward(simplest, "values")
    for call in others:
        add_forward_and_backward(call, "values")
    in_float32 = [(simplest_backward, simplest_backward_case)]
    in_float32 += [add_forward_and_backward(call, "degenerate input") for call in degenerate]

    # Precision: the simplest and the degenerate calls in the other dtypes, and the extreme ones.
    on_cpu = list(in_float32)
    for call, twin in in_float32:
        for dtype in OTHER_DTYPES:
            if call is simplest_backward:
                add(replace(simplest, dtype=dtype), "precision")
            converted = replace(call, dtype=dtype)
            on_cpu.append((converted, add(converted, "precision", after=twin)))
    for call in extreme:
        forward = add(call, "precision")
        if call.differentiable:
            backward = with_gradient(call)
            on_cpu.append((backward, add(backward, "precision", after=simplest_backward_case)))
        else:
            on_cpu.append((call, forward))

    # Device: all of those once more, on a GPU.
    add(simplest, "device", on_gpu=True)
    for call, twin in on_cpu:
        add(call, "device", after=twin, on_gpu=True)
    return cases
