"""`check()`, as a learner calls it."""

import secrets
import sys

import torch
from IPython import get_ipython
from IPython.display import display
from markupsafe import Markup

from teachsafe.checks import engine, report
from teachsafe.checks.model import Question, Result
from teachsafe.core.errors import InputError
from teachsafe.core.package import PACKAGE


def check(assignment: str, question: str | None = None, *, seed: int | None = None) -> float:
    """Checks your answer to one question, or to all, shows a report and returns the points.

    The answer is whatever has the question's name where you call this. If nothing has, or if
    it raises a bare `NotImplementedError`, the question is "not attempted", unless code stands
    below the `raise`. Any other exception goes into the report, with the line that raised it. What
    the answer prints is dropped, and PyTorch's random numbers on the CPU go on afterwards as if
    the check had not run.

    Args:
        assignment: Its name, such as "safe_ops".
        question: The name of one answer, such as "masked_mean". By default all are checked.
        seed: Repeats a check on the same inputs. By default they are new each time.

    Returns:
        The points earned. Grading runs the same checks, on fresh inputs.

    Raises:
        ValueError: There is no such assignment or question. The message lists the choices.
    """
    questions = _questions_of(assignment)
    chosen = [each for each in questions if question in (None, each.id)]
    if not chosen:
        names = ", ".join(each.id for each in questions)
        raise InputError(f"{assignment} has no question {question!r}; choose from {names}.")
    caller = sys._getframe(1)
    namespace = {**caller.f_globals, **caller.f_locals}
    seed = secrets.randbelow(2**31) if seed is None else seed
    points = 0.0
    for each in chosen:
        with torch.random.fork_rng(devices=[]):
            result = engine.evaluate(each, namespace, seed)
        points += result.points
        _show(result)
    if get_ipython() is None:
        return points
    maximum = sum(each.max_points for each in chosen)
    return _Points(points, f"In all: {points:g} of {maximum:g} points" if len(chosen) > 1 else "")


class _Points(float):
    """The points, as a number that a notebook does not repeat below their report.

    nbgrader reads partial credit from the text form of a test cell's last value, so that stays
    the bare number. A notebook prefers the HTML form, which is `summary`.
    """

    def __new__(cls, points: float, summary: str = "") -> "_Points":
        return super().__new__(cls, points)

    def __init__(self, points: float, summary: str = "") -> None:
        self._summary, self._cell = summary, _current_cell()

    def _repr_html_(self) -> str | None:
        if _current_cell() is not self._cell:  # A later cell asks for the number itself.
            return None
        return str(Markup("<strong>{}</strong>").format(self._summary))

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return float, (float(self),)  # So that a saved score loads without this package.


def _current_cell() -> object:
    """Returns an object that is the same for as long as one run of one cell lasts."""
    return get_ipython().displayhook.exec_result


def _questions_of(assignment: str) -> tuple[Question, ...]:
    try:
        return engine.questions_of(assignment)
    except InputError as error:
        if (PACKAGE / "grading").is_dir():  # Only a notebook's copy of the package lacks it.
            raise
        raise InputError(
            f"{error} This notebook carries only its own checks. To check another exercise, "
            "open that exercise's notebook."
        ) from None


def _show(result: Result) -> None:
    text = report.as_text(result)
    if get_ipython() is None:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    else:
        html = str(report.STYLE + report.as_html(result))
        display({"text/html": html, "text/plain": text}, raw=True)
