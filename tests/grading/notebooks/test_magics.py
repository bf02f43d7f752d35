"""Cells in IPython's syntax, as they run in the grader."""

import pytest

from teachsafe.grading.notebooks.statements import parse_cell

# Each leaves x at 1.
WITH_MAGICS = [
    "!pip install torch\nx = 1",
    "if True:\n    !echo it's\n    x = 1",
    "!echo one \\\n  two\nx = 1",
    "files = !ls\nx = 1",
    "x = 1\nd['a'] = !ls",
    "torch.*mean*?\nx = 1",
    "?len\nx = 1",
    "%matplotlib inline\nx = (3\n  % 2)",
    "%time x = 1",
    "x = %time int('1')",
    "for _ in range(2):\n    %time x = 1",
    "%time x = (3\n  % 2)",
    "%%time\nx = 1",
    "# @title A form\n\n%%capture\n%%time\n!ls\nx = 1",
    "pip install numpy\ncat = 1\nx = cat",
    "%cd /content\nif True:\n    ls -l /content/drive ~\n    x = 1",
]
WITHOUT_MAGICS = [
    "x = 1",
    'x = len("""\n!ls\n>>> 1\n""".split()) // 3',
    ">>> def one():\n...     return 1\n>>> x = one()",
    "In [1]: x = 1",
    "    y = 1\n    x = y",
    " y = 1\nif True:\n    x = y",
]


def run(*cells):
    namespace = {}
    for source in cells:
        code = parse_cell(source)
        assert not code.syntax_error
        exec(code.source, namespace)
    return namespace


@pytest.mark.parametrize("source", WITH_MAGICS + WITHOUT_MAGICS)
def test_the_python_in_a_cell_runs_and_its_names_are_known(source):
    assert run(source)["x"] == 1
    code = parse_cell(source)
    assert any("x" in statement.sets for statement in code.statements)
    assert code.had_magics == (source in WITH_MAGICS)


def test_a_cell_in_another_language_does_nothing():
    assert "x" not in run("%%bash\nx=1")


def test_a_written_file_can_be_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = ["%%writefile /content/a.py\ny = 1", "%%writefile -a a.py\nx = y", "%run -i a.py"]
    assert run(*cells)["x"] == 1


def test_the_students_own_call_to_the_shell_is_left_alone():
    assert "x = get_ipython().system(c)" in parse_cell("!ls\nx = get_ipython().system(c)").source


@pytest.mark.parametrize("source", ["\n\n# One\nx = = 1", "\n!ls\n\nx = = 1"])
def test_a_syntax_error_keeps_its_line(source):
    assert "line 4" in parse_cell(source).syntax_error
