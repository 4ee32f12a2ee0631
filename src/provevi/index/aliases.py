"""Follow an id that a route uses to the activity that it stands for."""

from collections.abc import Iterable

from provevi.database import AMONG, Connection, among


def load_aliases(db: Connection, ids: Iterable[int]) -> dict[int, int]:
    """Return every alias on the way from these ids to their activities."""
    aliases: dict[int, int] = {}
    query = f"SELECT id, activity FROM aliases WHERE id {AMONG}"
    while found := dict(db.execute(query, among(ids))):
        aliases |= found
        ids = set(found.values()) - aliases.keys()
    return aliases


def resolve(aliases: dict[int, int], activity: int) -> int:
    while activity in aliases:
        activity = aliases[activity]
    return activity
