"""Patients whose causes are known, on which a learner develops a procedure."""

import copy
import os
from collections.abc import Callable

from teachsafe.core.errors import InputError
from teachsafe.lab.clinic.causes import CAUSES
from teachsafe.lab.clinic.measurements import Result
from teachsafe.lab.clinic.orders import Orders, Results, require_measurement
from teachsafe.lab.clinic.patients import KINDS, seeded_patient, ward
from teachsafe.lab.plots import number


def practice_patient(cause: str, seed: int = 0) -> Orders:
    """Returns the `order` function of a patient with this cause, with its whole budget."""
    if cause not in CAUSES:
        raise InputError(f"there is no cause {cause!r}; choose from {', '.join(CAUSES)}.")
    kinds = [kind for kind in KINDS if kind.cause == cause]
    return Orders(Results(seeded_patient(kinds[seed % len(kinds)], seed)))


def compare(measurement: str, read: Callable[[Result], float], seed: int = 0) -> None:
    """Prints the number that `read` takes from a measurement, for patients of every cause."""
    require_measurement(measurement)
    if "NBGRADER_EXECUTION" in os.environ:
        return  # Nobody reads what a notebook prints while it is graded, and this takes seconds.
    for cause in CAUSES:
        results = [each.measure(measurement) for each in ward(seed) if each.kind.cause == cause]
        values = [number(float(read(copy.deepcopy(result)))) for result in results]
        print(f"{cause:25}{', '.join(values)}")
