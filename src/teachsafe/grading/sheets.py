"""Fills in a Canvas gradebook or a Moodle worksheet, which may have been through a spreadsheet."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.grading import limits
from teachsafe.grading.rows import Row, as_text

Table = list[list[str]]

CANVAS_ASSIGNMENT = re.compile(r"(.*)\(\d+\)")
CANVAS_ID = re.compile(r"'?(\d+|\d{1,3}(?:[,.\s']\d{3})+)(?:[.,]0+)?")
# "Participant 12", in the site's language.
MOODLE_IDENTIFIER = re.compile(r"[^\W\d][^\d@]*?(\d+)")
LOGIN_COLUMNS = {"sis user id", "sis login id", "email address", "id number", "username"}
EXCUSED = "ex"


@dataclass
class Sheet:
    table: Table  # From the header on.
    ids: dict[int, str]  # The LMS's id in each line that is a student's.
    names: list[int]  # The columns that hold the name.
    column: int  # The one to fill in.
    out_of: float | None


def read_sheet(path: Path, assignment: str, column: str | None) -> Sheet:
    text = _text(path)
    for delimiter in ",;\t|":
        lines = _lines(text, delimiter)
        for at, line in enumerate(lines[:20]):  # There may be a title above the header.
            margin = next(column for column, cell in enumerate(line) if cell.strip())
            if _is_canvas(line):
                return _canvas(_squared(lines[at:], margin, path), path, assignment, column)
            if _is_moodle(line[margin:], [each[margin:] for each in lines[at + 1 : at + 2]]):
                return _moodle(_squared(lines[at:], margin, path), path, column)
    raise InputError(
        f"{path} is neither a Canvas gradebook (columns Student, ID) nor a Moodle grading "
        "worksheet (column Identifier) with students in it; export it from the LMS again."
    )


def fill(sheet: Sheet, rows: Sequence[Row], most: float) -> tuple[str, list[str]]:
    """The sheet as UTF-8 CSV text, and what the instructor should know about it."""
    table, filled, remarks = [list(line) for line in sheet.table], 0, []
    scale = sheet.out_of / most if sheet.out_of else 1
    lines_of = _lines_by_key(sheet)
    left: dict[str, list[str]] = {}
    matched: set[int] = set()
    for row in rows:
        student, name = row.record.student, row.record.name
        label = student if name in ("", student) else f"{name} ({student})"
        lines = lines_of.get(student.casefold(), [])
        if not lines or matched.intersection(lines):
            left.setdefault("Not in the sheet", []).append(label)
        elif row.score is None:
            left.setdefault("Ungradable, so left as they were", []).append(label)
        elif _plain(table[lines[0]][sheet.column]) == EXCUSED:
            left.setdefault("Excused, so left as they were", []).append(label)
        else:
            filled += 1
            for line in lines:
                table[line][sheet.column] = f"{round(row.score * scale, 2):g}"
        matched.update(lines)
    for line, key in sheet.ids.items():
        if line not in matched:
            name = " ".join(table[line][column].strip() for column in sheet.names)
            left.setdefault("In the sheet without a submission", []).append(f"{name} ({key})")
        for column in sheet.names:
            table[line][column] = as_text(table[line][column])
    scaled = f", scaled from {most:g} to {sheet.out_of:g} points" if scale != 1 else ""
    if not sheet.out_of:
        scaled = f", out of {most:g} points, since the sheet states no maximum"
    remarks.append(
        f'Filled in "{table[0][sheet.column]}" for {filled} of {len(sheet.ids)}{scaled}.'
    )
    remarks += [f"{why}: {'; '.join(who)}." for why, who in left.items()]
    csv.writer(text := io.StringIO()).writerows(table)
    return text.getvalue(), remarks


def _lines_by_key(sheet: Sheet) -> dict[str, list[int]]:
    """By the LMS's id, or else by a login that only one student has."""
    logins: dict[str, set[int]] = {}
    for column, heading in enumerate(sheet.table[0]):
        if _plain(heading) in LOGIN_COLUMNS:
            for line in sheet.ids:
                logins.setdefault(_plain(sheet.table[line][column]), set()).add(line)
    by_id: dict[str, list[int]] = {}
    for line, key in sheet.ids.items():
        by_id.setdefault(key, []).append(line)
    return {key: list(lines) for key, lines in logins.items() if len(lines) == 1} | by_id


def _text(path: Path) -> str:
    if path.stat().st_size > limits.SHEET_BYTES:
        most = limits.SHEET_BYTES // limits.MB
        raise InputError(f"{path} is larger than the limit of {most} MB; is it the LMS's export?")
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a spreadsheet workbook; save it as CSV and give that.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        text = data.decode("cp1252", "replace")  # What Excel calls "CSV" in western Europe.
    return text.strip("\ufeff\x00\x1a")


def _lines(text: str, delimiter: str) -> Table:
    spaced = f'{delimiter} "' in text  # Or a quoted cell after a space would not count as quoted.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=spaced)
    try:
        return [line for line in reader if any(cell.strip() for cell in line)]
    except csv.Error:
        return []


def _squared(lines: Table, margin: int, path: Path) -> Table:
    """Without the empty columns on either side, and with every line as long as the header."""
    if not any(cell.strip() for line in lines for cell in line[:margin]):
        lines = [line[margin:] for line in lines]
    header = [cell.strip() for cell in lines[0]]
    while not header[-1]:
        header.pop()
    for line in lines[1:]:
        if any(cell.strip() for cell in line[len(header) :]):
            raise InputError(
                f"{path} has more cells than headings in the line that starts {line[0][:40]!r}; "
                "mend that line or export the sheet again."
            )
    return [header, *([*line, *[""] * len(header)][: len(header)] for line in lines[1:])]


def _is_canvas(line: list[str]) -> bool:
    headings = set(map(_plain, line))
    return "id" in headings and bool(headings & {"student", "lastname"})


def _canvas(table: Table, path: Path, assignment: str, column: str | None) -> Sheet:
    headings = list(map(_plain, table[0]))
    names = [at for at, each in enumerate(headings) if each in ("student", "lastname", "firstname")]
    if column is None:
        titles = {
            at: m[1] for at, h in enumerate(headings) if (m := CANVAS_ASSIGNMENT.fullmatch(h))
        }
        words = re.compile(r"[\W_]*".join(assignment.split("_")))
        fitting = [at for at, title in titles.items() if words.search(title)] or list(titles)
        if len(fitting) != 1:
            choices = ", ".join(repr(table[0][at]) for at in fitting) or "it has no assignment"
            raise InputError(
                f"it is not clear which column of {path} is for {assignment} ({choices}); "
                "name it with --column."
            )
        column = table[0][fitting[0]]
    target, first = _column_named(table, column, path), headings.index("id")
    ids, maxima = {}, []
    for at, line in enumerate(table[1:], 1):
        key = _plain(line[first])
        if "points possible" in map(_plain, line) or (not key and _number(line[target])):
            maxima.append(line[target])
        elif match := CANVAS_ID.fullmatch(key):
            ids[at] = line[first] = re.sub(r"\D", "", match[1])
        elif key not in ("", "id"):
            raise InputError(
                f"{path} has {line[first]!r} where a student's ID should be, perhaps from a "
                "spreadsheet; export it again."
            )
    return Sheet(table, ids, names, target, _maximum(maxima[:1], ids, path))


def _is_moodle(line: list[str], below: Table) -> bool:
    if "identifier" in map(_plain, line):
        return len(line) > 2
    filled = sum(bool(cell.strip()) for cell in line)
    is_header = filled > 4 and not MOODLE_IDENTIFIER.fullmatch(line[0].strip())
    return is_header and any(MOODLE_IDENTIFIER.fullmatch(each[0].strip()) for each in below if each)


def _moodle(table: Table, path: Path, column: str | None) -> Sheet:
    headings = list(map(_plain, table[0]))
    first = headings.index("identifier") if "identifier" in headings else 0
    matches = {
        at: MOODLE_IDENTIFIER.fullmatch(line[first].strip()) for at, line in enumerate(table)
    }
    ids = {at: match[1] for at, match in matches.items() if at and match}
    if "scale" in headings:
        raise InputError(f"{path} is graded on a scale; set the assignment's grade type to points.")
    # In any language the grade stands just before the maximum, which is the same for all.
    values = [{_number(table[line][at]) for line in ids} for at in range(len(headings))]
    constant = [at for at, each in enumerate(values) if len(each) == 1 and all(each)]
    if column is not None or "grade" in headings:
        target = _column_named(table, column or "grade", path)
    elif constant and constant[0] >= constant[-1] - 1 > first:  # All may have one grade.
        target = constant[-1] - 1
    else:
        raise InputError(f"it is not clear which column of {path} is the grade; give --column.")
    most = headings.index("maximum grade") if "maximum grade" in headings else target + 1
    maxima = [cell for line in ids for cell in table[line][most : most + 1]]
    name = headings.index("full name") if "full name" in headings else first + 1
    names = [name] if name not in (target, len(headings)) else []
    return Sheet(table, ids, names, target, _maximum(maxima, ids, path))


def _maximum(cells: list[str], ids: dict[int, str], path: Path) -> float | None:
    """Scores are scaled to it, so one that cannot be read must not pass for none."""
    if not ids:
        raise InputError(f"{path} lists no students; export it from the LMS again.")
    values = {_number(cell): cell for cell in cells if cell.strip()}
    if None in values or len(values) > 1:
        shown = ", ".join(map(repr, list(values.values())[:3]))
        raise InputError(f"the maximum grade in {path} is not one number ({shown}); mend it.")
    return next(iter(values), None)


def _column_named(table: Table, name: str, path: Path) -> int:
    """A Canvas title may be given without its "(id)"."""
    headings = list(map(_plain, table[0]))
    found = [at for at, heading in enumerate(headings) if heading == _plain(name)]
    found = found or [
        at for at, each in enumerate(headings) if each.startswith(f"{_plain(name)} (")
    ]
    if len(found) != 1:
        choices = ", ".join(map(repr, table[0]))
        raise InputError(f"{path} has {len(found)} columns named {name!r}; choose from {choices}.")
    return found[0]


def _plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).split()).casefold()


def _number(cell: str) -> float | None:
    """Points have at most two decimals, so 1,000 is a thousand and 10,00 is ten."""
    if re.fullmatch(r"\d(\.\d+)?e[+-]?\d\d?", _plain(cell)):
        return float(_plain(cell))
    match = re.fullmatch(r"'?(\d[\d.,' ]*?)(?:[.,](\d{1,2}|\d{4,}))?", _plain(cell))
    return float(re.sub(r"\D", "", match[1]) + "." + (match[2] or "0")) if match else None
