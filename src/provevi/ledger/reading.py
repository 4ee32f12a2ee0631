"""Read entries with their bodies, a page at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from provevi.database import Connection
from provevi.database.interface import Row
from provevi.ledger import blocks, header
from provevi.ledger.blocks import DamagedBlock, Slot
from provevi.limits import MIB

PAGE_BYTES = 16 * MIB
ENTRY_BYTES = 1000  # What an entry costs in memory besides its body.
BLOCKS_AT_ONCE = 8

BLOCK = "SELECT data FROM blocks WHERE id = ?"
_AS_STORED = """
    SELECT e.id, e.source, CAST(e.header AS BLOB), e.erased_by, e.replaced_by,
        e.block, e.slot, e.size
    FROM entries e
"""
_AS_READ = """
    SELECT e.id, e.source, CAST(e.header AS BLOB), e.erased_by, e.replaced_by,
        coalesce(r.block, e.block), coalesce(r.slot, e.slot), coalesce(r.size, e.size)
    FROM entries e LEFT JOIN entries r ON r.id = e.replaced_by
"""


class Entry(NamedTuple):
    """As read, an entry has the body of its replacement, and only records and markers have one."""

    id: int  # What users know as its `seq`.
    source: int
    header: bytes
    erased_by: int | None
    replaced_by: int | None
    body: bytes | None
    salt: bytes | None = None  # Only as stored.

    @property
    def is_damaged(self) -> bool:
        is_due = self.erased_by is None and header.kind(self.header) in header.READABLE
        return is_due and self.body is None


def entries(
    db: Connection,
    condition: str,
    values: Sequence[int | str],
    as_stored: bool,
    are_few: bool = False,
) -> Iterator[Entry]:
    query = f"{_AS_STORED if as_stored else _AS_READ} WHERE {condition} ORDER BY e.id"
    with db.steady() as view:  # Or the packer could take a block away.
        for page in _pages((view.execute if are_few else view.stream)(query, values)):
            yield from _with_bodies(view, page, as_stored)


def first_page(db: Connection, condition: str, values: Sequence[int], are_few: bool) -> list[Entry]:
    query = f"{_AS_READ} WHERE {condition} ORDER BY e.id"
    with db.steady() as view:
        rows = (view.execute if are_few else view.stream)(query, values)
        return _with_bodies(view, next(_pages(rows), []), as_stored=False)


def slots(db: Connection, block: int | None, found: list[Row]) -> list[Slot]:
    """`found` is the answer to `BLOCK`."""
    kept = found[0][0] if found else None
    if block is None or kept is None or (data := db.shelf.get(block, kept)) is None:
        raise DamagedBlock("its body is missing")
    return blocks.unpack(data)


def _pages(rows: Iterable[Row]) -> Iterator[list[Row]]:
    return blocks.fill(rows, lambda row: (row[7] or 0) + ENTRY_BYTES, PAGE_BYTES)


def _with_bodies(db: Connection, page: list[Row], as_stored: bool) -> list[Entry]:
    """Unpack each block once, however its source alternates with others."""
    held: dict[int | None, list[Row]] = {}
    for row in page:
        if as_stored or header.kind(row[2]) in header.READABLE:
            held.setdefault(row[5], []).append(row)
    bodies: dict[int, tuple[bytes, bytes | None]] = {}
    for some in blocks.fill(held, lambda _: 1, BLOCKS_AT_ONCE):
        for block, found in zip(some, db.together((BLOCK, (each,)) for each in some), strict=True):
            with suppress(DamagedBlock):
                unpacked = dict(enumerate(slots(db, block, found)))
                for row in held[block]:
                    if slot := unpacked.get(row[6]):
                        bodies[row[0]] = bytes(slot[1]), slot[0] if as_stored else None
    return [Entry._make(row[:5] + bodies.get(row[0], (None, None))) for row in page]
