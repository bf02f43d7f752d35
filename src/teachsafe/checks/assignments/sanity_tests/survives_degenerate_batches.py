"""Question 3: a test that a step on a degenerate batch leaves everything finite."""

from teachsafe.checks.assignments.sanity_tests import judging
from teachsafe.checks.assignments.sanity_tests.observing import (
    CONSTANT_COLUMN,
    NAN_PADDING,
    NAN_SELECTED,
    NO_ROW,
    ONE_ROW,
    ZERO_ROW,
    observe,
)
from teachsafe.checks.assignments.sanity_tests.trials import (
    POINTS_PER_ASPECT,
    Trial,
    broken,
    cases_from,
    sound,
)
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

TRIALS = {
    "no rows": [
        sound("tanh"),
        sound("linear"),
        sound("frozen bias", if_failed=NamedMistake("failed_frozen_bias")),
        broken(
            "tanh",
            "divides by the count",
            NamedMistake("passed_divides_by_the_count"),
            needs=NO_ROW,
        ),
        broken(
            "frozen bias", "mends the loss", NamedMistake("passed_mends_the_loss"), needs=NO_ROW
        ),
        broken(
            "linear", "adds a fee per row", NamedMistake("passed_adds_a_fee_per_row"), needs=NO_ROW
        ),
    ],
    "one row": [
        sound("tanh"),
        sound("batch norm"),
        sound("batch norm"),
        broken(
            "tanh",
            "divides by the spread",
            NamedMistake("passed_divides_by_the_spread"),
            needs=ONE_ROW,
        ),
        broken(
            "batch norm",
            "always in training mode",
            NamedMistake("passed_always_in_training_mode"),
            needs=ONE_ROW,
        ),
    ],
    "no spread": [
        sound("tanh", "guards the range"),
        sound("linear", "eps inside the root"),
        sound("tanh", "eps inside the root"),
        broken(
            "tanh",
            "divides by the range",
            NamedMistake("passed_divides_by_the_range"),
            needs=CONSTANT_COLUMN,
        ),
        broken(
            "linear",
            "eps outside the root",
            NamedMistake("passed_eps_outside_the_root"),
            needs=ZERO_ROW,
        ),
    ],
    "padding": [
        sound("tanh"),
        sound("linear"),
        sound("batch norm"),
        broken(
            "tanh",
            "multiplies by the mask",
            NamedMistake("passed_multiplies_by_the_mask"),
            needs=NAN_PADDING,
        ),
        broken(
            "linear",
            "selects afterwards",
            NamedMistake("passed_selects_afterwards"),
            needs=NAN_PADDING,
        ),
        broken(
            "batch norm",
            "previews all rows",
            NamedMistake("passed_previews_all_rows"),
            needs=NAN_PADDING,
        ),
    ],
}


def cases(seed: int) -> list[Case]:
    return cases_from(TRIALS, seed, note_batches=True)


# The mistake of a test that passed a broken pipeline without trying the batch that it needs.
NEVER_TRIED = {
    NO_ROW: NamedMistake("never_tried_no_row"),
    ONE_ROW: NamedMistake("never_tried_one_row"),
    ZERO_ROW: NamedMistake("never_tried_zero_row"),
    CONSTANT_COLUMN: NamedMistake("never_tried_constant_column"),
    NAN_PADDING: NamedMistake("never_tried_nan_padding"),
}


def judge(case: Case, seen: Plain) -> Verdict:
    notes = judging.notes_by_trial(case, seen)
    if misjudged := judging.misjudged(notes):
        trial, noted = misjudged[0]
        if mistake := _blame_its_batches(trial, noted):
            return judging.showing_verdicts(mistake, trial)
    mistake = judging.judge_verdicts(
        notes, counter="steps", at_least=1, if_not_run=NamedMistake("step_not_called")
    )
    if mistake:
        return mistake
    # One slip costs one aspect: the one whose batch would leave a NaN in the data.
    if case.aspect == "padding" and any(noted["data_changed"] for _, noted in notes):
        return NamedMistake("data_changed")
    return None


def _blame_its_batches(trial: Trial, noted: Plain) -> NamedMistake | None:
    """A more exact reason for a wrong verdict: an unfair batch, or a missing one."""
    if trial.sound:
        return NamedMistake("nan_selected") if NAN_SELECTED in noted["batches"] else None
    if not noted["steps"] or trial.needs in noted["batches"]:
        return None
    if trial.habit == "previews all rows":  # Another chapter explains this one.
        return NamedMistake("never_tried_nan_padding_on_batch_norm")
    return NEVER_TRIED[trial.needs]


QUESTION = Question(
    id="survives_degenerate_batches",
    points=dict.fromkeys(TRIALS, POINTS_PER_ASPECT),
    cases=cases,
    observe=observe,
    judge=judge,
    explain_error=judging.explain_error,
)
