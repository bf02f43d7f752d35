"""Outcomes that may be the grader's own fault are never charged to a student in silence."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from classroom import as_bytes, solved

from teachsafe.checks import engine
from teachsafe.grading.marking.judging import judge_notebook
from teachsafe.grading.marking.observing import Observations
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.notebooks.planner import make_plan
from teachsafe.grading.notebooks.reader import read_notebook

QUESTION = engine.questions_of("safe_ops")[0]


def reasons_for_review(outcome, question=QUESTION):
    cases = engine.draw(question, 0, [])[:1]
    exam = SimpleNamespace(questions=[question], cases={question.id: cases})
    plan = make_plan(load_handout("safe_ops"), read_notebook(as_bytes(solved()), "a"), "a")
    marks = judge_notebook(exam, plan, Observations(outcomes={question.id: [outcome]}))
    assert all(remark.question == question.id for remark in marks.remarks)
    return " ".join(remark.text for remark in marks.remarks if remark.needs_review)


@pytest.mark.parametrize("fault", [KeyError, ZeroDivisionError, RuntimeError, AssertionError])
def test_an_exception_in_a_judge_needs_review(fault):
    def broken(case, seen):
        raise fault("in the judge")

    reasons = reasons_for_review({"value": 1}, replace(QUESTION, judge=broken))
    assert "could not be judged" in reasons and fault.__name__ in reasons


@pytest.mark.parametrize(
    "error",
    [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 MiB",
        "RuntimeError: File /home/me/best.pt cannot be opened.",
        "RuntimeError: Parent directory /content/drive/MyDrive does not exist.",
        "RuntimeError: [enforce fail] open file failed with strerror: Permission denied",
        "FileNotFoundError: [Errno 2] No such file or directory: '/home/me/best.pt'",
    ],
)
def test_an_error_that_the_machine_may_have_caused_needs_review(error):
    assert error in reasons_for_review({"error": error})


def test_an_ordinary_error_needs_none():
    assert reasons_for_review({"error": "RuntimeError: shapes cannot be multiplied"}) == ""
