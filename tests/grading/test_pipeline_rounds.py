"""Second runs, killed runs, formgrader, and the other ways to start a worker."""

import contextlib
import json
import socket
import subprocess
import sys
import urllib.request
import zipfile

import psutil
import pytest
from classroom import (
    ENVIRONMENT,
    ISOLATION,
    answer,
    grade_command,
    gradebook_points,
    needs_isolation,
    read_csv,
    solved,
    wait_until,
    write_files,
    write_zip,
    wrong,
)

from teachsafe.cli import main
from teachsafe.grading.sandbox import isolation, launcher

pytestmark = pytest.mark.slow
PARTIAL = solved(masked_mean=wrong("masked no guard"))


def grade(*arguments):
    return main(["grade", "safe_ops", *map(str, arguments)])


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def formgrader(course, home):
    """A Jupyter server in the course folder. Yields a function that asks it for a page."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [f"--port={port}", "--port-retries=0", "--ip=127.0.0.1", "--allow-root"]
    options += ["--IdentityProvider.token=test", f"--Exchange.root={home}"]
    environment = {**ENVIRONMENT, "HOME": str(home)}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, change=None):
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/formgrader/{path}",
            change and json.dumps(change).encode(),
            {"Authorization": "token test"},
            method="PUT" if change else "GET",
        )
        with opener.open(request, timeout=300) as response:
            text = response.read().decode()
        return json.loads(text) if path.startswith("api") else text

    def is_up():
        assert server.poll() is None
        with contextlib.suppress(OSError):
            return ask("api/status")

    command = [sys.executable, "-m", "jupyter_server", *options]
    server = subprocess.Popen(command, cwd=course, env=environment)
    try:
        wait_until(is_up)
        yield ask
    finally:
        server.kill()
        server.wait()


@needs_isolation
def test_a_second_run_grades_what_changed_and_keeps_what_was_entered_by_hand(tmp_path, capsys):
    notebooks = dict.fromkeys([1, 2, 3, 4], PARTIAL) | {5: solved(), 6: solved()}
    notebooks[1] = solved(masked_mean=wrong("masked no guard"))
    notebooks[1]["cells"].append({"cell_type": "markdown", "source": "<script>mine()</script>"})
    out = tmp_path / "out"

    def run(*options):
        files = {f"name_{n}_{n}0_safe_ops.ipynb": each for n, each in notebooks.items()}
        assert grade(write_zip(tmp_path / "in.zip", files), "--out", out, *options) == 0
        return read_csv(out / "grades.csv"), capsys.readouterr().out

    first, _ = run()
    with formgrader(out, tmp_path) as ask:
        assert [each["name"] for each in ask("api/assignments")] == ["safe_ops"]
        assert all(each["autograded"] for each in ask("api/submissions/safe_ops"))
        entries = {e["student"]: e for e in ask("api/submitted_notebooks/safe_ops/safe_ops")}
        assert {name: f"{e['score']:g}" for name, e in entries.items()} == {
            name: row["score"] for name, row in first.items()
        }
        html = ask(f"submissions/{entries['1']['id']}/")
        assert "0/0, which is NaN" in html and "mine()" in html and "<script>mine" not in html
        for student in "123":
            for kind, name, change in [
                ("grade", "test_masked_mean", {"manual_score": 9}),
                ("comment", "masked_mean", {"manual_comment": "Close <b>enough"}),
            ]:
                cells = ask(f"api/{kind}s?submission_id={entries[student]['id']}")
                ask(f"api/{kind}/{next(c['id'] for c in cells if c['name'] == name)}", change)

    notebooks |= {2: solved(), 3: "{", 4: solved(), 5: "{"}
    del notebooks[6]
    sheet = (
        write_files(tmp_path, {"s.csv": "Student,ID,Section,Lab (1)\nA,1,x,\nB,5,x,\n"}) / "s.csv"
    )
    second, printed = run("--sheet", sheet)
    assert "Ran 2 new or changed" in printed and "Not in the sheet: name (2)" in printed
    assert [(row["status"], row["score"]) for row in second.values()] == [
        ("graded", "29"),
        ("review", "29"),
        ("ungradable", ""),
        ("graded", "30"),
        ("ungradable", ""),
        ("graded", "30"),
    ]
    assert "set by hand (automatic: 8)" in second["1"]["notes"]
    assert "comment on masked_mean: Close <b>enough" in second["1"]["notes"]
    assert "changed after it was graded by hand" in second["2"]["notes"]
    assert "an earlier file scored 30" in second["5"]["notes"]
    assert "kept from an earlier run" in second["6"]["notes"]
    assert "Close &lt;b&gt;enough" in (out / "feedback" / "1.html").read_text(encoding="utf-8")
    assert [row["Lab (1)"] for row in read_csv(out / "lms-import.csv", "ID").values()] == ["29", ""]
    points = {name: each["masked_mean"] for name, each in gradebook_points(out).items()}
    assert points == {"1": 9, "2": 9, "3": 9, "4": 10, "6": 10}

    third, printed = run()
    assert "Ran 0 new or changed" in printed and third == second
    notebooks[3] = PARTIAL
    fourth, printed = run("--seed", 1)
    assert "Ran 4 new or changed" in printed
    assert (fourth["3"]["status"], fourth["3"]["score"]) == ("graded", "29")


@needs_isolation
def test_a_killed_run_leaves_no_process_and_resumes(tmp_path, capsys):
    files = {
        "a.ipynb": PARTIAL,
        "b.ipynb": solved(),
        "c.ipynb": solved("import time; time.sleep(200)"),
    }
    folder, out = write_files(tmp_path / "in", files), tmp_path / "out"
    arguments = [folder, "--out", out, "--jobs", 1, "--timeout", 300]
    environment = {**ENVIRONMENT, "TMPDIR": str(tmp_path)}
    run = psutil.Popen(grade_command("safe_ops", *arguments), env=environment)
    try:
        wait_until(lambda: (out / "gradebook.db").exists() or run.poll() is not None)
        wait_until(lambda: (out / "records" / "b.json").exists())
        family = run.children(recursive=True)
    finally:
        run.kill()
        run.wait()
    assert len(family) >= 2 and not (out / "grades.csv").exists()
    wait_until(lambda: all(map(gone, family)))
    assert not list(tmp_path.glob("teachsafe-*"))
    write_files(folder, {"c.ipynb": solved()})
    assert grade(*arguments) == 0
    assert "Ran 1 new or changed" in capsys.readouterr().out
    assert [row["score"] for row in read_csv(out / "grades.csv").values()] == ["28", "30", "30"]
    assert sum(gradebook_points(out)["a"].values()) == 28


def test_without_isolation_it_refuses_until_told_and_then_works_without_fork(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(isolation, "landlock_version", lambda: 0)
    monkeypatch.setattr(launcher, "CAN_FORK", False)
    crashes = solved(group_mean=answer("group_mean", "import os; os._exit(1)"))
    folder, out = write_files(tmp_path / "in", {"a.ipynb": crashes}), tmp_path / "out"
    assert grade(folder, "--out", out) == 2
    assert "--no-isolation" in capsys.readouterr().err and not out.exists()
    assert grade(folder, "--out", out, "--no-isolation") == 0
    assert "without isolation" in capsys.readouterr().out
    assert read_csv(out / "grades.csv")["a"]["score"] == "20"


def test_a_moodle_team_round_fills_in_the_members_and_refuses_a_stranger(tmp_path, capsys):
    teams = {"Otters_7": solved(), "Herons_8": PARTIAL, "Swifts_5": solved()}
    files = {f"{team}_assignsubmission_file/a.ipynb": each for team, each in teams.items()}
    members = [(5, "Ada", "Otters"), (8, "Bo", "Otters"), (7, "Cy", "Herons")]
    lines = [f"Participant {n},{name},{name}@x,{group},,100.000" for n, name, group in members]
    header = "Identifier,Full name,Email address,Group,Grade,Maximum grade"
    write_files(tmp_path, {"sheet.csv": "\n".join([header, *lines])})
    download, out = write_zip(tmp_path / "in.zip", files), tmp_path / "out"
    assert grade(download, "--out", out, "--sheet", tmp_path / "sheet.csv", *ISOLATION) == 0
    sheet = read_csv(out / "lms-import.csv", "Full name")
    assert [each["Grade"] for each in sheet.values()] == ["100", "100", "93.33"]
    stranger = read_csv(out / "grades.csv")["5"]
    assert stranger["status"] == "review" and "id 5 is Ada in the sheet" in stranger["notes"]
    with zipfile.ZipFile(out / "feedback.zip") as archive:
        assert b"28 of 30" in archive.read("Herons_8_assignsubmission_file_feedback.html")
    assert "<td>Swifts (5); Otters (7)</td>" in (out / "report.html").read_text(encoding="utf-8")
    assert "not in JupyterLab" in capsys.readouterr().out

    assert main(["totals", str(out), "--out", str(tmp_path / "term.csv")]) == 0
    totals = {student: each["total"] for student, each in read_csv(tmp_path / "term.csv").items()}
    assert totals == {"Swifts": "30", "ada@x": "30", "bo@x": "30", "cy@x": "28"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_one_sentence(tmp_path, capsys):
    folder, out = write_files(tmp_path / "in", {"a.ipynb": solved()}), tmp_path / "out"
    out.mkdir()
    (out / ".partial").symlink_to("/dev/full")
    assert grade(folder, "--out", out, *ISOLATION) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "the disk is full" in line
