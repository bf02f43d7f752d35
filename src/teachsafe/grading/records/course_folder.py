"""The notebooks and the settings that make the output folder an nbgrader course."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from teachsafe.checks import report
from teachsafe.checks.model import Result
from teachsafe.grading import limits
from teachsafe.grading.notebooks.handout import Handout, Role
from teachsafe.grading.notebooks.plan import Plan
from teachsafe.grading.notebooks.reader import Cell
from teachsafe.grading.records.store import write

COURSE_ID = "teachsafe"
NBGRADER_STEPS = ("submitted", "autograded")  # Formgrader wants a notebook in each.
CONFIG = f'''"""Lets nbgrader's export and formgrader work in this folder."""

c = get_config()
c.CourseDirectory.course_id = "{COURSE_ID}"
'''


def write_course(root: Path, handout: Handout) -> None:
    """Writes nbgrader's settings, unless they exist, and the assignment's source."""
    if not (root / "nbgrader_config.py").exists():
        write(root / "nbgrader_config.py", CONFIG)
    write(_path(root / "source", handout), handout.path.read_text(encoding="utf-8"))


def write_notebooks(
    root: Path, student: str, handout: Handout, plan: Plan, results: Sequence[Result]
) -> None:
    """Writes the handout with the student's cells in it, and each report below its test."""
    reports = {f"test_{result.question.id}": result for result in results}
    answers = {name: step.cell for name, step in plan.answers.items() if step.cell} | plan.written
    cells = []
    for at, slot in enumerate(handout.slots):
        cell = {key: value for key, value in slot.cell.items() if key != "id"}
        if slot.role in (Role.ANSWER, Role.WRITTEN) and slot.name in answers:
            cell["source"] = _inert_source(answers[slot.name], slot.role is Role.ANSWER)
        if slot.name in reports:
            cell["outputs"] = _outputs(reports[slot.name])
        cells.append(cell)
        following = [each for place, each in plan.own_cells if place == at]
        cells += [_own_cell(each) for each in following if each not in answers.values()]
    notebook = {"cells": cells, "metadata": handout.metadata, "nbformat": 4, "nbformat_minor": 4}
    text = json.dumps(notebook)
    for step in NBGRADER_STEPS:
        write(_path(root / step / student, handout), text)


def remove_notebooks(root: Path, student: str) -> None:
    """Takes a student's notebooks out of the course."""
    for step in NBGRADER_STEPS:
        shutil.rmtree(root / step / student, ignore_errors=True)


def _path(folder: Path, handout: Handout) -> Path:
    return folder / handout.assignment / handout.path.name


def _inert_source(cell: Cell, as_code: bool) -> str:
    """formgrader would run any HTML in a Markdown cell, with the instructor's rights."""
    if as_code:
        return cell.source
    text = cell.source[: limits.MARKDOWN_CHARACTERS]
    if "<" not in text:
        return text
    import mistune  # It comes with nbgrader, which Gradescope does without.

    # Escaping in the Markdown would show within code. On one line, HTML is not parsed again.
    html = str(mistune.create_markdown(escape=True, plugins=["table"])(text))
    return "<div>" + re.sub(r"\r\n?|\n", "&#10;", html) + "</div>"


def _own_cell(cell: Cell) -> dict[str, Any]:
    own = {"cell_type": "markdown", "metadata": {}, "source": _inert_source(cell, cell.is_code)}
    code: dict[str, Any] = {"cell_type": "code", "execution_count": None, "outputs": []}
    return {**own, **code} if cell.is_code else own


def _outputs(result: Result) -> list[dict[str, Any]]:
    html = report.STYLE + report.as_html(result, hints=False)
    points = {"data": {"text/plain": str(result.points)}, "execution_count": None}
    return [
        {"output_type": "display_data", "metadata": {}, "data": {"text/html": html}},
        {"output_type": "execute_result", "metadata": {}, **points},
    ]
