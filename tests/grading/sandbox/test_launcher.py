import contextlib
import time

import pytest
from classroom import needs_isolation, wait_until, write_files

from teachsafe.grading.sandbox import launcher
from teachsafe.grading.sandbox.process import WATCH_SECONDS, Stopped
from teachsafe.grading.sandbox.worker import Job


@needs_isolation
def test_the_oldest_landlock_protects_too_and_the_probe_finds_a_gap(tmp_path, monkeypatch):
    canary = write_files(tmp_path, {"canary": "canary"}) / "canary"
    with contextlib.closing(launcher.Sandbox("safe_ops", [], isolated=True)) as box:
        box.landlock = 1
        box.probe()
        attempts = [f"truncate({str(canary)!r}, 0)", "open('own', 0o1100)", "open('own', 0o1101)"]
        cells = [(f"__import__('os').{attempt}", [0]) for attempt in attempts]
        with box.run(Job("safe_ops", cells)) as process:
            assert [bool(process.receive()) for _ in cells] == [True, True, False]
        assert canary.read_text(encoding="utf-8") == "canary"

        monkeypatch.setattr(
            launcher, "replace", lambda job, scratch, **_: Job(**{**vars(job), "scratch": scratch})
        )
        with pytest.raises(launcher.NoIsolation) as refusal:
            box.probe()
        assert len(refusal.value.causes.split("; ")) == 5


def test_a_passed_limit_is_blamed_on_its_statement_even_if_the_grader_lags():
    overfill = "for n in range(6): open(str(n), 'wb').truncate(60 * 2**20)"
    cells = [("import time", [0]), (f"if True:\n    {overfill}\n    time.sleep(600)", [0])]
    with (
        contextlib.closing(launcher.Sandbox("safe_ops", [], isolated=False)) as box,
        box.run(Job("safe_ops", cells)) as process,
    ):
        wait_until(lambda: any(box.home.glob("*/5")))
        time.sleep(2 * WATCH_SECONDS)
        assert process.receive() is None
        with pytest.raises(Stopped, match="too much to disk"):
            process.receive()
