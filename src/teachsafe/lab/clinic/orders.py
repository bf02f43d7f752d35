"""The `order` function that a procedure is given: it hands out results, and keeps the bill."""

import copy
from collections.abc import Mapping

from teachsafe.core.errors import InputError
from teachsafe.lab.clinic.measurements import BUDGET, MEASUREMENTS, Result
from teachsafe.lab.clinic.patients import Patient


class OverBudget(RuntimeError):
    """A procedure ordered more than it can pay for."""


class Orders:
    """Call it with a measurement's name."""

    def __init__(self, results: Mapping[str, Result]) -> None:
        self._results = results
        self.ordered: list[str] = []

    @property
    def spent(self) -> int:
        return sum(MEASUREMENTS[name].price for name in self.ordered)

    def __call__(self, name: str) -> Result:
        require_measurement(name)
        if name not in self.ordered:
            price = MEASUREMENTS[name].price
            if self.spent + price > BUDGET:
                raise OverBudget(
                    f"{name!r} costs {price}, but {', '.join(self.ordered)} have used "
                    f"{self.spent} of the {BUDGET} units"
                )
            self.ordered.append(name)
        return copy.deepcopy(self._results[name])


class Results(dict[str, Result]):
    """A patient's results, each measured when it is first read.

    Pickled, as for a student's process, it becomes a plain dict of them all, without the patient.
    """

    def __init__(self, patient: Patient) -> None:
        self._patient = patient

    def __missing__(self, name: str) -> Result:
        return self._patient.measure(name)

    def __reduce__(self) -> tuple:
        return dict, ({name: self[name] for name in MEASUREMENTS},)


def require_measurement(name: str) -> None:
    if name not in MEASUREMENTS:
        raise InputError(
            f"there is no measurement {name!r}; choose from {', '.join(MEASUREMENTS)}."
        )
