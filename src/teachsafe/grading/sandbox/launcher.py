"""Starts the students' processes, and makes sure that they are confined."""

import contextlib
import json
import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import IO, Any

import psutil

from teachsafe.core.errors import InputError
from teachsafe.core.package import PACKAGE
from teachsafe.grading.sandbox import gpu, isolation, server
from teachsafe.grading.sandbox.process import Process, Stopped
from teachsafe.grading.sandbox.scratch import NoRoom, make_folder, remove_folder, require_room
from teachsafe.grading.sandbox.worker import Job

CAN_FORK = sys.platform == "linux"
START_SECONDS = 600
EXIT_SECONDS = 0.5  # For the server to clean up, before it is killed.
INHERITED_VARIABLES = ["LD_LIBRARY_PATH", "SYSTEMROOT"]
FIXED_VARIABLES = {
    "NBGRADER_EXECUTION": "autograde",  # As nbgrader sets it, so that a cell can skip slow work.
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")},
    **dict.fromkeys(["USER", "USERNAME"], "student"),
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "MPLBACKEND": "agg",
    "JOBLIB_MULTIPROCESSING": "0",
    "TORCH_COMPILE_DISABLE": "1",  # It would start a compiler. The code runs uncompiled.
}


class NoIsolation(InputError):
    """This machine cannot confine students' code."""

    def __init__(self, causes: Sequence[str]) -> None:
        self.causes = "; ".join(causes)
        super().__init__(
            f"students' code cannot be isolated here ({self.causes}); grade on a recent Linux, "
            "or pass --no-isolation to run it with your own rights."
        )


class NoStart(InputError):
    """A process failed before any student's code ran, so this must not become anybody's score."""

    def __init__(self, cause: object) -> None:
        super().__init__(
            f"the process for students' code did not start ({cause});"
            " run the command again, and it goes on from here."
        )


class GpuUnusable(InputError):
    """A confined process cannot use the GPU, though no student's code has run in it."""

    def __init__(self, cause: object) -> None:
        super().__init__(
            f"students' code cannot use the GPU ({cause}); end other programs that use it, set "
            "CUDA_VISIBLE_DEVICES to nothing to grade on the CPU, or pass --no-isolation."
        )


class Sandbox:
    """Runs jobs in confined processes. Create it early: its server imports torch meanwhile."""

    def __init__(self, assignment: str, course_modules: Sequence[str], isolated: bool) -> None:
        if isolated and (missing := isolation.missing_protections()):
            raise NoIsolation(missing)
        self.assignment, self.course_modules = assignment, course_modules
        self.landlock = isolation.landlock_version() if isolated else 0
        self.gpus: tuple[str, ...] = ()  # Without any, its processes see no GPU at all.
        self.home = make_folder()
        try:
            require_room(self.home)
        except InputError:
            remove_folder(self.home)
            raise
        self.closing = threading.Event()  # Set it to interrupt every running job.
        self._lock = threading.Lock()
        self._server: subprocess.Popen | None = None
        if CAN_FORK:
            self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self._server = self._start("fork", stdin=theirs, stdout=subprocess.DEVNULL)

    def close(self) -> None:
        """Ends the server, and removes every scratch folder."""
        if self._server:
            self._control.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._server.wait(EXIT_SECONDS)
            self._server.kill()
            self._server.wait()
        remove_folder(self.home)

    def probe(self) -> None:
        """Tries each forbidden thing on a file and a process of our own, and then each GPU."""
        require_room(self.home)
        canary = self.home / "canary"
        canary.write_text("canary", encoding="utf-8")
        attempts = {
            "files can be read": f"open({str(canary)!r}).read()",
            "files can be written": f"open({str(canary)!r}, 'a').close()",
            "the network is open": "__import__('socket').socket().close()",
            "processes can be started": "__import__('os').fork() or __import__('os')._exit(0)",
            "processes can be signalled": f"__import__('os').kill({os.getpid()}, 0)",
        }
        if not self.landlock:
            attempts = {}
        known_answer = f"__import__('importlib').import_module({gpu.__name__!r}).run_known_answer"
        cells = [*attempts.values(), *(f"{known_answer}({device!r})" for device in self.gpus)]
        with self.run(Job(self.assignment, [(code, [0]) for code in cells])) as process:
            process.start_clock(START_SECONDS)
            if gaps := [gap for gap in attempts if process.receive() is None]:
                raise NoIsolation(gaps)
            for _ in self.gpus:
                try:
                    problem = process.receive()
                except Stopped as stop:
                    problem = f"a right answer {stop}"
                if problem:
                    raise GpuUnusable(problem)

    @contextlib.contextmanager
    def run(self, job: Job) -> Iterator[Process]:
        """Yields a process that is confined and has begun the job, and kills it afterwards."""
        require_room(self.home)
        scratch = make_folder(self.home)
        job = replace(job, scratch=str(scratch), landlock=self.landlock, gpus=self.gpus)
        modules = server.likely_imports("\n".join(source for source, _ in job.cells))
        with contextlib.ExitStack() as stack:
            stack.callback(remove_folder, scratch)
            try:
                if self._server and not self.gpus:
                    pid, jobs, results = self._fork(modules)
                else:
                    job = replace(job, libraries=self._libraries)
                    pipe = subprocess.PIPE
                    child: Any = self._start("spawn", *modules, stdin=pipe, stdout=pipe)
                    stack.callback(child.wait)
                    pid, jobs, results = child.pid, child.stdin, child.stdout
                process = Process(pid, results, scratch, self.closing)
                stack.callback(process.kill)
                with jobs:
                    pickle.dump(job, jobs)
                process.start_clock(START_SECONDS)
                problem = process.receive()
            except NoRoom:
                raise
            except (OSError, ValueError, Stopped, psutil.Error) as error:
                require_room(self.home)
                raise NoStart(self._last_log_line() or error) from None
            if problem:
                require_room(self.home)
                if self.gpus:
                    raise GpuUnusable(problem)
                raise NoIsolation([problem]) if self.landlock else NoStart(problem)
            yield process
            # Before its files are removed, and before anything that it reported is believed.
            require_room(self.home)

    @cached_property
    def _libraries(self) -> list[str]:
        return isolation.shared_libraries() if self.landlock else []

    def _fork(self, modules: list[str]) -> tuple[int, IO[bytes], IO[bytes]]:
        (their_jobs, jobs), (results, their_results) = os.pipe(), os.pipe()
        try:
            with self._lock:
                request = [json.dumps(modules).encode()]
                socket.send_fds(self._control, request, [their_jobs, their_results])
                pid = int(self._control.recv(32))
        finally:
            os.close(their_jobs)
            os.close(their_results)
        return pid, open(jobs, "wb"), open(results, "rb")

    def _start(self, mode: str, *modules: str, **streams: Any) -> subprocess.Popen:
        environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        environment |= FIXED_VARIABLES | gpu.variables(use_gpu=bool(self.gpus))
        environment |= dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP"], str(self.home))
        # Not the current folder, where a student's torch.py might lie.
        paths = [os.path.abspath(path) for path in sys.path if os.path.abspath(path) != os.getcwd()]
        environment["PYTHONPATH"] = os.pathsep.join([*paths, str(PACKAGE.parent)])
        command = [sys.executable, "-P", "-m", server.__name__, mode, self.assignment]
        with open(self.home / "log", "ab") as log:
            return subprocess.Popen(
                [*command, *self.course_modules, *modules],
                env=environment,
                cwd=self.home,
                stderr=log,
                start_new_session=True,
                **streams,
            )

    def _last_log_line(self) -> str:
        with contextlib.suppress(OSError, IndexError):
            return (self.home / "log").read_text("utf-8", "replace").strip().splitlines()[-1]
        return ""
