"""Tell the other replicas how far members' indexes are, a few times a second at most."""

import threading
from collections.abc import Callable
from contextlib import suppress

from provevi.errors import Unavailable

GATHER_SECONDS = 0.1
MOST_LINES = 100  # A notification holds 8 KB.


class Teller:
    """Each notification wakes every replica. So it has a line for each member who has news."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify, self._lock = notify, threading.Lock()
        self._told: dict[int, str] = {}
        self._news: dict[int, str] = {}
        self._timer: threading.Timer | None = None

    def tell(self, member: int, cursor: str) -> None:
        """It never waits."""
        with self._lock:
            if self._told.get(member) != cursor:
                self._news[member] = self._told[member] = cursor
                self._timer = self._timer or self._started()

    def close(self) -> None:
        while timer := self._timer:
            timer.join()

    def _started(self) -> threading.Timer:
        (timer := threading.Timer(GATHER_SECONDS, self._send)).daemon = True
        timer.start()
        return timer

    def _send(self) -> None:
        with self._lock:
            lines, self._news = [f"{member} {cursor}" for member, cursor in self._news.items()], {}
        try:
            with suppress(Unavailable):  # Those who listen have noticed the outage too.
                for at in range(0, len(lines), MOST_LINES):
                    self._notify("\n".join(lines[at : at + MOST_LINES]))
        finally:
            with self._lock:
                self._timer = self._started() if self._news else None
