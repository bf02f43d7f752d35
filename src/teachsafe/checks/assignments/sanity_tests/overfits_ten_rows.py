"""Question 1: a test that a pipeline can fit ten examples."""

from teachsafe.checks.assignments.sanity_tests import judging
from teachsafe.checks.assignments.sanity_tests.observing import observe
from teachsafe.checks.assignments.sanity_tests.trials import (
    POINTS_PER_ASPECT,
    Trial,
    broken,
    cases_from,
    sound,
)
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

# Both are in the exercise's text, and in messages of feedback.toml.
MAX_ROWS = 10
STEPS_NEEDED = 200

TRIALS = {
    "stuck weights": [
        sound("tanh"),
        sound("linear"),
        sound("tanh", "warms up", if_failed=NamedMistake("failed_warms_up")),
        broken("tanh", "rate 1e-12", NamedMistake("passed_tiny_rate")),
        broken("linear", "never steps", NamedMistake("passed_never_steps")),
    ],
    "a loss that stalls": [
        sound("tanh"),
        sound("linear"),
        broken("tanh", "softmax first", NamedMistake("passed_softmax_first")),
        broken("tanh", "zeroes inputs", NamedMistake("passed_zeroes_inputs")),
        broken("linear", "shuffles targets", NamedMistake("passed_shuffles_targets")),
    ],
    "regression": [
        sound("huge targets", if_failed=NamedMistake("failed_huge_targets")),
        sound("tiny targets", if_failed=NamedMistake("failed_tiny_targets")),
        broken("tiny targets", "broadcasts", NamedMistake("passed_broadcasts")),
        broken("huge targets", "logs inputs", NamedMistake("passed_logs_inputs")),
    ],
    "predictions": [
        sound("linear"),
        sound("tiny targets", if_failed=NamedMistake("failed_tiny_targets")),
        broken("linear", "shifts targets", NamedMistake("passed_shifts_targets")),
        broken("tiny targets", "predicts rescaled", NamedMistake("passed_predicts_rescaled")),
    ],
}


def cases(seed: int) -> list[Case]:
    return cases_from(TRIALS, seed)


def judge(case: Case, seen: Plain) -> Verdict:
    notes = judging.notes_by_trial(case, seen)
    rows = max(noted["rows"] for _, noted in notes)
    if rows > MAX_ROWS:
        return NamedMistake("too_many_rows", f"{rows:d} rows", f"{MAX_ROWS} rows")
    if misjudged := judging.misjudged(notes):
        trial, noted = misjudged[0]
        if mistake := _blame_how_it_trained(trial, noted):
            return judging.showing_verdicts(mistake, trial)
    return judging.judge_verdicts(
        notes, counter="steps", at_least=1, if_not_run=NamedMistake("step_not_called")
    )


def _blame_how_it_trained(trial: Trial, noted: Plain) -> NamedMistake | None:
    """A more exact reason for a wrong verdict: too few steps, or examples of one class."""
    if trial.sound and 0 < noted["steps"] < STEPS_NEEDED:
        steps = f"{noted['steps']:d}"
        if trial.habit == "warms up":
            return NamedMistake("gave_up_during_warm_up", placeholders={"steps": steps})
        return NamedMistake("too_few_steps", placeholders={"steps": steps})
    if trial.habit == "zeroes inputs" and noted["targets"] == 1:
        return NamedMistake("one_class")
    return None


QUESTION = Question(
    id="overfits_ten_rows",
    points=dict.fromkeys(TRIALS, POINTS_PER_ASPECT),
    cases=cases,
    observe=observe,
    judge=judge,
    explain_error=judging.explain_error,
)
