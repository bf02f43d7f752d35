"""`find_nonfinite` names the line whose operation made a loss or a gradient NaN or infinite.

tracer.py   watches every operation, and labels each non-finite entry with its cause
calls.py    works out how labels cross one operation
causes.py   the ways in which a NaN or Inf can begin
labels.py   stores the labels
sites.py    finds the user's line
finding.py  puts the cause that reached the loss or a gradient into words
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from teachsafe.core.errors import InputError
from teachsafe.core.off_limits import refuse_if_off_limits
from teachsafe.toolkit.nonfinite.finding import Finding, describe
from teachsafe.toolkit.nonfinite.sites import Locator
from teachsafe.toolkit.nonfinite.tracer import Tracer

__all__ = ["Finding", "find_nonfinite"]


def find_nonfinite(step: Callable[[], Tensor]) -> Finding | None:
    """Runs `step()`, which returns a loss, and its backward pass, and says what spoilt them.

    Returns None if the loss and all gradients are finite. `step` runs once, and must call
    neither `backward` nor the optimizer. Every `.grad` is ignored and left as it was.
    """
    refuse_if_off_limits("find_nonfinite")
    if not callable(step):
        raise InputError(
            f"step must be a function that computes the loss, not a {type(step).__name__}; "
            "call find_nonfinite(lambda: loss_fn(model(x), y))"
        )
    locator = Locator(sys._getframe())
    tracer = Tracer(locator)
    with torch.enable_grad(), torch.autograd.set_detect_anomaly(False), _uncompiled():
        try:
            with tracer:
                loss = step()
        except Exception as error:
            if isinstance(error, NotImplementedError) and "HigherOrderOperator" in str(error):
                raise InputError(
                    "find_nonfinite cannot see inside flex_attention or torch.cond; "
                    "use ordinary operations in their place for this one step"
                ) from error
            # BCELoss and torch.distributions raise on a NaN, without saying where it came from.
            if tracer.latest:
                clue = describe(tracer.latest, locator.models, loss_is_finite=False)
                error.add_note(f"find_nonfinite saw this before the error:\n{clue}")
            raise
        _require_one_number(loss)
        in_loss = tracer.first_cause([loss])
        cause = in_loss or tracer.first_cause(_gradients(loss, tracer))
    return describe(cause, locator.models, loss_is_finite=not in_loss) if cause else None


def _uncompiled() -> AbstractContextManager:
    """Compiled code hides its operations. Importing the compiler just to say so takes seconds."""
    in_use = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if in_use else nullcontext()


def _require_one_number(loss: object) -> None:
    if loss is None:
        raise InputError("step returned None; end it with `return loss`")
    if not isinstance(loss, Tensor):
        raise InputError(
            f"step returned a {type(loss).__name__}; return the loss tensor alone, without .item()"
        )
    if loss.numel() != 1:
        raise InputError(
            f"step returned a tensor of shape {tuple(loss.shape)}; "
            "reduce the loss to one number, for example with .mean()"
        )
    if not loss.is_floating_point() or loss.is_meta:
        found = "meta" if loss.is_meta else loss.dtype
        raise InputError(f"step returned a {found} tensor; return a real floating-point loss")


def _gradients(loss: Tensor, tracer: Tracer) -> list[Tensor]:
    """This loss's own gradients. `autograd.grad` would refuse a reentrant checkpoint."""
    if not loss.requires_grad:
        raise InputError(
            "the loss is finite but does not require grad, so no gradient can be checked; "
            "compute it from trainable tensors, without no_grad, detach or torch.tensor(loss)"
        )
    earlier = {leaf: leaf.grad for leaf in tracer.leaves | _leaves_of(loss)}
    try:
        for leaf in earlier:
            leaf.grad = None
        with tracer:
            loss.backward(retain_graph=True)
        return [leaf.grad for leaf in earlier if leaf.grad is not None]
    except RuntimeError as error:
        if "backward through the graph a second time" not in str(error):
            raise
        raise InputError(
            "the loss has already been through a backward pass; "
            "compute all of it inside step, and call neither backward nor the optimizer there"
        ) from error
    finally:
        for leaf, gradient in earlier.items():
            leaf.grad = gradient


def _leaves_of(loss: Tensor) -> set[Tensor]:
    waiting: list[Any] = [torch.autograd.graph.get_gradient_edge(loss).node]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions if parent is not None]
    return {node.variable for node in seen if node.name() == "torch::autograd::AccumulateGrad"}
