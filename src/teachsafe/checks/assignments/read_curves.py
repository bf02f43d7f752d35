"""Chapters 1 and 2: find the first bad step, and name a break from its curve alone."""

import math
import operator
import random
from collections.abc import Callable
from typing import Any

from teachsafe.checks.model import Case, Mistake, Plain, Question
from teachsafe.core.links import Section
from teachsafe.lab.demos import loss_curves
from teachsafe.lab.plots import number

Losses = tuple[float, ...]

BAD_STEP, FOUR_WAYS = Section(2, "Find the first bad step"), Section(1, "Break it four ways")
HEALTHY, HIGH, LOW, LINEAR, COLUMN = loss_curves.BREAKS
OVERFLOWING_RATE = 1e6  # At rate 100 only about one run in eight overflows.


def _near_chance(loss: float) -> bool:
    return abs(loss - math.log(2)) < 0.03


def _finite(losses: Losses) -> bool:
    return all(map(math.isfinite, losses))


def _only_falls(losses: Losses) -> bool:
    return _near_chance(losses[0]) and max(losses) == losses[0]


# A run is used only if it looks as chapter 1 says, so that any fair reading of it passes.
TYPICAL: dict[str, Callable[[Losses], bool]] = {
    HEALTHY: lambda run: _only_falls(run) and run[-1] < 0.004,
    HIGH: lambda run: _near_chance(run[0]) and _finite(run) and max(run) > 1e6 and run[-1] > 7,
    LOW: lambda run: _near_chance(run[0]) and len(set(run)) == 1,
    LINEAR: lambda run: _only_falls(run) and round(run[-1], 2) == 0.14,
    COLUMN: lambda run: (
        run[0] > 7 and _finite(run) and max(run) > 5e3 and round(run[-1], 3) == 0.693
    ),
}


def _draw(rng: random.Random, typical: Callable[[Losses], bool], **settings: Any) -> Losses:
    for _ in range(100):
        losses = loss_curves.run(seed=rng.randrange(2**31), **settings)
        if typical(losses):
            return losses
    raise RuntimeError(f"100 runs with {settings} all differ from chapter 1; please report this")


def _typical_run(rng: random.Random, cause: str) -> Losses:
    return _draw(rng, TYPICAL[cause], **loss_curves.BREAKS[cause])


def _overflowing_run(rng: random.Random) -> Losses:
    def typical(run: Losses) -> bool:
        return _near_chance(run[0]) and run[1] > 7 and math.isnan(run[-1])

    return _draw(rng, typical, rate=OVERFLOWING_RATE)


def _case(aspect: str, losses: Losses, expected: Any) -> Case:
    listed = f"losses = [{', '.join(map(number, losses))}]"
    shown = (
        listed
        if len(losses) < 20
        else f"A run of {len(losses)} steps. {loss_curves.summary(losses)}"
    )
    return Case(aspect, {"losses": losses}, shown, secret=expected)


def observe(answer: Any, inputs: dict[str, Any]) -> Plain:
    # New float objects, so that `math.nan in losses` fails here as it does on a real run.
    result = answer([float(repr(loss)) for loss in inputs["losses"]])
    if result is None or isinstance(result, bool):
        return result
    if isinstance(result, str):
        return result[:80]
    try:
        return operator.index(result)  # NumPy's and PyTorch's integers too.
    except TypeError:
        return {"other": repr(result)[:80]}


def _written(observed: Plain) -> str:
    return str(observed["other"] if isinstance(observed, dict) else repr(observed))[:100]


def _bad_steps(losses: Losses) -> list[int]:
    return [step for step, loss in enumerate(losses) if not math.isfinite(loss)]


def step_cases(seed: int) -> list[Case]:
    rng = random.Random(f"first_bad_step {seed}")
    nan, inf = math.nan, math.inf

    def some() -> Losses:
        return tuple(round(rng.uniform(0.1, 0.9), 2) for _ in range(rng.randint(2, 5)))

    # Each aspect has lists with different answers, so a constant earns nothing.
    lists = {
        "NaN": [(*some(), nan, nan, nan), some(), (*some(), nan, *some(), nan), (*some(), nan)],
        "Inf": [(*some(), inf, *some()), (*some(), inf, nan), (*some(), -inf), (*some(), nan, inf)],
        "edges": [(), (nan,), (nan, *some()), (*some(), 0.0, -0.3), (*some(), 3e38, *some(), nan)],
        "real runs": [_typical_run(rng, HIGH), _overflowing_run(rng)],
    }
    return [
        _case(aspect, losses, next(iter(_bad_steps(losses)), None))
        for aspect in lists
        for losses in lists[aspect]
    ]


STEP_MISTAKES = {
    "not_a_step": "Return a position in the list as an int, or `None`.",
    "no_none": "Every loss here is finite, so return `None`. A number would be taken for a step.",
    "false_alarm": "The loss at your step is finite. Huge, zero and negative losses all are.",
    "misses_inf": "Inf and -Inf are not NaN, but they are not finite either. An overflow often "
    "shows as Inf a step before the first NaN.",
    "misses_step_0": "The very first loss can be bad. Look at it too, and mind that Python takes "
    "0 for false.",
    "misses_nan": "You missed a NaN. It is not equal to anything, not even to itself, so `==` "
    "and `in` do not find it.",
    "off_by_one": "Your step is off by one. Count from 0, and give the first bad step, not the "
    "last good one.",
    "not_the_first": "That step is bad, but so is an earlier one. The first is nearest the cause.",
}


def _step_mistake(losses: Losses, expected: int | None, step: Plain) -> str:
    if step is not None and type(step) is not int:
        return "not_a_step"
    if expected is None:
        return "false_alarm" if step in range(len(losses)) else "no_none"
    if step is None or step > expected:
        if math.isinf(losses[expected]):
            return "misses_inf"
        if expected == 0:
            return "misses_step_0"
    if step is None or step < 0:
        return "misses_nan"
    if abs(step - expected) == 1:
        return "off_by_one"
    return "not_the_first" if step in _bad_steps(losses) else "false_alarm"


def judge_step(case: Case, step: Plain) -> Mistake | None:
    if type(step) is type(case.secret) and step == case.secret:
        return None
    kind = _step_mistake(case.inputs["losses"], case.secret, step)
    return Mistake(kind, STEP_MISTAKES[kind], yours=_written(step), expected=repr(case.secret))


def break_cases(seed: int) -> list[Case]:
    rng = random.Random(f"name_break {seed}")
    # Each aspect is a pair of look-alikes, so a constant earns nothing.
    causes = {
        "curves that fall": [HEALTHY, HEALTHY, LINEAR, LINEAR],
        "curves that end at chance": [LOW, LOW, COLUMN],
        "curves that spike": [HIGH, HIGH, HIGH, COLUMN, COLUMN, COLUMN],
        "a curve that overflows": [COLUMN],
    }
    cases = [
        _case(aspect, _typical_run(rng, cause), cause)
        for aspect in causes
        for cause in causes[aspect]
    ]
    cases.append(_case("a curve that overflows", _overflowing_run(rng), HIGH))
    rng.shuffle(cases)  # Or their order would give the answers away.
    return cases


# Two breaks that were confused: the kind, and what tells them apart.
CONFUSIONS = {
    frozenset({HEALTHY, LINEAR}): ("plateau", "Both fall smoothly. Ask where the curve ends."),
    frozenset({LOW, COLUMN}): (
        "ends_at_chance",
        "Both end at chance. Ask how the curve got there.",
    ),
    frozenset({HIGH, COLUMN}): (
        "two_spikes",
        "Both spike, and the heights of their peaks overlap. Ask where the curve starts, or "
        "where it ends.",
    ),
}


def judge_break(case: Case, name: Plain) -> Mistake | None:
    guess = name.strip().lower() if isinstance(name, str) else None
    if guess == case.secret:
        return None
    if guess not in loss_curves.BREAKS:
        kind = "not_a_name"
        message = (
            f"Return one of the five names: {', '.join(f'`{n!r}`' for n in loss_curves.BREAKS)}."
        )
    elif not _finite(case.inputs["losses"]):
        kind = "nan_comparison"
        message = "This run overflows. Every `<` or `>` with NaN is false, so deal with it first."
    else:
        other = ("wrong_break", loss_curves.SIGNS[case.secret])
        kind, advice = CONFUSIONS.get(frozenset({guess, case.secret}), other)
        message = f"You took `{case.secret}` for `{guess}`. {advice}"
    return Mistake(kind, message, yours=_written(name), expected=repr(case.secret))


# Learners look at runs of their own, which load the digits and build an optimizer.
SLOW_IMPORTS = ("sklearn.datasets", "torch._dynamo")

QUESTIONS = (
    Question(
        id="first_bad_step",
        points={"NaN": 1.0, "Inf": 1.0, "edges": 1.0, "real runs": 1.0},
        cases=step_cases,
        observe=observe,
        judge=judge_step,
        hints=(
            "In a new cell, try `float('nan') == float('nan')` and `float('inf') > 1e308`. "
            "Which kinds of value do you have to catch?",
            "Walk through the list from the front, keeping count, and stop at the first bad "
            "value. What should happen if you reach the end?",
            "Look up `enumerate`, and compare `math.isnan`, `math.isinf` and `math.isfinite`.",
        ),
        section=BAD_STEP,
        off_limits=("diagnose",),
    ),
    Question(
        id="name_break",
        points={
            "curves that fall": 1.5,
            "curves that end at chance": 1.5,
            "curves that spike": 1.5,
            "a curve that overflows": 1.5,
        },
        cases=break_cases,
        observe=observe,
        judge=judge_break,
        hints=(
            "Print the first, highest and last loss of each break for a few seeds. Which numbers "
            "stay put from seed to seed, and which jump about?",
            "Split the five in two first: does the curve ever climb far above its start? Then "
            "find one number that separates the breaks within each group.",
            "Put each threshold in the middle of a gap, on a log scale, never at a value that you "
            "saw. Deal with a run that is not finite before you compare anything.",
        ),
        section=FOUR_WAYS,
        off_limits=("diagnose",),
    ),
)
