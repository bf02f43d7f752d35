"""Listens to one student's process, and stops it when it hangs or passes a limit."""

import contextlib
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path
from typing import IO, Any, Literal

import psutil

from teachsafe.grading import limits
from teachsafe.grading.sandbox.scratch import is_over_its_limit, require_room

WATCH_SECONDS = 0.1
# Waiting for a core is not charged, up to this many times the timeout by the clock.
MOST_SLOWDOWN = 20
# Resident memory counts the libraries too. This is all that caps a process that has a GPU.
RESIDENT_BYTES = 2 * limits.MEMORY_BYTES


class Stopped(Exception):
    """The student's process hung, died or passed a limit. The message completes "It ..."."""

    def __init__(self, kind: Literal["timeout", "crash", "limit"], message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Process:
    """A running worker. Call `start_clock`, then `receive` for each line that it owes."""

    def __init__(self, pid: int, results: IO[bytes], scratch: Path, closing: threading.Event):
        self._process = psutil.Process(pid)
        self._scratch, self._closing = scratch, closing
        self._lines: queue.SimpleQueue[bytes | Stopped] = queue.SimpleQueue()
        self._watched = time.monotonic()
        self._last_queued = 0.0
        self._passed_limit = ""
        threading.Thread(target=self._listen, args=[results], daemon=True).start()

    def start_clock(self, seconds: float) -> None:
        """Gives the process this long from now."""
        self._seconds = seconds
        self._started, self._queued_at_start = time.monotonic(), self._time_queued()

    def receive(self) -> Any:
        """Waits for the next message, or raises Stopped."""
        while True:
            try:
                line = self._lines.get(timeout=WATCH_SECONDS)
            except queue.Empty:
                line = b""
            if isinstance(line, Stopped):
                raise Stopped("limit", self._passed_limit) if self._passed_limit else line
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
        require_room(self._scratch.parent)  # It may be full only until another notebook ends.
        # Waiting for a free core is not charged, so a busy machine changes no score.
        passed = time.monotonic() - self._started
        queued = self._time_queued() - self._queued_at_start
        if max(passed - queued, passed / MOST_SLOWDOWN) > self._seconds:
            raise Stopped("timeout", f"did not finish within {self._seconds:g} s")
        # The lines that it sent before are still received, so the blame falls on what was running.
        if not self._passed_limit and (limit := self._limit_passed()):
            self._passed_limit = limit
            self.kill()

    def _limit_passed(self) -> str:
        with contextlib.suppress(psutil.Error):
            if self._process.memory_info().rss > RESIDENT_BYTES:
                return "used too much memory"
            if self._process.num_threads() > limits.THREADS:
                return "started too many threads"
        return "wrote too much to disk" if is_over_its_limit(self._scratch) else ""

    def _time_queued(self) -> float:
        """The seconds that it has waited for a core, which only Linux tells."""
        with contextlib.suppress(OSError, IndexError):
            nanoseconds = Path(f"/proc/{self._process.pid}/schedstat").read_bytes().split()[1]
            self._last_queued = int(nanoseconds) / 1e9
        return self._last_queued
