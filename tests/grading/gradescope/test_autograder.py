import ast
import json
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from classroom import ENVIRONMENT, ROOT, solved, write_files, wrong

from teachsafe.cli import main
from teachsafe.grading.gradescope.autograder import LIBRARIES
from teachsafe.grading.gradescope.run import NEEDS_REVIEW

PARTIAL = solved(masked_mean=wrong("masked no guard"), normalize="def normalize(x, **_): return x")

NOT_INSTALLED = ["nbgrader", "nbformat", "nbconvert", "sqlalchemy", "alembic"]


def imported_by(statements):
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def test_the_zip_lists_every_library_that_its_code_imports(tmp_path):
    assert main(["gradescope", "safe_ops", "--out", str(tmp_path / "a.zip")]) == 0
    imported = set()
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        listed = re.findall(r"^[\w-]+", archive.read("requirements.txt").decode(), re.M)
        for name in archive.namelist():
            if name.endswith(".py") and not name.endswith("notebooks/release.py"):
                tree = ast.parse(archive.read(name))
                # Gradescope imports the stage that keeps the gradebook, and never opens one.
                imported |= set(imported_by(tree.body if "/records/" in name else ast.walk(tree)))
    imported -= {"teachsafe", "google", *sys.stdlib_module_names}
    assert "psutil" in imported and imported <= {LIBRARIES[name] for name in listed}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
def test_the_autograders_scripts_work_in_gradescopes_layout(tmp_path):
    root = tmp_path / "autograder"
    assert main(["gradescope", "safe_ops", "--out", str(tmp_path / "a.zip")]) == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(root / "source")
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
        assert not any(b"BEGIN SOLUTION" in archive.read(name) for name in archive.namelist())
    shutil.copy(root / "source" / "run_autograder", root)
    write_files(root / "source", {f"{name}.py": "raise ImportError" for name in NOT_INSTALLED})
    printed = subprocess.check_output(["bash", root / "source" / "setup.sh"], env=ENVIRONMENT)
    assert b"The autograder is ready" in printed and not (root / "results").exists()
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
    assert results(solved(normalize="def normalize(x:"))["output"].startswith(NEEDS_REVIEW)
