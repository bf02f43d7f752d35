"""For each pattern that shapes.py can find: its shape, its usual causes and what to try."""

from typing import NamedTuple

from teachsafe.core.links import Section


class Advice(NamedTuple):
    shape: str
    summary: str
    causes: tuple[str, ...]
    experiment: str
    section: Section


HIGH_RATE = "The learning rate is too high."
UNSCALED = "An input column or the target is not scaled."
BAD_DATA = "The inputs or targets hold a NaN or Inf."
EMPTY = "A batch has an empty mask or a zero variance, so the loss divides 0 by 0."
HALF = "A value overflows in half precision."
SCHEDULE = "The schedule raised the rate, in a warm-up or a restart."
LOW_RATE = "The learning rate is too low, or the schedule took it to 0."
NO_GRADIENT = "Gradients do not reach the weights, or the optimizer does not hold them."
NO_SIGNAL = "The inputs do not hold the answer, or are not matched with their targets."
DEAD = "The units are dead, or the layers have no activation between them."
RERUN_LOWER = (
    "Divide the learning rate by ten and rerun. If that cures it, it was the rate. If not, or if "
    "the very first loss is far above chance, print each input column's range."
)
REPLAY = (
    "Keep the batch and the weights from before the first bad step, and pass that step to "
    "teachsafe.find_nonfinite. It tells bad input from bad arithmetic, and names the line."
)
TEN_ROWS = (
    "Train on ten rows, and print each layer's gradient norm. None or 0 means a cut graph or dead "
    "units. Otherwise raise the rate tenfold. If ten rows fit but the full data does not, "
    "suspect the data."
)
BASELINE = "Compare the last loss with that of always predicting the mean or the class frequencies."
SHAPES, FIRST_STEP = Section(1, "The five shapes"), Section(2, "Find the first bad step")
EXPLODING, COMPARE = Section(1, "Break it four ways"), Section(5, "Compare with a baseline")

PATTERNS = {
    "NaN from the start": Advice(
        "nonfinite",
        "The first logged loss is already not finite.",
        (BAD_DATA, "Preprocessing divides by the spread of a constant column.", HALF, HIGH_RATE),
        "Pass the very first step to teachsafe.find_nonfinite. If that step is clean, divide the "
        "learning rate by ten; if not, the rate is not the cause.",
        Section(2, "Find the first bad operation"),
    ),
    "grew, then NaN": Advice(
        "nonfinite",
        "The loss grows until it is not finite.",
        (HIGH_RATE, UNSCALED, HALF),
        RERUN_LOWER,
        FIRST_STEP,
    ),
    "sudden NaN": Advice(
        "nonfinite",
        "The loss stops being finite, and does not come back.",
        (EMPTY, BAD_DATA, "The loss takes log(0).", HALF, HIGH_RATE),
        f"{REPLAY} Check saved checkpoints with teachsafe scan before you resume.",
        FIRST_STEP,
    ),
    "NaN comes and goes": Advice(
        "nonfinite",
        "The loss is not finite on some steps, and finite again afterwards.",
        (EMPTY, HALF, BAD_DATA),
        REPLAY,
        Section(3),
    ),
    "NaN beside training": Advice(
        "nonfinite",
        "The training curve has no NaN, but another loss in the log is not finite.",
        (EMPTY, BAD_DATA, "BatchNorm's statistics or an EMA are poisoned.", HALF),
        "Run teachsafe scan on the last checkpoint. If it is clean, compute that loss batch by "
        "batch in float32, and look at the first batch that is not finite.",
        Section(4, "Poison outside the weights"),
    ),
    "hidden NaN": Advice(
        "nonfinite",
        "A loss of exactly 0 hides a NaN.",
        ("The trainer leaves NaN losses out of its log (logging_nan_inf_filter).", HALF, EMPTY),
        f"Switch that filter off, and count the labels in each batch. {REPLAY}",
        FIRST_STEP,
    ),
    "diverges": Advice(
        "unstable",
        "The loss ends above its start.",
        (HIGH_RATE, UNSCALED, "The loss has the wrong sign, or zero_grad is missing."),
        RERUN_LOWER,
        EXPLODING,
    ),
    "explodes": Advice(
        "unstable",
        "The loss climbs far above its start. Coming down again does not undo the damage.",
        (HIGH_RATE, UNSCALED),
        RERUN_LOWER,
        EXPLODING,
    ),
    "relapses": Advice(
        "unstable",
        "The loss falls, then gives back most of what it gained.",
        (HIGH_RATE, SCHEDULE, "One bad batch threw the weights far off."),
        "Rerun from before the climb with a tenth of the rate. If it climbs at the same step, "
        "look at that step's batch.",
        EXPLODING,
    ),
    "thrashes": Advice(
        "unstable",
        "The loss swings up and down without settling.",
        (HIGH_RATE, UNSCALED, "The data is not shuffled."),
        f"Shuffle the data, if you do not. {RERUN_LOWER}",
        EXPLODING,
    ),
    "below zero": Advice(
        "unstable",
        "The loss runs away below zero.",
        ("A target is out of range for the loss.", "The loss has the wrong sign."),
        "Print the smallest and largest target, and work out one row's loss by hand.",
        Section(2),
    ),
    "constant": Advice(
        "flat",
        "The loss does not change in any digit.",
        (NO_GRADIENT, LOW_RATE, "The log holds a stale value, or every label is masked."),
        "Compare a weight before and after one step. If it is unchanged, print its gradient: None "
        "or 0 means a cut graph, and anything else the rate or the optimizer.",
        Section(5, "Gradients that never arrive"),
    ),
    "flat at chance": Advice(
        "flat",
        "The loss stays where a model that guesses would be.",
        (NO_SIGNAL, DEAD, LOW_RATE, NO_GRADIENT),
        TEN_ROWS,
        Section(5),
    ),
    "flat": Advice(
        "flat",
        "The loss gains little or nothing.",
        (LOW_RATE, NO_GRADIENT, DEAD, NO_SIGNAL, "It had converged before the first logged value."),
        f"{BASELINE} If it is no better: {TEN_ROWS[0].lower()}{TEN_ROWS[1:]}",
        Section(5),
    ),
    "overfits": Advice(
        "overfitting",
        "The validation loss rises while the training loss falls.",
        (
            "The run is too long, or the model too large, for this much data.",
            "Some training labels are wrong.",
            "The validation rows differ from the training rows.",
        ),
        "Keep the weights from the lowest validation loss. Then train on half the rows: if that "
        "lowest loss gets much worse, more data will help.",
        Section(6, "Stop early and keep a copy"),
    ),
    "falls": Advice(
        "healthy",
        "The loss falls and stays down. That alone does not show that the model is good.",
        (),
        f"Compare it with a baseline, such as a linear model. {BASELINE}",
        COMPARE,
    ),
    "too short": Advice(
        "unclear",
        "There are too few training losses to show a shape.",
        ("The run has only just begun, or logs rarely.",),
        "Log the training loss more often, or run for longer.",
        SHAPES,
    ),
    "too noisy": Advice(
        "unclear",
        "The noise is larger than any trend.",
        ("The batches are small.", HIGH_RATE),
        "Log the loss on one fixed set of rows. Batch noise goes away there; thrashing does not.",
        SHAPES,
    ),
    "small gain": Advice(
        "unclear",
        "The loss improves, but too little to call the run healthy.",
        (LOW_RATE, "The model began nearly trained, as in fine-tuning."),
        "Rerun with ten times the learning rate. If the loss ends clearly lower, it was the rate.",
        Section(5, "The rate is too low"),
    ),
    "late start": Advice(
        "unclear",
        "The loss is level, but the log begins late in the run.",
        ("The run was resumed after it had converged.", "It has been flat all along."),
        f"Diagnose the earlier part of the log. {BASELINE}",
        COMPARE,
    ),
    "setback": Advice(
        "unclear",
        "The loss climbs for a while, but does not run away.",
        (SCHEDULE, HIGH_RATE, "The data or the terms of the loss changed."),
        "Plot the learning rate beside the loss, and run for longer. A restart recovers.",
        SHAPES,
    ),
    "only training rises": Advice(
        "unclear",
        "The training loss rises, but validation does not suffer.",
        ("A term of the training loss is being weighted up, as in a KL warm-up.", HIGH_RATE),
        "Log each term of the loss before its weight is applied, and diagnose those.",
        SHAPES,
    ),
    "validation apart": Advice(
        "unclear",
        "The validation loss does not follow the training loss, yet not as in plain overfitting.",
        (
            "Validation has other preprocessing, labels or classes than training.",
            "model.eval() is missing.",
            "The model memorises from the start.",
        ),
        "Send training rows through the validation code. If their loss is high there too, the "
        "fault is in that code; if not, compare the two sets of rows.",
        Section(7, "The parity test"),
    ),
    "validation turns": Advice(
        "unclear",
        "The validation loss jumps at the very end. One value is not a trend.",
        ("Overfitting has begun.", "The validation set is small, so its loss is noisy."),
        "Run for longer, validate more often, and keep a copy of the best weights.",
        Section(6, "Stop early and keep a copy"),
    ),
    "ends at chance": Advice(
        "unclear",
        "The loss falls, but only to a value that guessing would also reach.",
        (DEAD, NO_SIGNAL, "It is a coincidence, and this is no cross-entropy over those classes."),
        "Print the outputs for a few different rows. A model that guesses gives them all the same.",
        COMPARE,
    ),
    "drops to zero": Advice(
        "unclear",
        "The loss jumps to exactly 0, which real progress rarely does.",
        ("The trainer logs 0 in place of NaN.", "Every label is masked."),
        "Print the raw loss and the number of labels at that step, and run teachsafe scan on the "
        "last checkpoint.",
        FIRST_STEP,
    ),
}
