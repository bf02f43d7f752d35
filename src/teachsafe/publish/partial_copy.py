"""Runs inside a notebook, whose copy of the package has only what that notebook needs.

It travels in every set-up cell, which must work with the standard library alone.
"""

import sys
from importlib.util import find_spec

import teachsafe


def explain_what_is_missing(site: str) -> None:
    """Makes an import of anything that was left out say where to get it."""
    sys.meta_path[:] = [each for each in sys.meta_path if not isinstance(each, _LastResort)]
    sys.meta_path.append(_LastResort(site))
    # Or `from teachsafe import *` would fail, and Tab would offer what is not there.
    teachsafe.__all__[:] = [name for name, home in teachsafe._HOMES.items() if _is_carried(home)]


def _is_carried(module: str) -> bool:
    try:
        return find_spec(f"teachsafe.{module}") is not None
    except ModuleNotFoundError:
        return False


class _LastResort:
    """An import hook that Python asks only after every other one has found nothing."""

    def __init__(self, site: str) -> None:
        self.site = site.strip().rstrip("/")

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if not name.startswith("teachsafe."):
            return
        address = f" ({self.site}/book/your-own-run.html)" if self.site else ""
        # Given the module's name as well, `from ... import` would put its own words in our place.
        raise ModuleNotFoundError(
            f"this notebook carries only the parts of teachsafe that it uses, and {name} is not "
            f'among them. The notebook of the page "Bring your own run"{address} has every tool. '
            "To use them here, copy its set-up cell into this notebook and run it; the same works "
            "for any chapter's or exercise's set-up cell. Or install the whole package from the "
            "course's repository with `pip install .`, and restart the kernel."
        )
