"""What every assignment must keep to. docs/adding-an-assignment.md lists it for authors."""

import shutil
from importlib.util import find_spec

import nbformat
import pytest
from assignment_rules import (
    assert_notebook_matches_checks,
    headings_not_in_the_book,
    mismatches_with_feedback,
    results_of_notebook,
)

from project import ROOT, pages, text_of
from teachsafe.checks import engine
from teachsafe.core.errors import InputError
from teachsafe.grading.notebooks.release import release

every_assignment = pytest.mark.parametrize("name", engine.assignment_names())


def notebook(folder, name):
    return nbformat.read(ROOT / folder / name / f"{name}.ipynb", 4)


@every_assignment
@pytest.mark.parametrize(
    "seeds", [[0], pytest.param(range(1, 21), marks=pytest.mark.full)], ids=str
)
def test_the_solution_gets_full_marks(name, seeds):
    results = results_of_notebook(notebook("solutions", name), name, seeds)
    assert [result.mistakes for result in results if result.mistakes] == []


@every_assignment
def test_the_untouched_notebook_is_not_attempted(name):
    results = results_of_notebook(notebook("exercises", name), name, [0])
    assert {(result.points, result.attempted) for result in results} == {(0, False)}


@every_assignment
def test_the_notebook_matches_its_checks(name):
    assert_notebook_matches_checks(notebook("solutions", name), name)


@every_assignment
def test_each_named_mistake_has_an_entry_and_each_entry_is_used(name):
    assert mismatches_with_feedback(name) == []


@every_assignment
def test_every_mistake_points_to_a_heading_of_the_book(name):
    assert headings_not_in_the_book(name) == []


@every_assignment
def test_its_slow_imports_exist(name):
    # The grader passes over one that it cannot import, so a typo would only make it slower.
    modules = engine.slow_imports_of(name)
    assert isinstance(modules, tuple) and all(map(find_spec, modules))


@every_assignment
def test_a_chapter_links_to_it(name):
    chapters = [page for page in pages() if page.stem[:2].isdigit()]
    assert any(f"exercises/{name}/{name}.ipynb" in text_of(page) for page in chapters)


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "solutions", tmp_path / "solutions")
    shutil.copy(ROOT / "nbgrader_config.py", tmp_path)
    return tmp_path


@pytest.mark.slow
def test_exercises_have_not_drifted_from_solutions(copy):
    fresh = {path.relative_to(copy): text_of(path) for path in release(copy)}
    committed = {p.relative_to(ROOT): text_of(p) for p in ROOT.glob("exercises/*/*.ipynb")}
    assert fresh == committed, "run `teachsafe release`"
    assert sorted(path.stem for path in fresh) == engine.assignment_names()
    assert not (copy / "gradebook.db").exists()


@pytest.mark.slow
def test_a_broken_solution_is_named_and_nothing_is_written(copy):
    path = copy / "solutions/safe_ops/safe_ops.ipynb"
    path.write_text(text_of(path).replace("### END SOLUTION", ""), encoding="utf-8")
    with pytest.raises(InputError, match="safe_ops.ipynb .*no end solution statement"):
        release(copy)
    assert not (copy / "exercises").exists()
