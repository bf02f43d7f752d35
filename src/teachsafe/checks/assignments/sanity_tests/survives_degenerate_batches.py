"""Question 3: a test that a step on a degenerate batch leaves everything finite."""

import math
import random

from teachsafe.checks.assignments.sanity_tests import judging
from teachsafe.checks.assignments.sanity_tests.batches import (
    CONSTANT_COLUMN,
    NAN_PADDING,
    NAN_SELECTED,
    NO_ROW,
    ONE_ROW,
    ZERO_ROW,
)
from teachsafe.checks.assignments.sanity_tests.observing import observe
from teachsafe.checks.assignments.sanity_tests.trials import (
    POINTS_PER_ASPECT,
    Trial,
    broken,
    case_from,
    cases_from,
    sound,
)
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

BATCHES = {
    "no rows": [NO_ROW],
    "one row": [ONE_ROW],
    "no spread": [ZERO_ROW, CONSTANT_COLUMN],
    "padding": [NAN_PADDING],
}
# A fault can show in one place alone. For each place, the aspect that pays if a test never
# looks there.
PLACES = {
    "loss": "no rows",
    "parameter": "no rows",
    "exception": "one row",
    "gradient": "no spread",
    "buffer": "padding",
}


def shows_only_in(
    place: str, batch: str, value: float = math.nan, design: str = "batch norm", tensor: str = ""
) -> Trial:
    """A pipeline that this batch breaks, with no sign of it outside that one place."""
    if place == "exception":
        return broken(design, "raises its own error", NamedMistake("passed_raises"), needs=batch)
    where = {
        "loss": "its loss",
        "gradient": "one entry of one gradient",
        "parameter": f"one entry of one {'frozen ' if design == 'frozen bias' else ''}parameter",
        "buffer": "one entry of one buffer",
    }[place]
    if math.isinf(value):
        mistake = NamedMistake(
            "passed_lone_inf", placeholders={"batch": batch, "where": where, "value": str(value)}
        )
    else:
        mistake = {
            "loss": NamedMistake("passed_lone_loss", placeholders={"batch": batch}),
            "gradient": NamedMistake("passed_lone_gradient", placeholders={"batch": batch}),
            "parameter": NamedMistake(
                "passed_lone_parameter", placeholders={"batch": batch, "where": where}
            ),
            "buffer": NamedMistake("passed_lone_buffer", placeholders={"batch": batch}),
        }[place]
    habit = "spoils its loss" if place == "loss" else f"spoils a {place}"
    tensor = tensor or ("1.running_mean" if place == "buffer" else "0.weight")
    return Trial(design, habit, False, mistake, needs=batch, tensor=tensor, value=value)


TRIALS = {
    "no rows": [
        sound("tanh"),
        sound("linear"),
        sound("frozen bias", if_failed=NamedMistake("failed_frozen_bias")),
        sound("huge targets", if_failed=NamedMistake("failed_large_loss")),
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
        shows_only_in("loss", NO_ROW, design="huge targets"),
        shows_only_in("loss", NO_ROW, -math.inf, design="linear"),
        shows_only_in("parameter", NO_ROW, design="tanh"),
        shows_only_in("parameter", NO_ROW, design="frozen bias", tensor="2.bias"),
        shows_only_in("parameter", NO_ROW, math.inf, design="tanh", tensor="2.weight"),
        shows_only_in("parameter", NO_ROW, -math.inf, design="tanh", tensor="2.bias"),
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
        broken("tanh", "raises RuntimeError", NamedMistake("passed_raises"), needs=ONE_ROW),
        shows_only_in("exception", ONE_ROW, design="tanh"),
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
        shows_only_in("gradient", ZERO_ROW, design="tanh"),
        shows_only_in("gradient", CONSTANT_COLUMN, design="tanh", tensor="2.bias"),
        shows_only_in("gradient", ZERO_ROW, math.inf, design="tanh", tensor="2.weight"),
        shows_only_in("gradient", CONSTANT_COLUMN, -math.inf, design="linear"),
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
        shows_only_in("buffer", NAN_PADDING),
        shows_only_in("buffer", NAN_PADDING, math.inf, tensor="1.running_var"),
        shows_only_in("buffer", NAN_PADDING, -math.inf),
    ],
}


def cases(seed: int) -> list[Case]:
    mixed = {case.aspect: case for case in cases_from(TRIALS, seed, note_batches=True)}
    # Every other pair of a batch and a place, for a test that looks there after some steps only.
    rng = random.Random(seed)
    pairs = [
        case_from(
            aspect,
            [shows_only_in(place, batch) for batch in batches],
            rng,
            note_batches=True,
            after=mixed[payer],
        )
        for aspect, batches in BATCHES.items()
        for place, payer in PLACES.items()
        if payer != aspect
    ]
    return [*mixed.values(), *pairs]


# The mistake of a test that leaves out a batch.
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
    # A batch that is nearly the right one, such as an empty tensor, can get every verdict right.
    for batch in BATCHES[case.aspect]:
        if any(trial.sound and batch not in noted["batches"] for trial, noted in notes):
            return NEVER_TRIED[batch]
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
