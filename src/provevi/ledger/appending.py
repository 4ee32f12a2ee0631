"""Chain sealed bodies onto their sources, inside the ledger's transaction."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from provevi.database import Connection
from provevi.database.interface import Question, Row
from provevi.ledger import blocks, header
from provevi.ledger.blocks import Block, Sealed
from provevi.ledger.header import EntryKind
from provevi.ledger.merkle import leaf_hash

_COLUMNS = "id, length, head, repetitive"
_SOURCE = f"SELECT {_COLUMNS} FROM sources WHERE log = ? AND key = ?"
_NEW_SOURCE = f"""
    INSERT INTO sources (id, log, key, repetitive, length, head)
    VALUES ((SELECT coalesce(max(id), 0) + 1 FROM sources), ?, ?, ?, 0, ?) RETURNING {_COLUMNS}
"""
_NEW_BLOCK = """
    INSERT INTO blocks (source, first_entry, plain_bytes, loose, data) VALUES (?, ?, ?, ?, ?)
    RETURNING id
"""


class Addition(NamedTuple):
    source_key: bytes
    sealed: Sequence[Sealed]
    kind: EntryKind = EntryKind.RECORD
    tails: Sequence[bytes] = ()
    repetitive: bool = False


@dataclass
class Chain:
    id: int
    length: int
    head: bytes
    repetitive: bool


def questions(first_log: int, additions: Sequence[Addition]) -> list[Question]:
    return [(_SOURCE, (first_log, each.source_key)) for each in additions]


def chains(
    db: Connection, first_log: int, additions: Sequence[Addition], known: list[list[Row]]
) -> dict[bytes, Chain]:
    """`known` has the answers to `questions`. A source that is new is made."""
    found: dict[bytes, Chain] = {}
    for each, rows in zip(additions, known, strict=True):
        if each.source_key not in found:
            new = first_log, each.source_key, each.repetitive, header.NO_PREVIOUS
            found[each.source_key] = Chain(*rows[0] if rows else db.execute(_NEW_SOURCE, new).get)
    return found


def putting(db: Connection, source: int, first_entry: int, block: Block, loose: bool) -> Question:
    """A loose block stays in its row, as it is small and will soon be packed."""
    kept = block.data if loose else db.shelf.put(block.data)
    return _NEW_BLOCK, (source, first_entry, block.plain_bytes, loose, kept)


def write(
    db: Connection,
    additions: Sequence[Addition],
    sources: dict[bytes, Chain],
    log: int,
    size: int,
    first_id: int,
) -> list[range]:
    """Return the ids of each addition's entries."""
    block_ids = iter(_put_blocks(db, additions, sources, first_id))
    now_ms, added = time.time_ns() // 1_000_000, []
    rows: list[tuple[int | bytes, ...]] = []
    for key, sealed, kind, tails, _ in additions:
        chain, start = sources[key], len(rows)
        for _, commitments, sizes in sealed:
            block = next(block_ids)
            for slot, commitment in enumerate(commitments):
                count = len(rows)
                encoded = header.LAYOUT.pack(
                    header.VERSION, kind, now_ms, key, chain.length, chain.head, commitment
                )
                if tails:
                    encoded += tails[count - start]
                chain.length, chain.head = chain.length + 1, leaf_hash(encoded)
                place = block, slot, sizes[slot]
                rows.append((first_id + count, log, size + count, chain.id, encoded, *place))
        added.append(range(first_id + start, first_id + len(rows)))
    db.load("entries", "id, log, seq, source, header, block, slot, size", rows)
    db.executemany(
        "UPDATE sources SET length = ?, head = ? WHERE id = ?",
        [(chain.length, chain.head, chain.id) for chain in sources.values()],
    )
    db.execute("UPDATE logs SET size = ? WHERE id = ?", (size + len(rows), log))
    return added


def _put_blocks(
    db: Connection, additions: Sequence[Addition], sources: dict[bytes, Chain], entry: int
) -> list[int]:
    puts = []
    for each in additions:
        chain = sources[each.source_key]
        for block, commitments, _ in each.sealed:
            # A repetitive block has to pass through the packer to get its long window.
            loose = bool(chain.repetitive) or block.plain_bytes < blocks.PLAIN_BYTES
            puts.append(putting(db, chain.id, entry, block, loose))
            entry += len(commitments)
    return [block for ((block,),) in db.together(puts)]
