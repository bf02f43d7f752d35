import contextlib
import shutil

import pytest
from classroom import ROOT, read_csv, record

from teachsafe.checks.engine import questions_of
from teachsafe.cli import main
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.records.gradebook import create_gradebook
from teachsafe.grading.records.store import Store


@pytest.fixture
def totals(tmp_path):
    """Adds up folders that hold these records, and returns the table's rows as tuples."""

    def totals(**records_of):
        for assignment, records in records_of.items():
            with contextlib.ExitStack() as stack:
                store = Store(tmp_path / assignment, assignment, 0, stack)
                create_gradebook(store.root, load_handout(assignment))
                for each in records:
                    if each.questions:
                        each.questions = {
                            questions_of(assignment)[0].id: each.questions.popitem()[1]
                        }
                    store.save(each)
        folders = [str(tmp_path / assignment) for assignment in records_of]
        assert main(["totals", *folders, "--out", str(tmp_path / "term.csv")]) == 0
        lines = (tmp_path / "term.csv").read_text(encoding="utf-8").splitlines()
        assert lines[0] == f"student,name,{','.join(records_of)},total,max_total,status,notes"
        return lines[1:]

    return totals


def test_a_row_per_student_and_a_column_per_assignment(totals):
    assert totals(
        safe_ops=[record("1", 28, name="=ada"), record("2", None, name="bo")],
        ship_it=[record("1", 7.5, name="=ada"), record("2", 20, name="bo"), record("3", 0)],
    ) == [
        "1,'=ada,28,7.5,35.5,50,graded,",
        "2,bo,,20,20,50,review,safe_ops is ungradable",
        "3,,,0,0,50,graded,",
    ]


def from_moodle(student, score, name, *emails):
    people = [{"name": each.partition("@")[0].title(), "email": each} for each in emails]
    return record(student, score, name=name, source="moodle", people=people)


def test_moodles_numbers_are_never_taken_for_people(totals, capsys):
    assert totals(
        safe_ops=[from_moodle("5", 30, "Ada"), from_moodle("6", 10, "Bo")],
        ship_it=[from_moodle("6", 1, "Ada", "ada@x"), from_moodle("5", 2, "Bo", "bo@x")],
        checkpoints=[from_moodle("5", 4, "Otters", "ada@x", "bo@x")],
    ) == ["ada@x,Ada,30,1,4,35,80,graded,", "bo@x,Bo,10,2,4,16,80,graded,"]
    assert "Matched by name in safe_ops," in capsys.readouterr().out


@pytest.mark.parametrize(
    "first, second, words",
    [
        ([record("5", 1, name="Ada")], [record("5", 2, name="Bo")], "under another name"),
        ([record("5", 1, name="Ada")], [record("6", 2, name="Ada")], "may be the same student"),
        ([from_moodle("5", 1, "Ada"), from_moodle("6", 2, "Ada")], [], "nothing was added up"),
    ],
)
def test_people_who_may_differ_stay_apart_and_are_marked(totals, first, second, words):
    lines = totals(safe_ops=first, ship_it=second)
    assert len(lines) == 2 and all(",review," in line and words in line for line in lines)


def test_release_1s_folders_add_up_with_their_hand_grades_and_stay_unchanged(tmp_path):
    stored = shutil.copytree(ROOT / "tests/release1/frozen", tmp_path / "stored")
    before = {path: path.read_bytes() for path in stored.rglob("*") if path.is_file()}
    folders = [str(stored / f"{name}-graded") for name in ("safe_ops", "mystery_runs")]
    assert main(["totals", *folders, "--out", str(tmp_path / "term.csv")]) == 0
    rows = read_csv(tmp_path / "term.csv")
    totals = {student: row["total"] for student, row in rows.items()}
    assert totals == {"11": "29", "12": "20", "13": "0", "mystery_runs": "48"}
    assert {path: path.read_bytes() for path in stored.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    "out, words",
    [("term.csv", "not an output folder"), ("a/grades.csv", "belongs to"), ("a", "is a folder")],
)
def test_a_wrong_call_is_refused(tmp_path, monkeypatch, capsys, out, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").mkdir()
    assert main(["totals", "a", "--out", out]) == 2 and words in capsys.readouterr().err
