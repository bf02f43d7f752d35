"""The answer cells start as the broken scripts, and notebooks whose cells did not still work."""

import ast
import json
import linecache
import shutil
import textwrap

import pytest
from classroom import ISOLATION, cell, handed_out, nbgrader, read_csv, stripped, write_files
from mystery_runs_answers import GIVEN

from project import ROOT, text_of
from teachsafe.checks import engine
from teachsafe.cli import main
from teachsafe.lab import mysteries

NAME = "mystery_runs"
QUESTIONS = {question.id: question for question in engine.questions_of(NAME)}
RELEASE_1 = f"tests/release1/frozen/{NAME}-graded/source/{NAME}/{NAME}.ipynb"


def with_cells(notebook, **sources):
    for name, source in sources.items():
        cell(notebook, name)["source"] = source
    return notebook


def old(**sources):
    return with_cells(json.loads(text_of(RELEASE_1)), **sources)


def new(**sources):
    return with_cells(handed_out(NAME), **sources)


STARTER = GIVEN["mystery_6"]
REFORMATTED = ast.unparse(ast.parse(STARTER)).replace("\n", "  # Hm.\n\n")
REPAIRED = "".join(cell(handed_out(NAME, "solutions"), "mystery_6")["source"])
OLD_ORIGINAL, OLD_STUB = (
    "".join(cell(old(), name)["source"]) for name in ("broken_6", "mystery_6")
)
MISNAMED = REPAIRED.replace("mystery_6", "broken_6")
NESTED = "def mystery_6(X, y):\n" + textwrap.indent(OLD_ORIGINAL, "    ")


def run_cells(*sources, keeps_source=True):
    namespace = {"__name__": "__main__"}
    for source in [GIVEN["imports"], *sources]:
        filename = f"<cell {hash((source, keeps_source))}>"
        if keeps_source:  # As IPython does.
            linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        exec(compile(source, filename, "exec"), namespace)
    return namespace


def check_cells(*sources, **options):
    return engine.evaluate(QUESTIONS["mystery_6"], run_cells(*sources, **options), 0)


@pytest.mark.parametrize("mystery", range(1, 7))
def test_an_answer_starts_as_the_script_of_release_1_and_can_be_printed(mystery, capsys):
    name, original = f"mystery_{mystery}", f"broken_{mystery}"
    assert GIVEN[name] == "".join(cell(old(), original)["source"]).replace(original, name)
    assert "".join(GIVEN.values()).count(GIVEN[name].partition("\n")[2]) == 1
    mysteries.print_script(mystery)
    assert capsys.readouterr().out == GIVEN[name] + "\n"


@pytest.mark.parametrize("keeps_source", [True, False])
@pytest.mark.parametrize(
    "source, attempted",
    [
        (STARTER, False),
        (f"# Mine.\n\n{REFORMATTED}\nprobe = 1", False),
        (STARTER.replace("range(10)", "range(1)"), True),
        (STARTER.replace("    model.eval()", "        model.eval()"), True),
    ],
    ids=["as given", "comments and layout", "a number", "an indent"],
)
def test_only_a_change_to_the_code_is_an_attempt(source, attempted, keeps_source):
    assert check_cells(GIVEN["broken_6"], source, keeps_source=keeps_source).attempted is attempted


def test_an_unchanged_script_with_a_decorator_is_an_attempt():
    decorated = f"@torch.enable_grad()\n{STARTER}"
    assert check_cells(decorated).attempted


@pytest.mark.parametrize(
    "cells, advice",
    [
        ([NESTED], "Delete the second `def` line"),
        ([f"{NESTED}\n    raise NotImplementedError()"], "Delete the second `def` line"),
        ([OLD_ORIGINAL], "`def mystery_6(X, y):`"),
        ([OLD_STUB, MISNAMED], "`def mystery_6(X, y):`"),
    ],
    ids=["inside", "inside, above the stub", "over the stub", "repaired under its old name"],
)
def test_a_script_that_was_pasted_whole_is_told_what_to_do(cells, advice):
    result = check_cells(OLD_ORIGINAL, *cells)
    assert result.points == 0 and advice in result.mistakes[0].message


def test_an_old_stub_is_not_attempted_and_try_out_prints_what_to_paste(capsys):
    assert not check_cells(OLD_ORIGINAL, OLD_STUB).attempted
    run_cells(OLD_STUB, "try_out(6, mystery_6)")
    assert capsys.readouterr().out.endswith(f"\n{STARTER}\n")
    with pytest.raises(ValueError, match="delete the second `def` line"):
        run_cells(NESTED, "try_out(6, mystery_6)")


@pytest.mark.slow
def test_a_class_with_old_and_new_notebooks(tmp_path):
    untouched = "no answer was attempted, so this may be an unsaved or a fresh copy"
    probed = f"{GIVEN['mystery_5']}\n\nprint(mystery_5)"
    # Name: the notebook, its score, and its notes on the code.
    students = {
        "new": (new(mystery_6=REFORMATTED), "0", [untouched]),
        "old": (old(), "0", [untouched]),
        "newhalf": (new(mystery_6=REPAIRED, mystery_5=probed), "5", []),
        "oldhalf": (old(mystery_6=REPAIRED, mystery_5=probed), "5", []),
        "oldbare": (stripped(old(mystery_6=REPAIRED)), "5", []),
        "nested": (old(mystery_6=NESTED), "0", []),
        "misnamed": (
            old(mystery_6=MISNAMED),
            "0",
            ["the cell for mystery_6 does not define that name"],
        ),
        "readonly": (old(broken_6=MISNAMED, mystery_6="mystery_6 = broken_6"), "0", []),
    }
    files = {f"{name}.ipynb": notebook for name, (notebook, _, _) in students.items()}
    folder, out = write_files(tmp_path / "in", files), tmp_path / "out"
    assert main(["grade", NAME, str(folder), "--out", str(out), *ISOLATION]) == 0
    rows = read_csv(out / "grades.csv")
    for name, (_, score, notes) in students.items():
        row = rows[name]
        on_code = [note for note in row["notes"].split("; ") if "written answer" not in note]
        status = "review" if notes else "graded"
        assert (row["score"], on_code, row["status"]) == (score, notes, status), name
    assert "pasted inside your function" in text_of(out / "feedback/nested.html")


@pytest.mark.full
def test_stock_nbgrader_hands_out_the_starters_and_grades_old_and_new_alike(tmp_path):
    shutil.copytree(ROOT / "solutions" / NAME, tmp_path / "solutions" / NAME)
    shutil.copy(ROOT / "nbgrader_config.py", tmp_path)
    nbgrader(tmp_path, "generate_assignment", NAME)
    generated = json.loads(text_of(tmp_path / "exercises" / NAME / f"{NAME}.ipynb"))
    assert generated["cells"] == handed_out(NAME)["cells"]
    notebooks = {"old": old(mystery_6=REPAIRED), "new": new(mystery_6=REPAIRED)}
    files = {f"submitted/{name}/{NAME}/{NAME}.ipynb": each for name, each in notebooks.items()}
    write_files(tmp_path, files)
    nbgrader(tmp_path, "autograde", NAME)
    nbgrader(tmp_path, "export")
    rows = read_csv(tmp_path / "grades.csv", key="student_id")
    assert {name: float(row["score"]) for name, row in rows.items()} == {"old": 5, "new": 5}
