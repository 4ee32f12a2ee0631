"""Find an activity by its id, or the start of that."""

import re
from typing import NamedTuple

from provevi.database import Connection
from provevi.errors import NotFound, WrongCall
from provevi.index.selection import SessionRow, rows_where
from provevi.model.facts import Kind
from provevi.model.wording import short_id

ID_DIGITS = 16
CANDIDATES = 8

_HEX = re.compile(f"[0-7][0-9a-f]{{0,{ID_DIGITS - 1}}}")  # An id has 63 bits.
# An id that was shown may have become an alias since, once another route told more.
_IN_RANGE = """
    WITH RECURSIVE named (id) AS (
        SELECT id FROM activities WHERE id BETWEEN ?1 AND ?2
        UNION SELECT activity FROM aliases WHERE id = ?1 AND ?1 = ?2
        UNION SELECT activity FROM aliases JOIN named ON aliases.id = named.id WHERE ?1 = ?2
    )
    SELECT a.id, a.kind, a.at_ms, a.session
    FROM named JOIN activities a ON a.id = named.id JOIN sessions s ON s.id = a.session
    WHERE a.kind IS NOT NULL AND s.visible ORDER BY a.id LIMIT ?3
"""


class Found(NamedTuple):
    id: int
    kind: Kind
    at_ms: int
    session: SessionRow  # Its owner.

    @property
    def name(self) -> str:
        return f"{self.id:016x}"

    def __str__(self) -> str:
        return f"{self.name} ({self.kind.replace('_', ' ')} in {short_id(self.session.name)})"


def activity(db: Connection, prefix: str) -> Found:
    """Raise `NotFound`, or `WrongCall` with the candidates."""
    found = activities(db, prefix)
    if not found:
        raise NotFound(f"No activity starts with {prefix!r}. `provevi show --json` gives ids.")
    if len(found) > 1:
        raise WrongCall(f"Several activities start with {prefix!r}: {listed(found)}")
    return found[0]


def activities(db: Connection, prefix: str) -> list[Found]:
    """Return those that fit: at most one more than `listed` names."""
    if not _HEX.fullmatch(prefix := prefix.lower()):
        return []
    low, high = (int(prefix.ljust(ID_DIGITS, digit), 16) for digit in "0f")
    rows = list(db.execute(_IN_RANGE, (low, high, CANDIDATES + 1)))
    return [
        Found(found, kind, at_ms, rows_where(db, "id = ?", owner)[0])
        for found, kind, at_ms, owner in rows
    ]


def listed(candidates: list[Found] | list[str]) -> str:
    return ", ".join(map(str, candidates[:CANDIDATES])) + ", …" * (len(candidates) > CANDIDATES)
