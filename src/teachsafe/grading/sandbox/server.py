"""Imports the libraries once, then forks a worker for each request.

It starts with a scrubbed environment, never sees a submission, and never touches CUDA or calls
backward(): a forked child could use neither afterwards. A library may start a thread here, since
a forked child has only the thread that forked it.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import sys
from collections.abc import Iterable
from importlib import import_module, invalidate_caches

from teachsafe.checks import engine
from teachsafe.grading.quick_imports import quick_imports
from teachsafe.grading.sandbox import worker

REQUEST_BYTES = 4096
# What a word in a notebook suggests will be imported. A slow import then happens once, here,
# and does not count against a student's time.
IMPORTS_BY_WORD = {
    r"optim\b|compile|checkpoint\(|deterministic": ["torch._dynamo"],
    r"broadcast_shapes|grad\(|backward\([^)]": ["torch.fx.experimental.symbolic_shapes"],
    r"assert_close": ["torch.distributed.tensor"],
    r"sklearn": ["sklearn.datasets", "sklearn.model_selection"],
    r"matplotlib": ["matplotlib.pyplot"],
    r"pandas": ["pandas"],
    r"IPython": ["IPython.display"],
}


def likely_imports(code: str) -> list[str]:
    """Names the slow modules that this code will probably import."""
    found = [names for word, names in IMPORTS_BY_WORD.items() if re.search(word, code)]
    return [name for names in found for name in names]


def _warm_up(assignment: str, course_modules: Iterable[str]) -> None:
    # Once the process is confined, an optional library in a folder that it cannot read must be
    # absent. Python would remember having seen it, and fail with a PermissionError.
    invalidate_caches()
    with quick_imports():
        import_module("torch")
        engine.questions_of(assignment)
    _import(["numpy.random", "torch.utils.data", *course_modules])
    _import(engine.slow_imports_of(assignment))


def _import(names: Iterable[str]) -> None:
    for name in names:
        # If one is missing, the cell that needs it says so.
        with quick_imports(), contextlib.suppress(ImportError):
            import_module(name)


def _fork_on_request(control: socket.socket) -> None:
    while True:
        message, pipes, _, _ = socket.recv_fds(control, REQUEST_BYTES, 2)
        if not message:
            return
        _import(json.loads(message))
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if (pid := os.fork()) == 0:
            try:
                control.close()
                os.setsid()
                worker.serve(pipes[0], pipes[1])
            finally:
                os._exit(0)
        for pipe in pipes:
            os.close(pipe)
        control.send(str(pid).encode())


def main(mode: str, assignment: str, *course_modules: str) -> None:
    """In mode "fork" it serves requests from standard input. In "spawn" it is itself a worker."""
    results = os.dup(1)
    os.dup2(2, 1)  # A library that prints must not garble the results.
    if mode == "spawn":
        worker.serve(os.dup(0), results, lambda: _warm_up(assignment, course_modules))
    else:
        _warm_up(assignment, course_modules)
        with contextlib.suppress(ConnectionError):
            _fork_on_request(socket.socket(fileno=os.dup(0)))
        # The grader is gone, perhaps killed, and the workers die with this process.
        shutil.rmtree(os.environ["HOME"], ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
