"""Question 2: a test that one seed always gives the same model, and another a different one."""

from teachsafe.checks.assignments.sanity_tests import judging
from teachsafe.checks.assignments.sanity_tests.observing import observe
from teachsafe.checks.assignments.sanity_tests.trials import (
    POINTS_PER_ASPECT,
    broken,
    cases_from,
    sound,
)
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

TRIALS = {
    "unseeded generators": [
        sound("tanh"),
        sound("dropout"),
        sound("linear"),
        broken("linear", "lasting shuffler", NamedMistake("passed_lasting_shuffler")),
        broken("dropout", "seeds after building", NamedMistake("passed_seeds_after_building")),
        broken("tanh", "leaves NumPy", NamedMistake("passed_leaves_numpy")),
        broken("dropout", "leaves random", NamedMistake("passed_leaves_random")),
    ],
    "small differences": [
        sound("tanh"),
        sound("batch norm"),
        sound("batch norm"),
        broken("tanh", "adds in any order", NamedMistake("passed_adds_in_any_order")),
        broken(
            "batch norm", "samples its statistics", NamedMistake("passed_samples_its_statistics")
        ),
    ],
    "a reused model": [
        sound("tanh"),
        sound("linear"),
        sound("tanh", "resets its model", if_failed=NamedMistake("failed_resets_its_model")),
        broken("tanh", "keeps its model", NamedMistake("passed_keeps_its_model")),
        broken("linear", "keeps its model", NamedMistake("passed_keeps_its_model")),
    ],
    "an ignored seed": [
        sound("tanh"),
        sound("dropout"),
        sound("linear"),
        broken("tanh", "fixed seed", NamedMistake("passed_fixed_seed")),
        broken("dropout", "fixed seed", NamedMistake("passed_fixed_seed")),
        broken("linear", "fixed seed", NamedMistake("passed_fixed_seed")),
    ],
}


def cases(seed: int) -> list[Case]:
    return cases_from(TRIALS, seed)


def judge(case: Case, seen: Plain) -> Verdict:
    notes = judging.notes_by_trial(case, seen)
    return judging.judge_verdicts(
        notes, counter="trainings", at_least=2, if_not_run=NamedMistake("not_trained_twice")
    )


QUESTION = Question(
    id="repeats_exactly",
    points=dict.fromkeys(TRIALS, POINTS_PER_ASPECT),
    cases=cases,
    observe=observe,
    judge=judge,
    explain_error=judging.explain_error,
)
