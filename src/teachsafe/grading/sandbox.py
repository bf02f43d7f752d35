"""The grader's side of the students' processes: starts, hears, watches and ends them."""

import contextlib
import json
import os
import pickle
import queue
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import psutil

from teachsafe.core.errors import InputError
from teachsafe.grading import isolation, limits
from teachsafe.grading.server import slow_imports
from teachsafe.grading.worker import Job

CAN_FORK = sys.platform == "linux"
START_SECONDS = 600
WATCH_SECONDS = 0.1
PASSED_ON = ["LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "SYSTEMROOT"]
FIXED = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")},
    **dict.fromkeys(["USER", "USERNAME"], "student"),
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "MPLBACKEND": "agg",
    "JOBLIB_MULTIPROCESSING": "0",
    "TORCH_COMPILE_DISABLE": "1",  # It would start a compiler. The code runs uncompiled.
}


class NoIsolation(InputError):
    def __init__(self, causes: Sequence[str]) -> None:
        self.causes = "; ".join(causes)
        super().__init__(
            f"students' code cannot be isolated here ({self.causes}); grade on a recent Linux, "
            "or pass --no-isolation to run it with your own rights."
        )


class Stopped(Exception):
    """The student's process hung, died or passed a limit. The message completes "It ..."."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Sandbox:
    """Create it early: its server imports torch while the grader does."""

    def __init__(self, assignment: str, course_modules: Sequence[str], isolated: bool) -> None:
        if isolated and (missing := isolation.missing_protections()):
            raise NoIsolation(missing)
        self.assignment, self.course_modules = assignment, course_modules
        self.landlock = isolation.landlock_version() if isolated else 0
        self.gpus: tuple[str, ...] = ()
        self.home = Path(tempfile.mkdtemp(prefix="teachsafe-")).resolve()
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._server: subprocess.Popen | None = None
        if CAN_FORK:
            self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self._server = self._start("fork", stdin=theirs, stdout=subprocess.DEVNULL)

    def close(self) -> None:
        if self._server:
            self._control.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._server.wait(0.5)
            self._server.kill()
            self._server.wait()
        _remove(self.home)

    def probe(self) -> None:
        """Tries each forbidden thing, on a file and a process of our own."""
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
        with self.run(Job(self.assignment, [(code, [0]) for code in attempts.values()])) as process:
            process.start_clock(START_SECONDS)
            if gaps := [gap for gap in attempts if process.receive() is None]:
                raise NoIsolation(gaps)

    @contextlib.contextmanager
    def run(self, job: Job) -> Iterator["Process"]:
        scratch = Path(tempfile.mkdtemp(dir=self.home))
        job = replace(job, scratch=str(scratch), landlock=self.landlock, gpus=self.gpus)
        modules = slow_imports("\n".join(source for source, _ in job.cells))
        with contextlib.ExitStack() as stack:
            stack.callback(_remove, scratch)
            try:
                if self._server and not self.gpus:
                    pid, jobs, results = self._fork(modules)
                else:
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
            except (OSError, ValueError, Stopped, psutil.Error) as error:
                # No student's code has run yet, so this must not become anybody's score.
                raise InputError(
                    f"the process for students' code did not start ({self._last_words() or error});"
                    " run the command again, and it goes on from here."
                ) from None
            if problem and self.gpus:
                raise InputError(
                    f"students' code cannot use the GPU ({problem}); set CUDA_VISIBLE_DEVICES to "
                    "nothing to grade on the CPU, or pass --no-isolation."
                )
            if problem:
                raise NoIsolation([problem])
            yield process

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
        environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        environment |= FIXED
        environment |= dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP"], str(self.home))
        # Not the current folder, where a student's torch.py might lie.
        paths = [os.path.abspath(path) for path in sys.path if os.path.abspath(path) != os.getcwd()]
        environment["PYTHONPATH"] = os.pathsep.join([*paths, str(Path(__file__).parents[2])])
        command = [sys.executable, "-P", "-m", "teachsafe.grading.server", mode, self.assignment]
        with open(self.home / "log", "ab") as log:
            return subprocess.Popen(
                [*command, *self.course_modules, *modules],
                env=environment,
                cwd=self.home,
                stderr=log,
                start_new_session=True,
                **streams,
            )

    def _last_words(self) -> str:
        with contextlib.suppress(OSError, IndexError):
            return (self.home / "log").read_text("utf-8", "replace").strip().splitlines()[-1]
        return ""


class Process:
    def __init__(self, pid: int, results: IO[bytes], scratch: Path, closing: threading.Event):
        self._process = psutil.Process(pid)
        self._scratch, self._closing = scratch, closing
        self._lines: queue.SimpleQueue[bytes | Stopped] = queue.SimpleQueue()
        self._watched = time.monotonic()
        threading.Thread(target=self._listen, args=[results], daemon=True).start()

    def start_clock(self, seconds: float) -> None:
        self._seconds, self._started, self._queued = seconds, time.monotonic(), self._time_queued()

    def receive(self) -> Any:
        while True:
            try:
                line = self._lines.get(timeout=WATCH_SECONDS)
            except queue.Empty:
                line = b""
            if isinstance(line, Stopped):
                raise line
            if time.monotonic() - self._watched >= WATCH_SECONDS:
                self._watch()
                self._watched = time.monotonic()
            if line:
                try:
                    return json.loads(line)
                except (ValueError, RecursionError):
                    raise Stopped("crash", "garbled its own results") from None

    def kill(self) -> None:
        with contextlib.suppress(psutil.Error, OSError):
            if self._process.is_running():  # It is still the same process.
                self._process.kill()
                if sys.platform != "win32":  # Without isolation it may have children.
                    os.killpg(self._process.pid, signal.SIGKILL)

    def _listen(self, results: IO[bytes]) -> None:
        left = limits.RESULT_BYTES
        with results:
            while (line := results.readline(left)).endswith(b"\n"):
                self._lines.put(line)
                left -= len(line)
        if len(line) == left:
            self._lines.put(Stopped("limit", "returned far more data than was asked for"))
        self._lines.put(Stopped("crash", "ended or crashed Python"))

    def _watch(self) -> None:
        if self._closing.is_set():
            raise InterruptedError
        # Waiting for a free core is not charged, so a busy machine changes no score.
        passed = time.monotonic() - self._started
        if max(passed - (self._time_queued() - self._queued), passed / 20) > self._seconds:
            raise Stopped("timeout", f"did not finish within {self._seconds:g} s")
        with contextlib.suppress(psutil.Error):
            if self._process.memory_info().rss > 2 * limits.MEMORY_BYTES:
                raise Stopped("limit", "used too much memory")
            if self._process.num_threads() > limits.THREADS:
                raise Stopped("limit", "started too many threads")
        if _too_full(self._scratch):
            raise Stopped("limit", "wrote too much to disk")

    def _time_queued(self) -> float:
        try:
            with open(f"/proc/{self._process.pid}/schedstat", "rb") as statistics:
                self._last_queued = int(statistics.read().split()[1]) / 1e9
        except (OSError, IndexError):
            pass
        return getattr(self, "_last_queued", 0.0)


def _too_full(scratch: Path) -> bool:
    folders, count, size = [str(scratch)], 0, 0
    while folders:
        if len(folder := folders.pop()) > 2000:  # Any deeper, and it could not be listed.
            return True
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
                if count > limits.SCRATCH_FILES or size > limits.SCRATCH_BYTES:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return False


def _remove(folder: Path) -> None:
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
