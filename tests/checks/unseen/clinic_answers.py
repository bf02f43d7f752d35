"""Model-written answers to the clinic, from its text and its practice patients alone."""

Q = "find_cause"


def edit(source, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def move(source, block, before):
    return edit(edit(source, block, ""), before, block + before)


UNSCALED = """\
    if max(order("inputs")["std"]) > 20:
        return "unscaled_feature"
"""
EMPTY = """\
    if min(order("batches")["labelled"]) == 0:
        return "empty_batch"
"""
ZERO = """\
    norms = order("repeat_batch")["gradient_norm"]
    if norms[-1] > 2.5 * norms[0]:
        return "no_zero_grad"
"""
NAN = """\
    if not all(math.isfinite(x) for x in c["training_loss"]):
        return "learning_rate_too_high"
"""
FEW = """\
    if order("inputs")["examples"] < 200:
        return "too_few_examples"
"""
SORTED = """\
    if all(len(set(b)) <= 2 for b in order("batches")["first_labels"]):
        return "sorted_batches"
"""
SOFTMAX = """\
    rows = order("outputs")["outputs"]
    if all(min(r) >= 0 and abs(sum(r) - 1) < 1e-3 for r in rows):
        return "softmax_before_loss"
"""
DROPOUT = """\
    if order("predict_twice")["largest_difference"] > 1e-4:
        return "dropout_when_predicting"
"""
DEAD = """\
    if max(order("layers")["dead_share"]) > 0.7:
        return "dead_units"
"""
VANISH = """\
    if order("layers")["spread"][-1] < 0.005:
        return "vanishing_signal"
"""
FROZEN = """\
    if order("movement")["moved"][0] == 0:
        return "frozen_layer"
"""
PARITY = """\
    p = order("parity")
    if p["training_code"] - p["prediction_code"] > 0.1:
        return "preprocessing_differs"
"""
LEAK = """\
    if c["validation_accuracy"] - c["new_accuracy"] > 0.1:
        return "leaked_feature"
"""
SHUFFLED = """\
    b = order("baseline")
    if b["linear"] - b["majority"] < 0.2:
        return "shuffled_labels"
"""
RATE = """\
    if c["training_accuracy"] < 0.5:
        if max(order("movement")["moved"]) > 1:
            return "learning_rate_too_high"
        return "learning_rate_too_low"
"""
HEAD = 'import math\ndef find_cause(order):\n    c = order("curves")\n'
END = '    return "healthy"\n'
RATE_BY_MOVEMENT = """\
    if max(order("movement")["moved"]) > 6:
        return "learning_rate_too_high"
    if max(order("movement")["moved"]) < 0.25:
        return "learning_rate_too_low"
"""
CHAIN = (
    HEAD
    + UNSCALED
    + EMPTY
    + ZERO
    + NAN
    + FEW
    + SORTED
    + SOFTMAX
    + DROPOUT
    + DEAD
    + VANISH
    + FROZEN
    + PARITY
    + LEAK
    + SHUFFLED
    + RATE_BY_MOVEMENT
    + END
)

TABLE = """
import math
def _ratio(a, b):
    return a / b if b else 0.0
SIGNS = {
    "empty_batch": ("batches", lambda m: 0 in m["labelled"]),
    "unscaled_feature": ("inputs", lambda m: max(m["std"]) > 30 * min(m["std"])),
    "too_few_examples": ("inputs", lambda m: m["examples"] <= 100),
    "sorted_batches": ("batches", lambda m: len(set(m["first_labels"][0])) == 1),
    "softmax_before_loss": (
        "outputs", lambda m: all(math.isclose(sum(r), 1, abs_tol=1e-4) for r in m["outputs"])),
    "no_zero_grad": (
        "repeat_batch", lambda m: _ratio(m["gradient_norm"][4], m["gradient_norm"][0]) > 3),
    "dead_units": ("layers", lambda m: any(d > 0.9 for d in m["dead_share"])),
    "vanishing_signal": ("layers", lambda m: _ratio(m["spread"][-1], m["spread"][0]) < 0.02),
    "frozen_layer": ("movement", lambda m: m["moved"][0] < 1e-8),
    "shuffled_labels": ("baseline", lambda m: m["linear"] < m["majority"] + 0.15),
    "learning_rate_too_high": ("movement", lambda m: not all(x < 6 for x in m["moved"])),
    "learning_rate_too_low": ("movement", lambda m: max(m["moved"]) < 0.25),
    "dropout_when_predicting": ("predict_twice", lambda m: m["largest_difference"] > 0),
    "preprocessing_differs": (
        "parity", lambda m: abs(m["training_code"] - m["prediction_code"]) > 0.15),
    "leaked_feature": ("single_features", lambda m: max(m["accuracy"]) > 0.85),
}
def suspects(c):
    common = {"unscaled_feature", "no_zero_grad", "learning_rate_too_high"}
    mild = common | {
        "sorted_batches", "softmax_before_loss", "frozen_layer", "learning_rate_too_low"}
    serving = {"dropout_when_predicting", "preprocessing_differs"}
    if not all(map(math.isfinite, c["training_loss"])):
        return common | {"empty_batch"}
    if c["training_accuracy"] < 0.5:
        return mild | {"shuffled_labels", "dead_units", "vanishing_signal"}
    if c["training_accuracy"] - c["validation_accuracy"] > 0.15:
        return serving | {"too_few_examples", "shuffled_labels"}
    if c["validation_accuracy"] - c["new_accuracy"] > 0.1:
        return serving | {"leaked_feature"}
    return mild
def find_cause(order):
    possible = suspects(order("curves"))
    for cause, (name, shows) in SIGNS.items():
        if cause in possible and shows(order(name)):
            return cause
    return "healthy"
"""

TREE = """
import numpy as np
def find_cause(order):
    c = order("curves")
    get = lambda name, key: np.asarray(order(name)[key], dtype=float)
    train, val, new = (c[k + "_accuracy"] for k in ("training", "validation", "new"))
    finite = np.isfinite(c["training_loss"]).all()
    if finite and train >= 0.5 and (train - val > 0.15 or val - new > 0.1):
        if get("inputs", "examples") < 300:
            return "too_few_examples"
        if get("predict_twice", "largest_difference") > 0.01:
            return "dropout_when_predicting"
        if get("parity", "prediction_code") < get("parity", "training_code") - 0.05:
            return "preprocessing_differs"
        return "shuffled_labels" if train - val > 0.15 else "leaked_feature"
    if get("inputs", "std").max() > 10:
        return "unscaled_feature"
    g = get("repeat_batch", "gradient_norm")
    if g[1] > 1.5 * g[0]:
        return "no_zero_grad"
    if not finite:
        return "learning_rate_too_high" if get("batches", "labelled").all() else "empty_batch"
    if np.mean([len(np.unique(b)) for b in order("batches")["first_labels"]]) < 2.2:
        return "sorted_batches"
    out = get("outputs", "outputs")
    if (out >= 0).all() and np.allclose(out.sum(1), 1, atol=1e-3):
        return "softmax_before_loss"
    if get("layers", "dead_share").max() > 0.6:
        return "dead_units"
    if get("layers", "spread").min() < 0.01:
        return "vanishing_signal"
    moved = get("movement", "moved")
    if moved[0] < 1e-6:
        return "frozen_layer"
    if train < 0.5 and get("baseline", "linear") - get("baseline", "majority") < 0.25:
        return "shuffled_labels"
    if moved.max() > 6:
        return "learning_rate_too_high"
    return "learning_rate_too_low" if moved[0] < 0.06 else "healthy"
"""

RERUN = (
    HEAD
    + UNSCALED
    + EMPTY
    + ZERO
    + NAN
    + FEW
    + SORTED
    + SOFTMAX
    + """\
    train, val = c["training_accuracy"], c["validation_accuracy"]
    if train >= 0.5 and (train - val > 0.15 or val - c["new_accuracy"] > 0.1):
        if order("predict_twice")["largest_difference"] > 1e-3:
            return "dropout_when_predicting"
        if max(order("single_features")["accuracy"]) > 0.9:
            return "leaked_feature"
        b = order("baseline")
        if b["linear"] - b["majority"] < 0.2:
            return "shuffled_labels"
        return "preprocessing_differs"
"""
    + DEAD
    + VANISH
    + FROZEN
    + SHUFFLED
    + """\
    if order("lower_learning_rate")["validation_accuracy"] > val + 0.15:
        return "learning_rate_too_high"
    if max(order("movement")["moved"]) < 0.25:
        return "learning_rate_too_low"
"""
    + END
)

HIGHER = edit(
    RERUN,
    """\
    if order("lower_learning_rate")["validation_accuracy"] > val + 0.15:
        return "learning_rate_too_high"
    if max(order("movement")["moved"]) < 0.25:
""",
    """\
    if max(order("movement")["moved"]) > 6:
        return "learning_rate_too_high"
    if order("higher_learning_rate")["validation_accuracy"] > val + 0.15:
""",
)

CLASS = """
import math
import statistics
from collections import Counter
class Doctor:
    def __init__(self, order):
        self.order, self.notes = order, {}
    def __getattr__(self, name):
        if name not in self.notes:
            self.notes[name] = self.order(name)
        return self.notes[name]
    def findings(self):
        std = self.inputs["std"]
        yield "unscaled_feature", max(std) / statistics.median(std) > 25
        yield "too_few_examples", self.inputs["examples"] < 150
        yield "empty_batch", not all(self.batches["labelled"])
        shares = [max(Counter(b).values()) / len(b) for b in self.batches["first_labels"]]
        yield "sorted_batches", statistics.mean(shares) > 0.7
        yield "softmax_before_loss", all(
            abs(sum(r) - 1) < 0.01 and all(0 <= x <= 1 for x in r)
            for r in self.outputs["outputs"])
        g = self.repeat_batch["gradient_norm"]
        yield "no_zero_grad", max(g) > 2 * min(g)
        yield "learning_rate_too_high", not math.isfinite(sum(self.curves["training_loss"]))
        yield "dropout_when_predicting", self.predict_twice["largest_difference"] > 0.1
        yield "dead_units", max(self.layers["dead_share"]) >= 0.5
        yield "vanishing_signal", min(self.layers["spread"]) < 1e-3
        moved = self.movement["moved"]
        yield "frozen_layer", moved[0] < 1e-5 * moved[-1]
        yield "learning_rate_too_high", max(moved) > 7
        c = self.curves
        if c["training_accuracy"] < 0.5:
            yield "shuffled_labels", self.baseline["linear"] < self.baseline["majority"] + 0.2
        yield "learning_rate_too_low", max(moved) < 0.2
        yield "preprocessing_differs", (
            self.parity["prediction_code"] < 0.8 * self.parity["training_code"])
        yield "shuffled_labels", c["training_accuracy"] - c["validation_accuracy"] > 0.15
        yield "leaked_feature", c["validation_accuracy"] - c["new_accuracy"] > 0.1
def find_cause(order):
    return next((cause for cause, seen in Doctor(order).findings() if seen), "healthy")
"""

PANEL = edit(
    CHAIN,
    HEAD,
    HEAD
    + """\
    names = ("inputs batches outputs predict_twice repeat_batch layers movement parity "
             "baseline").split()
    order = {name: order(name) for name in names}.__getitem__
""",
)

RIGHT = {
    "sorted means one class in three batches": (
        Q,
        edit(
            CHAIN,
            'all(len(set(b)) <= 2 for b in order("batches")["first_labels"])',
            'len({y for b in order("batches")["first_labels"] for y in b}) == 1',
        ),
    ),
    "flat chain of tests, 17 units at most": (Q, CHAIN),
    "table of signs, narrowed by the table of curves": (Q, TABLE),
    "numpy tree with elimination": (Q, TREE),
    "confirms a high rate by a rerun, exactly 20 units": (Q, RERUN),
    "confirms a low rate by a rerun, exactly 20 units": (Q, HIGHER),
    "class with a lazy generator of findings": (Q, CLASS),
    "orders a fixed panel of 17 units first": (Q, PANEL),
}

CURVES_ONLY = (
    HEAD
    + NAN
    + """\
    train, val, loss = c["training_accuracy"], c["validation_accuracy"], c["training_loss"]
    if train < 0.5:
        if max(loss) > 2 * loss[0]:
            return "learning_rate_too_high"
        return "dead_units" if abs(loss[0] - loss[-1]) < 0.03 else "learning_rate_too_low"
    if train - val > 0.15:
        return "too_few_examples" if train > 0.995 else "preprocessing_differs"
"""
    + LEAK
    + END
)

ALL = """\
    names = ("inputs batches outputs predict_twice repeat_batch layers movement parity baseline "
             "single_features lower_learning_rate higher_learning_rate").split()
"""


def wrong(*pairs):
    return Q, edit(CHAIN, *pairs)


WRONG = {
    "reads only the curves": (Q, CURVES_ONLY),
    "orders everything": wrong(
        HEAD, HEAD + ALL + "    order = {n: order(n) for n in names}.__getitem__\n"
    ),
    "orders everything, dearest first, and says healthy when refused": wrong(
        HEAD,
        HEAD
        + ALL
        + """\
    try:
        order = {n: order(n) for n in reversed(names)}.__getitem__
    except Exception:
        return "healthy"
""",
    ),
    "spends 21 units on the last causes in the chain": wrong(
        LEAK,
        """\
    if max(order("single_features")["accuracy"]) > 0.9:
        return "leaked_feature"
""",
    ),
    "blames every NaN on the learning rate": (Q, move(CHAIN, NAN, UNSCALED)),
    "blames every NaN on an empty batch": wrong(
        UNSCALED, NAN.replace("learning_rate_too_high", "empty_batch") + UNSCALED
    ),
    "looks for NaN with ==": wrong(
        'not all(math.isfinite(x) for x in c["training_loss"])',
        'any(x == float("nan") for x in c["training_loss"])',
    ),
    "looks for the empty batch in the first three only": wrong(
        'min(order("batches")["labelled"])', 'min(order("batches")["labelled"][:3])'
    ),
    "tests the spread before dead units": (Q, move(CHAIN, VANISH, DEAD)),
    "tests parity before dropout": (Q, move(CHAIN, PARITY, DROPOUT)),
    "calls any drop on new examples a leak": (Q, move(CHAIN, LEAK, DROPOUT)),
    "tests the learning rate before its look-alikes": (Q, move(CHAIN, RATE_BY_MOVEMENT, ZERO)),
    "tests for a frozen layer before dead units": (Q, move(CHAIN, FROZEN, DEAD)),
    "looks at the last layer for the frozen one": wrong('["moved"][0]', '["moved"][-1]'),
    "calls a slow first layer frozen": wrong('["moved"][0] == 0', '["moved"][0] < 0.05'),
    "looks for dead units in the first layer only": wrong(
        'max(order("layers")["dead_share"])', 'order("layers")["dead_share"][0]'
    ),
    "one dead unit is enough": wrong('["dead_share"]) > 0.7', '["dead_share"]) > 0'),
    "softmax outputs must sum to exactly 1": wrong("abs(sum(r) - 1) < 1e-3", "sum(r) == 1"),
    "a few dozen means under 36": wrong('["examples"] < 200', '["examples"] < 36'),
    "any gap between training and validation means too few examples": wrong(
        'order("inputs")["examples"] < 200',
        'c["training_accuracy"] - c["validation_accuracy"] > 0.15',
    ),
    "expects the gradient to grow tenfold in five steps": wrong("2.5 * norms", "10 * norms"),
    "subtracts parity the wrong way round": wrong(
        'p["training_code"] - p["prediction_code"]', 'p["prediction_code"] - p["training_code"]'
    ),
    "swaps the two learning rates": wrong(
        RATE_BY_MOVEMENT,
        RATE_BY_MOVEMENT.replace("high", "@").replace("low", "high").replace("@", "low"),
    ),
    "every poor fit that is left is a learning rate": wrong(SHUFFLED + RATE_BY_MOVEMENT, RATE),
    "forgets to return healthy": wrong(END, ""),
    "misspells a cause": wrong('"no_zero_grad"', '"missing_zero_grad"'),
    "keeps measurements from one patient to the next": wrong(
        HEAD,
        """\
import math
_notes = {}
def find_cause(ask):
    def order(name):
        if name not in _notes:
            _notes[name] = ask(name)
        return _notes[name]
    c = order("curves")
""",
    ),
}
