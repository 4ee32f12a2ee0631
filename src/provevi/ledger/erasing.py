"""Destroy bodies. Headers stay, so every proof still holds, and a later header says what went."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

from provevi.database import AMONG, among
from provevi.ledger import blocks, checkpoints, header
from provevi.ledger.blocks import Sealed
from provevi.ledger.header import EntryKind, Header
from provevi.ledger.ledger import Ledger
from provevi.ledger.merkle import leaf_hash

_EMPTY_SLOT = bytes(header.SALT_BYTES), b""


@contextmanager
def amending(ledger: Ledger) -> Iterator[None]:
    """The transaction for `erase` and `replace`. It ends signed, or not at all."""
    checkpoints.sign(ledger)
    with ledger.writing():
        checkpoints.sign_now(ledger)
        yield
        checkpoints.sign_now(ledger, may_amend=True)


def erase(ledger: Ledger, entries: Sequence[int], why: bytes) -> int:
    """`why` is the body of each erasure. Return how many of the entries still had a body."""
    rows: list[Any] = ledger.db.execute(
        f"""
        SELECT key, entries.id, CAST(header AS BLOB), block, slot
        FROM entries JOIN sources ON sources.id = source
        WHERE entries.id {AMONG} AND erased_by IS NULL ORDER BY source, entries.id
        """,
        among(entries),
    ).fetchall()
    for key, found in groupby(rows, itemgetter(0)):
        ids = {Header.from_bytes(row[2]).position: row[1] for row in found}
        for tail in header.erasure_tails(ids):
            (erasure,) = ledger.append(
                key, blocks.seal([why]), kind=EntryKind.ERASURE, tails=[tail]
            )
            ranges = header.RANGE.iter_unpack(tail)
            named = (ids[at] for start, count in ranges for at in range(start, start + count))
            ledger.db.execute(
                "UPDATE entries SET erased_by = ?, block = NULL, slot = NULL, size = NULL "
                f"WHERE id {AMONG}",
                (erasure, *among(named)),
            )
    _empty_slots(ledger, [(row[3], row[4]) for row in rows if row[3] is not None])
    return len(rows)


def replace(ledger: Ledger, entries: Sequence[int], sealed: Sequence[Sealed], why: bytes) -> range:
    """Give records of one source, in order, new bodies. Destroy those that they have now."""
    rows: list[Any] = ledger.db.execute(
        f"""
        SELECT key, CAST(header AS BLOB), coalesce(replaced_by, entries.id)
        FROM entries JOIN sources ON sources.id = source
        WHERE entries.id {AMONG} ORDER BY entries.id
        """,
        among(entries),
    ).fetchall()
    if not rows:
        return range(0)
    erase(ledger, [row[2] for row in rows], why)
    leaves = [leaf_hash(row[1]) for row in rows]
    new = ledger.append(rows[0][0], sealed, kind=EntryKind.REPLACEMENT, tails=leaves)
    ledger.db.executemany(
        "UPDATE entries SET replaced_by = ? WHERE id = ?", zip(new, entries, strict=True)
    )
    return new


def content_of(ledger: Ledger, source: int, before_ms: int | None = None) -> list[int]:
    """Return the entries that hold what a source has recorded: all, or those before a time."""
    query = """
        SELECT id, CAST(header AS BLOB) FROM entries
        WHERE source = ? AND erased_by IS NULL ORDER BY id
    """
    return [
        entry
        for entry, encoded in ledger.db.execute(query, (source,))
        if header.kind(encoded) != EntryKind.ERASURE
        and (before_ms is None or header.recorded_ms(encoded) < before_ms)
    ]


def _empty_slots(ledger: Ledger, places: list[tuple[int, int]]) -> None:
    """A block that keeps other bodies is written again, under a new id, as the packer expects."""
    db = ledger.db
    by_block = {
        block: {slot for _, slot in found}
        for block, found in groupby(sorted(places), itemgetter(0))
    }
    query = f"SELECT source, id, first_entry, loose FROM blocks WHERE id {AMONG} ORDER BY source"
    rows: list[Any] = db.execute(query, among(by_block)).fetchall()
    for source, found in groupby(rows, itemgetter(0)):
        others: dict[int, list[int]] = {}
        for entry, block in db.execute("SELECT id, block FROM entries WHERE source = ?", (source,)):
            others.setdefault(block, []).append(entry)
        repetitive = db.execute("SELECT repetitive FROM sources WHERE id = ?", (source,)).get
        for _, block, first_entry, loose in found:
            if block in others:
                slots = enumerate(ledger.slots(block))
                kept = (_EMPTY_SLOT if at in by_block[block] else slot for at, slot in slots)
                packed = blocks.pack(kept, repetitive=repetitive)
                new = ledger.put_block(source, first_entry, packed, loose=bool(loose))
                db.execute(
                    f"UPDATE entries SET block = ? WHERE id {AMONG}", (new, *among(others[block]))
                )
            db.execute("DELETE FROM blocks WHERE id = ?", (block,))
