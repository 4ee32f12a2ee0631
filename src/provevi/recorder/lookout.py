"""Note for the audit what may be gone by then: a project's settings, and notes of losses."""

import time

from provevi import clock
from provevi.api import coverage
from provevi.api.store import Store
from provevi.capture import markers
from provevi.index import selection

AGAIN_SECONDS = 30  # Between looks at one session's settings.
ROUND_SECONDS = 300
FIRST_ROUND_SECONDS = 10  # Not while the hook that started the recorder has others behind it.


class Lookout:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._looked: dict[tuple[int, str | None], float] = {}
        self._next_round = time.monotonic() + FIRST_ROUND_SECONDS

    def look(self) -> None:
        store, now = self._store, time.monotonic()
        if store.index.watermark < 0:
            return
        self._looked = {key: at for key, at in self._looked.items() if now - at < AGAIN_SECONDS}
        active = selection.active_since(store.index.db, clock.now_ms() - AGAIN_SECONDS * 1000)
        new = {(row.id, row.project): row for row in active}
        new = {key: row for key, row in new.items() if key not in self._looked}
        self._looked |= dict.fromkeys(new, now)
        coverage.note_obstacles(store, new.values())
        if now > self._next_round and store.index.is_level():
            from provevi.api import setup

            self._next_round = now + ROUND_SECONDS
            coverage.note_unannounced(store, setup.in_force(store.home))
            markers.write_losses(store.ledger)
