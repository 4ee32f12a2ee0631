"""Find the live sessions that a heartbeat may name."""

from provevi import clock
from provevi.api.store import Store
from provevi.database import AMONG, among
from provevi.index import live, selection
from provevi.index.sessions import Sessions
from provevi.model.presence import Heartbeat
from provevi.model.views import LiveSession
from provevi.sync.sender import machine_name
from provevi.sync.sharing import Sharing

OVERLAP_MS = 2 * live.SILENCE_MS


class Pulse:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._since_ms = 0  # A session that wasn't live then can only be so by later activity.
        self._live: list[int] = []

    def take(self, sharing: Sharing | None) -> Heartbeat:
        store, now_ms = self._store, clock.now_ms()
        db, named = store.index.db, []
        with store.index.snapshot():
            recent = f"visible AND (last_ms >= ? OR id {AMONG})"
            rows = selection.rows_where(db, recent, self._since_ms, *among(self._live))
            found, states = list(live.live_sessions(db, rows)), Sessions(db)
            for row, now in found:
                if sharing and sharing.of_session(db, states, row.agent, row.name):
                    at = selection.to_time(row.last_ms)  # The hub has the rest from the bodies.
                    named.append(LiveSession(row.name, row.agent, now.state, None, None, at))
        self._since_ms, self._live = now_ms - OVERLAP_MS, [row.id for row, _ in found]
        return Heartbeat(machine_name(store.ledger), named)
