"""One pipeline with the truth about it, and how several of them become a case."""

import random
from dataclasses import dataclass

from teachsafe.checks.assignments.sanity_tests.pipelines import Recipe
from teachsafe.checks.model import Case, NamedMistake

POINTS_PER_ASPECT = 2.5
FALSE_ALARM = NamedMistake("false_alarm")


@dataclass(frozen=True, eq=False)
class Trial:
    """A pipeline that a test is tried on. pipelines.py says what each design and habit does."""

    design: str
    habit: str
    sound: bool
    if_misjudged: NamedMistake  # The mistake of a test that gets this pipeline wrong.
    needs: str = ""  # The degenerate batch that shows its fault.


def sound(design: str, habit: str = "plain", if_failed: NamedMistake = FALSE_ALARM) -> Trial:
    """A pipeline that a test must pass."""
    return Trial(design, habit, sound=True, if_misjudged=if_failed)


def broken(design: str, habit: str, if_passed: NamedMistake, needs: str = "") -> Trial:
    """A pipeline that a test must fail."""
    return Trial(design, habit, sound=False, if_misjudged=if_passed, needs=needs)


def cases_from(
    trials_by_aspect: dict[str, list[Trial]], seed: int, note_batches: bool = False
) -> list[Case]:
    """One case per aspect, with sound and broken pipelines mixed, so no constant answer scores.

    Within an aspect every design must be both sound and broken, so that looking at a model tells
    nothing. A case's secret has, for each pipeline, its place in the list and its Trial.
    """
    rng = random.Random(seed)
    cases = []
    for aspect, trials in trials_by_aspect.items():
        mixed = rng.sample(list(enumerate(trials)), len(trials))
        recipes = [Recipe(trial.design, trial.habit, rng.randrange(2**31)) for _, trial in mixed]
        inputs = {"recipes": recipes, "note_batches": note_batches}
        shown = f"{len(recipes)} pipelines, some sound and some broken, in random order"
        cases.append(Case(aspect, inputs, shown, secret=mixed))
    return cases
