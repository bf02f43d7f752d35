"""Scores what came back from a student's process, and says when a person should look at it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from teachsafe.checks import engine
from teachsafe.checks.feedback import FeedbackError
from teachsafe.checks.model import AspectResult, Case, Mistake, Question, Result
from teachsafe.grading import limits
from teachsafe.grading.marking.exam import Exam
from teachsafe.grading.marking.observing import Observations
from teachsafe.grading.notebooks.plan import Plan, Step
from teachsafe.grading.remarks import Kind, Remark

# Errors that may be the grading machine's doing, since Colab would not have raised them.
FOREIGN_ERRORS = ("PermissionError", "ModuleNotFoundError", "EOFError", "OSError", "MemoryError")
FOREIGN_CAUSES = re.compile(
    r"^(ImportError|urllib|requests)|/content/|Permission denied|cannot be opened|No space left"
    r"|Parent directory /\S* does not exist|No such file or directory: '/"
)
# Mistakes that say little about what the student knows, and what the instructor is told of each.
DOUBTFUL_KINDS = {
    "course_code": "calls the course's own code",
    "leftover_stub": "stops at a leftover `raise NotImplementedError()` above its code",
    "unreadable": "could not be judged, which may be the check's fault",
    "gpu_fault": "met a fault of the GPU, also when it was tried again",
}
UNDEFINED_NAME = re.compile(r"NameError: name '(\w+)'")


@dataclass(frozen=True)
class Marks:
    """One notebook's result for each question, and the remarks on its code."""

    results: list[Result]
    remarks: list[Remark]


def judge_notebook(exam: Exam, plan: Plan, seen: Observations) -> Marks:
    """Scores every question. No code of the student's runs here."""
    results, remarks = [], list(plan.remarks)
    for question in exam.questions:
        result, reasons = _judge_answer(question, exam.cases[question.id], plan, seen)
        results.append(result)
        for reason in dict.fromkeys(reasons):
            remarks.append(Remark(Kind.CODE, reason, needs_review=True, question=question.id))
    if not plan.attempted and not any(result.attempted for result in results):
        text = "no answer was attempted, so this may be an unsaved or a fresh copy"
        remarks.append(Remark(Kind.CODE, text, needs_review=True))
    return Marks(results, [*remarks, *_remarks_on_cells(plan, seen, results)])


def _judge_answer(
    question: Question, cases: Sequence[Case], plan: Plan, seen: Observations
) -> tuple[Result, list[str]]:
    """Returns the result, and the reasons why it needs review."""
    name = question.id
    outcomes = seen.outcomes.get(name)
    if outcomes is None:
        message = "Too many cells hung or crashed for this answer to be reached."
        return _no_points(question, cases, Mistake("crash", message)), [f"{name} was never reached"]
    if stop := seen.stopped_answers.get(name):
        shown = cases[len(outcomes)].shown
        mistake = Mistake(stop.kind, f"Your answer {stop}.")
        result = _no_points(question, cases, mistake, shown if isinstance(shown, str) else shown())
        return result, [f"{name} {stop}"]
    try:
        result = engine.score(question, cases, outcomes)
    except FeedbackError:
        raise  # The assignment's fault, which must not become a student's 0.
    except Exception as error:  # The data can have any form, and must not stop the class.
        result = _no_points(question, cases, Mistake("unreadable", "The result cannot be read."))
        return result, [f"the results of {name} could not be judged ({type(error).__name__})"]
    is_lost = name in plan.attempted and not result.attempted
    if is_lost and (cause := _why_cell_failed(plan.answers[name], seen)):
        message = f"Run from the top, your notebook does not define `{name}`."
        return _no_points(question, cases, Mistake("undefined", message, yours=cause)), []
    if is_lost and not any(name in each.sets for each in plan.answers[name].statements):
        mistake = Mistake("undefined", f"Your cell does not define `{name}`. Check the spelling.")
        return _no_points(question, cases, mistake), [
            f"the cell for {name} does not define that name"
        ]
    shortened = replace(result, aspects=[_shortened(aspect) for aspect in result.aspects])
    return shortened, list(_reasons_for_review(result, plan))


def _reasons_for_review(result: Result, plan: Plan) -> Iterator[str]:
    name = result.question.id
    if name in plan.attempted and not result.attempted:
        yield f"{name} was changed, but still raises NotImplementedError"
    if name in plan.overwritten and not result.points:
        yield f"{plan.overwritten[name].label} replaces the {name} defined before it"
    for mistake in result.mistakes:
        error = mistake.yours.partition("\n")[0][: limits.ERROR_CHARACTERS]
        if mistake.kind in DOUBTFUL_KINDS:
            yield f"{name} {DOUBTFUL_KINDS[mistake.kind]}" + (f" ({error})" if error else "")
        elif _is_foreign(mistake.yours):
            yield f"{name} raised {error}"


def _remarks_on_cells(plan: Plan, seen: Observations, results: list[Result]) -> Iterator[Remark]:
    """A cell that failed needs review only if it may have cost points."""
    lost_points = any(result.attempted and result.mistakes for result in results)
    missing = {name for result in results for name in _missing_names(result)}
    for step, stop in seen.stopped_cells.items():
        yield Remark(Kind.CODE, f"{step.label} {stop}, and was cut short", lost_points)
    for step in plan.steps:
        is_answer = step in plan.answers.values()  # Then the plan has remarked on it.
        if step.cell and step.code.syntax_error and not is_answer and _would_set(step, missing):
            text = f"{step.label} has a syntax error ({step.code.syntax_error})"
            yield Remark(Kind.CODE, text, needs_review=True)
    for step, error in seen.errors.items():
        is_to_blame = _would_set(step, missing) or (bool(missing) and _is_foreign(error))
        needs_review = is_to_blame if step.cell else lost_points
        yield Remark(Kind.CODE, f"{step.label} raised {error}", needs_review)


def _is_foreign(error: str) -> bool:
    return error.startswith(FOREIGN_ERRORS) or bool(FOREIGN_CAUSES.search(error))


def _missing_names(result: Result) -> list[str]:
    names = [name for each in result.mistakes for name in UNDEFINED_NAME.findall(each.yours)]
    return names + [result.question.id for each in result.mistakes if each.kind == "undefined"]


def _would_set(step: Step, names: set[str]) -> bool:
    """The name may have existed in the student's kernel, where cells ran in any order."""
    if step.cell and step.code.syntax_error:
        return not names.isdisjoint(re.findall(r"\w+", step.cell.source))
    return any(names & each.sets for each in step.statements)


def _why_cell_failed(step: Step, seen: Observations) -> str:
    if step.code.syntax_error:
        return f"SyntaxError in {step.label}: {step.code.syntax_error}"
    if step in seen.stopped_cells:
        return f"{step.label} {seen.stopped_cells[step]}"
    return seen.errors.get(step, "")


def _no_points(
    question: Question, cases: Sequence[Case], mistake: Mistake, shown: str = ""
) -> Result:
    """Points are paid only for checks that ran, so an answer that was cut short gets none."""
    if shown:  # No section explains an answer that was never called.
        mistake = replace(mistake, section=question.section)
    aspects = [AspectResult(*pair, mistake, shown) for pair in question.points.items()]
    devices = dict.fromkeys(case.inputs.get("device", "cpu") for case in cases)
    return Result(question, aspects, list(devices))


def _shortened(aspect: AspectResult) -> AspectResult:
    """A judge may quote the answer's data, which can be of any length."""
    if not (mistake := aspect.mistake):
        return aspect
    most = limits.MISTAKE_CHARACTERS
    short = replace(mistake, message=mistake.message[:most], yours=mistake.yours[:most])
    return replace(aspect, mistake=short)
