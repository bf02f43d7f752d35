"""Question 1: the position of the first loss that is NaN or Inf."""

import math
import random
import sys
from dataclasses import replace
from itertools import permutations
from math import inf, nan

from teachsafe.checks.assignments.read_curves import real_runs
from teachsafe.checks.assignments.read_curves.loss_lists import case_of, observe, show_result
from teachsafe.checks.assignments.read_curves.real_runs import RATE_TOO_HIGH, Losses
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

LARGEST = sys.float_info.max
LARGEST_FLOAT32 = 3.4028235e38
SMALLEST = math.ulp(0.0)
LONG_RUN = 2500  # Steps, and more than an answer that looks only at the start would read.
HUGE = 1e6  # If an answer names the step of a larger loss, its size is the likely reason.


def cases(seed: int) -> list[Case]:
    rng = random.Random(f"first_bad_step {seed}")

    def finite(steps: int) -> Losses:
        return tuple(round(rng.uniform(0.1, 0.9), 2) for _ in range(steps))

    def case(aspect: str, *losses: float, after: Case | None = None) -> Case:
        expected = min(_bad_steps(losses), default=None)
        return replace(case_of(aspect, losses, expected), after=after)

    # Only the finite values depend on the seed, so every seed refutes the same answers. Each
    # aspect has lists with different answers, so a constant earns nothing. Its first list has a
    # finite loss on both sides of the bad step, which tells "off by one" from "not the first".
    plain = case("NaN", *finite(3), nan, *finite(1), nan, nan)
    plain_inf = case("Inf", *finite(2), inf, *finite(2), inf)
    last = case("NaN", *finite(4), nan)
    huge = case("edges", *finite(2), 3e38, *finite(2), -3e38)
    return [
        plain,
        case("NaN", *finite(4)),
        last,
        case("NaN", *finite(2), nan, nan, nan),
        case("NaN", *finite(1), nan, *finite(12)),
        case("NaN", *finite(LONG_RUN), nan, *finite(2), nan),
        plain_inf,
        case("Inf", *finite(3), -inf, *finite(1), -inf),
        case("Inf", *finite(4), inf, *finite(3)),
        case("Inf", *finite(2), -inf),
        *(case("Inf", *finite(2), *pair) for pair in permutations((nan, inf, -inf), 2)),
        case("edges"),
        case("edges", *finite(2), 0.0, -0.3, SMALLEST),
        huge,
        case("edges", *finite(2), 1e39, -1e39, *finite(1)),
        case("edges", LARGEST, LARGEST, -LARGEST, -LARGEST),
        case("edges", *finite(1), 0.0, -1e300, 1e300, *finite(2), nan, *finite(1), nan),
        case("edges", nan, *finite(2), nan, after=plain),
        case("edges", nan, after=last),
        case("edges", inf, *finite(2), inf, after=plain_inf),
        case("real runs", *real_runs.overflowing_run(rng)),
        case("real runs", *real_runs.edge_run(real_runs.LOW_PEAK_HIGH_RATE)),
        # How high this one peaks depends on the seed, and so would a limit on the size of a loss.
        case("real runs", *real_runs.typical_run(rng, RATE_TOO_HIGH), after=huge),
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
    if step is None:
        return _name_missed_step(losses)
    if step in _bad_steps(losses):
        return NamedMistake("not_the_first")
    size = abs(losses[step]) if step in range(len(losses)) else None
    if size is not None and LARGEST_FLOAT32 < size < 10 * LARGEST_FLOAT32:
        return NamedMistake("overflows_float32")
    if expected is None:
        return NamedMistake("no_none") if size is None else NamedMistake("false_alarm")
    if abs(step - expected) == 1 and (size is None or size < HUGE or step > expected):
        return NamedMistake("off_by_one")
    return _name_missed_step(losses) if size is None else NamedMistake("false_alarm")


def _name_missed_step(losses: Losses) -> NamedMistake:
    """Blames what is special in the list. Its aspect has passed a plain one by then."""
    first = _bad_steps(losses)[0]
    if first == 0:
        return NamedMistake("misses_step_0")
    if first == len(losses) - 1:
        return NamedMistake("misses_last_step")
    if first >= LONG_RUN:
        return NamedMistake("misses_late_step")
    if math.isfinite(losses[-1]):
        return NamedMistake("misses_recovery")
    return NamedMistake("misses_inf") if math.isinf(losses[first]) else NamedMistake("misses_nan")


QUESTION = Question(
    id="first_bad_step",
    points={"NaN": 1.0, "Inf": 1.0, "edges": 1.0, "real runs": 1.0},
    cases=cases,
    observe=observe,
    judge=judge,
    off_limits=("diagnose",),
)
