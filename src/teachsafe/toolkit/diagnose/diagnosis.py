"""What the shape of a loss curve suggests."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from teachsafe.core.errors import InputError
from teachsafe.core.off_limits import refuse_if_off_limits
from teachsafe.toolkit.diagnose.advice import PATTERNS
from teachsafe.toolkit.diagnose.curves import Curve, Log
from teachsafe.toolkit.diagnose.rules import read_shape


@dataclass(frozen=True, repr=False)
class Diagnosis:
    shape: str  # healthy, nonfinite, unstable, flat, overfitting or unclear.
    summary: str
    evidence: list[str]
    causes: list[str]
    experiment: str
    chapter: int
    reading: str  # The section of that chapter, with its address if that is known.

    def __repr__(self) -> str:
        return as_text(paragraphs(self))


def diagnose(train: Iterable[Any], validation: Iterable[Any] | None = None) -> Diagnosis:
    """Names the shape of a run's losses, with the evidence, likely causes and what to try next.

    Each argument holds one loss per step or epoch: a list, an array or a tensor. None stands
    for "not logged". If the lengths differ, the shorter is spread evenly over the run.
    """
    refuse_if_off_limits("diagnose")
    losses = _losses("train", train)
    others = [] if validation is None else _losses("validation", validation)
    span = max(len(losses), len(others))
    training, held_out = _curve("train", losses, span), _curve("validation", others, span)
    if not len(training):
        raise InputError("train holds no losses; pass one for each step or epoch.")
    return diagnose_log(Log(training, held_out, [training, held_out]))


def diagnose_log(log: Log) -> Diagnosis:
    reading = read_shape(log)
    shape, summary, causes, experiment, section = PATTERNS[reading.pattern]
    evidence = reading.evidence + log.notes
    return Diagnosis(
        shape, summary, evidence, list(causes), experiment, section.chapter, str(section)
    )


def paragraphs(diagnosis: Diagnosis, log: Log | None = None) -> dict[str, list[str]]:
    """The report, as lines that may each have a list under them."""
    parts = {f"{diagnosis.shape}: {diagnosis.summary}": [], "Evidence": diagnosis.evidence}
    if diagnosis.causes:
        parts["Likely causes"] = diagnosis.causes
    parts |= {"Next experiment": [diagnosis.experiment], f"Read {diagnosis.reading}.": []}
    if log:
        parts["Columns used"] = [
            f"{role}: {curve.name} ({len(curve)} values)"
            for role, curve in [("train", log.train), ("validation", log.validation)]
            if len(curve)
        ] + [f"step: {log.columns['step'] or 'the order of the rows'}"]
    return parts


def as_text(parts: dict[str, list[str]]) -> str:
    return "\n\n".join(
        "\n".join([_wrap(line), *(_wrap(item, "- ") for item in items)])
        for line, items in parts.items()
    )


def _wrap(text: str, bullet: str = "") -> str:
    # A column's name may hold anything, and a terminal obeys control characters.
    text = "".join(char if char.isprintable() else " " for char in text)
    return textwrap.fill(
        text,
        78,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _losses(name: str, losses: Any) -> list[float | None]:
    if isinstance(losses, str | bytes | Mapping | set) or not isinstance(losses, Iterable):
        raise InputError(
            f"{name} must be a sequence of losses, not a {type(losses).__name__}; "
            "for a file, run `teachsafe diagnose FILE`."
        )
    try:
        # item() also takes a tensor that requires a gradient or lies on a GPU.
        items = [loss.item() if hasattr(loss, "item") else loss for loss in losses]
        return [None if loss is None else float(loss) for loss in items]
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise InputError(
            f"{name} must hold one number per step ({error}); pass only losses."
        ) from None


def _curve(name: str, losses: list[float | None], span: int) -> Curve:
    """Spreads `losses` evenly over `span` steps."""
    logged = [at for at, loss in enumerate(losses) if loss is not None]
    steps = np.ceil((np.array(logged) + 1) * span / max(len(losses), 1)) - 1
    return Curve(name, steps, np.array([losses[at] for at in logged], float))
