"""Enters the scores into a sheet, and says who was left out."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence

from teachsafe.grading.reports.grades_csv import defused
from teachsafe.grading.reports.rows import Row
from teachsafe.grading.sheets.sheet import Sheet, plain

LOGIN_HEADINGS = {"sis user id", "sis login id", "email address", "id number", "username"}
EXCUSED = "ex"


def fill(sheet: Sheet, rows: Sequence[Row], max_score: float) -> tuple[str, list[str]]:
    """Returns the sheet as CSV text, and sentences that the instructor should read about it."""
    table = [list(line) for line in sheet.table]
    scale = sheet.out_of / max_score if sheet.out_of else 1
    lines_of = _lines_by_key(sheet)
    left_out: dict[str, list[str]] = defaultdict(list)  # Who, by the reason.
    matched: set[int] = set()
    filled = 0
    for row in rows:
        lines = lines_of.get(row.record.student.casefold(), [])
        if not lines or matched.intersection(lines):
            left_out["Not in the sheet"].append(row.label)
        elif row.score is None:
            left_out["Ungradable, so left as they were"].append(row.label)
        elif plain(table[lines[0]][sheet.score_column]) == EXCUSED:
            left_out["Excused, so left as they were"].append(row.label)
        else:
            filled += 1
            for line in lines:
                table[line][sheet.score_column] = f"{round(row.score * scale, 2):g}"
        matched.update(lines)
    for line, key in sheet.ids.items():
        if line not in matched:
            name = " ".join(table[line][column].strip() for column in sheet.name_columns)
            left_out["In the sheet without a submission"].append(f"{name} ({key})")
        for column in sheet.name_columns:
            table[line][column] = defused(table[line][column])

    text = io.StringIO()
    csv.writer(text).writerows(table)
    heading, scaling = table[0][sheet.score_column], _describe_scaling(sheet, max_score)
    sentences = [f'Filled in "{heading}" for {filled} of {len(sheet.ids)}{scaling}.']
    sentences += [f"{reason}: {'; '.join(who)}." for reason, who in left_out.items()]
    return text.getvalue(), sentences


def _lines_by_key(sheet: Sheet) -> dict[str, list[int]]:
    """By the LMS's id, or else by a login that only one student has."""
    by_login: dict[str, set[int]] = defaultdict(set)
    for column, heading in enumerate(sheet.table[0]):
        if plain(heading) in LOGIN_HEADINGS:
            for line in sheet.ids:
                by_login[plain(sheet.table[line][column])].add(line)
    by_id: dict[str, list[int]] = defaultdict(list)
    for line, key in sheet.ids.items():
        by_id[key].append(line)
    return {**{key: list(lines) for key, lines in by_login.items() if len(lines) == 1}, **by_id}


def _describe_scaling(sheet: Sheet, max_score: float) -> str:
    if not sheet.out_of:
        return f", out of {max_score:g} points, since the sheet states no maximum"
    if sheet.out_of != max_score:
        return f", scaled from {max_score:g} to {sheet.out_of:g} points"
    return ""
