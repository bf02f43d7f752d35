"""Question 2: which of chapter 1's breaks made this curve."""

import random

from teachsafe.checks.assignments.read_curves import real_runs
from teachsafe.checks.assignments.read_curves.loss_lists import case_of, observe, show_result
from teachsafe.checks.assignments.read_curves.real_runs import (
    HEALTHY,
    HUGE_COLUMN,
    LINEAR,
    RATE_TOO_HIGH,
    RATE_TOO_LOW,
    Edge,
    Losses,
)
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict
from teachsafe.lab.demos import loss_curves

OVERFLOW = "a curve that overflows"
# Each aspect is a pair of look-alikes, so a constant earns nothing. A cause stands for a fresh
# run. Fresh runs of a cause share their aspect with all of its edge runs, so a threshold that
# fails on one of them fails there on every seed.
RUNS_BY_ASPECT: dict[str, list[str | Edge]] = {
    "curves that fall": [HEALTHY, real_runs.SLOW_HEALTHY, LINEAR, LINEAR],
    "curves that end at chance": [
        RATE_TOO_LOW,
        real_runs.LEVEL_BELOW_CHANCE,
        real_runs.LEVEL_ABOVE_CHANCE,
        real_runs.MILD_HUGE_COLUMN,
    ],
    "curves that spike": [
        RATE_TOO_HIGH,
        real_runs.LOW_PEAK_HIGH_RATE,
        real_runs.LOW_END_HIGH_RATE,
        HUGE_COLUMN,
        real_runs.MILD_HUGE_COLUMN,
        real_runs.VIOLENT_HUGE_COLUMN,
    ],
    OVERFLOW: [real_runs.VIOLENT_HUGE_COLUMN],  # `cases` adds the run that overflows.
}


def cases(seed: int) -> list[Case]:
    rng = random.Random(f"name_break {seed}")

    def case(aspect: str, run: str | Edge) -> Case:
        if isinstance(run, Edge):
            return case_of(aspect, real_runs.edge_run(run), expected=run.cause)
        return case_of(aspect, real_runs.typical_run(rng, run), expected=run)

    drawn = [case(aspect, run) for aspect, runs in RUNS_BY_ASPECT.items() for run in runs]
    drawn.append(case_of(OVERFLOW, real_runs.overflowing_run(rng), expected=RATE_TOO_HIGH))
    rng.shuffle(drawn)  # Or their order would give the answers away.
    return drawn


def judge(case: Case, seen: Plain) -> Verdict:
    cause = case.secret
    guess = seen.strip().lower() if isinstance(seen, str) else ""
    if guess == cause:
        return None
    mistake = _name_mistake(case.inputs["losses"], cause, guess)
    return mistake.showing(show_result(seen), repr(cause))


def _name_mistake(losses: Losses, cause: str, guess: str) -> NamedMistake:
    if guess not in loss_curves.BREAKS:
        names = ", ".join(f"`{name!r}`" for name in loss_curves.BREAKS)
        return NamedMistake("not_a_name", placeholders={"names": names})
    if not real_runs.all_finite(losses):
        return NamedMistake("nan_comparison")
    confused = {cause, guess}
    if confused == {HEALTHY, LINEAR}:
        return NamedMistake("plateau", placeholders={"cause": cause, "guess": guess})
    if confused == {RATE_TOO_LOW, HUGE_COLUMN}:
        return NamedMistake("ends_at_chance", placeholders={"cause": cause, "guess": guess})
    if confused == {RATE_TOO_HIGH, HUGE_COLUMN}:
        return NamedMistake("two_spikes", placeholders={"cause": cause, "guess": guess})
    sign = loss_curves.SIGNS[cause]
    return NamedMistake("wrong_break", placeholders={"cause": cause, "guess": guess, "sign": sign})


QUESTION = Question(
    id="name_break",
    points=dict.fromkeys(RUNS_BY_ASPECT, 1.5),
    cases=cases,
    observe=observe,
    judge=judge,
    off_limits=("diagnose",),
)
