"""The student's process: locks itself in, runs the cells, and observes the answers.

It reads one pickled Job, then writes lines of JSON: one when it is ready, one for each statement
and one for each case. The grader trusts none but the first.
"""

import ast
import codeop
import io
import json
import linecache
import os
import pickle
import random
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from teachsafe.checks import engine
from teachsafe.grading import limits
from teachsafe.grading.sandbox import gpu, isolation
from teachsafe.grading.sandbox.colab_paths import ColabPaths
from teachsafe.grading.sandbox.namespace import notebook_namespace

GPU_OPEN_FILES = 16 * limits.OPEN_FILES  # Its driver opens many.


@dataclass
class Job:
    """All that enters the student's process. The seed and the expected results stay outside."""

    assignment: str
    cells: list[tuple[str, list[int]]]  # Each source, and which of its statements to run.
    inputs: dict[str, bytes] = field(default_factory=dict)  # Per question, a pickled list.
    scratch: str = ""
    landlock: int = 0  # The version to use, or 0 for no isolation.
    gpus: tuple[str, ...] = ()
    libraries: list[str] = field(default_factory=list)  # Files that its imports may have to load.


def serve(
    job_pipe: int, result_pipe: int, import_libraries: Callable[[], None] = lambda: None
) -> None:
    """Reads a job from one pipe, does it, and reports on the other."""
    with open(job_pipe, "rb") as stream:
        job: Job = pickle.load(stream)
    results = open(result_pipe, "wb")  # noqa: SIM115
    encode = json.JSONEncoder().encode  # Bound now, before a cell can rebind it.
    paths = ColabPaths(Path(job.scratch))

    def send(message: Any) -> None:
        results.write(paths.as_in_colab(encode(message)).encode() + b"\n")
        results.flush()

    try:
        # A thread that an import starts is only confined if the files were confined before it.
        _confine_files(job, paths)
        import_libraries()
        _confine_the_rest(job)
    except Exception as error:
        send(_summary(error))
        return
    send(None)
    _run(job, paths, send)


def _confine_files(job: Job, paths: ColabPaths) -> None:
    os.chdir(job.scratch)
    os.environ["HOME"] = job.scratch
    os.environ.update(dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(paths.temporary)))
    paths.temporary.mkdir()
    tempfile.tempdir = str(paths.temporary)
    if sys.platform == "linux":
        isolation.die_with_parent()
    if job.landlock:
        readable = [*map(Path, job.libraries), *(gpu.readable_paths() if job.gpus else [])]
        writable = gpu.writable_paths() if job.gpus else []
        isolation.restrict_files(Path(job.scratch), job.landlock, readable, writable)


def _confine_the_rest(job: Job) -> None:
    """These limits also bind the threads that run already."""
    import torch

    sys.path.append(job.scratch)
    if sys.platform == "linux":
        _set_limits(uses_gpu=bool(job.gpus))
    if not job.gpus:
        gpu.hide_apple_gpu()
    for device in job.gpus:  # A driver's start needs calls that are refused afterwards.
        torch.ones(1, device=device).sum().item()
    if job.landlock:
        isolation.restrict_calls(job.landlock, bool(job.gpus))
    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    sys.stdin = io.StringIO()


def _set_limits(uses_gpu: bool) -> None:
    import resource

    caps = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: limits.FILE_BYTES,
        resource.RLIMIT_NOFILE: GPU_OPEN_FILES if uses_gpu else limits.OPEN_FILES,
    }
    if not uses_gpu:  # CUDA reserves far more addresses than it uses. The grader watches memory.
        pages = int(Path("/proc/self/statm").read_text(encoding="ascii").split()[0])
        caps[resource.RLIMIT_AS] = pages * resource.getpagesize() + limits.MEMORY_BYTES
    for kind, cap in caps.items():
        ceiling = resource.getrlimit(kind)[1]
        cap = cap if ceiling == resource.RLIM_INFINITY else min(cap, ceiling)
        resource.setrlimit(kind, (cap, cap))


def _run(job: Job, paths: ColabPaths, send: Callable[[Any], None]) -> None:
    import torch

    # Looked up now, before a cell can rebind any of it.
    questions = [each for each in engine.questions_of(job.assignment) if each.id in job.inputs]
    inputs = {name: pickle.loads(data) for name, data in job.inputs.items()}
    observe_cases = engine.observe_cases
    namespace = notebook_namespace()
    default_dtypes = _run_cells(job, paths, namespace, send)
    for question in questions:
        # What a later cell or another answer switched on must not cost this answer.
        torch.set_default_dtype(default_dtypes.get(question.id, torch.float32))
        torch.set_grad_enabled(True)
        torch.set_anomaly_enabled(False)
        torch.set_default_device(None)
        _seed()
        cases, done = inputs[question.id], 0
        while done < len(cases):
            try:
                for outcome in observe_cases(question, namespace, cases[done:]):
                    send(outcome)
                    done += 1
            except BaseException as error:  # A KeyboardInterrupt, say. It costs this case only.
                send({"error": _summary(error)})
                done += 1


def _run_cells(
    job: Job, paths: ColabPaths, namespace: dict[str, Any], send: Callable[[Any], None]
) -> dict[str, Any]:
    """Sends each statement's error or None. Returns the default dtype that each answer met."""
    import torch

    compile_statement = codeop.Compile()  # It remembers `from __future__` imports.
    answers: dict[str, Any] = {}
    default_dtypes = {}
    _seed()
    for number, (source, chosen) in enumerate(job.cells):
        filename = f"<cell {number}>"  # inspect and TorchScript look the source up.
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        statements = paths.parse(source).body
        for index in chosen:
            problem = None
            for part in _parts(statements[index]):
                try:
                    module: Any = ast.Module([part], [])
                    exec(compile_statement(module, filename, "exec"), namespace)
                except BaseException as error:
                    problem = problem or _summary(error)
            send(problem)
        for name in job.inputs.keys() & namespace.keys():
            if name not in answers or answers[name] is not namespace[name]:
                answers[name], default_dtypes[name] = namespace[name], torch.get_default_dtype()
    return default_dtypes


def _parts(statement: ast.stmt) -> list[ast.stmt]:
    """In `import missing, math`, the library that only Colab has must not cost the other."""
    if isinstance(statement, ast.Import):
        return [ast.copy_location(ast.Import([name]), statement) for name in statement.names]
    return [statement]


def _seed() -> None:
    """An answer that draws random numbers gets the same score in every run."""
    import numpy
    import torch

    random.seed(0)
    numpy.random.seed(0)
    torch.default_generator.manual_seed(0)


def _summary(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()[: limits.ERROR_CHARACTERS]
