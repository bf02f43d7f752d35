"""grades.csv, with a row for each student."""

import csv
import io
from collections.abc import Sequence

from teachsafe.checks.devices import describe
from teachsafe.checks.model import Question
from teachsafe.grading.reports.rows import Row


def grades_csv(rows: Sequence[Row], questions: Sequence[Question]) -> str:
    """Returns the file's text."""
    names = [question.id for question in questions]
    max_score = sum(question.max_points for question in questions)
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["student", "name", "status", "score", "max_score", *names, "devices", "notes"])
    for row in rows:
        numbers = [row.score, max_score, *map(row.points.get, names)]
        devices = dict.fromkeys(device for result in row.results for device in result.devices)
        notes = " ".join("; ".join(row.notes).split())
        table.writerow(
            [defused(row.record.student), defused(row.record.name), row.status]
            + ["" if number is None else f"{number:g}" for number in numbers]
            + [describe(list(devices)), defused(notes)]
        )
    return text.getvalue()


def defused(cell: str) -> str:
    """Marks a cell as text if a spreadsheet would otherwise run it as a formula."""
    cell = cell.replace("\x00", "")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
