"""Answers that models wrote from an exercise's text, without sight of its checks."""

from collections import Counter
from runpy import run_path

import nbformat
import pytest

from project import ROOT
from teachsafe.checks import engine

CORPORA = {
    path.stem.removesuffix("_answers"): run_path(str(path))
    for path in sorted(ROOT.glob("tests/checks/unseen/*_answers.py"))
}


def misgraded(assignment, seed):
    cells = nbformat.read(ROOT / f"exercises/{assignment}/{assignment}.ipynb", 4).cells
    (imports,) = [cell.source for cell in cells if cell.id == "imports"]
    questions = {question.id: question for question in engine.questions_of(assignment)}
    for verdict in ("RIGHT", "WRONG"):
        for name, (question_id, source) in CORPORA[assignment][verdict].items():
            namespace = {"__name__": "__main__"}
            exec(f"{imports}\n{source}", namespace)
            result = engine.evaluate(questions[question_id], namespace, seed)
            if bool(result.mistakes) != (verdict == "WRONG"):
                yield verdict, name, result.mistakes


@pytest.mark.parametrize("assignment", CORPORA)
def test_each_question_has_five_right_answers_and_eight_wrong_ones(assignment):
    for verdict, least in [("RIGHT", 5), ("WRONG", 8)]:
        counts = Counter(question_id for question_id, _ in CORPORA[assignment][verdict].values())
        assert all(counts[each.id] >= least for each in engine.questions_of(assignment))


@pytest.mark.full
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("assignment", CORPORA)
def test_exactly_the_right_answers_get_full_marks(assignment, seed):
    assert list(misgraded(assignment, seed)) == []
