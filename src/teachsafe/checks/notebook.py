"""`check()`, as a learner calls it."""

import secrets
import sys

import torch
from IPython import get_ipython
from IPython.display import display

from teachsafe.checks import engine, report
from teachsafe.checks.model import Result
from teachsafe.core.errors import InputError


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
    questions = engine.questions_of(assignment)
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
    # nbgrader reads partial credit from a test cell's last value, if that is a built-in float.
    return points


def _show(result: Result) -> None:
    text = report.as_text(result)
    if get_ipython() is None:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    else:
        html = str(report.STYLE + report.as_html(result))
        display({"text/html": html, "text/plain": text}, raw=True)
