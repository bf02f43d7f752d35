"""Finds the table in a sheet's file, however it was saved, and which system wrote it."""

import csv
import io
from functools import partial
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.core.tables import Layout, best_layout, split_rows
from teachsafe.core.text import decode
from teachsafe.grading import limits
from teachsafe.grading.sheets import canvas, moodle
from teachsafe.grading.sheets.sheet import Sheet, Table

HEAD_LINES = 20  # The header must be among these. A title may stand above it.
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx or .ods, and .xls.
CHARACTERS_QUOTED = 40


def read_sheet(path: Path, assignment: str, column: str | None) -> Sheet:
    """Reads a Canvas or Moodle export. `column` names the scores' column, if that is not clear."""
    text = _read_text(path)
    layout = best_layout(partial(_layout_at, text))
    if not layout.header:
        raise InputError(
            f"{path} is neither a Canvas gradebook (columns Student, ID) nor a Moodle grading "
            "worksheet (column Identifier) with students in it; export it from the LMS again."
        )
    body = _filled_lines(text, layout.delimiter)[layout.lines_above_data :]
    table = _rectangular([layout.header, *body], path)
    if canvas.is_header(layout.header):
        sheet = canvas.read(table, layout.delimiter, path, assignment, column)
    else:
        sheet = moodle.read(table, layout.delimiter, path, column)
    if not sheet.ids:
        raise InputError(f"{path} lists no students; export it from the LMS again.")
    return sheet


def _read_text(path: Path) -> str:
    if path.stat().st_size > limits.SHEET_BYTES:
        most = limits.SHEET_BYTES // limits.MB
        raise InputError(f"{path} is larger than the limit of {most} MB; is it the LMS's export?")
    data = path.read_bytes()
    if data.startswith(WORKBOOK_SIGNATURES):
        raise InputError(f"{path} is a spreadsheet workbook; save it as CSV and give that.")
    return decode(data).strip("\ufeff\x00\x1a")


def _layout_at(text: str, delimiter: str) -> Layout:
    lines = _filled_lines(text, delimiter)
    for at, line in enumerate(lines[:HEAD_LINES]):
        margin = _margin(line)
        next_line = lines[at + 1] if at + 1 < len(lines) else []
        if canvas.is_header(line) or moodle.is_header(line[margin:], next_line[margin:]):
            return Layout(delimiter, width=len(line), header=line, lines_above_data=at + 1)
    return Layout(delimiter)


def _filled_lines(text: str, delimiter: str) -> Table:
    # Canvas indents "Points Possible". But after a space, a quoted cell would not count as quoted.
    keep_indent = f'{delimiter} "' not in text
    lines = split_rows(io.StringIO(text, newline=""), delimiter, keep_indent=keep_indent)
    try:
        return [line for line in lines if _is_filled(line)]
    except csv.Error:
        return []


def _rectangular(lines: Table, path: Path) -> Table:
    """Drops the empty columns on either side, and makes every line as long as the header."""
    margin = _margin(lines[0])
    if not any(_is_filled(line[:margin]) for line in lines):
        lines = [line[margin:] for line in lines]
    header = [cell.strip() for cell in lines[0]]
    while not header[-1]:
        header.pop()
    table = [header]
    for line in lines[1:]:
        if _is_filled(line[len(header) :]):
            raise InputError(
                f"{path} has more cells than headings in the line that starts "
                f"{line[0][:CHARACTERS_QUOTED]!r}; mend that line or export the sheet again."
            )
        table.append(line[: len(header)] + [""] * (len(header) - len(line)))
    return table


def _margin(line: list[str]) -> int:
    """How many empty cells the line starts with."""
    return next(at for at, cell in enumerate(line) if cell.strip())


def _is_filled(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)
