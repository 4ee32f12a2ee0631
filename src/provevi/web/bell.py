"""How the recorder tells open pages that the index has moved on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

CURSOR = "provevi.cursor"  # In a request's scope: the bell's cursor when it came.


class Bell:
    def __init__(self) -> None:
        self.cursor = ""  # As of the last ring.
        self.backlog: tuple[int, int] | None = None  # If it is long: entries indexed, and all.
        self._listeners: set[Callable[[], object]] = set()

    def ring(self, cursor: str) -> None:
        """Listeners run on the caller's thread, and must not wait."""
        if cursor != self.cursor:
            self.cursor = cursor
            for listener in self._listeners.copy():
                listener()

    def has_listeners(self) -> bool:
        return bool(self._listeners)

    @contextmanager
    def listening(self, listener: Callable[[], object]) -> Iterator[None]:
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.discard(listener)
