"""Compares an assignment's code with its notebook, its feedback.toml and the book."""

import ast
import pkgutil
import re
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path

from project import text_of
from teachsafe.checks import assignments, engine
from teachsafe.checks.feedback import placeholders_in
from teachsafe.core.links import CHAPTERS


def results_of_notebook(notebook, assignment, seeds):
    """Runs the given cells and the answers, and checks each question on each seed."""
    namespace = {"__name__": "__main__"}
    for cell in notebook.cells:
        role = cell.metadata.get("nbgrader")
        if cell.cell_type == "code" and role and not role.grade:
            is_blank = role.solution and "### BEGIN SOLUTION" not in cell.source
            with suppress(NotImplementedError) if is_blank else nullcontext():
                exec(cell.source, namespace)
    questions = engine.questions_of(assignment)
    return [engine.evaluate(question, namespace, seed) for question in questions for seed in seeds]


def assert_notebook_matches_checks(solution, assignment):
    cells = [cell for cell in solution.cells if "nbgrader" in cell.metadata]
    graded = {cell.metadata.nbgrader.grade_id: cell for cell in cells}
    for question in engine.questions_of(assignment):
        assert graded[question.id].metadata.nbgrader.solution
        test = graded[f"test_{question.id}"]
        assert test.source == f'check("{assignment}", "{question.id}")'
        assert test.metadata.nbgrader.points == question.max_points
        assert len(question.hints) >= 2
        aspects = {case.aspect for case in question.cases(0) if case.after is None}
        assert aspects == set(question.points)
    assert not any(cell.get("outputs") for cell in solution.cells)


def sections_of(assignment):
    """Every section of the book that its questions and their mistakes point to."""
    questions = engine.questions_of(assignment)
    mistakes = [mistake for question in questions for mistake in question.mistakes.values()]
    return {each.section for each in [*questions, *mistakes] if each.section}


def headings_not_in_the_book(assignment):
    missing = []
    for section in sections_of(assignment):
        chapter = text_of(f"book/{CHAPTERS[section.chapter][0]}.md")
        if section.heading and section.heading not in re.findall(r"^#+ (.*)$", chapter, re.M):
            missing.append(section)
    return missing


def mismatches_with_feedback(assignment):
    """Each NamedMistake without a fitting entry, and each entry that no NamedMistake names.

    A question's own module speaks for that question. Any other module may serve every question,
    so its names must be there for all of them.
    """
    questions = engine.questions_of(assignment)
    problems, named = [], []
    for module in _modules_of(assignment):
        own = getattr(module, "QUESTIONS", [getattr(module, "QUESTION", None)])
        ids = [question.id for question in own if question]
        served = [question for question in questions if question.id in ids] or questions
        for where, name, placeholders in _named_mistakes(Path(module.__file__)):
            for question in served:
                entry = question.mistakes.get(name)
                named.append(entry)
                if entry is None:
                    problems.append(f"{where}: {question.id} has no entry {name}")
                elif placeholders_in(entry.message) != placeholders:
                    problems.append(f"{where}: the message of {name} has other placeholders")
    for question in questions:
        for name, entry in question.mistakes.items():
            # By identity: the questions hold one and the same object for a shared entry.
            if not any(entry is each for each in named):
                problems.append(f"{question.id}: the entry {name} is never used")
    return problems


def _modules_of(assignment):
    package = import_module(f"{assignments.__name__}.{assignment}")
    found = pkgutil.walk_packages(getattr(package, "__path__", []), f"{package.__name__}.")
    return [package, *(import_module(module.name) for module in found)]


def _named_mistakes(path):
    """Yields the place, the name and the placeholders of each NamedMistake(...) in a file."""
    for node in ast.walk(ast.parse(text_of(path))):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "NamedMistake":
            where = f"{path.name}, line {node.lineno}"
            name = node.args[0] if node.args else None
            assert isinstance(name, ast.Constant), f"{where}: write the name out, as a string"
            placeholders = set()
            for keyword in node.keywords:
                if keyword.arg == "placeholders":
                    assert isinstance(keyword.value, ast.Dict), f"{where}: write the dict out"
                    placeholders = {ast.literal_eval(key) for key in keyword.value.keys}
            yield where, name.value, placeholders
