"""Append to the ledger and read it back."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

from provevi import database, losses
from provevi.database import AMONG, among
from provevi.errors import ProveviError
from provevi.home import Home, random_key
from provevi.ledger import blocks, header, schema
from provevi.ledger.blocks import Block, DamagedBlock, Sealed, Slot
from provevi.ledger.header import EntryKind
from provevi.ledger.merkle import Tree, leaf_hash
from provevi.limits import MIB

PAGE_BYTES = 16 * MIB
ENTRY_BYTES = 1000  # What an entry costs in memory besides its body.


class Entry(NamedTuple):
    id: int
    seq: int
    source: int
    header: bytes
    body: bytes | None  # None if it is gone or damaged; `verify` says which.


class Head(NamedTuple):
    verifier_key: str
    size: int
    checkpoint: str
    peaks: bytes


class MissingLog(ProveviError):
    pass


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
        size, now_ms = self.head().size, time.time_ns() // 1_000_000
        first_id = max(self.end(), size)  # The ids of entries that are missing aren't used again.
        rows: list[tuple[int | bytes, ...]] = []
        for block, commitments, sizes in sealed:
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
                    commitment,
                )
                previous = leaf_hash(encoded)
                place = block_id, slot, sizes[slot]
                rows.append((first_id + count, self.log, size + count, source, encoded, *place))
        self.db.executemany(
            "INSERT INTO entries (id, log, seq, source, header, block, slot, size) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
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
            "INSERT INTO deliveries (log, id, recorded_ms) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (self.log, delivery, time.time_ns() // 1_000_000),
        )
        return self.db.changes() == 1

    def end(self) -> int:
        """Return the id that the next entry will get."""
        return int(self.db.execute("SELECT coalesce(max(id) + 1, 0) FROM entries").get)

    def head(self) -> Head:
        row = self.db.execute(
            """
            SELECT CAST(verifier_key AS TEXT), CAST(size AS INTEGER), CAST(checkpoint AS TEXT),
                CAST(peaks AS BLOB)
            FROM logs WHERE id = ?
            """,
            (self.log,),
        ).get
        if row is None:
            raise MissingLog(f"The key and checkpoint are missing from {self.home.ledger}.")
        return Head(*row)

    def is_signed(self) -> bool:
        """Whether the latest checkpoint claims every entry. This loads no cryptography."""
        head = self.head()
        return f"\n{head.size}\n" in head.checkpoint

    def header(self, entry: int) -> bytes | None:
        found: bytes | None = self.db.execute(
            "SELECT CAST(header AS BLOB) FROM entries WHERE id = ?", (entry,)
        ).get
        return found

    def page_from(self, first: int) -> list[Entry]:
        """Return the next entries, as many as are good to hold at once."""
        return next(self._pages("id >= ?", (first,)), [])

    def entries_from(self, first: int) -> Iterator[Entry]:
        return chain.from_iterable(self._pages("id >= ?", (first,)))

    def entries_of(self, sources: Iterable[int], last: int | None = None) -> Iterator[Entry]:
        query = f"SELECT id FROM entries WHERE source {AMONG} ORDER BY id DESC LIMIT ?"
        return self.entries_at(
            row[0] for row in self.db.execute(query, (*among(sources), last or -1))
        )

    def entries_at(self, ids: Iterable[int]) -> Iterator[Entry]:
        return chain.from_iterable(self._pages(f"id {AMONG}", among(ids)))

    def slots(self, block: int | None) -> list[Slot]:
        data = self.db.execute("SELECT data FROM blocks WHERE id = ?", (block,)).get
        if data is None:
            raise DamagedBlock("its body is missing")
        return blocks.unpack(data)

    def _pages(self, condition: str, values: tuple[int | str]) -> Iterator[list[Entry]]:
        """Unpack each block once for a page, however its source alternates with others."""
        columns = "id, seq, source, CAST(header AS BLOB), block, slot, size"
        query = f"SELECT {columns} FROM entries WHERE {condition} ORDER BY id"
        # Statements that are open share a snapshot, so the packer can't take a block away.
        with (
            closing(self.db.execute("SELECT 1 FROM logs")),
            closing(self.db.execute(query, values)) as rows,
        ):
            for page in blocks.fill(rows, lambda row: (row[6] or 0) + ENTRY_BYTES, PAGE_BYTES):
                bodies: dict[int, bytes] = {}
                for block, held in groupby(
                    sorted(page, key=lambda row: row[4] or 0), itemgetter(4)
                ):
                    with suppress(DamagedBlock):
                        slots = dict(enumerate(self.slots(block)))
                        bodies |= {r[0]: bytes(slots[r[5]][1]) for r in held if r[5] in slots}
                yield [Entry._make((*row[:4], bodies.get(row[0]))) for row in page]

    def _create(self) -> None:
        from provevi.ledger.note import Checkpoint, Signer

        origin = f"provevi.invalid/{os.urandom(12).hex()}"  # It names no person or machine.
        with self.writing():
            if self.db.pragma("user_version") == 0:
                if self.home.signing_key.exists():
                    losses.note(
                        self.home.path, "ledger.db was deleted or emptied, and was started anew"
                    )
                random_key(self.home.secret)  # So that its absence later means a loss.
                signer = Signer(origin, random_key(self.home.signing_key))
                self.db.execute(schema.TABLES)
                self.db.execute(
                    "INSERT INTO logs (verifier_key, size, checkpoint, peaks) VALUES (?, 0, ?, ?)",
                    (signer.verifier.text, signer.sign(Checkpoint(origin, 0, Tree().root)), b""),
                )
                self.db.pragma("user_version", schema.FORMAT_VERSION)
