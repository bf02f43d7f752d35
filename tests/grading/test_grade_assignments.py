"""Every assignment through `grade`, and safe_ops through stock nbgrader and Gradescope too."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from classroom import (
    ENVIRONMENT,
    ISOLATION,
    ROOT,
    gradebook_points,
    handed_out,
    nbgrader,
    read_csv,
    solved,
    stock_course,
    write_files,
    wrong,
)

from teachsafe.checks.engine import assignment_names
from teachsafe.cli import main

PARTIAL = solved(masked_mean=wrong("masked no guard"), normalize="def normalize(x, **_): return x")


@pytest.mark.parametrize("name", [name for name in assignment_names() if name != "safe_ops"])
def test_the_solution_gets_everything_and_the_blank_nothing(tmp_path, name):
    files = {"blank.ipynb": handed_out(name), "solution.ipynb": handed_out(name, "solutions")}
    folder = write_files(tmp_path / "in", files)
    assert main(["grade", name, str(folder), "--out", str(tmp_path / "out"), *ISOLATION]) == 0
    blank, solution = read_csv(tmp_path / "out" / "grades.csv").values()
    assert (blank["status"], blank["score"]) == ("graded", "0"), blank
    assert (solution["status"], solution["score"]) == ("graded", solution["max_score"]), solution
    if name == "mystery_runs":
        assert "is blank" in blank["notes"] and "waits in formgrader" in solution["notes"]
    else:
        assert blank["notes"] == solution["notes"] == ""


def test_stock_nbgrader_gives_the_same_zero_partial_and_full_marks(tmp_path):
    notebooks = {"blank": handed_out(), "partial": PARTIAL, "full": handed_out(folder="solutions")}
    course, out = stock_course(tmp_path / "stock", notebooks), tmp_path / "out"
    nbgrader(course, "autograde", "safe_ops")
    assert (
        main(["grade", "safe_ops", str(course / "submitted"), "--out", str(out), *ISOLATION]) == 0
    )
    assert gradebook_points(out) == gradebook_points(course)
    scores = {name: row["score"] for name, row in read_csv(out / "grades.csv").items()}
    assert scores == {"blank": "0", "partial": "18", "full": "30"}


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
def test_the_autograders_scripts_work_in_gradescopes_layout(tmp_path):
    root = tmp_path / "autograder"
    assert main(["gradescope", "safe_ops", "--out", str(tmp_path / "a.zip")]) == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(root / "source")
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
        assert not any(b"BEGIN SOLUTION" in archive.read(name) for name in archive.namelist())
    shutil.copy(root / "source" / "run_autograder", root)
    subprocess.run(["bash", root / "source" / "setup.sh"], env=ENVIRONMENT, check=True)
    assert not (root / "source" / "venv").exists()  # This Python has the libraries already.

    def results(content):
        write_files(root / "submission", {"Copy of safe_ops.ipynb": content})
        subprocess.run(["bash", "run_autograder"], cwd=root, env=ENVIRONMENT, check=True)
        return json.loads((root / "results" / "results.json").read_text(encoding="utf-8"))

    tells = f"import teachsafe\nassert {str(ROOT / 'src')!r} not in teachsafe.__file__"
    found = results({"cells": [*PARTIAL["cells"], *solved(tells)["cells"][2:3]]})
    assert (found["score"], found["output"]) == (18, "")
    tests = [(t["name"], t["score"], t["max_score"], t["visibility"]) for t in found["tests"]]
    assert tests == [
        ("masked_mean", 8, 10, "visible"),
        ("normalize", 0, 10, "visible"),
        ("group_mean", 10, 10, "visible"),
    ]
    assert "0/0, which is NaN" in found["tests"][0]["output"]
    assert "a PDF" in results("%PDF")["output"]
