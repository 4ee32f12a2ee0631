"""What was registered, and whether the recorder was up, at any time."""

from bisect import bisect_right
from typing import NamedTuple

from provevi.database import Connection
from provevi.index import signs
from provevi.index.selection import FOREVER_MS, SessionRow
from provevi.model.signs import Registered, Registration, Started, Stopped


class Downtime(NamedTuple):
    since_ms: int
    until_ms: int
    stopped: bool  # In good order. If not, it was killed or the machine went down.
    entries: tuple[int, ...]


class Timeline:
    def __init__(self, db: Connection, dead_since_ms: int | None) -> None:
        """`dead_since_ms` is the recorder's last sign of life, if none runs now."""
        self._registered = [found.sign for found in signs.load(db, Registered)]
        self._downtimes = _downtimes(db, dead_since_ms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Timeline) and vars(self) == vars(other)

    def is_known(self, at_ms: int) -> bool:
        return bool(self._registered) and self._registered[0].at_ms <= at_ms

    def registrations(self, row: SessionRow, at_ms: int) -> list[Registration]:
        before = bisect_right(self._registered, at_ms, key=lambda sign: sign.at_ms)
        return [
            each
            for each in (self._registered[before - 1].registrations if before else ())
            if each.agent == row.agent and (not each.project or each.project == row.project)
        ]

    def covers(self, row: SessionRow) -> bool:
        """Whether a registration was in force at the start or the end of a session."""
        return any(self.registrations(row, at_ms) for at_ms in (row.started_ms, row.last_ms))

    def changes(self, since_ms: int, until_ms: int) -> bool:
        return any(since_ms < sign.at_ms <= until_ms for sign in self._registered)

    def downtimes(self, since_ms: int, until_ms: int) -> list[Downtime]:
        first = bisect_right(self._downtimes, since_ms, key=lambda down: down.until_ms)
        end = bisect_right(self._downtimes, until_ms, key=lambda down: down.since_ms)
        return self._downtimes[first:end]


def _downtimes(db: Connection, dead_since_ms: int | None) -> list[Downtime]:
    edges: list[tuple[int, Started | Stopped]] = [
        *((found.entry, found.sign) for found in signs.load(db, Started)),
        *((found.entry, found.sign) for found in signs.load(db, Stopped)),
    ]
    found: list[Downtime] = []
    last: tuple[int, Started | Stopped] | None = None
    for edge in sorted(edges, key=lambda edge: (edge[1].at_ms, edge[0])):
        entry, sign = edge
        if last and isinstance(sign, Started):
            found.append(_after(*last, sign.alive_ms, sign.at_ms, entry))
        last = edge
    if last and (isinstance(last[1], Stopped) or dead_since_ms):
        found.append(_after(*last, dead_since_ms, FOREVER_MS))
    return found


def _after(
    entry: int, sign: Started | Stopped, alive_ms: int | None, until_ms: int, *ending: int
) -> Downtime:
    if isinstance(sign, Stopped):
        return Downtime(sign.at_ms, until_ms, True, (entry, *ending))
    since_ms = min(max(sign.at_ms, alive_ms or 0), until_ms)
    return Downtime(since_ms, until_ms, False, ending or (entry,))
