"""Append to the ledger and read it back."""

import os
import time
from collections import OrderedDict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from provevi import database
from provevi.errors import ProveviError
from provevi.home import Home, random_key
from provevi.ledger import blocks, header, schema
from provevi.ledger.blocks import Block, DamagedBlock, Sealed, Slot
from provevi.ledger.header import EntryKind
from provevi.ledger.merkle import Tree, leaf_hash
from provevi.limits import MIB

CACHE_BYTES = 80 * MIB  # Room for the largest blocks of two sessions that ran side by side.
CACHE_BLOCKS = 32


class Entry(NamedTuple):
    id: int
    seq: int
    source: int
    header: bytes
    body: bytes | None  # None if it is gone or damaged; `verify` says which.


class Cursor(NamedTuple):
    """How far a file has been recorded. It holds no content, so it can outlive an erasure."""

    source: bytes
    stamp: str  # The file's inode, size and time of change.
    consumed: int
    lines: int
    tail: bytes  # A keyed hash of the bytes just before `consumed`.
    length: int  # The source's length, if the file up to here holds all of it; else -1.


class Ledger:
    """One connection, for one thread at a time. Any number of processes may have their own."""

    def __init__(self, home: Home) -> None:
        home.create()
        self.home = home
        self.db = database.connect(home.ledger)
        self._file = home.ledger.stat()
        database.use_write_ahead_log(self.db)
        self.db.execute("PRAGMA synchronous = FULL; PRAGMA checkpoint_fullfsync = ON")
        if self.db.pragma("user_version") == 0:
            self._create()
        if (found := self.db.pragma("user_version")) != schema.FORMAT_VERSION:
            raise ProveviError(
                f"{home.ledger} has store format {found}, and this provevi reads format "
                f"{schema.FORMAT_VERSION}. Upgrade provevi."
            )
        self.log: int = self.db.execute("SELECT max(id) FROM logs").get  # The one it appends to.

    def close(self) -> None:
        self.db.close()

    def writing(self, patience_ms: int = database.PATIENCE_MS) -> AbstractContextManager[None]:
        """Methods that change anything run inside this. When it ends, the change is on disk."""
        if self.is_deleted():  # SQLite would go on writing to a file that nobody can open.
            raise ProveviError(f"{self.home.ledger} has been deleted or replaced.")
        return database.writing(self.db, patience_ms)

    def is_deleted(self) -> bool:
        try:
            return not os.path.samestat(self._file, self.home.ledger.stat())
        except FileNotFoundError:
            return True

    def append(
        self,
        source_key: bytes,
        sealed: Sequence[Sealed],
        *,
        kind: EntryKind = EntryKind.RECORD,
        repetitive: bool = False,
    ) -> int:
        """Chain sealed bodies onto a source. Return how many there were."""
        if not sealed:
            return 0
        source, position, previous, repetitive = self.db.execute(
            """
            INSERT INTO sources (log, key, repetitive, length, head) VALUES (?, ?, ?, 0, ?)
            ON CONFLICT (log, key) DO UPDATE SET length = length
            RETURNING id, length, head, repetitive
            """,
            (self.log, source_key, repetitive, header.NO_PREVIOUS),
        ).get
        first_id, now_ms = self.end(), time.time_ns() // 1_000_000
        size = self.db.execute("SELECT size FROM logs WHERE id = ?", (self.log,)).get
        rows: list[tuple[int, int, int, int, bytes, int, int]] = []
        for block, commitments in sealed:
            # A repetitive block has to pass through the packer to get its long window.
            loose = repetitive or block.plain_bytes < blocks.PLAIN_BYTES
            block_id = self.put_block(source, first_id + len(rows), block, loose=loose)
            for slot, commitment in enumerate(commitments):
                count = len(rows)
                encoded = header.LAYOUT.pack(
                    header.VERSION,
                    kind,
                    now_ms,
                    source_key,
                    position + count,
                    previous,
                    header.REPLACES_NOTHING,
                    commitment,
                )
                previous = leaf_hash(encoded)
                row = (first_id + count, self.log, size + count, source, encoded, block_id, slot)
                rows.append(row)
        self.db.executemany(
            "INSERT INTO entries (id, log, seq, source, header, block, slot) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            rows,
        )
        self.db.execute(
            "UPDATE sources SET length = ?, head = ? WHERE id = ?",
            (position + len(rows), previous, source),
        )
        self.db.execute("UPDATE logs SET size = ? WHERE id = ?", (size + len(rows), self.log))
        return len(rows)

    def put_block(self, source: int, first_entry: int, block: Block, *, loose: bool) -> int:
        self.db.execute(
            "INSERT INTO blocks (source, first_entry, plain_bytes, loose, data) "
            "VALUES (?, ?, ?, ?, ?)",
            (source, first_entry, block.plain_bytes, loose, block.data),
        )
        return self.db.last_insert_rowid()

    def claim_delivery(self, delivery: bytes) -> bool:
        """Tell whether this is the first time that a delivery arrives."""
        self.db.execute(
            "INSERT INTO deliveries (id) VALUES (?) ON CONFLICT DO NOTHING", (delivery,)
        )
        return self.db.changes() == 1

    def cursor(self, path_key: bytes) -> Cursor | None:
        row = self.db.execute(
            "SELECT source, stamp, consumed, lines, tail, length FROM cursors WHERE path = ?",
            (path_key,),
        ).get
        return Cursor(*row) if row else None

    def save_cursor(self, path_key: bytes, cursor: Cursor) -> None:
        self.db.execute(
            "REPLACE INTO cursors (path, source, stamp, consumed, lines, tail, length) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            (path_key, *cursor),
        )

    def end(self) -> int:
        """Return the id that the next entry will get."""
        return int(self.db.execute("SELECT coalesce(max(id) + 1, 0) FROM entries").get)

    def is_signed(self) -> bool:
        """Whether the latest checkpoint claims every entry. This loads no cryptography."""
        query = "SELECT instr(checkpoint, char(10) || size || char(10)) FROM logs WHERE id = ?"
        return bool(self.db.execute(query, (self.log,)).get)

    def source(self, source_key: bytes) -> tuple[int | None, int]:
        """Return a source's id, if it has any entries, and their number."""
        row = self.db.execute(
            "SELECT id, length FROM sources WHERE log = ? AND key = ?", (self.log, source_key)
        ).get
        return row or (None, 0)

    def header(self, entry: int) -> bytes | None:
        found: bytes | None = self.db.execute(
            "SELECT header FROM entries WHERE id = ?", (entry,)
        ).get
        return found

    def entries_from(self, first: int) -> Generator[Entry, None, None]:
        return self._entries("id >= ?", first)

    def entries_of(self, sources: Iterable[int], last: int | None = None) -> Iterator[Entry]:
        ids = self.db.execute(
            "SELECT id FROM entries WHERE source IN (SELECT value FROM json_each(?)) "
            "ORDER BY id DESC LIMIT ?",
            (str(list(sources)), last or -1),
        )
        return self.entries_at(entry for (entry,) in ids)

    def entries_at(self, ids: Iterable[int]) -> Iterator[Entry]:
        return self._entries("id IN (SELECT value FROM json_each(?))", str(list(ids)))

    def slots(self, block: int | None) -> list[Slot]:
        data = self.db.execute("SELECT data FROM blocks WHERE id = ?", (block,)).get
        if data is None:
            raise DamagedBlock("its body is missing")
        return blocks.unpack(data)

    def _entries(self, condition: str, value: int | str) -> Generator[Entry, None, None]:
        # The open statement holds one snapshot, so the packer can't take a block away meanwhile.
        query = f"SELECT id, seq, source, header, block, slot FROM entries WHERE {condition}"
        cache = _BlockCache(self)
        for *fields, block, slot in self.db.execute(f"{query} ORDER BY id", (value,)):
            yield Entry._make((*fields, cache.body(block, slot)))

    def _create(self) -> None:
        from provevi.ledger.note import Checkpoint, Signer

        origin = f"provevi.invalid/{os.urandom(12).hex()}"  # It names no person or machine.
        signer = Signer(origin, random_key(self.home.signing_key))
        with self.writing():
            if self.db.pragma("user_version") == 0:
                self.db.execute(schema.TABLES)
                self.db.execute(
                    "INSERT INTO logs (verifier_key, size, checkpoint, peaks) VALUES (?, 0, ?, ?)",
                    (signer.verifier.text, signer.sign(Checkpoint(origin, 0, Tree().root)), b""),
                )
                self.db.pragma("user_version", schema.FORMAT_VERSION)


class _BlockCache:
    """The blocks last read from. Entries of live sources alternate between a few of them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._blocks: OrderedDict[int, tuple[list[Slot], int]] = OrderedDict()

    def body(self, block: int, slot: int) -> bytes | None:
        try:
            if block not in self._blocks:
                self._load(block)
            self._blocks.move_to_end(block)
            return bytes(self._blocks[block][0][slot][1])
        except (DamagedBlock, IndexError, TypeError):
            return None

    def _load(self, block: int) -> None:
        slots = self._ledger.slots(block)
        while len(self._blocks) >= CACHE_BLOCKS or self._bytes() > CACHE_BYTES:
            self._blocks.popitem(last=False)
        self._blocks[block] = slots, sum(len(body) for _, body in slots)

    def _bytes(self) -> int:
        return sum(size for _, size in self._blocks.values())
