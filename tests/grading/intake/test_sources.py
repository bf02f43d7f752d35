"""Names that may or may not be Canvas's. Nobody is merged on a guess."""

import contextlib

import pytest
from classroom import solved, write_files

from teachsafe.core.errors import InputError
from teachsafe.grading.intake.choose import choose
from teachsafe.grading.intake.collect import collect
from teachsafe.grading.intake.lms_names import Source
from teachsafe.grading.intake.return_names import feedback_name
from teachsafe.grading.intake.sources import Clues
from teachsafe.grading.notebooks.handout import load_handout

HOMEWORK = ["hw_2_1001_ann", "hw_2_1002_bob", "hw_2_1003_cy"]
CLASSMATES = ["quill_4711_90001_safe_ops", "varga_4712_90002_lab"]


@pytest.fixture
def submissions(tmp_path):
    def submissions(stems, one_by_one=False, **clues):
        names = [stem if "." in stem else f"{stem}.ipynb" for stem in stems]
        folder = write_files(tmp_path / "in", {name: solved(f"# {name}") for name in names})
        paths = [folder / name for name in names] if one_by_one else [folder]
        found = collect(paths, Clues("safe_ops", **clues), tmp_path / "out", contextlib.ExitStack())
        return {each.student: each for each in found}

    return submissions


def doubts(submission):
    remarks = choose(submission, load_handout("safe_ops")).remarks
    return " ".join(remark.text for remark in remarks if remark.needs_review)


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize(
    "stems",
    [
        HOMEWORK,
        ["hw_2_1001_ann", "hw_2_1002_bob", "hw_3_1003_cy"],
        ["hw_1_1001_ann", "hw_2_1002_bob"],
        ["cs_101_555_submission", "cs_101_556_submission"],
        ["mon_1_11_ann", "mon_1_12_bob", "tue_2_13_cy", "tue_2_14_di"],
    ],
)
def test_a_naming_scheme_gives_a_row_each_and_asks_for_the_source(submissions, stems, one_by_one):
    found = submissions(stems, one_by_one)
    assert sorted(found) == stems
    assert all("--source" in doubts(each) for each in found.values())


def test_names_that_canvas_cannot_have_written_are_plain(submissions):
    stems = ["ann_1_1001_safe_ops", "bob_1_1002_safe_ops"]
    assert {name: doubts(each) for name, each in submissions(stems).items()} == dict.fromkeys(
        stems, ""
    )


def test_the_instructor_can_name_the_source(submissions):
    as_plain = submissions(HOMEWORK, source=Source.PLAIN)
    assert {name: doubts(each) for name, each in as_plain.items()} == dict.fromkeys(HOMEWORK, "")
    assert list(submissions(HOMEWORK, source=Source.CANVAS)) == ["2"]
    with pytest.raises(InputError, match="form that Moodle gives"):
        submissions(HOMEWORK, source=Source.MOODLE)


@pytest.mark.parametrize("stem, is_doubtful", [("hw_2_1001_ann", True), (CLASSMATES[0], False)])
def test_a_lone_name_needs_more_than_its_form(submissions, stem, is_doubtful):
    (submission,) = submissions([stem]).values()
    assert ("Canvas user" in doubts(submission)) == is_doubtful


@pytest.mark.parametrize("second, is_doubtful", [("lab-1", False), ("other", True)])
def test_a_users_second_notebook_is_a_new_version_only_under_the_same_name(
    submissions, second, is_doubtful
):
    found = submissions([*CLASSMATES, f"varga_4712_90003_{second}"])
    assert list(found) == ["4711", "4712"] and bool(doubts(found["4712"])) == is_doubtful


@pytest.mark.parametrize(
    "stems, roster, students",
    [
        (["team_1_4711_90001_safe_ops", "team_2_4713_90002_safe_ops"], (), ["4711", "4713"]),
        (["team_1_4711_90001_x", "otters_LATE_4713_90002_x"], (), ["4713", "4711"]),
        (["team_1_4711_90001_safe_ops"], ["4711"], ["4711"]),
        ([*CLASSMATES, "marsh_13_90003_2027_hw"], (), ["13", "4711", "4712"]),
        (
            [*CLASSMATES, "quill_4713_90003_1_a", "lee_7_90004_90005_a"],
            ["7"],
            ["7", "4711", "4713", "4712"],
        ),
    ],
)
def test_a_number_in_a_groups_name_is_not_the_user(submissions, stems, roster, students):
    found = submissions(stems, roster=roster)
    assert list(found) == students and not any(map(doubts, found.values()))


def test_a_number_that_nothing_settles_asks_for_the_sheet(submissions):
    assert "may be 1 or 4711" in doubts(submissions(["team_1_4711_90001_safe_ops"])["4711"])


@pytest.mark.parametrize(
    "names, expected",
    [
        (["quill_LATE_4711_9_safe_ops", "quill_4711_10_notes.pdf"], "quill_4711_9_feedback.ipynb"),
        (["quill_4711_10_safe_ops.zip"], "quill_4711_10_feedback.html"),
        (["team_1_LATE_4711_9_safe_ops"], "team_1_4711_9_feedback.ipynb"),
        (["LATE_anon_Xk3Pq_9_safe_ops"], "anon_Xk3Pq_9_feedback.ipynb"),
        (["quill_4711_link.html"], ""),
        (
            ["Ada Quill_5_assignsubmission_file/a"],
            "Ada Quill_5_assignsubmission_file_feedback.html",
        ),
        (["quill"], ""),
    ],
)
def test_feedback_is_named_as_the_bulk_upload_wants(submissions, names, expected):
    (submission,) = submissions(names).values()
    assert feedback_name(submission) == expected
