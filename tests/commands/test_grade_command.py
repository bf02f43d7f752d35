import pytest
from classroom import SOLVED, write_files

from teachsafe.cli import main
from teachsafe.grading.records.migrations import FORMAT


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("missing --out out", "no file or folder"),
        ("empty --out out", "holds no notebook"),
        ("bad.zip --out out", "damaged"),
        ("in --out in", "would overwrite"),
        ("in --out bad.zip", "is a file"),
        ("in --out theirs", "from elsewhere"),
        ("in --out other", "holds the grades of ship_it"),
        ("in --out newer", "newer teachsafe"),
        ("in --out out --jobs 0", "--jobs"),
        ("in --out out --timeout nan", "--timeout"),
        ("in --out out --due Friday", "--due"),
        ("in --out out --seed -1", "--seed"),
        ("in --out out --sheet bad.zip", "neither"),
        ("in --out out --sheet missing.csv", "missing.csv"),
        ("in --out out --require-gpu", "no GPU"),
    ],
)
def test_a_wrong_call_is_refused_in_one_sentence(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("teachsafe.checks.devices.gpus_present", list)
    files = {
        "in/a.ipynb": SOLVED["normalize"],
        "empty/README.md": "",
        "bad.zip": "x",
        "theirs/grades.csv": "mine",
        "other/teachsafe.json": {"format": 1, "assignment": "ship_it", "seed": 0},
        "newer/teachsafe.json": {"format": FORMAT + 1},
    }
    write_files(tmp_path, files)
    assert main(["grade", "safe_ops", *arguments.split(), "--no-isolation"]) == 2
    error = capsys.readouterr().err
    assert words in error and error.count("\n") == 1
    assert not (tmp_path / "out").exists()
    assert (tmp_path / "theirs" / "grades.csv").read_text(encoding="utf-8") == "mine"
