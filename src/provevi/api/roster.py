"""List sessions by their latest activity, and tell which have changed."""

from provevi.api.store import EVERYTHING, Store, query
from provevi.index import live, roster, selection, totals
from provevi.index.index import Position
from provevi.index.selection import Selection
from provevi.model.roster import Changes, Choices, Roster
from provevi.model.views import Filters, UsageReport

MOST_NAMED = 200
FURTHEST_REACH = 300


@query
def recent(
    store: Store,
    filters: Filters = EVERYTHING,
    start: int = 0,
    limit: int = 50,
    reach: str | None = None,
) -> Roster:
    """The list goes on past `limit` to the session `reach`, unless that is far down."""
    db = store.index.db
    rows = totals.matching(db, store.select(filters))
    states = {row.name: now.state for row, now in live.live_sessions(db, rows)}
    rows.sort(key=lambda row: (row.name not in states, -row.last_ms))
    names = [row.name for row in rows[start : start + FURTHEST_REACH]]
    if reach in names:
        limit = max(limit, names.index(reach) + 1)
    shown = Selection({row.id: row for row in rows[start : start + limit]})
    return Roster(totals.list_sessions(db, shown, store.prices()).sessions, len(rows), states)


@query
def erased(store: Store, filters: Filters = EVERYTHING) -> UsageReport:
    """Return, by session, the part of the usage whose sessions are in no list."""
    from provevi.index import usage

    db = store.index.db
    gone = selection.rows_where(db, "erased AND NOT visible")
    chosen = store.select(filters, erased_too=True) if gone else Selection({}, zone=store.zone())
    rows = {row.id: row for row in gone if row.id in chosen.sessions}
    return usage.report(db, chosen._replace(sessions=rows), store.prices(), "session", None)


@query
def choices(store: Store) -> Choices:
    pairs = roster.agents_and_projects(store.index.db)
    return Choices(
        sorted({agent for agent, _ in pairs}),
        sorted({project for _, project in pairs if project}),
        roster.models(store.index.db),
    )


def cursor(store: Store, known: Position | None = None) -> str:
    """Mark how far the index is, without bringing it up to date."""
    if position := known or store.index.position():
        return f"{position.watermark}.{position.last_erasure or 0}"
    return f"-1.{store.ledger.last_erasure() or 0}"


@query
def changes(store: Store, since: str) -> Changes:
    """Return the sessions whose activities have changed since a cursor. An empty one means now."""
    now = cursor(store)
    since = since or now
    (end, _, erasure), (seen, _, seen_erasure) = now.partition("."), since.partition(".")
    is_past = seen.isdecimal() and len(seen) <= len(end) and int(seen) <= int(end)
    if not is_past or seen_erasure != erasure:
        return Changes(now, None)
    names = roster.changed_since(store.index.db, int(seen), MOST_NAMED + 1)
    return Changes(now, names if len(names) <= MOST_NAMED else None)
