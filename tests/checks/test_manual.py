"""Follows docs/adding-an-assignment.md in a copy of the repository's layout."""

import math
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import chdir

import nbformat
import pytest
from assignment_rules import (
    assert_notebook_matches_checks,
    headings_not_in_the_book,
    mismatches_with_feedback,
    results_of_notebook,
)
from extra_assignments import installed

from project import ROOT, text_of
from teachsafe.checks import engine
from teachsafe.cli import main

MANUAL = text_of("docs/adding-an-assignment.md")
FOLDER = "src/teachsafe/checks/assignments"
FILES = dict(re.findall(rf"^Save as `{FOLDER}/(.+?)`:\n\n```\w+\n(.*?)^```", MANUAL, re.M | re.S))
SCRIPT = re.search(r"^This script writes.*?```python\n(.*?)^```", MANUAL, re.M | re.S)[1]


@pytest.fixture
def repository(tmp_path):
    """Steps 1 to 3, with the engine looking in this folder."""
    root = tmp_path / "repository"
    (root / "solutions").mkdir(parents=True)
    for name in ("pyproject.toml", "nbgrader_config.py"):
        shutil.copy(ROOT / name, root)
    (tmp_path / "script.py").write_text(SCRIPT, encoding="utf-8")
    with chdir(root), installed(FILES, root / FOLDER):
        runpy.run_path(str(tmp_path / "script.py"))
        yield root


def notebook(repository, folder):
    return nbformat.read(repository / folder / "chance" / "chance.ipynb", 4)


def assert_passes(*command):
    done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_example_is_a_working_assignment(repository):
    (question,) = engine.questions_of("chance")
    assert engine.evaluate(question, {"chance_loss": math.log}, 0).points == 2
    assert engine.evaluate(question, {"chance_loss": math.log2}, 0).mistakes[0].kind == "bits"
    (mistake,) = engine.evaluate(question, {"chance_loss": float}, 0).mistakes
    assert "among 2 classes" in mistake.message


def test_the_example_keeps_the_rules_for_every_assignment(repository):
    solution = notebook(repository, "solutions")
    assert_notebook_matches_checks(solution, "chance")
    assert [result.points for result in results_of_notebook(solution, "chance", [0])] == [2]
    assert mismatches_with_feedback("chance") == headings_not_in_the_book("chance") == []


@pytest.mark.slow
def test_the_example_is_released_and_passes_ruff(repository):
    assert main(["release"]) == 0
    (result,) = results_of_notebook(notebook(repository, "exercises"), "chance", [0])
    assert not result.attempted
    assert_passes("ruff", "check", ".")
    assert_passes("ruff", "format", "--check", ".")


@pytest.mark.slow
def test_the_example_passes_mypy(repository):
    # With the real package around it. The example needs nothing from outside that, and mypy
    # would take a minute to read PyTorch.
    ignored = shutil.ignore_patterns("assignments", "__pycache__")
    shutil.copytree(ROOT / "src", repository / "src", ignore=ignored, dirs_exist_ok=True)
    (repository / FOLDER / "__init__.py").touch()
    assert_passes("mypy", "--no-site-packages", "--follow-imports=silent", f"{FOLDER}/chance")


@pytest.mark.parametrize(
    "old, new, problem",
    [
        ('NamedMistake("bits")', 'NamedMistake("bit")', "chance_loss has no entry bit"),
        ('NamedMistake("bits")', "None", "the entry bits is never used"),
        ("{classes}", "{count}", "the message of wrong_value has other placeholders"),
        ("with a baseline", "with the baseline", "Compare with the baseline"),
    ],
)
def test_the_rules_notice_a_slip(tmp_path, old, new, problem):
    with installed({name: text.replace(old, new) for name, text in FILES.items()}, tmp_path):
        assert problem in str(
            [mismatches_with_feedback("chance"), headings_not_in_the_book("chance")]
        )
