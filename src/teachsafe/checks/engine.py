"""Finds an assignment, draws its cases, runs an answer on them and scores what came back.

`check()` does it all in one process. `grade` runs only `observe` beside the student's code.
"""

import io
import pkgutil
import traceback
import warnings
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from teachsafe.checks import assignments, feedback
from teachsafe.checks.devices import SIMULATED, gpus_present, supports
from teachsafe.checks.model import (
    NOT_ATTEMPTED,
    AspectResult,
    Case,
    Mistake,
    NamedMistake,
    Plain,
    Question,
    Result,
    Verdict,
)
from teachsafe.core.errors import InputError
from teachsafe.core.links import Section
from teachsafe.core.off_limits import OffLimits, off_limits

MAX_ERROR_LENGTH = 400  # Characters of an exception that a report quotes.
# What a judge raises on data of the wrong form, which a student's process is free to send.
SIGNS_OF_MALFORMED_DATA = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)
UNREADABLE = Mistake("unreadable", "The result does not have the form that the text asks for.")


def assignment_names() -> list[str]:
    """The name of every assignment, in alphabetical order."""
    return sorted(module.name for module in pkgutil.iter_modules(assignments.__path__))


def questions_of(assignment: str) -> tuple[Question, ...]:
    """The assignment's questions, complete with the words of its feedback.toml."""
    return _questions_in(_module_of(assignment))


def slow_imports_of(assignment: str) -> tuple[str, ...]:
    """The slow modules that answers import on first use, which the grader imports ahead."""
    return getattr(_module_of(assignment), "SLOW_IMPORTS", ())


def _module_of(assignment: str) -> ModuleType:
    if assignment not in assignment_names():
        raise InputError(
            f"there is no assignment {assignment!r}; choose from {', '.join(assignment_names())}."
        )
    return import_module(f"{assignments.__name__}.{assignment}")


@cache  # The grader asks once for each student.
def _questions_in(module: ModuleType) -> tuple[Question, ...]:
    source = Path(str(module.__file__))
    path = source.with_name(feedback.FILE_NAME)
    if path.is_file():
        return feedback.with_feedback(module.QUESTIONS, path)
    for question in module.QUESTIONS:
        if not question.hints or not question.section:
            raise feedback.FeedbackError(
                f"question {question.id} in {source} has no hints or no section; give them in a "
                f"{feedback.FILE_NAME} in the assignment's own folder."
            )
    return module.QUESTIONS


def draw(question: Question, seed: int, gpus: Sequence[str]) -> list[Case]:
    """The question's cases, with each GPU case once per GPU, or simulated if there is none."""
    drawn = []
    for case in question.cases(seed):
        if not case.on_gpu:
            drawn.append(case)
            continue
        for device in gpus or [SIMULATED]:
            if supports(device, case.inputs.get("dtype")):
                drawn.append(replace(case, inputs={**case.inputs, "device": device}))
    return drawn


def observe(question: Question, namespace: Mapping[str, Any], inputs: dict[str, Any]) -> Plain:
    """Runs the answer in `namespace` on one case: {"value": ...} or why there is no value."""
    if question.id not in namespace:
        return {"not_attempted": True}
    # Stock nbgrader gives 0 to a cell that writes to stderr, and a print would repeat per case.
    with (
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(_Discard()),
        redirect_stderr(_Discard()),
        off_limits(question.off_limits),
    ):
        try:
            return {"value": question.observe(namespace[question.id], inputs)}
        except OffLimits as error:
            return {"off_limits": str(error)}
        except (Exception, SystemExit) as error:
            # PyTorch raises NotImplementedError too, but always with a message.
            if isinstance(error, NotImplementedError) and not error.args:
                return {"not_attempted": True}
            summary = "".join(traceback.format_exception_only(error)).strip()
            return {"error": summary[:MAX_ERROR_LENGTH]}


def judge(question: Question, case: Case, outcome: Plain) -> Mistake | None:
    """The mistake in one case, or None if it passed.

    `outcome` is what `observe` returned, or a Mistake if the answer never came back.
    """
    try:
        verdict = _verdict_on(question, case, outcome)
    except SIGNS_OF_MALFORMED_DATA:
        verdict = UNREADABLE
    # Outside the `try`, so that a fault in feedback.toml is never taken for the student's.
    mistake = feedback.in_words(verdict, question) if isinstance(verdict, NamedMistake) else verdict
    if mistake is None or mistake == NOT_ATTEMPTED or mistake.section:
        return mistake
    return replace(mistake, section=question.section)


def _verdict_on(question: Question, case: Case, outcome: Plain) -> Verdict:
    if isinstance(outcome, Mistake):
        return outcome
    if "not_attempted" in outcome:
        return NOT_ATTEMPTED
    if "off_limits" in outcome:
        message = f"The course's own code is not an answer: {outcome['off_limits']}."
        return Mistake("course_code", message)
    if "error" in outcome:
        error = str(outcome["error"])[:MAX_ERROR_LENGTH]
        # No one section explains every error.
        whole_chapter = Section(question.section.chapter) if question.section else None
        unexplained = Mistake("raises", "Your code raised an exception.", whole_chapter, error)
        return question.explain_error(case, error) or unexplained
    with warnings.catch_warnings(action="ignore"):  # NumPy warns about every NaN.
        return question.judge(case, outcome["value"])


def score(question: Question, cases: Sequence[Case], outcomes: Sequence[Plain]) -> Result:
    """Judges every case. An aspect earns its points, or names its first case that failed."""
    failed: set[Case] = set()
    results = {name: AspectResult(name, points) for name, points in question.points.items()}
    for case, outcome in zip(cases, outcomes, strict=True):
        mistake = judge(question, case, outcome)
        if mistake is None:
            continue
        failed.add(case)
        if case.after in failed:
            results[case.aspect] = replace(results[case.aspect], excused=True)
        elif results[case.aspect].mistake is None:
            shown = case.shown if isinstance(case.shown, str) else case.shown()
            results[case.aspect] = replace(results[case.aspect], mistake=mistake, shown=shown)
    devices = dict.fromkeys(case.inputs.get("device", "cpu") for case in cases)
    return Result(question, list(results.values()), list(devices))


def evaluate(
    question: Question, namespace: Mapping[str, Any], seed: int, gpus: Sequence[str] | None = None
) -> Result:
    """Draws, observes and scores in this process, by default on every GPU present."""
    cases = draw(question, seed, gpus_present() if gpus is None else gpus)
    return score(question, cases, [observe(question, namespace, case.inputs) for case in cases])


class _Discard(io.StringIO):
    """A stream that keeps nothing, however much an answer prints."""

    def write(self, text: str) -> int:
        return len(text)
