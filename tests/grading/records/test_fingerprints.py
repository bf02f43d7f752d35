import shutil
from types import SimpleNamespace

import pytest

from teachsafe.core import package
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.records.fingerprints import Fingerprints


@pytest.mark.parametrize(
    "changed",
    [
        "lab/mysteries/scoring.py",
        "checks/assignments/mystery_runs/feedback.toml",
        "toolkit/safe_ops.py",
        "grading/marking/judging.py",
    ],
)
def test_a_change_to_anything_that_scores_causes_a_regrade(tmp_path, monkeypatch, changed):
    monkeypatch.setattr(package, "PACKAGE", shutil.copytree(package.PACKAGE, tmp_path / "copy"))
    exam = SimpleNamespace(seed=0, timeout=1, sandbox=SimpleNamespace(gpus=(), landlock=3))

    def fingerprint():
        return Fingerprints(exam, load_handout("mystery_runs")).of("a notebook")

    before = fingerprint()
    assert fingerprint() == before
    with open(package.PACKAGE / changed, "ab") as file:
        file.write(b"\n")
    assert fingerprint() != before
