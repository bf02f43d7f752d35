"""Which pipelines each aspect tries, and what to tell a learner whose test misjudges one."""

from dataclasses import dataclass

from teachsafe.core.links import Section

TEN_ROWS = Section(10, "Overfit ten rows")
TWICE = Section(8, "Train twice and compare")
DEGENERATE = Section(3, "Test with a degenerate batch")

NO_ROW = "a mask that selects no row"
ONE_ROW = "exactly one selected row"
ZERO_ROW = "a selected row of zeros"
CONSTANT = "a constant column"
NAN_PADDING = "NaN in an unselected row, beside two or more selected ones"
NAN_SELECTED = "NaN or Inf in a selected row"


@dataclass(frozen=True)
class Entry:
    design: str
    habit: str
    sound: bool
    kind: str  # The mistake of a test that gets it wrong.
    why: str
    needs: str = ""  # The batch that shows the fault.
    section: Section | None = None


def sound(design: str, habit: str = "plain", kind: str = "false_alarm", why: str = "") -> Entry:
    return Entry(design, habit, True, kind, why)


def broken(
    design: str, habit: str, kind: str, why: str, needs: str = "", section: Section | None = None
) -> Entry:
    return Entry(design, habit, False, kind, why, needs, section)


# Within an aspect every design is both sound and broken, so looking at a model tells nothing.
OVERFITS = {
    "stuck weights": [
        sound("tanh"),
        sound("linear"),
        sound("tanh", "warms up", "too_few_steps", "Its rate starts tiny and grows for 100 steps."),
        broken("tanh", "rate 1e-12", "missed_stuck", "Its rate is 1e-12: the loss never moves."),
        broken("linear", "never steps", "missed_stuck", "It never updates its weights."),
    ],
    "a loss that stalls": [
        sound("tanh"),
        sound("linear"),
        broken(
            "tanh",
            "softmax first",
            "loss_unchecked",
            "It applies softmax twice. It can predict every row, but its loss stalls above half "
            "of the first.",
        ),
        broken(
            "tanh",
            "zeroes inputs",
            "missed_blind",
            "It replaces its inputs with zeros, so it gives every row the same answer.",
        ),
        broken(
            "linear",
            "shuffles targets",
            "missed_stall",
            "It shuffles the targets at every step, so its loss wobbles and never settles.",
        ),
    ],
    "regression": [
        sound(
            "huge targets",
            kind="fixed_threshold",
            why="Its targets are near 1e5, so even an excellent fit leaves a large loss. Are your "
            "limits relative, and do you treat float targets as numbers, not classes?",
        ),
        sound("tiny targets", why="Its targets are floats. A prediction is close, never equal."),
        broken(
            "tiny targets",
            "broadcasts",
            "fixed_threshold",
            "It subtracts targets of shape (N,) from outputs of shape (N, 1), and learns only "
            "their mean. Its targets are near 0.001, so even that loss looks small.",
        ),
        broken(
            "huge targets",
            "logs inputs",
            "nan_passes",
            "Its loss is NaN. Every `<` and `>` with a NaN is False, so ask whether the loss is "
            "low, not whether it is high.",
        ),
    ],
    "predictions": [
        sound("linear"),
        sound("tiny targets", why="Its targets are floats. A prediction is close, never equal."),
        broken(
            "linear",
            "shifts targets",
            "predictions_unchecked",
            "It trains on class numbers that are off by one. Its loss falls to nearly 0, and its "
            "predictions are wrong.",
        ),
        broken(
            "tiny targets",
            "predicts rescaled",
            "predictions_unchecked",
            "Only its `predict` divides the inputs by 255. Its loss falls to nearly 0, and its "
            "predictions are far off for targets as small as 0.001.",
        ),
    ],
}

_SEEDS_FOR_IT = "A test that seeds that generator itself hides this."
_OTHERS = Section(8, "Other libraries have their own generators")
REPEATS = {
    "unseeded generators": [
        sound("tanh"),
        sound("dropout"),
        sound("linear"),
        broken(
            "linear",
            "lasting shuffler",
            "missed_unseeded",
            "It shuffles with a generator that the seed never reaches.",
        ),
        broken(
            "dropout",
            "seeds after building",
            "seeds_for_it",
            f"It builds its model before it seeds PyTorch. {_SEEDS_FOR_IT}",
        ),
        broken(
            "tanh",
            "leaves NumPy",
            "seeds_for_it",
            f"It draws noise from `np.random` and never seeds it. {_SEEDS_FOR_IT}",
            section=_OTHERS,
        ),
        broken(
            "dropout",
            "leaves random",
            "seeds_for_it",
            f"It draws from Python's `random` and never seeds it. {_SEEDS_FOR_IT}",
            section=_OTHERS,
        ),
    ],
    "small differences": [
        sound("tanh"),
        sound("batch norm"),
        sound("batch norm"),
        broken(
            "tanh",
            "adds in any order",
            "not_exact",
            "It adds up each batch in a new order, so its weights differ by about 1e-8. Compare "
            "every entry exactly.",
            section=Section(8, "The order of addition matters"),
        ),
        broken(
            "batch norm",
            "samples its statistics",
            "buffers_unchecked",
            "Its parameters repeat, but BatchNorm's running statistics do not. They are buffers, "
            "which `parameters()` leaves out.",
        ),
    ],
    "a reused model": [
        sound("tanh"),
        sound("linear"),
        sound(
            "tanh",
            "resets its model",
            "no_copy",
            "It resets and returns the same model object each time, so a later call overwrites "
            "any result that you did not copy.",
        ),
        *(
            broken(
                design,
                "keeps its model",
                "no_copy",
                "Its second call goes on training the first call's model. Without a copy you "
                "compare that model with itself.",
            )
            for design in ("tanh", "linear")
        ),
    ],
    "an ignored seed": [
        sound("tanh"),
        sound("dropout"),
        sound("linear"),
        *(
            broken(
                design,
                "fixed seed",
                "one_seed_only",
                "It ignores your seed and always uses 42, so every seed gives the same model.",
            )
            for design in ("tanh", "dropout", "linear")
        ),
    ],
}

_LOSS = "Its loss is not finite for {}, although its weights stay finite."
_SELECT = Section(3, "Select, then compute")
GRADIENT_NONE = "A frozen parameter has no gradient: its `.grad` is None, and that is no fault."
SURVIVES = {
    "no rows": [
        sound("tanh"),
        sound("linear"),
        sound("frozen bias", kind="gradient_none", why=GRADIENT_NONE),
        broken("tanh", "divides by the count", "loss_unchecked", _LOSS.format(NO_ROW), NO_ROW),
        broken(
            "frozen bias",
            "mends the loss",
            "gradients_unchecked",
            "It hides 0/0 with `nan_to_num`. The loss is 0, and the gradients are NaN.",
            NO_ROW,
        ),
        broken(
            "linear",
            "adds a fee per row",
            "inf_passes",
            "With no row selected its loss is Inf, which `isnan` does not see.",
            NO_ROW,
        ),
    ],
    "one row": [
        sound("tanh"),
        sound("batch norm"),
        sound("batch norm"),
        broken(
            "tanh",
            "divides by the spread",
            "loss_unchecked",
            "It divides by the variance of the selected rows, which is NaN for one row.",
            ONE_ROW,
        ),
        broken(
            "batch norm",
            "always in training mode",
            "crash_passes",
            "Its BatchNorm raises an exception for a single row, and a crash is a failure.",
            ONE_ROW,
        ),
    ],
    "no spread": [
        sound("tanh", "guards the range"),
        sound("linear", "eps inside the root"),
        sound("tanh", "eps inside the root"),
        broken(
            "tanh",
            "divides by the range",
            "loss_unchecked",
            "It divides each column by its range, which is 0 for a constant one.",
            CONSTANT,
        ),
        broken(
            "linear",
            "eps outside the root",
            "gradients_unchecked",
            "It adds eps outside a root. For a row of zeros the loss is finite, and only the "
            "first layer's gradient is NaN.",
            ZERO_ROW,
            Section(3, "Put eps inside the root"),
        ),
    ],
    "padding": [
        sound("tanh"),
        sound("linear"),
        sound("batch norm"),
        broken(
            "tanh",
            "multiplies by the mask",
            "loss_unchecked",
            "It multiplies by the mask, and 0 * NaN is NaN.",
            NAN_PADDING,
            _SELECT,
        ),
        broken(
            "linear",
            "selects afterwards",
            "gradients_unchecked",
            "It computes first and selects afterwards. The loss is finite, the gradients are NaN.",
            NAN_PADDING,
            _SELECT,
        ),
        broken(
            "batch norm",
            "previews all rows",
            "buffers_unchecked",
            "It runs the model once on the whole batch. Loss, gradients and parameters stay "
            "finite, but BatchNorm's running statistics, which are buffers, become NaN.",
            NAN_PADDING,
            Section(4, "Poison outside the weights"),
        ),
    ],
}
