"""Reads a Moodle grading worksheet, whose headings are in the site's language."""

import re
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.grading.intake.lms_names import Source
from teachsafe.grading.sheets.sheet import Sheet, Table, column_named, maximum, plain, points_in

IDENTIFIER = re.compile(r"[^\W\d][^\d@]*?(?P<id>\d+)")  # "Participant 12"
# Fewer headings than this are a title: the first number holds in English, the second otherwise.
FEWEST_HEADINGS, FEWEST_UNKNOWN_HEADINGS = 3, 5


def is_header(line: list[str], next_line: list[str]) -> bool:
    """Whether these are a worksheet's headings: in English, or above a participant."""
    if "identifier" in map(plain, line):
        return len(line) >= FEWEST_HEADINGS
    filled = sum(bool(cell.strip()) for cell in line)
    is_above_participant = bool(next_line) and bool(_id_in(next_line[0]))
    return filled >= FEWEST_UNKNOWN_HEADINGS and not _id_in(line[0]) and is_above_participant


def read(table: Table, delimiter: str, path: Path, column: str | None) -> Sheet:
    """Finds the participants, and the column that is named or else is the grade."""
    headings = list(map(plain, table[0]))

    def position(heading: str, otherwise: int) -> int:
        return headings.index(heading) if heading in headings else otherwise

    if "scale" in headings:
        raise InputError(f"{path} is graded on a scale; set the assignment's grade type to points.")
    id_column = position("identifier", 0)
    ids = {at: key for at, line in enumerate(table[1:], 1) if (key := _id_in(line[id_column]))}
    if column is not None or "grade" in headings:
        score_column = column_named(table, column or "grade", path)
    else:
        score_column = _column_before_maximum([table[at] for at in ids], id_column, path)
    maximum_column = position("maximum grade", score_column + 1)
    maxima = [table[at][maximum_column] for at in ids if maximum_column < len(headings)]
    name_column = position("full name", id_column + 1)
    # With hidden identities there are no names, and the status follows the identifier.
    is_hidden = "identifier" in headings and "full name" not in headings and "status" in headings
    has_names = not is_hidden and name_column not in (score_column, len(headings))
    name_columns = [name_column] if has_names else []
    out_of = maximum(maxima, delimiter, path)
    return Sheet(Source.MOODLE, table, ids, name_columns, score_column, out_of)


def _id_in(cell: str) -> str:
    match = IDENTIFIER.fullmatch(cell.strip())
    return match["id"] if match else ""


def _column_before_maximum(participants: Table, id_column: int, path: Path) -> int:
    """In any language the grade stands just before the maximum, which is the same for all."""
    values = [set(map(points_in, cells)) for cells in zip(*participants, strict=True)]
    constant = [at for at, each in enumerate(values) if len(each) == 1 and all(each)]
    # If everybody has one grade, that column is constant too.
    if not constant or not constant[0] >= constant[-1] - 1 > id_column:
        raise InputError(f"it is not clear which column of {path} is the grade; give --column.")
    return constant[-1] - 1
