"""What a hub may lack of a ledger, found without reading a body."""

from collections.abc import Iterator
from typing import NamedTuple

from provevi.database import AMONG, among
from provevi.ledger import header
from provevi.ledger.ledger import Ledger


class Readable(NamedTuple):
    id: int
    holder: int  # The entry with its body: itself, or its replacement.
    size: int
    header: bytes


def sources(ledger: Ledger) -> Iterator[tuple[int, bytes, int, int]]:
    """Yield each one's id and key, and its first and last entry. The latest comes last."""
    return ledger.db.execute(
        """
        SELECT id, key, (SELECT min(id) FROM entries WHERE source = sources.id),
            (SELECT max(id) FROM entries WHERE source = sources.id) AS last
        FROM sources ORDER BY last
        """
    )


def sources_between(ledger: Ledger, start: int, stop: int) -> list[int]:
    """The latest comes last."""
    query = "SELECT source FROM entries WHERE id >= ? AND id < ? ORDER BY id DESC"
    return list(dict.fromkeys(row[0] for row in ledger.db.execute(query, (start, stop))))[::-1]


def readable(ledger: Ledger, source: int, start: int, stop: int) -> Iterator[Readable]:
    """Leave out what is erased for good."""
    rows = ledger.db.execute(
        """
        SELECT e.id, holder.id, coalesce(holder.size, 0), e.header
        FROM entries e JOIN entries holder ON holder.id = coalesce(e.replaced_by, e.id)
        WHERE e.source = ? AND e.id >= ? AND e.id < ? AND holder.erased_by IS NULL ORDER BY e.id
        """,
        (source, start, stop),
    )
    return (Readable(*row) for row in rows if header.kind(row[3]) in header.READABLE)


def replaced_by(ledger: Ledger, replacements: list[int]) -> list[Readable]:
    """Return the entries that these are read for, in the order of the replacements."""
    rows = ledger.db.execute(
        f"""
        SELECT e.id, holder.id, coalesce(holder.size, 0), e.header
        FROM entries e JOIN entries holder ON holder.id = e.replaced_by
        WHERE e.source IN (SELECT source FROM entries WHERE id {AMONG})
            AND +holder.id {AMONG} AND holder.erased_by IS NULL ORDER BY holder.id
        """,
        among(replacements) * 2,
    )
    return [Readable(*row) for row in rows]


def key_of(ledger: Ledger, source: int) -> bytes:
    return bytes(ledger.db.execute("SELECT key FROM sources WHERE id = ?", (source,)).get)
