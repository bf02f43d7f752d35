"""A student's standing: their record, with what a person entered in formgrader on top."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from teachsafe.checks.model import Question, Result
from teachsafe.grading.notebooks.handout import Handout, Role
from teachsafe.grading.records.gradebook import ByHand
from teachsafe.grading.records.record import Record
from teachsafe.grading.remarks import Kind, Remark, most_urgent_first

MOST_NOTES = 8
NEVER_CUT = (Kind.LATE, Kind.COMMENT)
# A student's page shows the grades and comments by hand in their own place.
FOR_THE_INSTRUCTOR = (Kind.IDENTITY, Kind.BY_HAND, Kind.COMMENT)


@dataclass(frozen=True)
class Row:
    """What every report says of one student."""

    record: Record
    results: list[Result]  # Empty if it is ungradable.
    by_hand: ByHand
    remarks: list[Remark]

    @property
    def label(self) -> str:
        student, name = self.record.student, self.record.name
        return student if name in ("", student) else f"{name} ({student})"

    @property
    def status(self) -> Literal["graded", "review", "ungradable"]:
        if not self.results:
            return "ungradable"
        return "review" if any(remark.needs_review for remark in self.remarks) else "graded"

    @property
    def points(self) -> dict[str, float]:
        automatic = {result.question.id: result.points for result in self.results}
        return {name: self.by_hand.points.get(name, points) for name, points in automatic.items()}

    @property
    def score(self) -> float | None:
        return sum(self.points.values()) if self.results else None

    @property
    def written_points(self) -> dict[str, float]:
        """The points of the written answers that have been marked. They are not in `score`."""
        checked = {result.question.id for result in self.results}
        return {name: each for name, each in self.by_hand.points.items() if name not in checked}

    @property
    def total(self) -> float | None:
        """The score with the written points."""
        return None if self.score is None else self.score + sum(self.written_points.values())

    @property
    def awaits_marking(self) -> bool:
        """Whether it has a written answer without points."""
        return bool(self.results) and not set(self.record.written) <= set(self.by_hand.points)

    @property
    def notes(self) -> list[str]:
        return _shortened(self.remarks)

    @property
    def notes_for_student(self) -> list[str]:
        return _shortened([each for each in self.remarks if each.kind not in FOR_THE_INSTRUCTOR])


def _shortened(remarks: list[Remark]) -> list[str]:
    """The texts to show. Reasons for a review are the last to be cut."""
    texts = list(dict.fromkeys(remark.text for remark in most_urgent_first(remarks)))
    kept = {remark.text for remark in remarks if remark.kind in NEVER_CUT}
    shown = [text for at, text in enumerate(texts) if at < MOST_NOTES or text in kept]
    if left_out := len(texts) - len(shown):
        shown.append(f"and {left_out} more")
    return shown


def make_row(
    record: Record, by_hand: ByHand, handout: Handout, questions: Sequence[Question]
) -> Row:
    """Combines a record with what was entered by hand, and remarks on the difference."""
    results = record.results(questions)
    remarks = [each for each in record.remarks if each.kind is not Kind.CODE]
    if results:
        remarks += _remarks_on_hand_grades(record, results, by_hand, handout)
    else:
        remarks += _remarks_on_earlier_file(record, by_hand)
    remarks += [each for each in record.remarks if each.kind is Kind.CODE]
    graded_by_hand = {result.question.id for result in results} & set(by_hand.points)
    remarks = [_after_hand_grades(each, graded_by_hand) for each in remarks]
    for name, comment in sorted(by_hand.comments.items()):
        remarks.append(Remark(Kind.COMMENT, f"comment on {name}: {comment}"))
    for name in by_hand.outdated:
        text = f"{name} changed after it was graded by hand"
        remarks.append(Remark(Kind.BY_HAND, text, needs_review=True))
    return Row(record, results, by_hand, remarks)


def _after_hand_grades(remark: Remark, graded_by_hand: set[str]) -> Remark:
    """A grade by hand is the review of its question, and of the notebook as a whole.

    It says nothing about another question, or about whose work this is.
    """
    is_reviewed = remark.question in graded_by_hand if remark.question else bool(graded_by_hand)
    if is_reviewed and remark.kind in (Kind.CODE, Kind.FILES):
        return replace(remark, needs_review=False)
    return remark


def _remarks_on_hand_grades(
    record: Record, results: list[Result], by_hand: ByHand, handout: Handout
) -> Iterator[Remark]:
    for result in results:
        if (name := result.question.id) in by_hand.points:
            yield Remark(Kind.BY_HAND, f"{name} was set by hand (automatic: {result.points:g})")
    for slot in handout.with_role(Role.WRITTEN):
        state = "waits in formgrader" if slot.name in record.written else "is blank"
        if slot.name in by_hand.points:
            state = f"has {by_hand.points[slot.name]:g} of {slot.points:g}, outside this score"
        yield Remark(Kind.BY_HAND, f"the written answer {slot.name} {state}")


def _remarks_on_earlier_file(record: Record, by_hand: ByHand) -> Iterator[Remark]:
    if record.earlier_score is not None:
        text = f"an earlier file scored {record.earlier_score:g}, which no longer counts"
        yield Remark(Kind.HISTORY, text, needs_review=True)
    if by_hand.points or by_hand.comments:
        text = "formgrader still holds that file, with what was entered by hand"
        yield Remark(Kind.HISTORY, text, needs_review=True)
