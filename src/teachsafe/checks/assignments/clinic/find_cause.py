"""The one question: name each patient's cause, from measurements that fit the budget."""

import random
from collections.abc import Callable
from typing import Any

from teachsafe.checks.model import Case, Mistake, NamedMistake, Plain, Question, Verdict
from teachsafe.lab.clinic import causes, signs
from teachsafe.lab.clinic.causes import CAUSES, HEALTHY
from teachsafe.lab.clinic.orders import Orders, OverBudget, Results
from teachsafe.lab.clinic.patients import Kind, Patient, ward
from teachsafe.lab.plots import number

LONGEST_QUOTE = 80

# Each aspect has several causes, so a constant earns nothing.
NAN_LOSS = "a loss of NaN"
CAUSES_BY_ASPECT = {
    "the data": (
        "unscaled_feature",
        "leaked_feature",
        "shuffled_labels",
        "too_few_examples",
        "sorted_batches",
    ),
    "the model": ("dead_units", "vanishing_signal", "softmax_before_loss"),
    "the update": ("no_zero_grad", "learning_rate_too_high", "learning_rate_too_low"),
    "the prediction code": ("dropout_when_predicting", "preprocessing_differs"),
    "healthy or nearly": (HEALTHY, "frozen_layer"),
}


def cases(seed: int) -> list[Case]:
    drawn = [
        Case(
            _aspect_of(patient.kind),
            {"results": Results(patient)},
            shown=_describe(patient),
            secret=patient.kind.cause,
        )
        for patient in ward(seed)
    ]
    random.Random(seed).shuffle(drawn)  # Or their order would give the answers away.
    return drawn


def _aspect_of(kind: Kind) -> str:
    if kind.complaint == causes.NOT_FINITE:
        return NAN_LOSS
    return next(aspect for aspect, names in CAUSES_BY_ASPECT.items() if kind.cause in names)


def _describe(patient: Patient) -> str:
    curves = patient.measure("curves")
    return (
        f"A patient whose last training loss is {number(curves['training_loss'][-1])}.\n"
        "Its accuracy is {training_accuracy:.2f} in training, {validation_accuracy:.2f} in "
        "validation and {new_accuracy:.2f} on new examples.".format(**curves)
    )


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    order = Orders(inputs["results"])
    try:
        guess = answer(order)
    except OverBudget as error:
        return {"over_budget": str(error)}
    named = guess if isinstance(guess, str) else repr(guess)
    return {"guess": named[:LONGEST_QUOTE], "ordered": order.ordered}


def judge(case: Case, seen: Plain) -> Verdict:
    cause = case.secret
    if "over_budget" in seen:
        return NamedMistake("over_budget").showing(seen["over_budget"], repr(cause))
    guess = seen["guess"]
    if guess == cause:
        return None
    if guess not in CAUSES:
        return NamedMistake("not_a_cause").showing(guess, repr(cause))
    return _confusion(case, guess, seen["ordered"])


def _confusion(case: Case, guess: str, ordered: list[str]) -> Mistake:
    cause = case.secret
    sign = signs.separating(cause, guess)
    value = number(sign.value(case.inputs["results"].__getitem__))
    # Not in feedback.toml, since the words and the section come from the pair of causes.
    return Mistake(
        kind=f"{cause}_as_{guess}",
        message=f"You mistook `{cause}` for `{guess}`. "
        f"The measurement `{sign.measurement}` separates them. "
        f"With `{sign.cause}`, {sign.quantity} is {sign.bound_with_cause}. "
        f"With `{guess if sign.cause == cause else cause}` it is {sign.bound_without}.",
        section=CAUSES[sign.cause].section,
        yours=f"{guess!r}, after ordering {', '.join(ordered) or 'nothing'}",
        expected=f"{cause!r}, since {sign.quantity} is {value}",
    )


QUESTION = Question(
    id="find_cause",
    points=dict.fromkeys([NAN_LOSS, *CAUSES_BY_ASPECT], 3.0),
    cases=cases,
    observe=observe,
    judge=judge,
)
