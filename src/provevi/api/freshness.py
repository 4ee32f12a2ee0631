"""Tell which sessions have changed."""

from provevi.api.store import Store, query
from provevi.index.index import Position
from provevi.model.roster import Changes

MOST_NAMED = 200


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
    changed = """
        SELECT name FROM sessions
        WHERE id IN (SELECT session FROM changes WHERE entry >= ?) ORDER BY name LIMIT ?
    """
    names = [name for (name,) in store.index.db.execute(changed, (int(seen), MOST_NAMED + 1))]
    return Changes(now, names if len(names) <= MOST_NAMED else None)
