"""Pack the small blocks that live recording leaves. Hashes cover plain bytes, so none changes."""

from collections.abc import Container
from itertools import groupby
from operator import itemgetter

from provevi.database import AMONG, among
from provevi.ledger import blocks
from provevi.ledger.blocks import DamagedBlock
from provevi.ledger.ledger import Ledger

Loose = tuple[int, int, int]  # A block's id, first entry and plain size.


def pack(ledger: Ledger, active: Container[int] = ()) -> None:
    """Merge each source's loose blocks. `active` sources wait until they can fill a block."""
    rows = ledger.db.execute(
        """
        SELECT source, repetitive, blocks.id, first_entry, plain_bytes
        FROM blocks JOIN sources ON sources.id = source
        WHERE loose AND source IN (
            SELECT source FROM blocks WHERE loose GROUP BY source HAVING count(*) > 1
        )
        ORDER BY source, first_entry
        """
    ).fetchall()
    for (source, repetitive), found in groupby(rows, itemgetter(0, 1)):
        target = blocks.REPETITIVE_PLAIN_BYTES if repetitive else blocks.PLAIN_BYTES
        loose: list[Loose] = list(map(itemgetter(2, 3, 4), found))
        for group in blocks.fill(loose, itemgetter(2), target):
            full = sum(map(itemgetter(2), group)) >= target
            if full or (len(group) > 1 and source not in active):
                _merge(ledger, source, group, repetitive=repetitive, full=full)
    ledger.db.tidy()


def _merge(ledger: Ledger, source: int, group: list[Loose], repetitive: bool, full: bool) -> None:
    try:
        parts = [ledger.slots(block) for block, _, _ in group]
    except DamagedBlock:
        return  # Either another process has just packed it, or it is evidence for `verify`.
    merged = blocks.pack((slot for part in parts for slot in part), repetitive=repetitive)
    ids = among(block for block, _, _ in group)
    with ledger.writing():
        if ledger.db.execute(f"SELECT count(*) FROM blocks WHERE id {AMONG}", ids).get != len(
            group
        ):
            return
        ledger.db.execute(f"DELETE FROM blocks WHERE id {AMONG}", ids)
        merged_id = ledger.put_block(source, group[0][1], merged, loose=not full)
        moves, offset = {}, 0
        for (block, _, _), part in zip(group, parts, strict=True):
            moves[block] = offset
            offset += len(part)
        entries = list(
            ledger.db.execute(
                "SELECT id, block FROM entries WHERE source = ? AND id >= ?", (source, group[0][1])
            )
        )
        ledger.db.executemany(
            "UPDATE entries SET block = ?, slot = slot + ? WHERE id = ?",
            [(merged_id, moves[block], entry) for entry, block in entries if block in moves],
        )
