"""Question 1: early stopping, on scripted runs whose weights show the epoch they come from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import nn

from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

NAN, INF = math.nan, math.inf
# A case gives its losses as ranks, and a loss is offset + unit * rank. These special runs have
# a (unit, offset) of their own.
SPECIAL_SCALES = {"large": (1e9, 1e9), "negative": (1, -50), "close": (1e-7, 1)}


@dataclass(frozen=True)
class Expected:
    about: str  # What is special in the run, which helps the judge to name a mistake.
    best: int  # 0 if no epoch was finite.
    epochs: int


def cases(seed: int) -> list[Case]:
    rng = np.random.default_rng([seed, 1])

    def case(
        aspect: str, ranks: list[float], patience: int, about: str = "", after: Case | None = None
    ) -> Case:
        # A lead-in of random length moves the best epoch, so no fixed number is right.
        lead_length = 0 if about in ("first", "hopeless") else int(rng.integers(1, 4))
        lead = range(10 + lead_length, 10, -1)
        usual_scale = (int(rng.integers(5, 20)) / 100, 0.1)
        unit, offset = SPECIAL_SCALES.get(about, usual_scale)
        losses = [round(offset + unit * rank, 9) for rank in [*lead, *ranks]]
        # Each epoch fills the model with its own mark. The first is the untrained model's.
        marks = rng.choice(10_000, len(losses) + 1, replace=False).tolist()
        shown = (
            f"validation losses: {', '.join(f'{loss:.9g}' for loss in losses)}\n"
            f"max_epochs={len(losses)}, patience={patience}"
        )
        inputs = {"losses": losses, "marks": marks, "patience": patience}
        expected = Expected(about, *_best_and_last_epoch(losses, patience))
        return Case(aspect, inputs, shown, secret=expected, after=after)

    dip: list[float] = [3, 1, 4, 5, 6, 7, 8]
    weights, patience = case("best weights", dip, 2), case("patience", dip, 2)
    return [
        weights,
        case("best weights", [3, 1, 5, 4], 9),  # Ends at max_epochs, not by patience.
        case("best weights", [1, 2, 3, 4], 2, "first"),
        case("best weights", [3, 2, 1], 2),
        case("best weights", [3, 1, 1, 4, 5, 6], 3, "tie"),
        case("best weights", dip, 2, "large"),
        case("best weights", dip, 2, "negative"),
        case("buffers", dip, 2),
        patience,
        case("patience", dip, 1),
        case("patience", [4, 5, 6, 3, 5, 6, 2, 5, 6, 7, 1, 8], 3),
        case("patience", [1, 8, 7, 6, 5, 4, 3], 3, "recovers"),
        case("patience", [3, 2, 1], 2),
        case("patience", [2, 2, 2, 2, 2, 2], 2, "tie"),
        case("patience", [5, 4, 3, 2, 6, 7, 8, 9], 2, "close"),
        case("best epoch", dip, 2),
        case("best epoch", [1, 2, 3, 4], 2, "first"),
        case("best epoch", [3, 2, 1], 2),
        case("NaN and Inf", dip, 2),  # So that an answer which only raises earns nothing.
        case("NaN and Inf", [2, NAN, NAN], 5, after=weights),
        case("NaN and Inf", [NAN, INF, NAN], 5, "hopeless"),
        case("NaN and Inf", [NAN, INF, 2, NAN, 3], 5, "first", after=weights),
        case("NaN and Inf", [3, NAN, 1, INF, NAN, NAN, 0, 5], 2, "waits", after=patience),
        case("NaN and Inf", [INF, INF, INF], 2, "hopeless"),
    ]


def _best_and_last_epoch(losses: list[float], patience: int) -> tuple[int, int]:
    """What a right answer returns, and how many epochs it runs."""
    so_far = np.array([INF, *losses])  # Epoch 0 wins only while nothing is finite.
    for epochs in range(1, len(so_far)):
        best = int(np.nanargmin(so_far[: epochs + 1]))
        if epochs - best == patience:
            break
    return best, epochs


class _PastTheEnd(BaseException):
    """Ends a loop that would go on for ever, also one that catches `Exception`."""


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    losses, marks = inputs["losses"], inputs["marks"]
    loss_of = dict(zip(marks[1:], losses, strict=True))
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 1))
    seen: Plain = {"epochs": 0, "returned": None, "raised": False}

    def fill_with_mark() -> None:
        for tensor in model.state_dict().values():
            tensor.fill_(marks[seen["epochs"]])  # In place, as an optimizer does it.

    def train_epoch() -> None:
        seen["epochs"] += 1
        if seen["epochs"] > len(losses):
            raise _PastTheEnd
        fill_with_mark()

    def validation_loss() -> float:
        return loss_of.get(next(model.parameters()).max().item(), INF)

    fill_with_mark()
    try:
        result = answer(model, train_epoch, validation_loss, len(losses), inputs["patience"])
        seen["returned"] = int(result) if isinstance(result, Integral) else repr(result)[:80]
    except _PastTheEnd:
        pass
    except Exception as error:
        if isinstance(error, NotImplementedError) or any(map(math.isfinite, losses)):
            raise
        seen["raised"] = "RuntimeError" if isinstance(error, RuntimeError) else repr(error)[:200]
    for name, tensors in [("parameters", model.parameters()), ("buffers", model.buffers())]:
        seen[name] = torch.cat([each.flatten().double() for each in tensors]).unique().tolist()
    return seen


def judge(case: Case, seen: Plain) -> Verdict:
    expected: Expected = case.secret
    if seen["epochs"] == 0:
        return NamedMistake("never_trained")
    if seen["epochs"] > len(case.inputs["losses"]):
        return NamedMistake("past_max_epochs")
    if expected.about == "hopeless":
        if seen["raised"] == "RuntimeError":
            return None
        yours = str(seen["raised"] or f"returns {seen['returned']}")
        return NamedMistake("no_error", yours, "RuntimeError")
    if case.aspect == "best epoch":
        if seen["returned"] == expected.best:
            return None
        return NamedMistake("wrong_epoch", str(seen["returned"]), str(expected.best))
    if case.aspect == "patience" or expected.about == "waits":
        return _judge_length(case, seen["epochs"])
    return _judge_model(case, seen)


def _judge_length(case: Case, epochs: int) -> NamedMistake | None:
    expected: Expected = case.secret
    if epochs == expected.epochs:
        return None
    if expected.about == "waits":
        mistake = NamedMistake("nan_patience")
    elif epochs < expected.epochs:
        mistake = NamedMistake("stops_early")
    elif expected.about == "tie":
        mistake = NamedMistake("tie_counts")
    elif expected.about != "recovers" and epochs == len(case.inputs["losses"]):
        mistake = NamedMistake("never_stops")
    else:
        mistake = NamedMistake("stops_late")
    return mistake.showing(f"{epochs} epochs", f"{expected.epochs} epochs")


def _judge_model(case: Case, seen: Plain) -> NamedMistake | None:
    expected: Expected = case.secret
    losses, marks = case.inputs["losses"], case.inputs["marks"]
    epoch_of = {(mark,): epoch for epoch, mark in enumerate(marks)}
    kept = epoch_of.get(tuple(seen["parameters"]))
    if kept == expected.best:
        stale = case.aspect == "buffers" and seen["buffers"] != seen["parameters"]
        return NamedMistake("buffers_left") if stale else None
    if kept and losses[kept - 1] == losses[expected.best - 1]:
        mistake = NamedMistake("tie_counts")
    elif kept and not math.isfinite(losses[kept - 1]):
        mistake = NamedMistake("nan_counts")
    elif seen["epochs"] < expected.best:
        mistake = NamedMistake("stops_early")
    elif kept == seen["epochs"]:
        mistake = NamedMistake("last_weights")
    else:
        mistake = NamedMistake("wrong_weights")
    yours = "weights of no single epoch" if kept is None else f"weights of epoch {kept}"
    return mistake.showing(yours, f"weights of epoch {expected.best}")


QUESTION = Question(
    id="early_stopping",
    points={
        "best weights": 3.0,
        "buffers": 1.0,
        "patience": 3.0,
        "best epoch": 1.0,
        "NaN and Inf": 2.0,
    },
    cases=cases,
    observe=observe,
    judge=judge,
)
