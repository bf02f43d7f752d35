"""One pipeline with the truth about it, and how several of them become a case."""

import random
from dataclasses import dataclass

from teachsafe.checks.assignments.sanity_tests.recipes import Recipe
from teachsafe.checks.model import Case, NamedMistake

POINTS_PER_ASPECT = 2.5
FALSE_ALARM = NamedMistake("false_alarm")


@dataclass(frozen=True, eq=False)
class Trial:
    """A pipeline that a test is tried on. `Recipe` explains the fields that it shares."""

    design: str
    habit: str
    sound: bool
    if_misjudged: NamedMistake  # The mistake of a test that gets this pipeline wrong.
    needs: str = ""
    tensor: str = ""
    value: float = 0.0

    def recipe(self, data_seed: int) -> Recipe:
        """What the student's process needs to build it, which leaves out the truth."""
        return Recipe(self.design, self.habit, data_seed, self.needs, self.tensor, self.value)


def sound(
    design: str, habit: str = "plain", if_failed: NamedMistake = FALSE_ALARM, tensor: str = ""
) -> Trial:
    """A pipeline that a test must pass."""
    return Trial(design, habit, sound=True, if_misjudged=if_failed, tensor=tensor)


def broken(
    design: str, habit: str, if_passed: NamedMistake, needs: str = "", tensor: str = ""
) -> Trial:
    """A pipeline that a test must fail."""
    return Trial(design, habit, sound=False, if_misjudged=if_passed, needs=needs, tensor=tensor)


def cases_from(
    trials_by_aspect: dict[str, list[Trial]], seed: int, note_batches: bool = False
) -> list[Case]:
    """One case per aspect, with sound and broken pipelines mixed, so no constant answer scores.

    Within an aspect every design must be both sound and broken, so that looking at a model tells
    nothing.
    """
    rng = random.Random(seed)
    return [
        case_from(aspect, trials, rng, note_batches) for aspect, trials in trials_by_aspect.items()
    ]


def case_from(
    aspect: str,
    trials: list[Trial],
    rng: random.Random,
    note_batches: bool,
    after: Case | None = None,
) -> Case:
    """The trials in random order. The secret has, for each, its place in the list and its Trial."""
    mixed = rng.sample(list(enumerate(trials)), len(trials))
    recipes = [trial.recipe(rng.randrange(2**31)) for _, trial in mixed]
    inputs = {"recipes": recipes, "note_batches": note_batches}
    shown = "Several pipelines, some sound and some broken, in random order"
    return Case(aspect, inputs, shown, secret=mixed, after=after)
