"""Reads a Canvas gradebook export."""

import re
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.grading.intake.lms_names import Source
from teachsafe.grading.notebooks.handout import mentions_assignment
from teachsafe.grading.sheets.sheet import Sheet, Table, column_named, maximum, plain, points_in

ASSIGNMENT_HEADING = re.compile(r"(?P<title>.*)\(\d+\)")
# A spreadsheet may have made 1011 into 1,011 or 1011.0. What it made 1.011E+11 is lost.
STUDENT_ID = re.compile(r"'?(?P<digits>\d+|\d{1,3}(?:[,.\s']\d{3})+)(?:[.,]0+)?")
NAME_HEADINGS = ("student", "lastname", "firstname")


def is_header(line: list[str]) -> bool:
    """Whether these are the headings of a Canvas gradebook."""
    headings = set(map(plain, line))
    return "id" in headings and bool(headings & {"student", "lastname"})


def read(table: Table, delimiter: str, path: Path, assignment: str, column: str | None) -> Sheet:
    """Finds the students, and the column that is named or else is the assignment's."""
    headings = list(map(plain, table[0]))
    name_columns = [at for at, heading in enumerate(headings) if heading in NAME_HEADINGS]
    id_column = headings.index("id")
    title = _title_for(assignment, table[0], path) if column is None else column
    score_column = column_named(table, title, path)
    ids, maxima = {}, []
    for at, line in enumerate(table[1:], 1):
        key = plain(line[id_column])
        if "points possible" in map(plain, line) or (not key and points_in(line[score_column])):
            maxima.append(line[score_column])
        elif match := STUDENT_ID.fullmatch(key):
            ids[at] = line[id_column] = re.sub(r"\D", "", match["digits"])
        elif key not in ("", "id"):
            raise InputError(
                f"{path} has {line[id_column]!r} where a student's ID should be, perhaps from a "
                "spreadsheet; export it again."
            )
    out_of = maximum(maxima[:1], delimiter, path)
    return Sheet(Source.CANVAS, table, ids, name_columns, score_column, out_of)


def _title_for(assignment: str, header: list[str], path: Path) -> str:
    """The heading that holds the assignment's name, or else that of the only assignment."""
    matches = [(heading, ASSIGNMENT_HEADING.fullmatch(plain(heading))) for heading in header]
    titles = [(heading, match["title"]) for heading, match in matches if match]
    fitting = [heading for heading, title in titles if mentions_assignment(title, assignment)]
    fitting = fitting or [heading for heading, _ in titles]
    if len(fitting) != 1:
        choices = ", ".join(map(repr, fitting)) or "it has no assignment"
        raise InputError(
            f"it is not clear which column of {path} is for {assignment} ({choices}); "
            "name it with --column."
        )
    return fitting[0]
