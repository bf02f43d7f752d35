"""From downloads and folders to one notebook per student. No student's code runs here."""

import contextlib
import io
import zipfile

import pytest
from classroom import code, handed_out, solved, write_files, write_zip

from teachsafe.commands.grade import moment
from teachsafe.core.errors import InputError
from teachsafe.grading import limits
from teachsafe.grading.intake.choose import choose
from teachsafe.grading.intake.collect import collect
from teachsafe.grading.intake.sources import Clues
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.remarks import Kind, Remark

HANDOUT = load_handout("safe_ops")
CLUES = Clues("safe_ops")
LATE = Remark(Kind.LATE, "late")
DONE, BLANK = solved(), handed_out()
CLUTTER = {"__MACOSX/._x.ipynb": "x", ".DS_Store": "x", ".ipynb_checkpoints/x.ipynb": BLANK}


def choices(*paths):
    with contextlib.ExitStack() as stack:
        found = collect(paths, CLUES, paths[0].parent / "out", stack)
        return {each.student: (each.name, choose(each, HANDOUT)) for each in found}


def notes(choice):
    return [remark.text for remark in choice.remarks if not remark.needs_review]


def doubts(choice):
    return [remark.text for remark in choice.remarks if remark.needs_review]


def summary(*paths):
    """Each student's name, and how many questions the chosen notebook attempts."""
    return {
        student: (name, choice.plan and len(choice.plan.attempted))
        for student, (name, choice) in choices(*paths).items()
    }


def receipt(name, user):
    return f"Name: {name} ({user})\r\nAssignment: Lab_1\r\n"


DOWNLOADS = {
    "canvas": (
        {
            "onealpha_11_900_safe_ops.ipynb": BLANK,
            "onealpha_11_1000_safe_ops-1.ipynb": DONE,
            "onealpha_11_1001_notes.pdf": "%PDF",
            "onealpha_LATE_12_902_lab_3_4_x.ipynb": BLANK,
            "名前二_13_903_Copy of safe_ops (1).ipynb": DONE,
            "threegamma_14_link.html": "<html>",
            "LATE_anon_aB3x9_905_safe_ops.ipynb": DONE,
        },
        {
            "11": ("onealpha", 3),
            "12": ("onealpha", 0),
            "13": ("名前二", 3),
            "14": ("threegamma", None),
            "aB3x9": ("", 3),
        },
    ),
    "moodle": (
        {
            "Alpha One_21_assignsubmission_file/safe_ops.ipynb": DONE,
            "Alpha One_21_assignsubmission_onlinetext/onlinetext.html": "<p>",
            "Alpha One_22_assignsubmission_file_/safe_ops.ipynb": BLANK,
            "Бета Два, Jr_23_assignsubmission_file_a_1_2_b.ipynb": DONE,
        },
        {"21": ("Alpha One", 3), "22": ("Alpha One", 0), "23": ("Бета Два, Jr", 3)},
    ),
    "blackboard": (
        {
            "Lab_1_a_one_attempt_2025-10-09-23-00-00_safe_ops.ipynb": BLANK,
            "Lab_1_a_one_attempt_2025-10-10-01-00-00_safe_ops.ipynb": DONE,
            "Lab_1_a_one_attempt_2025-10-10-01-00-00.txt": receipt("Alpha Öne", "a_one"),
            "Lab_1_b_one_attempt_2025-10-10-01-00-00_x.ipynb": BLANK,
            "Lab_1_c3_attempt_2025-10-10-01-00-00.txt": receipt("Gamma Three", "c3"),
        },
        {"a_one": ("Alpha Öne", 3), "b_one": ("", 0), "c3": ("Gamma Three", None)},
    ),
    "brightspace": (
        {
            "index.html": "<html>",
            "31-77 - Alpha One - Oct 10, 2025 1022 AM/safe_ops.ipynb": BLANK,
            "31-77 - Alpha One - Oct 10, 2025 105 PM/safe_ops.ipynb": DONE,
            "31-77 - Alpha One - Sep 30, 2025 1159 PM/safe_ops.ipynb": BLANK,
            "32-77 - Alpha One - Oct 10, 2025 115 AM/safe_ops.ipynb": DONE,
            "32-77 - Alpha One - Oct 10, 2025 1004 AM/safe_ops.ipynb": BLANK,
            "33-77 - Beta Two-Three - Oct 1, 2025 900 AM - my - file.ipynb": DONE,
            "33-77 - Beta Two-Three - 1 Oct, 2025 8_59 AM/safe_ops.ipynb": BLANK,
        },
        {"31": ("Alpha One", 3), "32": ("Alpha One", 0), "33": ("Beta Two-Three", 3)},
    ),
    "plain": (
        {
            "one.ipynb": DONE,
            "one.pdf": "%PDF",
            "two.v2.ipynb.txt": DONE,
            "three/safe_ops/any.ipynb": DONE,
            "three/.ipynb_checkpoints/any-checkpoint.ipynb": BLANK,
            "three/chapter.ipynb": {"cells": [code("x = 1")]},
            "four/a_1_2_b.ipynb": BLANK,
            "five.py": "import torch",
            "README.md": "For the instructor.",
        },
        {
            "one": ("one", 3),
            "two.v2": ("two.v2", 3),
            "three": ("three", 3),
            "four": ("four", 0),
            "five": ("five", None),
        },
    ),
    "plain names that look like canvas": (
        {"lab_1_2_one.ipynb": DONE, "lab_1_2_two.ipynb": BLANK},
        {"lab_1_2_one": ("lab_1_2_one", 3), "lab_1_2_two": ("lab_1_2_two", 0)},
    ),
}


@pytest.mark.parametrize("packing", ["zip", "folder", "zipped folder"])
@pytest.mark.parametrize("system", DOWNLOADS)
def test_a_download_is_sorted_by_student(tmp_path, system, packing):
    files, expected = DOWNLOADS[system]
    if packing == "zipped folder":
        files = {f"download/{name}": content for name, content in files.items()}
    write = write_files if packing == "folder" else write_zip
    assert summary(write(tmp_path / "in.zip", {**files, **CLUTTER})) == expected


def test_lateness_and_the_attempt_that_counts_are_noted(tmp_path):
    canvas = choices(write_zip(tmp_path / "a.zip", DOWNLOADS["canvas"][0]))
    assert {student for student, (_, each) in canvas.items() if LATE in each.remarks} == {
        "12",
        "aB3x9",
    }
    assert "safe_ops-1.ipynb was graded" in notes(canvas["11"][1])[0]
    brightspace = choices(write_zip(tmp_path / "b.zip", DOWNLOADS["brightspace"][0]))
    assert notes(brightspace["31"][1]) == ["the latest of 3 attempts counts (Oct 10, 2025 105 PM)"]


def test_work_after_the_due_time_is_late(tmp_path):
    download = write_zip(tmp_path / "a.zip", DOWNLOADS["brightspace"][0])
    with contextlib.ExitStack() as stack:
        found = collect([download], CLUES, tmp_path / "out", stack)
        due = moment("2025-10-10 10:04")
        assert [each.student for each in found if LATE in choose(each, HANDOUT, due).remarks] == [
            "31"
        ]


def test_a_damaged_last_attempt_is_never_passed_over_in_silence(tmp_path):
    files = {
        f"L_one_attempt_2025-10-1{day}-01-00-00_x.ipynb": each
        for day, each in enumerate([DONE, "{"])
    }
    _, choice = choices(write_zip(tmp_path / "a.zip", files))["one"]
    assert choice.plan is None and "2 attempts" in notes(choice)[0]
    files = {"one_1_5_x.ipynb": DONE, "one_1_6_x-1.ipynb": "{"}
    _, choice = choices(write_zip(tmp_path / "b.zip", files))["1"]
    assert choice.plan and "cut short" in doubts(choice)[0]


def test_of_two_notebooks_the_fuller_one_is_graded_and_a_person_is_asked(tmp_path):
    folder = write_files(tmp_path / "in", {"one/a.ipynb": DONE, "one/b.ipynb": BLANK})
    _, choice = choices(folder)["one"]
    assert doubts(choice) == ["2 notebooks were handed in, and one/a.ipynb was graded"]


def test_one_name_in_two_folders_is_two_people_and_one_id_is_one(tmp_path):
    first = write_files(tmp_path / "a", {"one.ipynb": DONE})
    second = write_files(tmp_path / "b", {"one.ipynb": BLANK})
    assert summary(first, second, first) == {"one": ("one", 3), "one-2": ("one", 0)}
    assert str(second) in doubts(choices(first, second)["one-2"][1])[0]
    early = write_zip(tmp_path / "c.zip", {"one_1_5_x.ipynb": BLANK})
    late = write_zip(tmp_path / "d.zip", {"one_LATE_1_6_x.ipynb": DONE})
    assert summary(late, early) == {"1": ("one", 3)}


def test_a_single_notebook_a_zipped_one_and_an_empty_folder(tmp_path):
    inner = write_zip(io.BytesIO(), {"work/x.ipynb": DONE, **CLUTTER}).getvalue()
    folder = write_files(tmp_path / "in", {"one.zip": inner, "two.zip": "x", "three.ipynb": DONE})
    (folder / "four").mkdir()
    (folder / "five").mkdir()
    (folder / "five" / "x.ipynb").symlink_to(folder / "three.ipynb")
    attempted = {student: count for student, (_, count) in summary(folder).items()}
    assert attempted == {"one": 3, "two": None, "three": 3, "four": None, "five": None}
    assert summary(folder / "three.ipynb") == {"three": ("three", 3)}


def test_names_in_a_zip_are_read_as_utf8_and_never_used_as_paths(tmp_path):
    names = [
        "../../one.ipynb",
        "/two.ipynb",
        "..\\three\\x.ipynb",
        "fo\u0308ur.ipynb",
        "XXXXXX.ipynb",
    ]
    path = write_zip(tmp_path / "in.zip", dict.fromkeys(names, DONE))
    path.write_bytes(path.read_bytes().replace(b"XXXXXX", "名前".encode()))  # Without the flag.
    assert set(summary(path)) == {"one", "two", "three", "föur", "名前"}
    assert list(tmp_path.iterdir()) == [path]


def test_one_damaged_entry_costs_only_its_student(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "in.zip", "w") as archive:
        archive.writestr("one.ipynb", "spoil me")
        archive.writestr("two.ipynb", "{}", zipfile.ZIP_BZIP2)
        archive.write(HANDOUT.path, "three.ipynb")
    path.write_bytes(path.read_bytes().replace(b"spoil me", b"spoilt!!"))
    assert summary(path) == {"one": ("one", None), "two": ("two", None), "three": ("three", 0)}


@pytest.mark.parametrize(
    "limit, words", [("ZIP_ENTRIES", "entries"), ("ZIP_UNPACKED_BYTES", "unpacks")]
)
def test_a_zip_past_a_limit_is_refused(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=words):
        summary(write_zip(tmp_path / "in.zip", {"one.ipynb": DONE, "two.ipynb": DONE}))


@pytest.mark.parametrize("limit", ["NOTEBOOK_BYTES", "CODE_CHARACTERS", "CELLS"])
def test_a_notebook_past_a_limit_is_ungradable(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 5)
    _, choice = choices(write_zip(tmp_path / "in.zip", {"one.ipynb": DONE}))["one"]
    assert choice.plan is None and " than " in doubts(choice)[0]
