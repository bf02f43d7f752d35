"""Adds up a term: one row per student and one column per assignment, from `grade`'s folders."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

from teachsafe.checks import engine
from teachsafe.core.errors import InputError
from teachsafe.grading.intake.lms_names import Source
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.records.gradebook import read_gradebook
from teachsafe.grading.records.store import SETTINGS, read_records, read_settings
from teachsafe.grading.reports.grades_csv import defused
from teachsafe.grading.reports.rows import Row, make_row
from teachsafe.grading.sheets.sheet import plain


@dataclass(frozen=True)
class Entry:
    """One person's part in one submission. A team's submission has an entry for each member."""

    assignment: str
    student: str  # "" where the id holds for this assignment only, as Moodle's does.
    name: str
    row: Row


@dataclass
class Person:
    """One row of the table."""

    student: str
    name: str
    rows: dict[str, Row] = field(default_factory=dict)  # By assignment.
    doubts: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        notes = list(self.doubts)
        for assignment, row in self.rows.items():
            if row.status != "graded":
                state = "is ungradable" if row.status == "ungradable" else "is still to review"
                notes.append(f"{assignment} {state}")
            if row.awaits_marking:
                notes.append(f"the written answer of {assignment} is not marked yet")
        return notes


@dataclass(frozen=True)
class Term:
    """Everybody's grades."""

    max_points: dict[str, float]  # By assignment, with the written points.
    people: list[Person]


def add_up(folders: Sequence[Path]) -> Term:
    """Reads the folders, with what has been entered in formgrader, and changes nothing in them."""
    max_points: dict[str, float] = {}
    entries: list[Entry] = []
    for folder in folders:
        assignment, most, rows = _read_folder(folder)
        max_points[assignment] = most  # Two sections' folders share one column.
        entries += [entry for row in rows for entry in _entries(assignment, row)]
    return Term(max_points, _people(entries))


def as_csv(term: Term) -> str:
    """Returns the table. A missing or ungradable assignment is blank, and counts as 0."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["student", "name", *term.max_points, "total", "max_total", "status", "notes"])
    for person in term.people:
        points = [
            person.rows[each].total if each in person.rows else None for each in term.max_points
        ]
        numbers = [*points, sum(filter(None, points)), sum(term.max_points.values())]
        table.writerow(
            [defused(person.student), defused(person.name)]
            + ["" if number is None else f"{number:g}" for number in numbers]
            + ["review" if person.notes else "graded", defused("; ".join(person.notes))]
        )
    return text.getvalue()


def summary(term: Term) -> str:
    """Says how many students there are, how many need a look, and where only names were known."""
    to_review = sum(bool(person.notes) for person in term.people)
    lines = [f"Students: {len(term.people)}. To review: {to_review}."]
    by_name_only = {
        assignment
        for person in term.people
        for assignment, row in person.rows.items()
        if row.record.source == Source.MOODLE and not row.record.people
    }
    if by_name_only:
        lines.append(
            f"Matched by name in {', '.join(sorted(by_name_only))}, since Moodle numbers students "
            "anew for each assignment. To match by email, and to split teams, grade with --sheet."
        )
    return "\n".join(lines)


def _read_folder(folder: Path) -> tuple[str, float, list[Row]]:
    if not (folder / SETTINGS).is_file():
        raise InputError(f"{folder} is not an output folder of `teachsafe grade`; check the path.")
    handout = load_handout(read_settings(folder)["assignment"])
    questions = engine.questions_of(handout.assignment)
    records = list(read_records(folder).values())
    if len(records) < len(list(folder.glob("records/*.json"))):
        raise InputError(f"{folder} has a damaged record; run `teachsafe grade` on it again.")
    by_hand = read_gradebook(folder, handout.assignment, records)
    rows = [make_row(record, by_hand[record.student], handout, questions) for record in records]
    most = sum(question.max_points for question in questions) + handout.written_points
    return handout.assignment, most, rows


def _entries(assignment: str, row: Row) -> Iterator[Entry]:
    record = row.record
    if record.source != Source.MOODLE:
        yield Entry(assignment, record.student, record.name, row)
        return
    for person in record.people or [{"name": "", "email": ""}]:
        yield Entry(assignment, person["email"], person["name"] or record.name, row)


def _people(entries: list[Entry]) -> list[Person]:
    """Entries are one person's if id and name agree. Nobody is merged on less without a note."""
    ids_by_name = defaultdict(set)
    for entry in entries:
        if entry.student:
            ids_by_name[plain(entry.name)].add(entry.student)
    groups = defaultdict(list)
    for entry in entries:
        ids = ids_by_name[plain(entry.name)]
        student = entry.student or (min(ids) if len(ids) == 1 else "")
        groups[student, plain(entry.name)].append(entry)

    names_per_id = Counter(student for student, _ in groups)
    people = []
    for (student, name), own in sorted(groups.items()):
        doubts = []
        if student and names_per_id[student] > 1:
            doubts.append(f"the id {student} also appears under another name, in another row")
        if not student and ids_by_name[name]:
            doubts.append("several students have this name; grade again with --sheet")
        if any(entry.row.record.is_anonymous for entry in own):
            doubts.append("an anonymous id cannot be matched with other assignments")
        people += _one_person_if_possible(student, own, doubts)
    _note_possible_splits(people)
    return people


def _note_possible_splits(people: list[Person]) -> None:
    """Two rows with one name and no assignment in common may be one student under two ids."""
    namesakes = defaultdict(list)
    for person in people:
        if person.name:
            namesakes[plain(person.name)].append(person)
    for group in namesakes.values():
        for person, other in permutations(group, 2):
            if person.student != other.student and person.rows.keys().isdisjoint(other.rows):
                person.doubts.append(f"this may be the same student as {other.student}")


def _one_person_if_possible(student: str, entries: list[Entry], doubts: list[str]) -> list[Person]:
    """Two submissions of one assignment may be two people's, so then each entry stays apart."""
    rows = {entry.assignment: entry.row for entry in entries}
    if len(rows) == len(entries):
        return [Person(student or entries[0].name, entries[0].name, rows, doubts)]
    doubts = [*doubts, "two submissions of one assignment have this name, so nothing was added up"]
    return [
        Person(student or each.row.record.student, each.name, {each.assignment: each.row}, doubts)
        for each in entries
    ]
