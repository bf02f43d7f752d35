"""The tensors among an operation's arguments or results."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor


def tensors_in(nested: Any) -> Iterator[Tensor]:
    """Yields each tensor in a value that may be nested in lists and tuples."""
    if isinstance(nested, Tensor):
        yield nested
    elif isinstance(nested, list | tuple):
        for each in nested:
            yield from tensors_in(each)
