"""Enters the scores into a sheet, and says who was left out."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from teachsafe.grading.reports.grades_csv import defused
from teachsafe.grading.reports.rows import Row
from teachsafe.grading.sheets.matching import Match
from teachsafe.grading.sheets.sheet import Sheet, plain

EXCUSED = "ex"
ANONYMOUS = (
    "Anonymous ids cannot be matched to students; post the grades or turn off anonymous grading "
    "in Canvas, and grade a new download into a new folder. Left out"
)


class Filled(NamedTuple):
    """A sheet with the scores in it."""

    text: str
    students: int  # How many got a score.
    sentences: list[str]  # What the instructor should know about it.


def fill(
    sheet: Sheet,
    rows: Sequence[Row],
    matches: Mapping[str, Match],
    max_score: float,
    max_written: float = 0,
) -> Filled:
    """Scales each score to the sheet's maximum, and enters it in its lines.

    Written points count once any are entered, or if the sheet's maximum includes them.
    """
    counts_written = max_written > 0 and (
        any(row.written_points for row in rows) or sheet.out_of == max_score + max_written
    )
    max_score += max_written if counts_written else 0
    scale = sheet.out_of / max_score if sheet.out_of else 1
    table = [list(line) for line in sheet.table]
    lists: dict[str, list[str]] = defaultdict(list)  # Of students, by what there is to say.
    filled: set[int] = set()
    for row in rows:
        match = matches[row.record.student]
        lines = [at for at in match.lines if plain(table[at][sheet.score_column]) != EXCUSED]
        if row.total is None or not lines:
            lists[_why_left_out(row, match)].append(row.label)
            continue
        for line in lines:
            table[line][sheet.score_column] = f"{round(row.total * scale, 2):g}"
        filled.update(lines)
        if row.status == "review":
            lists["Filled in, but still to review"].append(row.label)
        if row.awaits_marking:
            lists["Filled in, with a written answer that is not marked yet"].append(row.label)

    matched = {line for match in matches.values() for line in match.lines}
    for line, key in sheet.ids.items():
        if line not in matched:
            label = f"{sheet.name_in(line)} ({key})".strip()
            lists["In the sheet without a submission"].append(label)
        for column in sheet.name_columns:
            table[line][column] = defused(table[line][column])

    text = io.StringIO()
    csv.writer(text).writerows(table)
    heading, scaling = table[0][sheet.score_column], _describe_scaling(sheet, max_score)
    sentences = [f'Filled in "{heading}" for {len(filled)} of {len(sheet.ids)}{scaling}.']
    if max_written:
        state = "are included" if counts_written else "are left out until you enter some"
        sentences.append(f"The {max_written:g} written points {state}.")
    sentences += [f"{what}: {'; '.join(who)}." for what, who in lists.items()]
    return Filled(text.getvalue(), len(filled), sentences)


def _why_left_out(row: Row, match: Match) -> str:
    if row.record.is_anonymous:
        return ANONYMOUS
    if match.doubt:
        return "Not filled in, because it is unclear who they are (see their notes)"
    if not match.lines:
        return "Not in the sheet"
    return ("Ungradable" if row.total is None else "Excused") + ", so left as they were"


def _describe_scaling(sheet: Sheet, max_score: float) -> str:
    if not sheet.out_of:
        return f", out of {max_score:g} points, since the sheet states no maximum"
    if sheet.out_of != max_score:
        return f", scaled from {max_score:g} to {sheet.out_of:g} points"
    return ""
