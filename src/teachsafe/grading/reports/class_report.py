"""The report on the class, for the instructor. It stands alone."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from teachsafe.checks import report
from teachsafe.checks.model import Question
from teachsafe.core.templates import render_html
from teachsafe.grading.reports.patterns import common_mistakes, identical_answers
from teachsafe.grading.reports.rows import Row

SCORE_BINS = 10


class _Bin(NamedTuple):
    low: float
    high: float  # Equal to `low` in the bin for full marks.
    students: int


class _QuestionSummary(NamedTuple):
    question: Question
    mean: float
    full_marks: int
    not_attempted: int


def class_report(
    assignment: str, rows: Sequence[Row], questions: Sequence[Question], about_run: Sequence[str]
) -> str:
    """Returns the instructor's page: who needs a look, the commonest mistakes and the scores."""
    scored = [row for row in rows if row.score is not None]
    return render_html(
        "grading/reports/templates/class.html.jinja",
        title=f"{assignment}: class report",
        check_style=report.STYLE,
        summary=summary(rows, questions),
        rows=rows,
        mistakes=common_mistakes(scored),
        identical=identical_answers(scored),
        bins=_score_bins(scored, sum(question.max_points for question in questions)),
        questions=[_summarize(question, scored) for question in questions] if scored else [],
        about_run=about_run,
    )


def summary(rows: Sequence[Row], questions: Sequence[Question]) -> str:
    """Says in one line how many students have each status, and the median score."""
    counts = Counter(row.status for row in rows)
    scores = [row.score for row in rows if row.score is not None]
    max_score = sum(question.max_points for question in questions)
    median = f" Median {statistics.median(scores):g} of {max_score:g}." if scores else ""
    return (
        f"{len(rows)} student{'s' * (len(rows) != 1)}: {counts['graded']} graded, "
        f"{counts['review']} to review, {counts['ungradable']} ungradable.{median}"
    )


def _score_bins(rows: Sequence[Row], max_score: float) -> list[_Bin]:
    """From full marks downwards."""
    width = max(1, round(max_score / SCORE_BINS))
    scores = [max(row.score or 0, 0) for row in rows]
    counts = Counter(max_score if each >= max_score else each // width * width for each in scores)
    lows = [max_score, *reversed(range(0, int(max_score), width))]
    return [_Bin(low, min(low + width, max_score), counts[low]) for low in lows]


def _summarize(question: Question, rows: Sequence[Row]) -> _QuestionSummary:
    points = [row.points.get(question.id, 0) for row in rows]
    results = [each for row in rows for each in row.results if each.question.id == question.id]
    return _QuestionSummary(
        question,
        mean=statistics.mean(points),
        full_marks=sum(each >= question.max_points for each in points),
        not_attempted=sum(not result.attempted for result in results),
    )
