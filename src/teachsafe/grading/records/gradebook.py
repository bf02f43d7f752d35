"""Keeps nbgrader's gradebook in step with the records, and reads back what people entered."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from teachsafe.core.errors import InputError
from teachsafe.grading.notebooks.handout import Handout
from teachsafe.grading.quick_imports import quick_imports
from teachsafe.grading.records.course_folder import COURSE_ID, remove_notebooks
from teachsafe.grading.records.record import Record
from teachsafe.grading.records.store import NOT_IN_GRADEBOOK


@dataclass
class ByHand:
    """What was entered for one student in formgrader, by the id of a question or written answer."""

    points: dict[str, float] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    outdated: list[str] = field(default_factory=list)  # Given before the work changed.


def _nbgrader_api() -> Any:
    """nbgrader is imported late: that takes a while, and Gradescope does without it."""
    # jsonschema builds a grammar for web addresses if it can import this optional package, and a
    # gradebook has no use for it. Hiding it takes 30% off the benchmark's run with nothing changed.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        with quick_imports():
            from nbgrader import api
    finally:
        if sys.modules["rfc3987_syntax"] is None:
            del sys.modules["rfc3987_syntax"]
    return api


def create_gradebook(root: Path, handout: Handout) -> None:
    """Creates the gradebook with the assignment in it, unless there is one."""
    _nbgrader_api()  # Imported now, while the sandbox is still starting.
    if (root / "gradebook.db").exists():
        return
    partial = root / ".partial.db"  # So that a killed run leaves no half of a gradebook.
    for leftover in root.glob(".partial.db*"):
        leftover.unlink()
    with _explaining_faults(root):
        _stamp_schema_version(partial)
        _add_assignment(partial, handout)
    os.replace(partial, root / "gradebook.db")


def _add_assignment(path: Path, handout: Handout) -> None:
    api, name = _nbgrader_api(), handout.assignment
    with _open(path) as book:
        book.add_assignment(name)
        kernel = json.dumps(handout.metadata.get("kernelspec", {}))
        notebook = book.add_notebook(name, name, kernelspec=kernel)
        for slot in handout.slots:
            if not (labels := slot.cell["metadata"].get("nbgrader")):
                continue
            where, kind = {"name": slot.name, "notebook": notebook}, slot.cell["cell_type"]
            facts = {"locked": labels["locked"], "checksum": labels.get("checksum")}
            book.db.add(api.SourceCell(**where, **facts, cell_type=kind, source=slot.source))
            if labels["grade"]:
                book.db.add(api.GradeCell(**where, cell_type=kind, max_score=slot.points))
            if labels["solution"]:
                book.db.add(api.SolutionCell(**where))
        book.db.commit()


def _stamp_schema_version(path: Path) -> None:
    """Left to itself, nbgrader runs `alembic` for this, which need not be on the PATH."""
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from nbgrader.dbutil import ALEMBIC_DIR
    from sqlalchemy import NullPool, create_engine

    with create_engine(_url(path), poolclass=NullPool).begin() as connection:
        MigrationContext.configure(connection).stamp(ScriptDirectory(ALEMBIC_DIR), "head")


def update_gradebook(root: Path, handout: Handout, records: Iterable[Record]) -> dict[str, ByHand]:
    """Enters the automatic scores, and returns what was entered by hand for each student.

    It is one transaction, and never touches a grade or a comment that was entered by hand.
    """
    with _explaining_faults(root), _open(root / "gradebook.db") as book:
        entries = _Entries(book, handout.assignment)
        entries.set_max_scores(handout)
        by_hand = {record.student: entries.update(record, root) for record in records}
        book.db.commit()
    return by_hand


def read_gradebook(root: Path, assignment: str, records: Iterable[Record]) -> dict[str, ByHand]:
    """Returns what was entered by hand for each student, and changes nothing."""
    if not (root / "gradebook.db").is_file():
        raise InputError(f"{root} has no gradebook.db; restore it, or run `teachsafe grade` again.")
    with _explaining_faults(root), _open(root / "gradebook.db") as book:
        entries = _Entries(book, assignment)
        return {record.student: entries.read(record) for record in records}


@contextlib.contextmanager
def _explaining_faults(root: Path) -> Iterator[None]:
    """No advice here may cost the gradebook, which is the only copy of the grades by hand."""
    from sqlalchemy.exc import DatabaseError

    try:
        yield
    except (DatabaseError, _nbgrader_api().MissingEntry) as error:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorname", "")
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
            remedy = "the disk may be full, so free some space"
        elif code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            remedy = "close formgrader"
        elif code.startswith("SQLITE_READONLY"):
            remedy = "make it writable"
        else:
            remedy = "it holds what was entered by hand, so restore it from a backup"
        raise InputError(
            f"{root / 'gradebook.db'} cannot be used ({cause}); {remedy} and run the command again."
        ) from None


def _open(path: Path) -> Any:
    return _nbgrader_api().Gradebook(_url(path), COURSE_ID)


def _url(path: Path) -> Any:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path))


class _Entries:
    """Gradebook's own methods query and commit for each cell. This loads everything once."""

    def __init__(self, book: Any, assignment: str) -> None:
        from sqlalchemy.orm import selectinload

        self.api = api = _nbgrader_api()
        self.db = book.db
        self.notebook = book.find_notebook(assignment, assignment)
        self.assignment = self.notebook.assignment
        self.grade_cells = self.notebook.grade_cells
        self.solution_cells = self.notebook.solution_cells
        self.names = {cell.id: cell.name.removeprefix("test_") for cell in self.grade_cells}
        self.names |= {cell.id: cell.name for cell in self.solution_cells}
        self.students = {student.id: student for student in book.students}
        entry = api.SubmittedNotebook
        parts = map(selectinload, [entry.grades, entry.comments, entry.assignment])
        found = self.db.query(entry).filter_by(notebook_id=self.notebook.id).options(*parts)
        self.entries = {each.assignment.student_id: each for each in found}
        self.db.autoflush = False

    def set_max_scores(self, handout: Handout) -> None:
        """The assignment's points may have changed since the gradebook was created."""
        points = {slot.name: slot.points for slot in handout.slots}
        for cell in self.grade_cells:
            cell.max_score = points.get(cell.name, cell.max_score)

    def read(self, record: Record) -> ByHand:
        entry = self.entries.get(record.gradebook_id)
        return self._by_hand(entry) if entry else ByHand()

    def update(self, record: Record, root: Path) -> ByHand:
        entry = self.entries.get(record.gradebook_id)
        if record.questions is not None:
            entry = entry or self._add(record)
            for grade in entry.grades:
                self._set_score(grade, record)
        if entry is None:
            return ByHand()
        by_hand = self._by_hand(entry)
        if record.questions is None and not (by_hand.points or by_hand.comments):
            # nbgrader would export the old score, or 0, for a student who has neither.
            stale = [*entry.grades, *entry.comments, entry, entry.assignment]
            for each in [*stale, self.students[record.gradebook_id]]:
                self.db.delete(each)
            remove_notebooks(root, record.gradebook_id)
        elif record.questions is None:
            entry.flagged = True
        return by_hand

    def _add(self, record: Record) -> Any:
        api = self.api
        name = " ".join(re.sub(NOT_IN_GRADEBOOK, " ", record.name).split()).lstrip("=+-@ ")
        student = self.students.get(record.gradebook_id)
        student = student or api.Student(id=record.gradebook_id, last_name=name, first_name="")
        submission = api.SubmittedAssignment(assignment_id=self.assignment.id, student=student)
        entry = api.SubmittedNotebook(notebook_id=self.notebook.id, assignment=submission)
        entry.flagged = any(remark.needs_review for remark in record.remarks)
        entry.grades = [api.Grade(cell_id=cell.id) for cell in self.grade_cells]
        entry.comments = [api.Comment(cell_id=cell.id) for cell in self.solution_cells]
        self.db.add(entry)
        return entry

    def _set_score(self, grade: Any, record: Record) -> None:
        name, questions = self.names[grade.cell_id], record.questions or {}
        if name in questions:
            score = questions[name]["points"]
        else:
            score = None if name in record.written else 0.0
        if grade.manual_score is None:
            grade.needs_manual_grade = score is None
        elif record.resubmitted or score != grade.auto_score:
            grade.needs_manual_grade = True
        grade.auto_score = score

    def _by_hand(self, entry: Any) -> ByHand:
        by_hand = ByHand()
        for grade in entry.grades:
            name = self.names[grade.cell_id]
            if grade.manual_score is not None or grade.extra_credit:
                base = grade.auto_score if grade.manual_score is None else grade.manual_score
                by_hand.points[name] = (base or 0) + (grade.extra_credit or 0)
            if grade.manual_score is not None and grade.needs_manual_grade:
                by_hand.outdated.append(name)
        by_hand.outdated.sort()
        for comment in entry.comments:
            if comment.manual_comment:
                by_hand.comments[self.names[comment.cell_id]] = comment.manual_comment
        return by_hand
