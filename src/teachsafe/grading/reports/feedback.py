"""A student's feedback: as a page, and in the zip that an LMS hands back to the class.

It never shows an answer, a hint or another student's work.
"""

import io
import json
import zipfile
from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from teachsafe.checks import report
from teachsafe.checks.model import Result
from teachsafe.core.templates import render_html
from teachsafe.grading.notebooks.handout import Handout, Role
from teachsafe.grading.reports.rows import Row


def feedback_page(handout: Handout, row: Row) -> str:
    """Returns a page that stands alone."""
    return render_html(
        "grading/reports/templates/feedback_page.html.jinja",
        title=_title(handout, row),
        check_style=report.STYLE,
        feedback=_feedback(handout, row),
    )


def feedback_zip(handout: Handout, rows: Sequence[Row]) -> bytes:
    """Packs the feedback of these students under the names that their LMS wants."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for row in rows:
            name = row.record.feedback_name
            text = (_feedback_notebook if name.endswith(".ipynb") else feedback_page)(handout, row)
            data = text.encode("utf-8", "replace")
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _feedback_notebook(handout: Handout, row: Row) -> str:
    """A notebook whose one cell has the feedback as its output."""
    html = render_html(
        "grading/reports/templates/feedback_output.html.jinja",
        title=_title(handout, row),
        check_style=report.STYLE,
        feedback=_feedback(handout, row),
    )
    cell: dict[str, Any] = {
        "cell_type": "code",
        "execution_count": None,
        "metadata": {},
        "source": "# Your feedback is below. Running this cell would clear it.",
        "outputs": [{"output_type": "display_data", "metadata": {}, "data": {"text/html": html}}],
    }
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(notebook, ensure_ascii=False)


def _title(handout: Handout, row: Row) -> str:
    return f"{handout.assignment}: feedback for {row.record.name or row.record.student}"


def _feedback(handout: Handout, row: Row) -> Markup:
    """Written points count in the score at the top once any of this student's are marked."""
    max_points = {result.question.id: result.question.max_points for result in row.results}
    max_score = sum(max_points.values()) + (handout.written_points if row.written_points else 0)
    if row.results:
        max_points |= {slot.name: slot.points for slot in handout.with_role(Role.WRITTEN)}
    return render_html(
        "grading/reports/templates/feedback.html.jinja",
        row=row,
        max_score=max_score,
        max_points=max_points,
        reports={result.question.id: _report(result, row) for result in row.results},
    )


def _report(result: Result, row: Row) -> Markup:
    """Beside a grade by hand, the checks explain what was lost and state no points of their own."""
    by_hand = row.by_hand.points.get(result.question.id)
    if by_hand is None:
        return report.as_html(result, hints=False)
    if by_hand >= result.question.max_points or not result.attempted:
        return Markup()
    return report.as_html(result, hints=False, points=False)
