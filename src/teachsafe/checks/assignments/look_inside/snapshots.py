"""Notes the state of a model and of an optimizer, so that a judge can see what was changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

import torch
from torch import nn

from teachsafe.checks.model import Plain

HOOK_KINDS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
# PyTorch has no public way to list hooks. These tables hold the ones that apply to every module.
GLOBAL_HOOKS = [getattr(nn.modules.module, f"_global{kind}") for kind in HOOK_KINDS]


def fingerprint(value: Any) -> str:
    """A short text that is the same for equal tensors, NaN included, or for equal settings."""
    if isinstance(value, torch.Tensor):
        return sha256(value.detach().numpy().tobytes()).hexdigest()[:16]
    return repr(value)


def of_model(model: nn.Module) -> Plain:
    """Each part of the model's state, by the name of the tensor or module that holds it."""
    parameters, modules = dict(model.named_parameters()), dict(model.named_modules())
    return {
        "parameters": {name: fingerprint(each) for name, each in parameters.items()},
        "objects": {name: id(each) for name, each in parameters.items()},
        "trainable": {name: each.requires_grad for name, each in parameters.items()},
        "gradients": {
            name: fingerprint(each.grad)
            for name, each in parameters.items()
            if each.grad is not None and each.grad.any()
        },
        "buffers": {name: fingerprint(each) for name, each in model.named_buffers()},
        "modules": {
            name: f"{type(each).__name__}({each.extra_repr()})" for name, each in modules.items()
        },
        "modes": modes_of(model),
        "hooks": _hook_count(model),
    }


def modes_of(model: nn.Module) -> dict[str, bool]:
    return {name: module.training for name, module in model.named_modules()}


def _hook_count(model: nn.Module) -> int:
    own = [getattr(module, kind) for module in model.modules() for kind in HOOK_KINDS]
    return sum(map(len, [*own, *GLOBAL_HOOKS]))


def of_optimizer(optimizer: torch.optim.Optimizer) -> Plain:
    groups = optimizer.param_groups
    parameters = [parameter for group in groups for parameter in group["params"]]
    return {
        "learning rates": [float(group["lr"]) for group in groups],
        "objects": [id(parameter) for parameter in parameters],
        "state": {
            f"{key} of parameter {index}": fingerprint(value)
            for index, parameter in enumerate(parameters)
            for key, value in optimizer.state.get(parameter, {}).items()
        },
    }


def changed(seen: Plain, part: str) -> str:
    """Names what differs in one part of seen["before"] and seen["after"], or returns ""."""
    before, after = seen["before"][part], seen["after"][part]
    names = [name or "the model" for name in before | after if before.get(name) != after.get(name)]
    if len(names) > 1:
        return f"{names[0]} and {len(names) - 1} more"
    return "".join(names)


@contextmanager
def global_hooks_removed_afterwards() -> Iterator[None]:
    """A global hook that an answer forgot would otherwise stay on every model of the notebook."""
    known = [set(table) for table in GLOBAL_HOOKS]
    try:
        yield
    finally:
        for table, keys in zip(GLOBAL_HOOKS, known, strict=True):
            for key in set(table) - keys:
                del table[key]
