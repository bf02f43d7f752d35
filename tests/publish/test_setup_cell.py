import json
import subprocess
import sys
from functools import cache

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from project import ROOT
from teachsafe.core.package import PACKAGE
from teachsafe.grading.notebooks.reader import read_notebook
from teachsafe.publish import notebooks
from teachsafe.publish.setup_cell import TOOLS, carried_files, setup_source


@cache
def set_up_for(code):
    return setup_source([new_code_cell(code)], "book/page.md", "https://example.org")


def run(tmp_path, *cells):
    """Runs the cells in a Python that has no package installed."""
    script = tmp_path / "cells.py"
    script.write_text("\n".join(cells), encoding="utf-8")
    env = {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-I", "-S", script]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def tools_among(files):
    places = [path.relative_to(PACKAGE).with_suffix("").parts for path in files]
    return {place[1] for place in places if place[0] == "toolkit"} - {"__init__"}


@pytest.mark.parametrize(
    "text, tools",
    [
        ("We examine and scan it.", set()),
        ("Call `examine(model)`.", {"examine"}),
        ("Run `teachsafe scan runs/`.", {"scan"}),
        ("```python\nteachsafe.masked_mean(x, mask)\n```", {"safe_ops"}),
    ],
)
def test_a_tool_travels_if_the_text_names_it(text, tools):
    assert tools_among(carried_files([new_markdown_cell(text)], "book/page.md")) == tools


def test_the_notebook_that_the_message_recommends_has_every_tool():
    assert len(TOOLS) > 5
    carried = tools_among(carried_files([], "book/your-own-run.md"))
    assert carried == tools_among((PACKAGE / "toolkit").glob("[a-z]*"))


@pytest.mark.parametrize(
    "reach", ["from teachsafe import scan", "teachsafe.scan", "from teachsafe.lab import breaks"]
)
def test_what_is_not_carried_says_where_to_get_it(reach, tmp_path):
    start = "import teachsafe\nfrom teachsafe import *"
    done = run(tmp_path, set_up_for("import teachsafe"), start, "print('ok')", reach)
    assert done.stdout == "Set-up is done. Run the cells below in order.\nok\n"
    assert "(https://example.org/book/your-own-run.html) has" in done.stderr.splitlines()[-1]


def test_a_second_set_up_cell_adds_its_files_to_the_first(tmp_path):
    first = [set_up_for("import teachsafe"), "import teachsafe; print(teachsafe.__all__)"]
    second = [set_up_for("from teachsafe import diagnose"), "import teachsafe.core.off_limits"]
    done = run(tmp_path, *first, *second, "print(teachsafe.__all__)")
    assert done.stdout.splitlines()[1::2] == ["[]", "['diagnose']"], done.stderr


def test_an_installed_package_is_left_alone(tmp_path):
    install = f"import sys; sys.path.insert(0, {str(tmp_path)!r})"
    (tmp_path / "teachsafe").mkdir()
    (tmp_path / "teachsafe/__init__.py").touch()
    done = run(tmp_path, install, set_up_for("import teachsafe"))
    assert "uses the teachsafe that is installed" in done.stdout
    assert [path.name for path in (tmp_path / "teachsafe").iterdir()] == ["__init__.py"]


@pytest.mark.parametrize("keeps_title", [True, False])
def test_the_grader_skips_the_cell_and_keeps_what_a_student_added(keeps_title):
    source = set_up_for("import teachsafe")
    source = source if keeps_title else source.partition("\n")[2]
    handed_in = json.dumps(new_notebook(cells=[new_code_cell(f"{source}\nanswer = 1")]))
    (cell,) = read_notebook(handed_in.encode(), "work.ipynb").cells
    assert cell.source.strip() == "answer = 1"


def test_an_exercise_carries_its_own_checks_alone_and_in_short_lines():
    page = "exercises/ship_it/ship_it.ipynb"
    cells = notebooks.runnable(nbformat.read(ROOT / page, 4), page, "").cells
    files = carried_files(cells[1:], page)
    assert {path.parent.name for path in files if path.name == "feedback.toml"} == {"ship_it"}
    assert max(map(len, cells[0].source.splitlines())) < 1000
