"""When a session was at work."""

from collections.abc import Iterator

from provevi import clock
from provevi.database import Connection
from provevi.index import claims
from provevi.index.selection import FOREVER_MS, SessionRow, to_time
from provevi.model.team import Stretch


def turns(
    db: Connection, row: SessionRow, since_ms: int, until_ms: int, is_busy: bool
) -> Iterator[Stretch]:
    """Yield the turns that meet a period. One whose end no record tells ends with its last work."""
    own = "FROM activities WHERE session = :session AND kind IS NOT NULL"
    values = {"session": row.id, "since": max(since_ms, 1), "until": until_ms}
    rows = db.execute(
        f"""
        SELECT id, at_ms, claims, (SELECT min(at_ms) {own} AND kind = 'turn' AND at_ms > turn.at_ms)
        FROM activities AS turn
        WHERE session = :session AND kind = 'turn' AND at_ms < :until AND at_ms >= coalesce(
            (SELECT max(at_ms) {own} AND kind = 'turn' AND at_ms BETWEEN 1 AND :since), :since
        ) ORDER BY at_ms, id
        """,
        values,
    )
    found = list(rows)
    extent = f"SELECT min(at_ms), max(at_ms) {own} AND at_ms >= :since AND at_ms < :until"
    if not found and (start := to_time((whole := db.execute(extent, values).get)[0])):
        yield Stretch(None, None, start, None if is_busy else to_time(whole[1]))
    for turn, at_ms, saved, next_ms in found:
        fact = claims.derive(claims.decode(saved), row.name)
        is_running = is_busy and not (next_ms or fact.ended_ms)
        period = {"since": at_ms, "until": next_ms or FOREVER_MS}
        end_ms = max(at_ms, fact.ended_ms or db.execute(extent, values | period).get[1])
        if (clock.now_ms() if is_running else end_ms) >= since_ms and (start := to_time(at_ms)):
            end = None if is_running else to_time(end_ms)
            yield Stretch(f"{turn:016x}", fact.summary, start, end)
