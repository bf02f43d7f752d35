"""Takes turns on the GPU: notebooks share it, but one that met a fault gets it alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Card:
    """A lock that many threads can share, or one can hold alone."""

    def __init__(self) -> None:
        self._door = threading.Lock()  # Held by whoever has the card alone, or waits to.
        self._changed = threading.Condition()
        self._sharing = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Waits until nobody has the card alone, or waits for that."""
        with self._door, self._changed:
            self._sharing += 1
        try:
            yield
        finally:
            with self._changed:
                self._sharing -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Lets nobody else in, and waits until those who are in have left."""
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._sharing)
            yield
