"""What to tell a learner about a failed attempt. It describes symptoms, never a mystery's cause."""

from teachsafe.checks.model import Mistake
from teachsafe.core.links import Section

BAD_STEP = Section(2, "Find the first bad step")
BAD_OPERATION = Section(2, "Find the first bad operation")
BASELINE = Section(5, "Compare with a baseline")
PARITY = Section(7, "The parity test")
FIRST_BATCH = Section(10, "Print the first batch")
ONE_THING = Section(10, "Change one thing")

MISTAKES: dict[str, tuple[Section, str]] = {
    "wrong_form": (ONE_THING, "The answer does not have the form that the text asks for."),
    "nan_hidden": (
        BAD_OPERATION,
        "`nan_to_num` replaced a NaN or Inf during this run. Whatever made it is still there, "
        "and a replaced loss or gradient teaches the model nothing. Mend the source instead.",
    ),
    "loss_not_finite": (
        BAD_STEP,
        "The loss stops being a finite number. Skipping that step, or zeroing its loss or "
        "gradients, would only hide the fault.",
    ),
    "weights_not_finite": (
        BAD_OPERATION,
        "The losses and predictions are finite, but some weights are NaN or Inf. Replacing a bad "
        "value after it is made hides it from the loss, and leaves it in the gradient.",
    ),
    "exploded": (
        BAD_STEP,
        "The loss explodes, and the model does not recover. Skipping the steps that overflow "
        "keeps NaN out of the history, but by then the weights are ruined.",
    ),
    "rare_rows_lost": (
        BAD_OPERATION,
        "The model is right on ordinary rows and fails on a kind that is rare in training. "
        "Dropping the hard rows, skipping their batches or zeroing their gradients all end here: "
        "the model never learns from them. A changed rate or a shorter run can too.",
    ),
    "column_ignored": (
        FIRST_BATCH,
        "Your predictions do not depend on one of the columns. Dropping awkward data removes the "
        "symptom, and with it part of the answer.",
    ),
    "history_disagrees": (
        PARITY,
        "Your losses say that training worked, but `predict` fails even on the training rows. A "
        "history earns nothing by itself. Is it this model's real loss, on all of `X` and `y`? "
        "Does `predict` do what the training loop does?",
    ),
    "predictions_not_finite": (
        BAD_OPERATION,
        "The losses are finite but some predictions are not. The fault is still there, and the "
        "history no longer shows it.",
    ),
    "fails_on_requests": (
        PARITY,
        "`predict` is right on the training rows and fails on the held-out requests. A good "
        "history earns nothing by itself.",
    ),
    "at_baseline": (
        BASELINE,
        "The predictions are little or no better than a baseline that never looks at the inputs.",
    ),
    "falls_short": (
        ONE_THING,
        "The model beats the baseline, but by too little. Tuning around a fault, or training on "
        "part of the data, ends here. With the fault gone, the script's own settings are enough.",
    ),
    "unknown_cause": (ONE_THING, "This is not a name from the table of suspects."),
    "repeated_cause": (
        ONE_THING,
        "No two mysteries have the same cause, so a name that you give twice counts for neither.",
    ),
    "too_few_causes": (
        ONE_THING,
        "Too few causes are right. The check does not say which: your experiments do.",
    ),
}


def mistake(kind: str, yours: str = "", expected: str = "") -> Mistake:
    section, message = MISTAKES[kind]
    return Mistake(kind, message, section, yours, expected)
