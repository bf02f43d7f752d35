"""Builds students' notebooks, and runs both graders on them. The benchmark uses it too."""

import csv
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest

from teachsafe.checks.engine import questions_of
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.records.gradebook import ByHand
from teachsafe.grading.records.record import Record
from teachsafe.grading.reports.rows import make_row
from teachsafe.grading.sandbox.isolation import missing_protections

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests" / "checks"))

from safe_ops_answers import BASE, RIGHT, WRONG, source  # noqa: E402, F401

ISOLATION = ["--no-isolation"] if missing_protections() else []
needs_isolation = pytest.mark.skipif(bool(ISOLATION), reason="needs Linux with Landlock")

QUESTIONS = list(BASE)
SOLVED = {name: source(name, body) for name, body in BASE.items()}
ENVIRONMENT = {
    **os.environ,
    "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
    "CUDA_VISIBLE_DEVICES": "",
}


def handed_out(assignment="safe_ops", folder="exercises"):
    path = ROOT / folder / assignment / f"{assignment}.ipynb"
    return json.loads(path.read_text(encoding="utf-8"))


def cell(notebook, name):
    return next(each for each in notebook["cells"] if each.get("id") == name)


def code(text):
    return {"cell_type": "code", "metadata": {}, "source": text, "outputs": []}


def solved(*scratch, **answers):
    """Right answers unless others are given, after any scratch cells."""
    notebook = handed_out()
    for name, text in {**SOLVED, **answers}.items():
        cell(notebook, name)["source"] = text
    notebook["cells"][2:2] = map(code, scratch)
    return notebook


def answer(question, first_line):
    """The right answer, but it does something else first."""
    return source(question, first_line + BASE[question])


def wrong(name):
    return source(*WRONG[name][0])


def stripped(notebook):
    keep = ("cell_type", "source")
    cells = [{"metadata": {}, **{key: each[key] for key in keep}} for each in notebook["cells"]]
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 0}


def record(student, score, mistake=None, **fields):
    """A stored result in which `masked_mean` has this score, or an ungradable one for None."""
    aspect = {"name": "all", "max_points": score, "mistake": mistake and asdict(mistake)}
    questions = {"masked_mean": {"points": score, "devices": ["cpu"], "aspects": [aspect]}}
    fields = {"name": "", "questions": None if score is None else questions, **fields}
    return Record(student=student, file=student, gradebook_id=student, **fields)


def row(student, score, by_hand=None, **fields):
    stored = record(student, score, **fields)
    return make_row(stored, by_hand or ByHand(), load_handout("safe_ops"), questions_of("safe_ops"))


def as_bytes(content):
    if isinstance(content, dict):
        content = json.dumps(content)
    return content.encode() if isinstance(content, str) else content


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return path


def read_csv(path, key="student"):
    with open(path, encoding="utf-8", newline="") as table:
        return {row[key]: row for row in csv.DictReader(table)}


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def grade_command(*arguments):
    return [sys.executable, "-m", "teachsafe", "grade", *map(str, arguments)]


def nbgrader(folder, *arguments):
    command = [sys.executable, "-m", "nbgrader", *arguments]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]


def stock_course(folder, notebooks):
    """An ordinary nbgrader course, ready for `autograde`."""
    shutil.copytree(ROOT / "solutions" / "safe_ops", folder / "source" / "safe_ops")
    files = {f"submitted/{name}/safe_ops/safe_ops.ipynb": each for name, each in notebooks.items()}
    write_files(folder, files)
    nbgrader(folder, "generate_assignment", "safe_ops")
    return folder


def gradebook_points(folder):
    from nbgrader.api import Gradebook

    with Gradebook(f"sqlite:///{folder / 'gradebook.db'}") as book:
        return {
            entry.student.id: {g.name.removeprefix("test_"): g.score for g in entry.grades}
            for entry in book.notebook_submissions("safe_ops", "safe_ops")
        }
