"""Question 1: the position of the first loss that is NaN or Inf."""

import math
import random
from math import inf, nan

from teachsafe.checks.assignments.read_curves import real_runs
from teachsafe.checks.assignments.read_curves.loss_lists import case_of, observe, show_result
from teachsafe.checks.assignments.read_curves.real_runs import RATE_TOO_HIGH, Losses
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict


def cases(seed: int) -> list[Case]:
    rng = random.Random(f"first_bad_step {seed}")

    def finite() -> Losses:
        return tuple(round(rng.uniform(0.1, 0.9), 2) for _ in range(rng.randint(2, 5)))

    # Each aspect has lists with different answers, so a constant earns nothing.
    lists_by_aspect = {
        "NaN": [
            (*finite(), nan, nan, nan),
            finite(),
            (*finite(), nan, *finite(), nan),
            (*finite(), nan),
        ],
        "Inf": [
            (*finite(), inf, *finite()),
            (*finite(), inf, nan),
            (*finite(), -inf),
            (*finite(), nan, inf),
        ],
        "edges": [
            (),
            (nan,),
            (nan, *finite()),
            (*finite(), 0.0, -0.3),
            (*finite(), 3e38, *finite(), nan),
        ],
        "real runs": [real_runs.typical_run(rng, RATE_TOO_HIGH), real_runs.overflowing_run(rng)],
    }
    return [
        case_of(aspect, losses, expected=min(_bad_steps(losses), default=None))
        for aspect, lists in lists_by_aspect.items()
        for losses in lists
    ]


def _bad_steps(losses: Losses) -> list[int]:
    return [step for step, loss in enumerate(losses) if not math.isfinite(loss)]


def judge(case: Case, seen: Plain) -> Verdict:
    expected = case.secret
    if type(seen) is type(expected) and seen == expected:  # True is not step 1.
        return None
    mistake = _name_mistake(case.inputs["losses"], expected, seen)
    return mistake.showing(show_result(seen), repr(expected))


def _name_mistake(losses: Losses, expected: int | None, step: Plain) -> NamedMistake:
    if step is not None and type(step) is not int:
        return NamedMistake("not_a_step")
    if expected is None:
        is_a_position = step in range(len(losses))
        return NamedMistake("false_alarm") if is_a_position else NamedMistake("no_none")
    if step is None or step > expected:
        if math.isinf(losses[expected]):
            return NamedMistake("misses_inf")
        if expected == 0:
            return NamedMistake("misses_step_0")
    if step is None or step < 0:
        return NamedMistake("misses_nan")
    if abs(step - expected) == 1:
        return NamedMistake("off_by_one")
    if step in _bad_steps(losses):
        return NamedMistake("not_the_first")
    return NamedMistake("false_alarm")


QUESTION = Question(
    id="first_bad_step",
    points={"NaN": 1.0, "Inf": 1.0, "edges": 1.0, "real runs": 1.0},
    cases=cases,
    observe=observe,
    judge=judge,
    off_limits=("diagnose",),
)
