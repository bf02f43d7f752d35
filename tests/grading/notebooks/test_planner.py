"""From a notebook's cells to the statements that will run. No student's code runs here."""

import pytest
from classroom import SOLVED, as_bytes, cell, code, handed_out, solved, stripped

from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.notebooks.planner import make_plan
from teachsafe.grading.notebooks.reader import read_notebook


def plan_of(notebook, assignment="safe_ops"):
    notebook = read_notebook(as_bytes(notebook), "one.ipynb")
    return make_plan(load_handout(assignment), notebook, "one.ipynb")


def doubts(plan):
    return [remark.text for remark in plan.remarks if remark.needs_review]


@pytest.mark.parametrize(
    "source",
    [
        "(" * 100_000,
        "-" * 100_000 + "1",
        "a" + ".b" * 50_000,
        "\0",
        "!\n" * 9999,
        "%%time\n" * 9999,
    ],
    ids=lambda source: repr(source[:8]),
)
def test_a_cell_that_python_cannot_parse_costs_nothing_else(source):
    plan = plan_of(solved(source))
    assert len(plan.attempted) == 3 and not doubts(plan)


def test_a_notebook_of_the_students_own_is_graded_if_it_defines_the_answers():
    assert doubts(plan_of({"cells": [code("\n".join(SOLVED.values()))]})) == []
    only_one = {"worksheets": [{"cells": [{"cell_type": "code", "input": SOLVED["normalize"]}]}]}
    assert doubts(plan_of(only_one)) == ["one.ipynb may not be the safe_ops notebook"]


def test_the_handouts_experiments_run_only_if_the_students_code_uses_them():
    def runs_practice(last_cell):
        notebook = handed_out("read_curves", "solutions")
        notebook["cells"].append(code(last_cell))
        plan = plan_of(notebook, "read_curves")
        return any(step.statements for step in plan.steps if "breaks.run" in step.code.source)

    assert not runs_practice("def helper(runs):\n    return runs")
    assert runs_practice("def helper():\n    return runs")


@pytest.mark.parametrize("prepare", [stripped, dict])
def test_a_written_answer_is_found_with_or_without_its_labels(prepare):
    notebook = handed_out("mystery_runs")
    cell(notebook, "explanation")["source"] = "Because."
    assert plan_of(prepare(notebook), "mystery_runs").written["explanation"].source == "Because."
