"""What the index has noticed about the record: unreadable entries, and when routes delivered."""

from provevi.database import AMONG, Connection, among
from provevi.model.evidence import Notice
from provevi.model.records import Route


def problems(
    db: Connection, first: int = 0, route: Route | None = None
) -> tuple[int, int, list[Notice]]:
    """From entry `first` on: how many are unreadable, how many unknown, and the first of each."""
    chosen = "FROM problems WHERE entry >= ?1 AND (route = ?2 OR ?2 IS NULL)"
    counts = dict(db.execute(f"SELECT unknown, count(*) {chosen} GROUP BY unknown", (first, route)))
    rows = db.execute(
        f"""
        SELECT what, name, line, entry FROM problems WHERE entry IN (
            SELECT min(entry) {chosen}  -- One example of each unknown type.
            GROUP BY CASE WHEN unknown THEN what ELSE CAST(entry AS TEXT) END
        ) ORDER BY unknown, entry LIMIT 100
        """,
        (first, route),
    )
    return counts.get(0, 0), counts.get(1, 0), [Notice(*row) for row in rows]


def last_recorded_ms(db: Connection) -> dict[tuple[str, Route], int]:
    rows = db.execute("SELECT agent, route, max(recorded_ms) FROM sources GROUP BY agent, route")
    return {(agent, route): at_ms for agent, route, at_ms in rows}


def sources_of(db: Connection, sessions: list[int]) -> list[int]:
    query = f"SELECT DISTINCT source FROM session_sources WHERE session {AMONG}"
    return [source for (source,) in db.execute(query, among(sessions))]


def sources_active(db: Connection, since_ms: int) -> set[int]:
    return {
        row[0] for row in db.execute("SELECT id FROM sources WHERE recorded_ms > ?", (since_ms,))
    }
