"""What several students have in common: their mistakes, and identical answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from teachsafe.checks.model import Mistake
from teachsafe.grading.reports.rows import Row

MOST_MISTAKES = 12
# Slips of the hand and faults of the machine, which no lesson would prevent.
KINDS_NOT_TO_TEACH = {"undefined", "leftover_stub", "unreadable", "gpu_fault"}
TYPO = re.compile(
    r"(Name|UnboundLocal|Attribute|Syntax|Indentation|Import|ModuleNotFound)Error"
    r"|TypeError: .*unexpected keyword"
)


class CommonMistake(NamedTuple):
    """One kind of mistake in one question. Leaving the question unattempted is a kind too."""

    students: int
    question: str
    example: Mistake


class IdenticalAnswers(NamedTuple):
    """Students whose code for these questions differs at most in comments and layout."""

    rows: list[Row]
    questions: list[str]


def common_mistakes(rows: Sequence[Row]) -> list[CommonMistake]:
    """Returns what is most worth teaching again, the commonest first."""
    students: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], Mistake] = {}
    for row in rows:
        made = {
            (result.question.id, mistake.kind): mistake
            for result in row.results
            for mistake in result.mistakes
            if mistake.kind not in KINDS_NOT_TO_TEACH and not TYPO.match(mistake.yours)
        }
        examples = made | examples
        students.update(made.keys())
    return [
        CommonMistake(count, question, examples[question, kind])
        for (question, kind), count in students.most_common(MOST_MISTAKES)
    ]


def identical_answers(rows: Sequence[Row]) -> list[IdenticalAnswers]:
    """Returns each group of students who share an answer, those with the most in common first."""
    authors = defaultdict(list)
    for at, row in enumerate(rows):
        for question, digest in row.record.answer_digests.items():
            authors[question, digest].append(at)
    shared = defaultdict(list)
    for (question, _), group in authors.items():
        if len(group) > 1:
            shared[tuple(group)].append(question)
    groups = [IdenticalAnswers([rows[at] for at in group], each) for group, each in shared.items()]
    return sorted(groups, key=lambda group: (-len(group.questions), len(group.rows)))
