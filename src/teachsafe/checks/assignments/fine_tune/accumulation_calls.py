"""Runs a learner's accumulated step, and notes what the model and the optimizer saw of it."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, nn

from teachsafe.checks.assignments.fine_tune import language_models
from teachsafe.checks.assignments.fine_tune.generators import seeded
from teachsafe.checks.model import Plain

LEARNING_RATE = 0.5  # So large that a loss from after the update cannot pass for the one before.
STALE_GRADIENT = 0.5


def build_model(inputs: dict[str, Any]) -> nn.Module:
    model = language_models.build(inputs["mixer"], inputs["seed"])
    model.embedding.requires_grad_(not inputs["frozen"])
    return model


def flat_gradient(model: nn.Module) -> Tensor:
    """The gradients of all parameters in one vector, with zeros where there is none."""
    parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters()]
    return torch.cat([part.detach().flatten() for part in parts])


@dataclass(eq=False)
class _Saved:
    """A tensor that a graph keeps for its backward pass. It lives as long as the activations."""

    tensor: Tensor


class _Metered(nn.Module):
    """Notes the largest batch, and whether an earlier graph was still held at a forward pass."""

    def __init__(self, model: nn.Module, seen: Plain) -> None:
        super().__init__()
        self.model, self.seen = model, seen
        self.held: WeakSet[_Saved] = WeakSet()

    def forward(self, tokens: Tensor) -> Tensor:
        self.seen["most_examples"] = max(self.seen["most_examples"], len(tokens))
        self.seen["graph_held"] |= bool(self.held)
        logits = self.model(tokens)
        with torch.autograd.graph.saved_tensors_hooks(self._hold, lambda saved: saved.tensor):
            return logits * torch.ones(())  # The product saves its second factor.

    def _hold(self, tensor: Tensor) -> _Saved:
        saved = _Saved(tensor)
        self.held.add(saved)
        return saved


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    seen: Plain = {"updates": 0, "most_examples": 0, "graph_held": False}
    model = _Metered(build_model(inputs), seen)
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.5)
    if inputs["stale"]:
        for parameter in model.parameters():
            parameter.grad = torch.full_like(parameter, STALE_GRADIENT)

    def note_update(*_: Any) -> None:
        seen["updates"] += 1
        if seen["updates"] == 1:
            seen["gradient"] = flat_gradient(model).tolist()
            seen["learning_rate"] = float(optimizer.param_groups[0]["lr"])

    optimizer.register_step_pre_hook(note_update)
    micro_batches = [tuple(map(torch.tensor, pair)) for pair in inputs["micro_batches"]]
    with seeded(inputs["seed"]):
        loss = answer(model, optimizer, scheduler, micro_batches, inputs["max_norm"])
    seen["scheduler_steps"] = scheduler.last_epoch
    seen["loss_has_graph"] = isinstance(loss, Tensor) and loss.requires_grad
    if isinstance(loss, Tensor) and loss.numel() == 1:
        loss = loss.item()
    seen["loss"] = float(loss) if isinstance(loss, Real) else repr(loss)[:80]
    return seen
