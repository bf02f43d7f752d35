"""Every branch of the two scripts, with stand-ins for Python, apt and uv. Nothing is installed."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from teachsafe.grading.gradescope import trial
from teachsafe.grading.gradescope.autograder import write_autograder
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.notebooks.plan import Step

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")

SHELL_TOOLS = ["bash", "dirname", "mkdir", "chmod", "grep", "rm", "cp"]
OLD, CANDIDATE, RELEASED = (3, 10, 12, "final"), (3, 11, 0, "candidate"), (3, 13, 1, "final")
# The script's own test of the version is run, by a real Python that pretends to be another.
PYTHON = """#!/usr/bin/env bash
echo "${{0#{root}/}} $*" >> {root}/calls
case "$*" in
    *version_info*) exec {real} -S -c "import sys; sys.version_info = {version}; $2" ;;
    "-c import torch"*) [[ {libraries} = True || $0 = */venv/* ]] ;;
    "-m venv"*) [ {venv} = True ] && mkdir -p venv/bin && cp "$0" venv/bin/python ;;
    "-m pip --version") [ {pip} = True ] ;;
    *"--target installer"*) mkdir -p installer/bin && cp {root}/uv installer/bin ;;
    *--index-url*) exit 1 ;;
    *gradescope.trial*) [ {grades} = True ] ;;
esac
"""


class Image:
    """An unpacked autograder, and a PATH that has only the shell's tools and the stand-ins."""

    def __init__(self, root):
        self.root = root
        write_autograder(root / "a.zip", load_handout("safe_ops"), timeout=30, seed=None)
        with zipfile.ZipFile(root / "a.zip") as archive:
            archive.extractall(root / "source")
        shutil.copy(root / "source" / "run_autograder", root)
        (root / "bin").mkdir()
        for name in SHELL_TOOLS:
            (root / "bin" / name).symlink_to(shutil.which(name))
        self.add_logged("bin/apt-get", "")
        self.add_logged("uv", f"mkdir -p venv/bin && cp {root}/downloaded venv/bin/python")
        self.add_python("downloaded", RELEASED)

    def add(self, name, script):
        (self.root / name).write_text(script, encoding="utf-8")
        (self.root / name).chmod(0o755)

    def add_logged(self, name, commands):
        log = f'echo "${{0##*/}} $*" >> {self.root}/calls'
        self.add(name, f"#!/usr/bin/env bash\n{log}\n{commands}")

    def add_python(self, name, version, **changes):
        traits = {"libraries": False, "venv": True, "pip": True, "grades": True, **changes}
        self.add(
            name, PYTHON.format(root=self.root, real=sys.executable, version=version, **traits)
        )

    def run(self, script):
        command, environment = ["bash", self.root / script], {"PATH": str(self.root / "bin")}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def calls(self, word):
        lines = (self.root / "calls").read_text(encoding="utf-8").splitlines()
        return [line for line in lines if word in line]

    def results(self):
        return json.loads((self.root / "results" / "results.json").read_text(encoding="utf-8"))


@pytest.fixture
def image(tmp_path):
    return Image(tmp_path)


@pytest.mark.parametrize("has_pip", [True, False])
def test_on_ubuntu_22_04_a_released_python_is_downloaded(image, has_pip):
    image.add_python("bin/python3", OLD, pip=has_pip)
    image.add_python("bin/python3.11", CANDIDATE)
    done = image.run("source/setup.sh")
    assert done.returncode == 0, done.stderr
    assert image.calls("--managed-python --python 3.13") and not image.calls("-m venv")
    apt = ["apt-get update", "apt-get install -y --no-upgrade python3-pip"]
    assert image.calls("apt-get") == ([] if has_pip else apt)
    assert all("--target installer" in call for call in image.calls("bin/python3 -m pip install"))
    assert image.calls("source/venv/bin/python -m pip install -r requirements.txt")
    assert image.calls("")[-1].startswith(f"source/venv/bin/python -P -m {trial.__name__}")
    image.run("run_autograder")
    assert image.calls("gradescope.run")[0].startswith("source/venv/bin/python")


@pytest.mark.parametrize(
    "version, traits, downloads, grader",
    [
        (RELEASED, {"libraries": True}, False, "bin/python3"),
        (RELEASED, {}, False, "source/venv/bin/python"),
        (RELEASED, {"venv": False}, True, "source/venv/bin/python"),
        (CANDIDATE, {"libraries": True}, True, "source/venv/bin/python"),
    ],
)
def test_the_images_python_is_used_only_if_it_is_fit(image, version, traits, downloads, grader):
    image.add_python("bin/python3", version, **traits)
    assert image.run("source/setup.sh").returncode == 0
    assert bool(image.calls("uv venv")) == downloads
    assert [call.split()[0] for call in image.calls("gradescope.trial")] == [grader]


@pytest.mark.parametrize("fault", ["no download", "a pre-release", "cannot grade"])
def test_a_set_up_that_went_wrong_fails_loudly(image, fault):
    image.add_python("bin/python3", OLD)
    if fault == "no download":
        image.add_logged("uv", "exit 2")
    elif fault == "a pre-release":
        image.add_python("downloaded", (3, 13, 0, "beta"))
    else:
        image.add_python("downloaded", RELEASED, grades=False)
    done = image.run("source/setup.sh")
    assert done.returncode != 0 and "setup.sh FAILED" in done.stderr
    assert bool(image.calls("gradescope.trial")) == (fault == "cannot grade")


@pytest.mark.parametrize("python", ["exit 1", "exit 0", "kill -9 $$", "kill -9 $PPID", None])
def test_there_is_a_result_however_python_ends(image, python):
    if python:
        image.add_logged("source/python", python)
    (image.root / "results").mkdir()
    (image.root / "results" / "results.json").write_text('{"score": 30}', encoding="utf-8")
    image.run("run_autograder")
    assert image.results()["score"] == 0
    assert "The fault is the autograder's and not yours" in image.results()["output"]


def test_the_trial_is_not_fooled_by_the_0_of_a_failed_run(image):
    image.add_logged("source/python", "exit 1")
    with pytest.raises(SystemExit, match="its questions were not checked"):
        trial.main(image.root / "source")
    assert image.calls("gradescope.run")


def test_the_trial_objects_to_points_and_to_a_course_cell_that_failed():
    handout = load_handout("safe_ops")
    sound = {"score": 0, "output": "", "tests": [{"name": name} for name in handout.question_ids]}
    note = f"{Step(None, None, 0, []).label} raised ImportError"
    assert trial.problem_with(sound, handout) == ""
    assert trial.problem_with({**sound, "score": 2.0}, handout) == "it scored 2"
    assert trial.problem_with({**sound, "output": note}, handout) == note
