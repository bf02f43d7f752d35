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

LAST_BIT = NamedMistake("passed_last_bit")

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
        sound("frozen bias"),
        sound("float64"),
        broken("tanh", "adds in any order", NamedMistake("passed_adds_in_any_order")),
        broken(
            "batch norm", "samples its statistics", NamedMistake("passed_samples_its_statistics")
        ),
        # Each of the rest differs in one tensor only.
        broken("tanh", "last bit rises", LAST_BIT, tensor="0.weight"),
        broken("tanh", "last bit falls", LAST_BIT, tensor="2.weight"),
        broken("batch norm", "last bit rises", LAST_BIT, tensor="3.bias"),
        broken("batch norm", "last bit falls", LAST_BIT, tensor="1.running_mean"),
        broken("batch norm", "last bit rises", LAST_BIT, tensor="1.running_var"),
        broken("frozen bias", "last bit rises", NamedMistake("passed_frozen"), tensor="2.bias"),
        broken("float64", "last bit rises", NamedMistake("passed_float64"), tensor="0.weight"),
        broken("tanh", "reorders", NamedMistake("passed_reorders"), tensor="2.weight"),
        broken(
            "batch norm",
            "counts on",
            NamedMistake("passed_counts_on"),
            tensor="1.num_batches_tracked",
        ),
    ],
    "a reused model": [
        sound("tanh"),
        sound("linear"),
        sound("tanh", "resets its model", if_failed=NamedMistake("failed_resets_its_model")),
        sound("batch norm", "resets its model", if_failed=NamedMistake("failed_resets_its_model")),
        broken("tanh", "keeps its model", NamedMistake("passed_keeps_its_model")),
        broken("linear", "keeps its model", NamedMistake("passed_keeps_its_model")),
        broken("batch norm", "resets its parameters", NamedMistake("passed_keeps_its_buffers")),
    ],
    "an ignored seed": [
        sound("tanh"),
        sound("dropout"),
        sound("batch norm"),
        sound("tanh", "seeds one tensor", NamedMistake("failed_one_layer"), tensor="2.weight"),
        sound(
            "batch norm",
            "seeds one tensor faintly",
            NamedMistake("failed_one_buffer"),
            tensor="1.running_mean",
        ),
        broken("tanh", "fixed seed", NamedMistake("passed_fixed_seed")),
        broken("dropout", "fixed seed", NamedMistake("passed_fixed_seed")),
        broken("batch norm", "fixed seed", NamedMistake("passed_fixed_seed")),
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
