"""Adds an assignment to the package for the length of one test."""

import sys
from contextlib import contextmanager
from unittest import mock

from teachsafe.checks import assignments


@contextmanager
def installed(files, folder):
    """Writes {path within assignments/: text} to `folder`, and has the engine look there first."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    # An assignment of the same name may be in the package itself, and imported already.
    names = {name.split("/")[0].removesuffix(".py") for name in files}
    hidden = _forget(names)
    try:
        with mock.patch.object(assignments, "__path__", [str(folder), *assignments.__path__]):
            yield
    finally:
        _forget(names)
        sys.modules.update(hidden)


def _forget(names):
    """Takes these assignments' modules out of sys.modules, and returns them."""
    prefixes = tuple(f"{assignments.__name__}.{name}." for name in names)
    modules = [module for module in sys.modules if f"{module}.".startswith(prefixes)]
    return {module: sys.modules.pop(module) for module in modules}
