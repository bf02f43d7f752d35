"""Builds small checkpoints, each marked with a tag, and recognizes them after a trip to disk."""

import random
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

NAN, INF = float("nan"), float("inf")
# Where `checkpoint` can be poisoned.
PLACES = {
    "weights": "model.0.weight",
    "a buffer": "model.1.running_var",
    "the optimizer": "optimizer.state.1.exp_avg_sq",
    "the EMA": "ema.0.weight",
}


def new_tag(rng: random.Random) -> int:
    """A number that marks one checkpoint, small enough for float32 to hold exactly."""
    return rng.randrange(1, 2**24)


def checkpoint(tag: int, place: str | None = None, value: float = NAN) -> dict[str, Any]:
    """A realistic checkpoint whose tensors are filled with `tag`, with `value` at `place`."""

    def tensor(path: str, *shape: int) -> Tensor:
        values = torch.full(shape, float(tag))
        if place and PLACES[place] == path:
            values.view(-1)[-1] = value
        return values

    moments = {
        at: {name: tensor(f"optimizer.state.{at}.{name}", 3) for name in ("exp_avg", "exp_avg_sq")}
        for at in range(2)
    }
    model = OrderedDict((key, tensor(f"model.{key}", 3)) for key in ("0.weight", "1.running_var"))
    return {
        "model": model,
        "optimizer": {"state": moments, "param_groups": [{"lr": 0.01, "params": [0, 1]}]},
        "ema": {"0.weight": tensor("ema.0.weight", 3)},
        "epoch": 3,
    }


def tag_of(state: Any) -> int | str:
    """The tag of a whole, clean checkpoint, or else what is wrong with it."""
    try:
        tag = int(state["model"]["0.weight"][0])
        if _same(state, checkpoint(tag)):
            return tag
        poisoned = (checkpoint(tag, place, value) for place in PLACES for value in (NAN, INF))
        return "poisoned" if any(_same(state, each) for each in poisoned) else "changed"
    except Exception:
        return "changed"


def tag_in(path: Path) -> int | str:
    """The tag of the checkpoint in this file, or else what is wrong with the file."""
    if not path.exists():
        return "missing"
    try:
        return tag_of(torch.load(path, weights_only=True))
    except Exception:
        return "unreadable"


def _same(yours: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return all(_same(yours[key], value) for key, value in expected.items())
    if isinstance(expected, Tensor):
        return bool(torch.isclose(yours, expected, rtol=0, atol=0, equal_nan=True).all())
    return bool(yours == expected)


def describe_error(error: BaseException) -> str:
    """Writes "ValueError: ...". A subclass of a type that the text asks for counts as that type."""
    asked = [kind for kind in (ValueError, OSError, RuntimeError) if isinstance(error, kind)]
    return f"{(asked[0] if asked else type(error)).__name__}: {error}"[:20_000]
