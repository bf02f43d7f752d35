"""What to tell a learner about each mistake, and where the book explains it."""

from teachsafe.checks.model import Mistake
from teachsafe.core.links import Section

COPY = Section(6, "Stop early and keep a copy")
PATIENCE = Section(6, "Have some patience")
CONSTANTS = Section(7, "Save the constants with the weights")
NAMES = Section(7, "Index columns by name")
UNSEEN = Section(7, "Decide what an unseen category does")
EVAL = Section(7, "Call eval before you predict")
ROUNDING = Section(3, "Add up in a wider type")

MISTAKES: dict[str, tuple[Section, str]] = {
    "never_trained": (COPY, "Your function never calls `train_epoch()`."),
    "last_weights": (
        COPY,
        "The model ends with the last epoch's weights. Either they are not restored into the "
        "model that you were given, or what you kept shares memory with it.",
    ),
    "wrong_weights": (
        COPY,
        "The model ends with weights that are not the best epoch's. Check when you take the copy, "
        "and what you compare each loss with.",
    ),
    "buffers_left": (
        COPY,
        "The parameters are the best epoch's, but BatchNorm's running statistics are not. "
        "`parameters()` leaves out the buffers.",
    ),
    "tie_counts": (PATIENCE, "A loss that only equals the best is taken for an improvement."),
    "nan_counts": (PATIENCE, "An epoch whose loss is NaN or Inf is kept as the best."),
    "nan_patience": (
        PATIENCE,
        "An epoch whose loss is NaN or Inf should use up one epoch of patience, like any other "
        "that does not improve.",
    ),
    "never_stops": (PATIENCE, "The run goes on to `max_epochs` although its patience ran out."),
    "past_max_epochs": (PATIENCE, "The run goes on past `max_epochs`."),
    "stops_late": (
        PATIENCE,
        "The run stops too late. Compare with the best loss so far, not the previous one, and "
        "stop as soon as `patience` epochs in a row have failed to beat it.",
    ),
    "stops_early": (
        PATIENCE,
        "The run stops too early. Each new best starts the count again, however small the gain, "
        "and the last epoch allowed is number `max_epochs`.",
    ),
    "wrong_epoch": (COPY, "The result is not the number of the best epoch, counted from 1."),
    "no_error": (
        PATIENCE,
        "No epoch had a finite loss, so there is no model to return to. Raise a `RuntimeError`.",
    ),
    "not_float32": (CONSTANTS, "`transform` must return a float32 tensor."),
    "table_modified": (CONSTANTS, "Your code changes the caller's table."),
    "shape": (
        CONSTANTS,
        "The result has the wrong shape. It needs one row for each row of the table, and one "
        "column for each numeric training column or training category.",
    ),
    "not_scaled": (CONSTANTS, "The numbers come out as they went in, without scaling."),
    "statistics_afresh": (
        CONSTANTS,
        "The rows are scaled by their own mean and spread, not by those that `fit` saw.",
    ),
    "shared_state": (
        CONSTANTS,
        "Fitting a second preprocessor changed the first. Keep what you learn on `self`, not in "
        "a global or on the class.",
    ),
    "wrong_values": (CONSTANTS, "The numbers are not the expected ones. Work one out by hand."),
    "column_order": (
        NAMES,
        "The right columns come out in the wrong order. Follow the training table, with each "
        "text column's categories in its place, sorted.",
    ),
    "by_position": (
        NAMES,
        "The result depends on how the new table is laid out. Select the training columns by "
        "name, and ignore any others.",
    ),
    "missing_accepted": (
        NAMES,
        "A training column is missing, and `transform` carries on. Raise an error that names it.",
    ),
    "missing_unnamed": (NAMES, "The error for a missing column does not say which it is."),
    "constant_column": (
        ROUNDING,
        "A column that was constant in training must get a scale of exactly 1. Its computed "
        "spread can be 0, NaN or a rounding error, so test whether its values are all equal.",
    ),
    "tiny_spread": (
        ROUNDING,
        "A column with a tiny but real spread is not scaled properly. A threshold or an added "
        "epsilon depends on the column's units.",
    ),
    "categories_afresh": (
        UNSEEN,
        "The one-hot columns depend on which categories the new rows hold. Use those that `fit` "
        "saw.",
    ),
    "unseen_category": (
        UNSEEN,
        "A category that training never saw must give all zeros. It must not raise an error or "
        "take another category's place.",
    ),
    "no_file": (CONSTANTS, "`save` must write one file, at exactly the path that it is given."),
    "unsafe_file": (
        CONSTANTS,
        "`torch.load(path, weights_only=True)` refuses your file. Store only tensors and plain "
        "Python. The mean of a pandas column is a NumPy number, not a `float`.",
    ),
    "constants_not_saved": (
        CONSTANTS,
        "After `load`, the preprocessor does not do what it did before `save`. All that it "
        "learnt must come from that one file.",
    ),
    "weights_not_loaded": (
        CONSTANTS,
        "After `load`, the model that was passed in lacks the saved parameters or buffers.",
    ),
    "training_mode": (EVAL, "After `load`, the model is still in training mode."),
}


def mistake(kind: str, yours: object = "", expected: object = "") -> Mistake:
    section, message = MISTAKES[kind]
    return Mistake(kind, message, section, str(yours), str(expected))
