"""Which sources hold which sessions, for those who destroy or disclose them."""

from collections.abc import Iterable
from typing import NamedTuple

from provevi.database import AMONG, Connection, among
from provevi.index import claims, health, sessions
from provevi.index.selection import SessionRow, rows_where
from provevi.model.records import UNATTRIBUTED


class Share(NamedTuple):
    """A source of a session, and the names that it speaks of."""

    source: int
    own: set[str]  # The session's, and its threads'.
    others: dict[str, bool]  # Each with whether it is a session in its own right.


def shares(db: Connection, row: SessionRow) -> list[Share]:
    found, states = [], sessions.Sessions(db)
    for source in health.sources_of(db, [row.id]):
        others = sessions_of(db, source)
        own = {name for name in others if states.whole(row.agent, name)[0] == row.id}
        found.append(Share(source, own, {name: others[name] for name in others.keys() - own}))
    return found


def sessions_of(db: Connection, source: int) -> dict[str, bool]:
    """Return each name that a source speaks of, and whether that is a session in its own right."""
    query = (
        "SELECT name, visible FROM session_sources JOIN sessions ON id = session WHERE source = ?"
    )
    return dict(db.execute(query, (source,)))


def unattributed_sources(db: Connection, names: Iterable[str]) -> list[int]:
    """Those of no agent that name one of these sessions."""
    query = f"SELECT DISTINCT source FROM session_sources WHERE session {AMONG}"
    ids = (claims.identify(UNATTRIBUTED, name) for name in names)
    return [source for (source,) in db.execute(query, among(ids))]


def sessions_in(db: Connection, sources: Iterable[int]) -> list[SessionRow]:
    held = f"SELECT session FROM session_sources WHERE source {AMONG}"
    return rows_where(db, f"visible AND id IN ({held})", *among(sources))


def sharing(db: Connection, session: int) -> list[SessionRow]:
    """Return its forks, and what it is a fork of."""
    others = """
        SELECT session FROM holders WHERE session != ?1
            AND activity IN (SELECT activity FROM holders WHERE session = ?1)
    """
    return rows_where(db, f"visible AND id IN ({others})", session)


def sessions_before(db: Connection, before_ms: int) -> list[SessionRow]:
    """Also those that aren't shown. One without times goes by when it was recorded."""
    recorded = """
        SELECT max(recorded_ms) FROM session_sources JOIN sources ON sources.id = source
        WHERE session = sessions.id
    """
    old = f"(visible OR NOT erased) AND coalesce(nullif(last_ms, 0), ({recorded})) < ?"
    rows = rows_where(db, old, before_ms)
    return [row for row in rows if not sessions.state_of(db, row.id).part_of]


def sessionless_sources(db: Connection) -> list[int]:
    """Leave out provevi's own markers, which hold no content."""
    query = """
        SELECT id FROM sources WHERE route != 'marker' AND id NOT IN (
            SELECT source FROM session_sources WHERE session IN (SELECT id FROM sessions)
        )
    """
    return [source for (source,) in db.execute(query)]


def spoken_of(db: Connection, source: int) -> list[tuple[str, str] | None]:
    """Return the agent and name of each session of a source, or None for one that isn't known."""
    rows = db.execute(
        "SELECT agent, name FROM session_sources LEFT JOIN sessions ON id = session "
        "WHERE source = ?",
        (source,),
    )
    return [None if agent is None else (agent, name) for agent, name in rows]


def named_in(db: Connection, sources: Iterable[int]) -> set[int]:
    """Return the sessions that these speak of, also those of which nothing else is known."""
    query = f"SELECT session FROM session_sources WHERE source {AMONG}"
    return {session for (session,) in db.execute(query, among(sources))}


def is_only_markers(db: Connection, source: int) -> bool:
    """Whether provevi writes it, about no session."""
    route = db.execute("SELECT route FROM sources WHERE id = ?", (source,)).get
    return route == "marker" and not spoken_of(db, source)
