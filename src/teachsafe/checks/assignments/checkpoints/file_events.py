"""Tells a check about each rename and each new file, just before it happens.

What a folder holds afterwards cannot tell a rename from a copy. Python's audit events can, in
whichever way an answer imports `os`, `shutil` or `pathlib`, and they change nothing that it does.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Protocol


class Listener(Protocol):
    def before_rename(self, source: Path, target: Path) -> None: ...

    def before_create(self, path: Path) -> None: ...


_listeners: list[Listener] = []


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Reports the renames and the files that Python code creates within the block."""
    _install_hook()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@cache  # An audit hook cannot be removed, so there is one, which is idle without a listener.
def _install_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners:
        return
    if event == "os.rename":  # Raised by `os.replace` too.
        _listeners[-1].before_rename(_absolute(arguments[0]), _absolute(arguments[1]))
    elif event == "open":
        name, _, flags = arguments
        if flags & os.O_CREAT and not isinstance(name, int) and not os.path.exists(name):
            _listeners[-1].before_create(_absolute(name))


def _absolute(name: Any) -> Path:
    return Path(os.fsdecode(name)).resolve()
