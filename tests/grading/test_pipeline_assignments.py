"""Every assignment through `grade`, and safe_ops through stock nbgrader too."""

import pytest
from classroom import (
    ISOLATION,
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
from teachsafe.grading.notebooks.handout import load_handout

pytestmark = pytest.mark.slow
PARTIAL = solved(masked_mean=wrong("masked no guard"), normalize="def normalize(x, **_): return x")


@pytest.mark.parametrize("name", [name for name in assignment_names() if name != "safe_ops"])
def test_the_solution_gets_everything_and_the_blank_nothing(tmp_path, name):
    files = {"blank.ipynb": handed_out(name), "solution.ipynb": handed_out(name, "solutions")}
    folder = write_files(tmp_path / "in", files)
    assert main(["grade", name, str(folder), "--out", str(tmp_path / "out"), *ISOLATION]) == 0
    blank, solution = read_csv(tmp_path / "out" / "grades.csv").values()
    assert (blank["status"], blank["score"]) == ("review", "0"), blank
    assert blank["notes"].startswith("no answer was attempted")
    assert (solution["status"], solution["score"]) == ("graded", solution["max_score"]), solution
    if load_handout(name).written_points:
        assert "is blank" in blank["notes"] and "waits in formgrader" in solution["notes"]
    else:
        assert ";" not in blank["notes"] and solution["notes"] == ""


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
