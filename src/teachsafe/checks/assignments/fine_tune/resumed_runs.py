"""Trains a tiny run, saves and resumes it with a learner's Checkpointer, and notes its states."""

import copy
import hashlib
import io
import random
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn, optim
from torch.optim import lr_scheduler

from teachsafe.checks.assignments.fine_tune.generators import seeded
from teachsafe.checks.assignments.fine_tune.language_models import WIDTH, Recurrent
from teachsafe.checks.model import Plain
from teachsafe.core.randomness import generators_kept

# Odd, so that at the save Python and NumPy each hold the second of a pair of normal numbers.
STEPS_BEFORE = 3
STEPS_AFTER = 2
BATCH_SHAPE = (4, 3, WIDTH)


class Run(NamedTuple):
    model: nn.Module
    optimizer: optim.Optimizer
    scheduler: lr_scheduler.LRScheduler


def _mlp() -> Run:
    model = nn.Sequential(nn.Linear(WIDTH, 128), nn.Tanh(), nn.Dropout(), nn.Linear(128, 1))
    optimizer = optim.AdamW(model.parameters(), lr=0.01)
    return Run(model, optimizer, lr_scheduler.LambdaLR(optimizer, lambda step: (step + 1) / 10))


def _cnn() -> Run:
    frozen = nn.Conv1d(BATCH_SHAPE[1], 4, kernel_size=3).requires_grad_(False)
    model = nn.Sequential(frozen, nn.BatchNorm1d(4), nn.Dropout(), nn.Conv1d(4, 1, kernel_size=3))
    optimizer = optim.SGD(model[1:].parameters(), lr=0.05, momentum=0.9)
    return Run(model, optimizer, lr_scheduler.CosineAnnealingLR(optimizer, T_max=10))


def _rnn() -> Run:
    model = nn.Sequential(Recurrent(), nn.Linear(WIDTH, 1))
    optimizer = optim.RMSprop(model[0].parameters(), lr=0.001)
    optimizer.add_param_group({"params": model[1].parameters(), "lr": 0.01})
    # On a metric that never improves, it lowers the learning rate just after the save.
    scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, patience=STEPS_BEFORE - 1)
    return Run(model, optimizer, scheduler)


DESIGNS: dict[str, Callable[[], Run]] = {
    "an MLP with dropout, AdamW and LambdaLR": _mlp,
    "a partly frozen CNN with BatchNorm, SGD with momentum and CosineAnnealingLR": _cnn,
    "an RNN, RMSprop with two parameter groups and ReduceLROnPlateau": _rnn,
}


def _train(run: Run, steps: int) -> list[float]:
    """Takes steps that draw from all three generators, and returns the learning rate after each."""
    learning_rates = []
    for _ in range(steps):
        batch = torch.randn(BATCH_SHAPE) + random.gauss(0, 1)
        loss = (run.model.train()(batch) - np.random.normal()).square().mean()
        run.optimizer.zero_grad()
        loss.backward()
        run.optimizer.step()
        if isinstance(run.scheduler, lr_scheduler.ReduceLROnPlateau):
            run.scheduler.step(1.0)
        else:
            run.scheduler.step()
        learning_rates.append(float(run.optimizer.param_groups[0]["lr"]))
    return learning_rates


def _digest(value: Any) -> str:
    """A short text that is equal for two nests of tensors and numbers if all their bits are."""
    if isinstance(value, Tensor):
        content = value.detach().double().numpy().tobytes()
    elif isinstance(value, Mapping):
        content = repr(sorted((str(key), _digest(each)) for key, each in value.items())).encode()
    elif isinstance(value, list | tuple):
        content = "".join(map(_digest, value)).encode()
    else:
        content = repr(value).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def _state_of(run: Run) -> dict[str, str]:
    """A digest of each part of the run. A generator is known by the numbers that it draws next."""
    optimizer = run.optimizer.state_dict()
    with generators_kept():
        parts = {
            "parameters": list(run.model.parameters()),
            "buffers": list(run.model.buffers()),
            "averages": optimizer["state"],
            "settings": optimizer["param_groups"],
            "PyTorch": torch.rand(2),
            "Python": [random.gauss(0, 1), random.random()],
            "NumPy": [np.random.normal(), np.random.random()],
        }
    return {name: _digest(part) for name, part in parts.items()}


def _continuation(run: Run) -> Plain:
    """Trains on, and returns the learning rates and a digest of the final model."""
    return {"learning_rates": _train(run, STEPS_AFTER), "end": _digest(run.model.state_dict())}


def observe(checkpointer_class: Any, inputs: dict[str, Any]) -> Plain:
    """Saves a run, lets it go on as the reference, and resumes from a copy of the checkpoint.

    With inputs["route"], it resumes once more, from a checkpoint that took that route.
    """
    build, route = DESIGNS[inputs["design"]], inputs["route"]
    with seeded(inputs["seed"]):
        run = build()
        checkpointer = checkpointer_class(*run)
        _train(run, STEPS_BEFORE)
        before_save = _state_of(run)
        checkpoint = checkpointer.save(inputs["position"])
        early_copy = copy.deepcopy(checkpoint)
        right_optimizer = copy.deepcopy(run.optimizer.state_dict())
        reference = _state_of(run) | _continuation(run)
        if route == "kept":
            checkpointer.save(inputs["position"] + 1)  # Must not write over the first checkpoint.

    def resume(checkpoint: Any) -> Plain:
        with seeded(inputs["seed"] + 1):
            run = build()
            fresh = _digest(run.model.state_dict())
            position = checkpointer_class(*run).resume(checkpoint)
            noted: Plain = _state_of(run) | {"position": _as_plain(position)}
            noted["loaded"] = _digest(run.model.state_dict()) != fresh
            if inputs["repair_optimizer"]:
                run.optimizer.load_state_dict(right_optimizer)
            return noted | _continuation(run)

    seen: Plain = {"before_save": before_save, "reference": reference}
    if route == "file":
        seen |= _through_a_file(early_copy, resume)
        seen["weight_bytes"] = sum(each.nbytes for each in run.model.parameters())
    seen["resumed"] = resume(early_copy)
    if route == "kept":
        seen["again"] = resume(checkpoint)
    if route == "reused":
        seen["again"] = resume(early_copy)
    return seen


def _through_a_file(checkpoint: Any, resume: Callable[[Any], Plain]) -> Plain:
    file = io.BytesIO()
    try:
        torch.save(checkpoint, file)
        loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    except Exception as error:
        # PyTorch's message is a page long, and one of its sentences names the culprit.
        culprit = str(error).rpartition("WeightsUnpickler error:")[2].strip().split(". ")[0]
        return {"refused": culprit[:200]}
    return {"again": resume(loaded), "file_bytes": len(file.getvalue())}


def _as_plain(position: Any) -> int | str:
    if isinstance(position, Tensor) and position.numel() == 1:
        position = position.item()
    return int(position) if isinstance(position, Integral) else repr(position)[:80]
