"""The kinds of patient, and the admission that keeps only fair ones."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from teachsafe.lab.clinic import causes, faults, training
from teachsafe.lab.clinic.causes import HEALTHY, Complaint, complaint_about
from teachsafe.lab.clinic.measurements import MEASUREMENTS, Result
from teachsafe.lab.clinic.scripts import Script, sound_script
from teachsafe.lab.clinic.signs import SIGNS

LEAST_HARM = 0.05  # The accuracy on new examples that a fault must cost.
LEAST_HEALTHY_ACCURACY = 0.7  # A sound script that ends lower does have poor settings.
MARGIN = 0.03  # Between an accuracy and any threshold of a complaint.
MOST_DRAWS = 200

EASY, MEDIUM, HARD = LEVELS = ("easy", "medium", "hard")
# These three also occur in healthy patients, or they would give their faults away.
DEEP = {"hidden_layers": 6, "width": 32, "dropout": 0.0}
MUCH_DROPOUT = {"hidden_layers": 2, "width": 64, "dropout": 0.5}
NARROW = {"hidden_layers": 2, "width": 16, "dropout": 0.0}
WIDE = {"hidden_layers": 3, "width": 128, "dropout": 0.1}  # Overflows more often than it dies.
SGD = {"optimizer": "SGD", "learning_rate": 0.03}
ADAM = {"optimizer": "Adam", "learning_rate": 0.008}
IN_VALIDATION_TOO = {"validates_with_prediction_code": True}


@dataclass(frozen=True, eq=False)
class Kind:
    """One way in which a cause presents itself."""

    level: str
    cause: str
    complaint: Complaint
    fault: Callable[[Script, random.Random], Script] | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # Of the sound script.


KINDS = (
    Kind(EASY, "empty_batch", causes.NOT_FINITE, faults.empty_batch),
    Kind(
        EASY, "learning_rate_too_high", causes.NOT_FINITE, faults.learning_rate_too_high, WIDE | SGD
    ),
    Kind(EASY, "unscaled_feature", causes.LEARNS_LITTLE, faults.unscaled_feature),
    Kind(EASY, "too_few_examples", causes.FAILS_VALIDATION, faults.too_few_examples),
    Kind(EASY, "sorted_batches", causes.UNSURE, faults.sorted_batches, {"batch_size": 32}),
    Kind(EASY, "leaked_feature", causes.FAILS_IN_USE, faults.leaked_feature),
    Kind(EASY, "preprocessing_differs", causes.FAILS_IN_USE, faults.preprocessing_differs),
    Kind(EASY, "no_zero_grad", causes.LEARNS_LITTLE, faults.no_zero_grad, SGD),
    Kind(MEDIUM, "dead_units", causes.LEARNS_LITTLE, faults.dead_units),
    Kind(MEDIUM, "learning_rate_too_low", causes.LEARNS_LITTLE, faults.learning_rate_too_low),
    Kind(MEDIUM, "learning_rate_too_high", causes.LEARNS_LITTLE, faults.learning_rate_too_high),
    Kind(MEDIUM, "vanishing_signal", causes.LEARNS_LITTLE, faults.tiny_weights, DEEP),
    Kind(
        MEDIUM,
        "dropout_when_predicting",
        causes.FAILS_VALIDATION,
        faults.dropout_when_predicting,
        MUCH_DROPOUT | IN_VALIDATION_TOO,
    ),
    Kind(
        MEDIUM,
        "preprocessing_differs",
        causes.FAILS_VALIDATION,
        faults.preprocessing_differs,
        IN_VALIDATION_TOO,
    ),
    Kind(MEDIUM, HEALTHY, causes.UNSURE, settings=NARROW | {"batch_size": 16}),
    Kind(MEDIUM, "softmax_before_loss", causes.UNSURE, faults.softmax_before_loss),
    Kind(HARD, "shuffled_labels", causes.LEARNS_LITTLE, faults.shuffled_labels),
    Kind(HARD, "vanishing_signal", causes.LEARNS_LITTLE, faults.stacked_sigmoids, DEEP),
    Kind(HARD, "no_zero_grad", causes.UNSURE, faults.no_zero_grad, ADAM),
    Kind(HARD, "frozen_layer", causes.UNSURE, faults.frozen_first_layer, NARROW),
    Kind(
        HARD,
        "dropout_when_predicting",
        causes.FAILS_IN_USE,
        faults.dropout_when_predicting,
        MUCH_DROPOUT,
    ),
    Kind(HARD, HEALTHY, causes.UNSURE, settings=DEEP),
    Kind(HARD, HEALTHY, causes.UNSURE, settings=MUCH_DROPOUT),
)


@dataclass(frozen=True, eq=False)
class Patient:
    """A run with one fault or none, and its twin: the same script without the fault."""

    kind: Kind
    script: Script
    twin: Script
    results: dict[str, Result] = field(default_factory=dict, repr=False)

    def measure(self, name: str) -> Result:
        """Takes a measurement, once."""
        if name not in self.results:
            self.results[name] = MEASUREMENTS[name].take(self.script)
        return self.results[name]

    @cached_property
    def repaired(self) -> training.Run:
        return training.train(self.twin)


def admit(kind: Kind, rng: random.Random, *, with_repair: bool = False) -> Patient:
    """Draws runs of this kind until one is fair to ask about.

    `with_repair` also trains the twin, and insists that it does clearly better.
    """
    for _ in range(MOST_DRAWS):
        twin = replace(sound_script(rng), **kind.settings)
        patient = Patient(kind, kind.fault(twin, rng) if kind.fault else twin, twin)
        if _is_clear(patient) and (not with_repair or _repair_helps(patient)):
            return patient
    raise RuntimeError(f"no clear case of {kind.cause} in {MOST_DRAWS} runs")


def _is_clear(patient: Patient) -> bool:
    """Whether the complaint is that of the patient's kind, and every sign is unambiguous."""
    kind, curves = patient.kind, patient.measure("curves")
    if any(complaint_about(curves, shift) != kind.complaint for shift in (-MARGIN, MARGIN)):
        return False
    if kind.cause == HEALTHY and curves["new_accuracy"] < LEAST_HEALTHY_ACCURACY:
        return False
    return all(sign.is_clear(kind.cause, patient.measure) for sign in SIGNS)


def _repair_helps(patient: Patient) -> bool:
    wanted = max(LEAST_HEALTHY_ACCURACY, patient.measure("curves")["new_accuracy"] + LEAST_HARM)
    return patient.kind.cause == HEALTHY or patient.repaired.new_accuracy >= wanted


@lru_cache(maxsize=4 * len(KINDS))
def seeded_patient(kind: Kind, seed: int) -> Patient:
    return admit(kind, random.Random(f"{seed} {KINDS.index(kind)}"))


def ward(seed: int) -> list[Patient]:
    """One patient of each kind."""
    return [seeded_patient(kind, seed) for kind in KINDS]
