"""What an assignment is made of. docs/adding-an-assignment.md walks through an example."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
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
    # Run on each GPU instead of the CPU, with its name in inputs["device"]. The engine tries
    # the same inputs with "cpu" there first, and leaves the GPU alone if that raises.
    on_gpu: bool = False


@dataclass(frozen=True)
class Mistake:
    """Why a case failed, in words. Grading folders store these fields."""

    kind: str  # A short, stable name, by which reports group a class.
    message: str
    section: Section | None = None
    yours: str = ""
    expected: str = ""


NOT_ATTEMPTED = Mistake("not_attempted", "Not attempted yet.")


@dataclass(frozen=True)
class NamedMistake:
    """Why a case failed, as the name of an entry in feedback.toml. The engine adds the words."""

    name: str
    yours: str = ""
    expected: str = ""
    placeholders: Mapping[str, str] = field(default_factory=dict)  # For each {name} in the message.

    def showing(self, yours: str, expected: str = "") -> "NamedMistake":
        """The same mistake, with what the answer did beside what it should have done."""
        return replace(self, yours=yours, expected=expected)


# What a judge returns. None means that the case passed.
Verdict = NamedMistake | Mistake | None


@dataclass(frozen=True)
class Question:
    """One graded answer, and the three steps that check it.

    An aspect earns its points when all of its cases pass. Each aspect needs at least one case
    without `after`, or it could be earned by an answer that fails everything.

    Attributes:
        id: Names the answer cell, the function or class that it defines, and the grades column.
        points: From each aspect to its points, in the order of the report.
        cases: `cases(seed)` draws the trials. Every seed gives the same kinds of case, and one
            seed always the same cases. A report shows the first of an aspect that fails, so the
            smallest come first. Their inputs must survive `pickle`.
        observe: `observe(answer, case.inputs)` runs the answer, in the student's process, and
            returns plain data about what it did. It decides nothing, and leaves the inputs as
            they were. An exception that it lets through is reported as the answer's.
        judge: `judge(case, seen)` returns a `Verdict` on what `observe` returned. It never runs
            the student's code. `seen` can be forged, and if the judge raises, the case fails as
            "unreadable", which the grader marks for review.
        off_limits: Functions of the course that raise while the answer runs.
        explain_error: `explain_error(case, "Type: message")` may name the mistake behind an
            exception. If it returns None, the report only quotes the exception.
        hints, section, mistakes: The engine fills these in from feedback.toml. Without that
            file, give the hints and the section here, and have the judge return a `Mistake`.
    """

    id: str
    points: dict[str, float]
    cases: Callable[[int], list[Case]]
    observe: Callable[[Any, dict[str, Any]], Plain]
    judge: Callable[[Case, Plain], Verdict]
    hints: tuple[str, ...] = ()
    section: Section | None = None  # Where to send a mistake that has no section of its own.
    off_limits: tuple[str, ...] = ()
    explain_error: Callable[[Case, str], Verdict] = lambda case, error: None
    # By name, with the placeholders in their messages still open.
    mistakes: Mapping[str, Mistake] = field(default_factory=dict, repr=False)

    @property
    def max_points(self) -> float:
        return float(sum(self.points.values()))


@dataclass(frozen=True)
class AspectResult:
    """How an answer did on one aspect. Grading folders store these fields."""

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
    """How an answer did on one question."""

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
