"""What a notebook finds in its process, forked or newly started. The CPU stands in for a GPU.

Whatever the cells try to reach is a file that the test made.
"""

import ast
import contextlib
import errno
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import uuid
from types import SimpleNamespace

import pytest
from classroom import needs_isolation, write_files

from teachsafe.core.errors import InputError
from teachsafe.grading.sandbox import launcher, scratch
from teachsafe.grading.sandbox.worker import Job

pytestmark = [needs_isolation, pytest.mark.slow]

# As pyarrow does. This one also does what a cell asks of it.
STARTS_A_THREAD = """
from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
"""
BREAKS_BACKWARD = """
import torch
def backward(*args):
    raise RuntimeError("CUDA error: operation not permitted")
torch.Tensor.backward = backward
"""
USES_IF_PRESENT = "try:\n    import optional\nexcept ImportError:\n    optional = None"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """A machine with stand-in libraries and one file to protect."""
    files = {
        "site-packages/starts_a_thread.py": STARTS_A_THREAD,
        "site-packages/breaks_backward.py": BREAKS_BACKWARD,
        "site-packages/uses_if_present.py": USES_IF_PRESENT,
        "unreadable/optional.py": "",
        "lib/libdriver.so.1": "library",
        "lib/notes.txt": "canary",
    }
    root = write_files(tmp_path_factory.mktemp("machine"), files)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "site-packages")
        patch.syspath_prepend(root / "unreadable")
        patch.setenv("LD_LIBRARY_PATH", str(root / "lib"), prepend=os.pathsep)
        patch.setenv("CUDA_VISIBLE_DEVICES", "1")
        patch.setenv("HSA_OVERRIDE_GFX_VERSION", "11.0.0")
        yield root


@pytest.fixture(scope="module")
def forking(machine):
    with contextlib.closing(launcher.Sandbox("safe_ops", ["starts_a_thread"], True)) as sandbox:
        yield sandbox


@contextlib.contextmanager
def with_gpu(*modules):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launcher, "CAN_FORK", False)  # Its server would only cost time.
        sandbox = launcher.Sandbox("safe_ops", modules, isolated=True)
    sandbox.gpus = ("cpu",)
    with contextlib.closing(sandbox):
        yield sandbox


def errors_of(sandbox, *statements):
    with sandbox.run(Job("safe_ops", [(each, [0]) for each in statements])) as process:
        process.start_clock(60)
        return [process.receive() for _ in statements]


def test_the_server_may_have_a_thread_and_its_workers_are_still_confined(forking):
    forking.probe()
    is_imported = "assert 'starts_a_thread' in __import__('sys').modules"
    is_alone = "assert len(__import__('os').listdir('/proc/self/task')) == 1"
    assert errors_of(forking, is_imported, is_alone) == [None, None]


def test_with_a_gpu_a_thread_that_an_import_starts_is_confined_too(machine):
    in_thread = "sys.modules['starts_a_thread'].pool.submit({}).result()".format
    allowed = [
        "import os, socket, sys",
        in_thread("open, 'mine', 'w'"),
        f"open({str(machine / 'lib' / 'libdriver.so.1')!r})",
        "assert sys.modules['uses_if_present'].optional is None",
        "assert os.environ['CUDA_VISIBLE_DEVICES'] == '1'",
        "assert os.environ['HSA_OVERRIDE_GFX_VERSION'] == '11.0.0'",
    ]
    denied = [
        in_thread(f"open, {str(machine / 'lib' / 'notes.txt')!r}"),
        in_thread("socket.socket"),
    ]
    with with_gpu("starts_a_thread", "uses_if_present") as sandbox:
        errors = errors_of(sandbox, *allowed, *denied)
    kinds = [error and error.split(":")[0] for error in errors]
    assert kinds == [None] * len(allowed) + ["PermissionError"] * len(denied), errors


def test_the_probe_refuses_a_gpu_that_starts_but_cannot_run_backward(machine):
    with with_gpu("breaks_backward") as sandbox, pytest.raises(InputError) as refusal:
        sandbox.probe()
    assert "operation not permitted" in str(refusal.value)
    assert "to grade on the CPU" in str(refusal.value)


def test_without_gpu_cases_no_gpu_is_to_be_seen(forking):
    hidden = [f"assert os.environ['{name}_VISIBLE_DEVICES'] == '-1'" for name in ("CUDA", "HIP")]
    errors = errors_of(forking, "import os", *hidden, "os.listdir('/sys/class')")
    assert errors[:3] == [None] * 3 and errors[3].startswith("PermissionError")


def test_each_notebook_has_its_own_tmp_and_content(forking):
    name = f"{uuid.uuid4().hex}.pt"
    saves = [
        "import os, tempfile, torch",
        f"torch.save(torch.ones(1), '/tmp/{name}')",
        f"torch.load(os.path.join(tempfile.gettempdir(), '{name}'))",
        f"torch.save(torch.zeros(1), '/content/{name}')",
        f"assert torch.load('/tmp/{name}') == 1 and torch.load('{name}') == 0",
    ]
    with forking.run(Job("safe_ops", [(each, [0]) for each in saves])) as first:
        first.start_clock(60)
        assert [first.receive() for _ in saves] == [None] * len(saves)
        paths = [f"/tmp/{name}", f"/content/{name}"]
        assert not any(map(os.path.exists, paths))
        # The error names the path as the student wrote it, which is how it gets its review.
        assert errors_of(forking, *(f"open({path!r})" for path in paths)) == [
            f"FileNotFoundError: [Errno 2] No such file or directory: {path!r}" for path in paths
        ]


def test_a_case_that_is_interrupted_does_not_cost_the_next(forking):
    from teachsafe.checks import engine

    question = engine.questions_of("safe_ops")[0]
    inputs = [case.inputs for case in engine.draw(question, 0, [])[:3]]
    cell = (
        "calls = []\ndef masked_mean(*args, **kwargs):\n    calls.append(1)\n"
        "    raise (KeyboardInterrupt if len(calls) == 2 else ValueError)(len(calls))"
    )
    job = Job("safe_ops", [(cell, [0, 1])], {question.id: pickle.dumps(inputs)})
    with forking.run(job) as process:
        process.start_clock(60)
        assert [process.receive() for _ in ast.parse(cell).body] == [None, None]
        errors = [process.receive()["error"] for _ in inputs]
    assert errors == ["ValueError: 1", "KeyboardInterrupt: 2", "ValueError: 3"]


@pytest.mark.parametrize("until", ["the end", "another notebook has ended"])
def test_a_disk_that_fills_up_during_a_notebook_stops_the_run(forking, monkeypatch, until):
    job = Job("safe_ops", [("__import__('time').sleep(0.5)", [0])])
    with pytest.raises(InputError, match="is full") as refusal, forking.run(job) as process:
        process.start_clock(60)
        if until == "the end":
            assert process.receive() is None
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=4096))
        if until != "the end":
            process.receive()
            monkeypatch.undo()
    assert str(forking.home.parent) in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize("fails", ["mkdtemp", "TemporaryFile"])
@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_disk_that_is_full_from_the_start_stops_the_run(monkeypatch, tmp_path, fails, code):
    def refuse(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tempfile, fails, refuse)
    with pytest.raises(scratch.NoRoom):
        launcher.Sandbox("safe_ops", [], isolated=True)
    assert not list(tmp_path.iterdir())


def test_the_server_imports_nothing_heavy_before_it_is_confined():
    program = (
        f"import sys, {launcher.server.__name__}; print({{'torch', 'numpy'}} & {{*sys.modules}})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
