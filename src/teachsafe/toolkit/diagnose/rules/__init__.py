"""Applies the rules for shapes, in the order of docs/diagnose.md."""

import numpy as np

from teachsafe.toolkit.diagnose.curves import Curve, Log
from teachsafe.toolkit.diagnose.rules.climbs import Climbs
from teachsafe.toolkit.diagnose.rules.evidence import FEWEST_VALUES, Reading, number
from teachsafe.toolkit.diagnose.rules.progress import Progress


def read_shape(log: Log) -> Reading:
    broken = _nonfinite(log)
    train, validation = log.train.finite(), log.validation.finite()
    climb = Climbs(train, validation, log.unit).read() if len(train) > 1 else None
    if broken and climb:
        pattern = "grew, then NaN" if broken.pattern == "sudden NaN" else broken.pattern
        return Reading(pattern, broken.evidence + climb.evidence)
    if broken or len(train) < FEWEST_VALUES:
        return broken or climb or _too_short(train)
    progress = Progress(train, validation, log.unit)
    reading = climb or progress.read()
    return Reading(reading.pattern, reading.evidence + progress.remarks() + _skipped_steps(log))


def _too_short(train: Curve) -> Reading:
    needed = f"a shape needs at least {FEWEST_VALUES}"
    return Reading("too short", [f"Training losses in the log: {len(train)}; {needed}."])


def _nonfinite(log: Log) -> Reading | None:
    found = []
    for curve in log.watched:
        bad = np.flatnonzero(~np.isfinite(curve.values))
        if len(bad):
            found.append((curve, bad[0], len(bad)))
    found.sort(key=lambda each: each[0].steps[each[1]])
    evidence = [
        f"{curve.name} is {number(curve.values[at])} at {log.unit} {curve.steps[at]:.12g}"
        + (f", after {number(curve.values[at - 1])}" if at else ", its first value")
        + f". Not finite: {count} of {len(curve)} values."
        for curve, at, count in found[:4]
    ]
    for norm in log.gradient_norms:
        zero_steps = log.train.steps[log.train.values == 0]
        both = np.flatnonzero(~np.isfinite(norm.values) & np.isin(norm.steps, zero_steps))
        if len(both):
            where = f"{log.unit} {norm.steps[both[0]]:.12g}"
            text = f"{norm.name} is {number(norm.values[both[0]])} at {where}, beside a loss of 0."
            return Reading("hidden NaN", [text, *evidence])
    if not found:
        return None
    finite = np.isfinite(log.train.values)
    if finite.all():
        return Reading("NaN beside training", evidence)
    if not finite[0]:
        return Reading("NaN from the start", evidence)
    returns = finite[finite.argmin() :].any()
    return Reading("NaN comes and goes" if returns else "sudden NaN", evidence)


def _skipped_steps(log: Log) -> list[str]:
    return [
        f"{norm.name} is not finite in {len(norm) - len(norm.finite())} of {len(norm)} rows. "
        "Under mixed precision a few such steps are normal, and are skipped."
        for norm in log.gradient_norms
        if len(norm.finite()) < len(norm)
    ]
