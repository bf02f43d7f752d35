"""The learner writes three tests. Each must pass the sound pipelines and catch the broken ones."""

import random
from functools import partial

from teachsafe.checks.assignments.sanity_tests import catalogue, judge
from teachsafe.checks.assignments.sanity_tests.catalogue import Entry
from teachsafe.checks.assignments.sanity_tests.observe import observe
from teachsafe.checks.assignments.sanity_tests.pipelines import Recipe
from teachsafe.checks.model import Case, Question

HINTS = {
    "overfits_ten_rows": (
        "Print the targets of the ten rows that you chose. Could a model that ignores its inputs "
        "get them all right?",
        "There are two conditions, and each catches faults that the other misses. Both limits are "
        "relative: one to the first loss, one to the spread of the targets.",
        "Look up `torch.randperm` or a slice with a step, and `is_floating_point`. Write each "
        "condition so that it is False for a NaN.",
    ),
    "repeats_exactly": (
        "You need three trainings. Which two must agree, and which two must not?",
        "`state_dict()` has the buffers as well as the parameters, but its tensors are the "
        "model's own. What happens to them when that model is trained again?",
        "Look up `copy.deepcopy` and `torch.equal`. Take your copy straight after each call of "
        "`train`, and leave all seeding to the pipeline.",
    ),
    "survives_degenerate_batches": (
        "Write a helper that tries one batch on a fresh run. Then build the five batches, each "
        "from its own `clone()` of a few rows.",
        "Keep the batches apart: a row of zeros tests nothing if the mask leaves it out. A finite "
        "loss says nothing about the gradients, and neither says anything about the buffers.",
        "Look up `math.isfinite`, `state_dict` and `try`. A step with a NaN gradient leaves a NaN "
        "in the weights, so one look at the state afterwards covers both.",
    ),
}


def cases(aspects: dict[str, list[Entry]], seed: int) -> list[Case]:
    """One case per aspect, with sound and broken pipelines mixed, so no constant answer scores."""
    rng = random.Random(seed)
    drawn = []
    for aspect, entries in aspects.items():
        mixed = rng.sample(list(enumerate(entries)), len(entries))
        recipes = [Recipe(entry.design, entry.habit, rng.randrange(2**31)) for _, entry in mixed]
        inputs = {"recipes": recipes, "note_batches": aspects is catalogue.SURVIVES}
        shown = f"{len(recipes)} pipelines, some sound and some broken, in random order"
        drawn.append(Case(aspect, inputs, shown, secret=mixed))
    return drawn


SLOW_IMPORTS = ("torch._dynamo",)  # The first optimizer that is built imports it.

QUESTIONS = tuple(
    Question(
        id=name,
        points=dict.fromkeys(aspects, 2.5),
        cases=partial(cases, aspects),
        observe=observe,
        judge=judge_case,
        explain_error=judge.explain_error,
        hints=HINTS[name],
        section=section,
    )
    for name, aspects, judge_case, section in [
        ("overfits_ten_rows", catalogue.OVERFITS, judge.overfits, catalogue.TEN_ROWS),
        ("repeats_exactly", catalogue.REPEATS, judge.repeats, catalogue.TWICE),
        ("survives_degenerate_batches", catalogue.SURVIVES, judge.survives, catalogue.DEGENERATE),
    ]
)
