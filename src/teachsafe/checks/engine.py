"""Finds an assignment, draws its cases, runs an answer on them and scores what came back.

`check()` does it all in one process. `grade` runs only `observe_cases` beside the student's code.
"""

import io
import pkgutil
import traceback
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, runtime_checkable

from teachsafe.checks import assignments, devices, feedback, tracebacks
from teachsafe.checks.devices import SIMULATED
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

# The engine's own mistakes. For each of these three kinds the grader asks for a review.
LEFTOVER_STUB = Mistake(
    "leftover_stub",
    "Your code stops at `raise NotImplementedError()`, so the lines below it never run. "
    "Delete that line.",
)
UNREADABLE = Mistake(
    "unreadable",
    "The check could not read the result. It may not have the form that the text asks for, "
    "or the fault may be the check's own. If the form is right, tell your instructor.",
)
GPU_FAILED = Mistake(
    "gpu_fault",
    "The GPU failed, which may be the machine's fault and not yours. Run the check again. "
    "If the GPU is out of memory, first delete large tensors that you no longer need.",
)
GPU_BROKEN = Mistake(
    "gpu_fault",
    "An error on the GPU, often an index out of range in this or an earlier cell, has left it "
    "unusable for all code, right or wrong. Restart the runtime (in Jupyter, the kernel), and "
    "run the check again.",
)


@runtime_checkable
class FindsMisplacedAnswer(Protocol):
    """A Question that `check()` asks before it says "not attempted"."""

    def find_misplaced_answer(self, namespace: Mapping[str, Any]) -> NamedMistake | None:
        """Says what to do, if the learner's work stands where it is not run."""


def assignment_names() -> list[str]:
    """The name of every assignment, in alphabetical order."""
    return sorted(module.name for module in pkgutil.iter_modules(assignments.__path__))


def questions_of(assignment: str) -> tuple[Question, ...]:
    """The assignment's questions, complete with the words of its feedback.toml."""
    return _questions_in(_module_of(assignment))


def slow_imports_of(assignment: str) -> tuple[str, ...]:
    """The slow modules that answers import on first use, which the grader imports ahead."""
    return getattr(_module_of(assignment), "SLOW_IMPORTS", ())


def uses_gpu(assignment: str) -> bool:
    """Whether the assignment has cases that run on a GPU, as its `USES_GPU` declares."""
    module = _module_of(assignment)
    if hasattr(module, "__path__") or hasattr(module, "USES_GPU"):
        return getattr(module, "USES_GPU", False)
    # An assignment in one file need not declare it, so its cases have to be drawn.
    return any(case.on_gpu for question in module.QUESTIONS for case in question.cases(0))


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
            drawn.append(replace(case, inputs={**case.inputs, "device": device}))
    return drawn


def observe_cases(
    question: Question, namespace: Mapping[str, Any], inputs_of_all_cases: Iterable[dict[str, Any]]
) -> Iterator[Plain]:
    """Runs the answer on each case in turn, and yields what `observe` returns for it.

    A case for a real GPU has a twin: the same inputs on the CPU, which run first. If the twin
    raises, its outcome stands for both. An index out of range is an exception on the CPU, but
    on CUDA it would break the GPU for the rest of the process.
    """
    for inputs in inputs_of_all_cases:
        if inputs.get("device", SIMULATED) != SIMULATED:
            twin = observe(question, namespace, {**inputs, "device": "cpu"})
            if "value" not in twin:
                yield twin
                continue
        yield observe(question, namespace, inputs)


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
            # The answer may have been imported into the notebook from a file of the learner's.
            modules = [namespace.get("__name__"), getattr(namespace[question.id], "__module__", "")]
            return _outcome_of_exception(error, tracebacks.learners_line(error, modules))


def _outcome_of_exception(error: BaseException, line: str) -> Plain:
    # PyTorch raises NotImplementedError too, but always with a message.
    if not isinstance(error, NotImplementedError) or error.args:
        return {"error": _summary(error), "line": line}
    if tracebacks.has_code_below(error):
        return {"leftover_stub": True, "line": line}
    return {"not_attempted": True}


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()[:MAX_ERROR_LENGTH]


def judge(question: Question, case: Case, outcome: Plain) -> Mistake | None:
    """The mistake in what `observe` returned for one case, or None if it passed."""
    try:
        verdict = _verdict_on(question, case, outcome)
    except feedback.FeedbackError:
        raise
    except Exception as error:  # A student's process can send anything, and a judge can have a bug.
        verdict = replace(UNREADABLE, yours=_summary(error))
    # Outside the `try`, so that a fault in feedback.toml is never taken for the student's.
    return _completed(verdict, question)


def _completed(verdict: Verdict, question: Question) -> Mistake | None:
    """The verdict in words, with a section to read."""
    mistake = feedback.in_words(verdict, question) if isinstance(verdict, NamedMistake) else verdict
    if mistake is None or mistake == NOT_ATTEMPTED or mistake.section:
        return mistake
    return replace(mistake, section=question.section)


def _verdict_on(question: Question, case: Case, outcome: Plain) -> Verdict:
    if "not_attempted" in outcome:
        return NOT_ATTEMPTED
    if "leftover_stub" in outcome:
        return replace(LEFTOVER_STUB, section=_whole_chapter(question), yours=_line_in(outcome))
    if "off_limits" in outcome:
        message = f"The course's own code is not an answer: {outcome['off_limits']}."
        return Mistake("course_code", message)
    if "error" in outcome:
        error = str(outcome["error"])[:MAX_ERROR_LENGTH]
        verdict = _explain_exception(question, case, error)
        if verdict.yours == error and (line := _line_in(outcome)):
            return replace(verdict, yours=f"{error}\n{line}")
        return verdict
    with warnings.catch_warnings(action="ignore"):  # NumPy warns about every NaN.
        return question.judge(case, outcome["value"])


def _explain_exception(question: Question, case: Case, error: str) -> Mistake | NamedMistake:
    if devices.is_gpu_fault(error):
        fault = GPU_BROKEN if devices.needs_restart(error) else GPU_FAILED
        return replace(fault, section=_whole_chapter(question), yours=error)
    unexplained = Mistake(
        "raises", "Your code raised an exception.", _whole_chapter(question), error
    )
    # A misspelt or undefined name has nothing to do with what is special in the case.
    if error.startswith(("NameError", "UnboundLocalError")):
        return unexplained
    return question.explain_error(case, error) or unexplained


def _line_in(outcome: Plain) -> str:
    return str(outcome.get("line", ""))[:MAX_ERROR_LENGTH]


def _whole_chapter(question: Question) -> Section | None:
    """Where to send a mistake that no one section explains."""
    return Section(question.section.chapter) if question.section else None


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
    ran_on = dict.fromkeys(case.inputs.get("device", "cpu") for case in cases)
    return Result(question, list(results.values()), list(ran_on))


def evaluate(
    question: Question, namespace: Mapping[str, Any], seed: int, gpus: Sequence[str] | None = None
) -> Result:
    """Draws, observes and scores in this process, by default on every GPU present."""
    cases = draw(question, seed, devices.gpus_present() if gpus is None else gpus)
    outcomes = observe_cases(question, namespace, [case.inputs for case in cases])
    result = score(question, cases, list(outcomes))
    if result.attempted or not isinstance(question, FindsMisplacedAnswer):
        return result
    mistake = _completed(question.find_misplaced_answer(namespace), question)
    if mistake is None:
        return result
    aspects = [AspectResult(name, points, mistake) for name, points in question.points.items()]
    return replace(result, aspects=aspects)


class _Discard(io.StringIO):
    """A stream that keeps nothing, however much an answer prints."""

    def write(self, text: str) -> int:
        return len(text)
