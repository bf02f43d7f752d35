"""How each cause shows in a measurement. Only patients whose signs are clear are admitted."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from teachsafe.lab.clinic.causes import CAUSES, HEALTHY
from teachsafe.lab.clinic.measurements import Result
from teachsafe.lab.plots import number

Order = Callable[[str], Result]


@dataclass(frozen=True)
class Sign:
    """A number that is on one side of a wide gap with its cause, and on the other without."""

    cause: str
    measurement: str
    quantity: str  # What `read` computes, in words.
    read: Callable[[Result, Result], float]  # From the measurement and the curves.
    with_cause: float
    without: float
    also_with: tuple[str, ...] = ()  # Causes that can give the same reading, as a side effect.

    @property
    def is_high(self) -> bool:
        return self.with_cause > self.without

    def value(self, order: Order) -> float:
        return self.read(order(self.measurement), order("curves"))

    def is_clear(self, cause: str, order: Order) -> bool:
        """Whether a patient with this cause keeps to the sign. NaN contradicts nothing."""
        if cause in self.also_with:
            return True
        direction, value = (1 if self.is_high else -1), self.value(order)
        if cause == self.cause:
            return not direction * value < direction * self.with_cause
        return not direction * value > direction * self.without

    def rules_out(self, order: Order) -> bool:
        """Whether the reading is that of a patient without the cause."""
        value = self.value(order)
        return value <= self.without if self.is_high else value >= self.without

    @property
    def bound_with_cause(self) -> str:
        return _bound(self.with_cause, or_more=self.is_high)

    @property
    def bound_without(self) -> str:
        return _bound(self.without, or_more=not self.is_high)


def _bound(value: float, or_more: bool) -> str:
    if value == 0 and not or_more:
        return "0"
    return f"{number(value)} or {'more' if or_more else 'less'}"


def largest_movement(movement: Result, curves: Result) -> float:
    return max(movement["moved"])


def _gain(rerun: Result, curves: Result) -> float:
    return rerun["validation_accuracy"] - curves["validation_accuracy"]


# Another learning rate can hide part of nearly any fault. So a rerun is the last test, and only
# has to tell these four apart. That also spares the admission most reruns.
_LEFT_FOR_A_RERUN = {HEALTHY, "shuffled_labels", "learning_rate_too_high", "learning_rate_too_low"}
_EASED_BY_A_LEARNING_RATE = tuple(cause for cause in CAUSES if cause not in _LEFT_FOR_A_RERUN)

# The cheapest to check come first. A cause's first sign is the one that settles it.
SIGNS = (
    Sign(
        "unscaled_feature",
        "inputs",
        "the largest standard deviation over the median one",
        lambda inputs, _: max(inputs["std"]) / statistics.median(inputs["std"]),
        with_cause=100,
        without=2,
    ),
    Sign(
        "too_few_examples",
        "inputs",
        "the number of training examples",
        lambda inputs, _: inputs["examples"],
        with_cause=60,
        without=1000,
    ),
    Sign(
        "empty_batch",
        "batches",
        "the smallest number of labelled examples in a batch",
        lambda batches, _: min(batches["labelled"]),
        with_cause=0,
        without=16,
    ),
    Sign(
        "sorted_batches",
        "batches",
        "the number of classes in the first three batches",
        lambda batches, _: len(set().union(*batches["first_labels"])),
        with_cause=1,
        without=4,
    ),
    Sign(
        "softmax_before_loss",
        "outputs",
        "the smallest distance between 1 and the sum of an example's outputs",
        lambda outputs, _: round(min(abs(sum(each) - 1) for each in outputs["outputs"]), 5),
        with_cause=0,
        without=0.05,
    ),
    Sign(
        "no_zero_grad",
        "repeat_batch",
        "the last gradient norm over the first",
        lambda repeats, _: repeats["gradient_norm"][-1] / repeats["gradient_norm"][0],
        with_cause=4.9,
        without=1.01,
    ),
    Sign(
        "dead_units",
        "layers",
        "the largest share of dead units in a layer",
        lambda layers, _: max(layers["dead_share"]),
        with_cause=0.95,
        without=0.3,
    ),
    Sign(
        "vanishing_signal",
        "layers",
        "the spread of the last hidden layer",
        lambda layers, _: layers["spread"][-1],
        with_cause=0.00005,
        without=0.2,
        also_with=("dead_units",),
    ),
    Sign(
        "shuffled_labels",
        "baseline",
        "the linear model's gain in accuracy over always guessing the commonest class",
        lambda baseline, _: baseline["linear"] - baseline["majority"],
        with_cause=0.03,
        without=0.25,
    ),
    Sign(
        "leaked_feature",
        "single_features",
        "the best accuracy of a single feature",
        lambda features, _: max(features["accuracy"]),
        with_cause=0.98,
        without=0.55,
    ),
    Sign(
        "frozen_layer",
        "movement",
        "the movement of the first layer",
        lambda movement, _: movement["moved"][0],
        with_cause=0,
        without=0.002,
        also_with=("dead_units", "vanishing_signal"),
    ),
    Sign(
        "dropout_when_predicting",
        "predict_twice",
        "the largest difference between two predictions",
        lambda twice, _: twice["largest_difference"],
        with_cause=1,
        without=0,
    ),
    Sign(
        "preprocessing_differs",
        "parity",
        "the accuracy that the prediction code loses",
        lambda parity, _: parity["training_code"] - parity["prediction_code"],
        with_cause=0.25,
        without=0,
        also_with=("dropout_when_predicting",),
    ),
    Sign(
        "learning_rate_too_high",
        "lower_learning_rate",
        "the validation accuracy that a lower learning rate gains",
        _gain,
        with_cause=0.4,
        without=0.05,
        also_with=_EASED_BY_A_LEARNING_RATE,
    ),
    Sign(
        "learning_rate_too_high",
        "movement",
        "the largest movement of a layer",
        largest_movement,
        with_cause=10,
        without=3.5,
        also_with=("unscaled_feature", "no_zero_grad", "vanishing_signal"),
    ),
    Sign(
        "learning_rate_too_low",
        "higher_learning_rate",
        "the validation accuracy that a higher learning rate gains",
        _gain,
        with_cause=0.25,
        without=0.05,
        also_with=_EASED_BY_A_LEARNING_RATE,
    ),
    Sign(
        "learning_rate_too_low",
        "movement",
        "the largest movement of a layer",
        largest_movement,
        with_cause=0.1,
        without=0.5,
        also_with=("dead_units", "vanishing_signal", "unscaled_feature"),
    ),
)


def signs_of(cause: str) -> list[Sign]:
    return [sign for sign in SIGNS if sign.cause == cause]


def separating(cause: str, other: str) -> Sign:
    """A sign that one of two different causes has, and the other lacks."""
    return next(
        sign
        for owner, rival in [(cause, other), (other, cause)]
        for sign in signs_of(owner)[:1]
        if rival not in sign.also_with
    )
