"""Look-ups that both merging and queries need."""

from collections.abc import Iterable

import apsw

AMONG = "IN (SELECT value FROM json_each(?))"


def among(ids: Iterable[int]) -> tuple[str]:
    """Return the binding for `AMONG`."""
    return (str(list(ids)),)


def load_aliases(db: apsw.Connection, ids: Iterable[int]) -> dict[int, int]:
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
