"""Importing torch or nbgrader makes many objects and no garbage, so collecting is wasted time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Rests the garbage collector inside the block."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # This also keeps a forked child's collector from copying every page.
        gc.enable()
