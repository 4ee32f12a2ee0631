"""Tell whether the record is whole."""

from provevi import database
from provevi.api import coverage, setup
from provevi.api.store import EVERYTHING, Store, query
from provevi.capture import daemon, markers
from provevi.index import sessions
from provevi.index.audit import survey
from provevi.index.audit.timeline import Timeline
from provevi.index.memory.findings import Findings
from provevi.index.selection import SessionRow
from provevi.model.audit import Audit
from provevi.model.views import Filters


def audit(store: Store, filters: Filters = EVERYTHING, memory: Findings | None = None) -> Audit:
    """What only the disk knows so far goes into the ledger first, so a later audit finds it too."""
    if store.is_local and not database.is_read_only(store.home.ledger):
        store.refresh()
        coverage.note_unannounced(store, setup.in_force(store.home))
        coverage.note_obstacles(store, _hooked(store, filters))
        markers.write_losses(store.ledger)
    return _survey(store, filters, memory or Findings())


@query
def _hooked(store: Store, filters: Filters) -> list[SessionRow]:
    """Return the sessions that `setup` or `run` was to give hooks."""
    db, rows = store.index.db, store.select(filters).sessions.values()
    timeline = Timeline(db, None)
    return [row for row in rows if timeline.covers(row) or sessions.state_of(db, row.id).runs]


@query
def _survey(store: Store, filters: Filters, memory: Findings) -> Audit:
    down_since_ms = None if daemon.find(store.home) else daemon.last_alive_ms(store.home)
    timeline = Timeline(store.index.db, down_since_ms)
    return survey.survey(store.index, store.select(filters), timeline, filters, memory)
