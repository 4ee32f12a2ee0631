"""Whether the index has seen how a session began."""

from collections.abc import Iterable

from provevi.database import Connection
from provevi.index import claims
from provevi.index.audit.case import STARTS
from provevi.index.sessions import SessionState

CONTINUING = ("resume", "fork")
FIRST_EVENTS = 50


def has_unread_past(db: Connection, state: SessionState) -> bool:
    """Its first hook says that it goes on from earlier work, of which only its file can tell."""
    session = claims.identify(state.agent, state.name)
    files = """
        SELECT 1 FROM session_sources JOIN sources ON sources.id = source
        WHERE session = ? AND route = 'file' LIMIT 1
    """
    if db.execute(files, (session,)).get:
        return False
    rows: Iterable[tuple[bytes]] = db.execute(
        "SELECT claims FROM activities WHERE session = ? AND kind = 'event' "
        "ORDER BY at_ms, id LIMIT ?",
        (session, FIRST_EVENTS),
    )
    events = (claims.derive(claims.decode(saved), state.name) for (saved,) in list(rows))
    start = next((each for each in events if each.name == STARTS), None)
    return bool(start and (start.details or {}).get("source") in CONTINUING)
