"""What users stored with release 1 (commit a1b872f) still opens, whole.

That release wrote everything under frozen/, which is never edited or made again. The grades and
the comment were entered through nbgrader's gradebook. To save space, only the handed-in safe_ops
keeps the whole package in its set-up cell.
"""

import shutil
from pathlib import Path

import pytest
from classroom import ISOLATION, gradebook_points, read_csv

from teachsafe.cli import main

FROZEN = Path(__file__).with_name("frozen")
POINTS = {
    "checkpoints": {"find_poison": 10, "safe_save": 10, "recover": 10},
    "read_curves": {"first_bad_step": 4, "name_break": 6},
    "safe_ops": {"masked_mean": 10, "normalize": 10, "group_mean": 10},
    "sanity_tests": {
        "overfits_ten_rows": 10,
        "repeats_exactly": 10,
        "survives_degenerate_batches": 10,
    },
    # Release 1 gave this early_stopping 10. It keeps a loss of -Inf as the best, although the
    # text has always said that only a finite loss improves, and so it loses "NaN and Inf".
    "ship_it": {"early_stopping": 8, "Preprocessor": 10},
}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr("teachsafe.checks.devices.gpus_present", list)
    monkeypatch.chdir(shutil.copytree(FROZEN, tmp_path / "stored"))


def grade(assignment, handed_in, *options):
    out = Path(f"{assignment}-graded")
    assert main(["grade", assignment, handed_in, "--out", str(out), *options, *ISOLATION]) == 0
    return read_csv(out / "grades.csv")


def test_a_grading_folder_regrades_to_the_same_and_keeps_what_was_entered_by_hand(stored):
    folder, before = Path("safe_ops-graded"), FROZEN / "safe_ops-graded"
    expected = read_csv(before / "grades.csv")
    # Release 1 kept the comment, but left it out of this table.
    expected["11"]["notes"] += "; comment on masked_mean: Nearly: mind the empty mask."
    assert grade("safe_ops", "safe_ops-class", "--sheet", "canvas.csv") == expected
    assert (folder / "lms-import.csv").read_bytes() == (before / "lms-import.csv").read_bytes()
    assert gradebook_points(folder)["11"] == {"masked_mean": 9, "normalize": 10, "group_mean": 10}
    assert "Nearly: mind the empty mask." in (folder / "feedback/11.html").read_text("utf-8")


def test_students_who_are_not_graded_again_keep_their_rows(stored):
    rows = grade("safe_ops", "handed-in/safe_ops.ipynb")
    for student, before in read_csv(FROZEN / "safe_ops-graded/grades.csv").items():
        notes, notes_before = rows[student].pop("notes"), before.pop("notes")
        assert rows[student] == before
        assert "kept from an earlier run" in notes
        assert all(note in notes for note in notes_before.split("; ")[:7])
    assert "0/0, which is NaN" in Path("safe_ops-graded/feedback/11.html").read_text("utf-8")


@pytest.mark.slow
def test_the_points_of_a_written_answer_are_kept(stored):
    before = read_csv(FROZEN / "mystery_runs-graded/grades.csv")
    assert grade("mystery_runs", "handed-in/mystery_runs.ipynb") == before


@pytest.mark.slow
@pytest.mark.parametrize("assignment", POINTS)
def test_a_handed_in_notebook_still_gets_its_marks(stored, assignment):
    row = grade(assignment, f"handed-in/{assignment}.ipynb")[assignment]
    assert {question: float(row[question]) for question in POINTS[assignment]} == POINTS[assignment]
    assert (row["status"], float(row["score"])) == ("graded", sum(POINTS[assignment].values()))
