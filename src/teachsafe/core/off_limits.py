"""Switches off the toolkit's own version of an exercise while a student's answer runs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_names: list[str] = []


class OffLimits(RuntimeError):
    """An answer called the function that it was meant to implement."""


@contextmanager
def off_limits(names: Iterable[str]) -> Iterator[None]:
    """Makes the toolkit functions of these names raise OffLimits inside the block."""
    before = len(_names)
    _names.extend(names)
    try:
        yield
    finally:
        del _names[before:]


def refuse_if_off_limits(name: str) -> None:
    """Raises OffLimits if `name` is switched off.

    The function itself calls this, so that it holds however that function was imported.
    """
    if name in _names:
        raise OffLimits(f"teachsafe.{name} is switched off while an answer is checked")
