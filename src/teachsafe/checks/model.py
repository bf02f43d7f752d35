"""What an assignment is made of. docs/adding-an-assignment.md walks through an example."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from teachsafe.core.links import Section

# What JSON can hold, with NaN and Inf allowed: all that may leave a student's process.
Plain = Any


@dataclass(frozen=True, eq=False)
class Case:
    """One trial of an answer. Only `inputs` enters the student's process."""

    aspect: str
    inputs: dict[str, Any]
    shown: str | Callable[[], str]  # How a report describes the trial.
    secret: Any = None  # For the judge alone: held-out labels, the expected result.
    # A failure counts only if that earlier case passed, so one mistake costs one aspect.
    after: "Case | None" = None
    # Run on each GPU instead of the CPU, with its name in inputs["device"].
    on_gpu: bool = False


@dataclass(frozen=True)
class Mistake:
    """Why a case failed. Reports group a class by `kind`, a short stable name."""

    kind: str
    message: str
    section: Section | None = None
    yours: str = ""
    expected: str = ""


NOT_ATTEMPTED = Mistake("not_attempted", "Not attempted yet.")


@dataclass(frozen=True)
class Question:
    """`id` names the answer cell, the function or variable it defines, and the grades column."""

    id: str
    points: dict[str, float]  # Per aspect. An aspect pays when all of its cases pass.
    cases: Callable[[int], list[Case]]  # From a seed; smallest first within an aspect.
    observe: Callable[[Any, dict[str, Any]], Plain]  # (answer, case.inputs), beside the answer.
    judge: Callable[[Case, Plain], Mistake | None]  # Never runs the student's code.
    hints: tuple[str, ...]
    section: Section  # Where to send a mistake that has no section of its own.
    off_limits: tuple[str, ...] = ()  # Toolkit functions that raise while the answer runs.
    # Names an exception: (case, "Type: message") gives a better Mistake, or None.
    explain_error: Callable[[Case, str], Mistake | None] = lambda case, error: None

    @property
    def max_points(self) -> float:
        return float(sum(self.points.values()))


@dataclass(frozen=True)
class AspectResult:
    name: str
    max_points: float
    mistake: Mistake | None = None
    shown: str = ""  # The smallest case that failed.
    excused: bool = False  # Some cases failed, but for a mistake that another aspect pays for.

    @property
    def points(self) -> float:
        return 0.0 if self.mistake else self.max_points


@dataclass(frozen=True)
class Result:
    question: Question
    aspects: list[AspectResult]
    devices: list[str] = field(default_factory=list)  # Those that the cases ran on.

    @property
    def points(self) -> float:
        return float(sum(aspect.points for aspect in self.aspects))

    @property
    def mistakes(self) -> list[Mistake]:
        return [aspect.mistake for aspect in self.aspects if aspect.mistake]

    @property
    def attempted(self) -> bool:
        return any(aspect.mistake != NOT_ATTEMPTED for aspect in self.aspects)
