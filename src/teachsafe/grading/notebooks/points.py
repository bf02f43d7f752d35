"""Holds the points in an assignment's notebook to those of its checks, which alone award them."""

from teachsafe.checks import engine
from teachsafe.core.errors import InputError
from teachsafe.grading.notebooks.handout import Handout, Role


def check_points(handout: Handout, folder: str) -> None:
    """Raises an InputError unless each question has one test cell, worth what its checks give.

    `folder` is where the author will find the notebook.
    """
    name = handout.assignment
    in_notebook = {slot.name: slot.points for slot in handout.with_role(Role.TEST)}
    in_checks = {f"test_{each.id}": each.max_points for each in engine.questions_of(name)}
    for cell in {**in_checks, **in_notebook}:
        if in_notebook.get(cell) != in_checks.get(cell):
            raise InputError(
                f"{cell} has {_describe(in_notebook.get(cell))} in {folder}/{name}/{name}.ipynb, "
                f"but {_describe(in_checks.get(cell))} in checks/assignments/{name}; make the "
                "solution and its Question agree, and run `teachsafe release`."
            )


def _describe(points: float | None) -> str:
    return "no entry" if points is None else f"{points:g} points"
