import math
import shutil

import nbformat
import pytest

from project import ROOT, pages, text_of
from teachsafe.checks import engine
from teachsafe.core.errors import InputError
from teachsafe.grading.release import release

every_assignment = pytest.mark.parametrize("name", engine.assignment_names())


def cells(folder, name):
    return nbformat.read(ROOT / folder / name / f"{name}.ipynb", 4).cells


def results(folder, name, seeds):
    namespace = {"__name__": "__main__"}
    for cell in cells(folder, name):
        role = cell.metadata.get("nbgrader")
        if cell.cell_type == "code" and role and not role.grade:
            try:
                exec(cell.source, namespace)
            except NotImplementedError:
                assert folder == "exercises"
    return [
        engine.evaluate(q, namespace, seed) for q in engine.questions_of(name) for seed in seeds
    ]


@every_assignment
@pytest.mark.parametrize(
    "seeds", [[0], pytest.param(range(1, 21), marks=pytest.mark.full)], ids=str
)
def test_the_solution_gets_full_marks(name, seeds):
    assert [
        result.mistakes for result in results("solutions", name, seeds) if result.mistakes
    ] == []


@every_assignment
def test_the_untouched_notebook_is_not_attempted(name):
    assert {(r.points, r.attempted) for r in results("exercises", name, [0])} == {(0, False)}


@every_assignment
def test_the_notebook_matches_its_checks(name):
    graded = {
        c.metadata.nbgrader.grade_id: c
        for c in cells("solutions", name)
        if "nbgrader" in c.metadata
    }
    for question in engine.questions_of(name):
        assert graded[question.id].metadata.nbgrader.solution
        test = graded[f"test_{question.id}"]
        assert test.source == f'check("{name}", "{question.id}")'
        assert test.metadata.nbgrader.points == question.max_points
        assert len(question.hints) >= 2
        aspects = {case.aspect for case in question.cases(0) if case.after is None}
        assert aspects == set(question.points)
    assert not any(cell.get("outputs") for cell in cells("solutions", name))


@every_assignment
def test_a_chapter_links_to_it(name):
    chapters = [page for page in pages() if page.stem[:2].isdigit()]
    assert any(f"exercises/{name}/{name}.ipynb" in text_of(page) for page in chapters)


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "solutions", tmp_path / "solutions")
    shutil.copy(ROOT / "nbgrader_config.py", tmp_path)
    return tmp_path


def test_exercises_have_not_drifted_from_solutions(copy):
    fresh = {path.relative_to(copy): text_of(path) for path in release(copy)}
    committed = {p.relative_to(ROOT): text_of(p) for p in ROOT.glob("exercises/*/*.ipynb")}
    assert fresh == committed, "run `teachsafe release`"
    assert sorted(path.stem for path in fresh) == engine.assignment_names()
    assert not (copy / "gradebook.db").exists()


def test_a_broken_solution_is_named_and_nothing_is_written(copy):
    path = copy / "solutions/safe_ops/safe_ops.ipynb"
    path.write_text(text_of(path).replace("### END SOLUTION", ""), encoding="utf-8")
    with pytest.raises(InputError, match="safe_ops.ipynb .*no end solution statement"):
        release(copy)
    assert not (copy / "exercises").exists()


def test_the_manuals_example_is_a_working_assignment():
    example = {}
    exec(text_of("docs/adding-an-assignment.md").split("```python")[1].split("```")[0], example)
    (question,) = example["QUESTIONS"]
    assert engine.evaluate(question, {"chance_loss": math.log}, 0).points == 2
    assert engine.evaluate(question, {"chance_loss": math.log2}, 0).mistakes[0].kind == "bits"
