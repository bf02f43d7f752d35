"""`check()`, as a learner calls it."""

import secrets
import sys

import torch
from IPython import get_ipython
from IPython.display import display

from teachsafe.checks import engine, report
from teachsafe.core.errors import InputError


def check(assignment: str, question: str | None = None, *, seed: int | None = None) -> float:
    """Checks your answer to one question, or to all, shows a report and returns the points.

    The answer is whatever has the question's name where you call this. The inputs are new
    each time, unless you give a `seed`.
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
        # The learner's own random numbers go on as if the check had not run.
        with torch.random.fork_rng(devices=[]):
            result = engine.evaluate(each, namespace, seed)
        points += result.points
        text = report.as_text(result)
        if get_ipython() is None:
            encoding = sys.stdout.encoding or "utf-8"
            print(text.encode(encoding, "backslashreplace").decode(encoding))
        else:
            html = report.STYLE + report.as_html(result)
            display({"text/html": html, "text/plain": text}, raw=True)
    # nbgrader reads partial credit from a test cell's last value, if that is a built-in float.
    return points
