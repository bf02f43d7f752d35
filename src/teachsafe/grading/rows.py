"""A student's standing: their record, with what a person entered in formgrader on top."""

import csv
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from teachsafe.checks.model import AspectResult, Mistake, Question, Result
from teachsafe.core.links import Section
from teachsafe.grading.store import Record
from teachsafe.grading.template import Template

MOST_NOTES = 8


@dataclass
class ByHand:
    """By question id, or the id of a written answer."""

    points: dict[str, float] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    outdated: list[str] = field(default_factory=list)  # Given before the work changed.


@dataclass
class Row:
    record: Record
    results: list[Result]  # Empty if it is ungradable.
    by_hand: ByHand
    notes: list[str]
    doubts: list[str]

    @property
    def status(self) -> str:
        return "ungradable" if not self.results else "review" if self.doubts else "graded"

    @property
    def points(self) -> dict[str, float]:
        automatic = {result.question.id: result.points for result in self.results}
        return {name: self.by_hand.points.get(name, points) for name, points in automatic.items()}

    @property
    def score(self) -> float | None:
        return sum(self.points.values()) if self.results else None

    @property
    def remarks(self) -> list[str]:
        """The reasons for a look come first, so they are the last to be cut."""
        remarks = list(dict.fromkeys([*self.doubts, *self.notes]))
        kept = remarks[:MOST_NOTES] + ["late"] * ("late" in remarks[MOST_NOTES:])
        return kept + [f"and {len(remarks) - len(kept)} more"] * (len(remarks) > len(kept))


def as_plain(results: Sequence[Result]) -> dict[str, Any]:
    return {
        result.question.id: {
            "points": result.points,
            "devices": result.devices,
            "aspects": [asdict(aspect) for aspect in result.aspects],
        }
        for result in results
    }


def _result(question: Question, plain: dict[str, Any]) -> Result:
    aspects = []
    for aspect in plain["aspects"]:
        if mistake := aspect["mistake"]:
            section = mistake["section"] and Section(**mistake["section"])
            mistake = Mistake(**{**mistake, "section": section})
        aspects.append(AspectResult(**{**aspect, "mistake": mistake}))
    return Result(question, aspects, plain["devices"])


def row_of(
    record: Record, by_hand: ByHand, template: Template, questions: Sequence[Question]
) -> Row:
    plain = record.questions or {}
    results = [_result(each, plain[each.id]) for each in questions if each.id in plain]
    row = Row(record, results, by_hand, list(record.file_notes), record.file_doubts + record.doubts)
    if not results and record.earlier_score is not None:
        row.doubts.append(
            f"an earlier file scored {record.earlier_score:g}, which no longer counts"
        )
    if not results and (by_hand.points or by_hand.comments):
        row.doubts.append("formgrader still holds that file, with what was entered by hand")
    for result in results:
        if (name := result.question.id) in by_hand.points:
            row.notes.append(f"{name} was set by hand (automatic: {result.points:g})")
    for slot in template.slots:
        if results and slot.role == "written":
            state = "waits in formgrader" if slot.name in record.written else "is blank"
            if slot.name in by_hand.points:
                state = f"has {by_hand.points[slot.name]:g} of {slot.points:g}, outside this score"
            row.notes.append(f"the written answer {slot.name} {state}")
    row.doubts += [f"{name} changed after it was graded by hand" for name in by_hand.outdated]
    row.notes += record.notes
    return row


def grades_csv(rows: Sequence[Row], questions: Sequence[Question]) -> str:
    from teachsafe.checks.devices import (
        describe,
    )  # It imports torch, which a sheet need not wait for.

    names, most = [each.id for each in questions], sum(each.max_points for each in questions)
    table = csv.writer(text := io.StringIO())
    table.writerow(["student", "name", "status", "score", "max_score", *names, "devices", "notes"])
    for row in rows:
        devices = dict.fromkeys(device for result in row.results for device in result.devices)
        numbers = [row.score, most, *map(row.points.get, names)]
        table.writerow(
            [as_text(row.record.student), as_text(row.record.name), row.status]
            + ["" if number is None else f"{number:g}" for number in numbers]
            + [describe(list(devices)), as_text(" ".join("; ".join(row.remarks).split()))]
        )
    return text.getvalue()


def as_text(value: str) -> str:
    """A spreadsheet would run a cell that starts with one of these."""
    value = value.replace("\x00", "")
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
