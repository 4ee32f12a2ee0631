"""Append to the ledger and read it back."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from operator import itemgetter
from typing import NamedTuple

from provevi import database
from provevi.database import AMONG, among
from provevi.database.interface import Row
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.ledger import appending, reading, schema
from provevi.ledger.appending import Addition
from provevi.ledger.blocks import Block, Sealed, Slot
from provevi.ledger.header import EntryKind
from provevi.ledger.reading import PAGE_BYTES as PAGE_BYTES
from provevi.ledger.reading import Entry as Entry

FEW_ROWS = 2000


_END = "SELECT coalesce(max(id) + 1, 0) FROM entries"
_LAST_ERASURE = "SELECT max(erased_by) FROM entries WHERE erased_by IS NOT NULL"
_HEADER = "SELECT CAST(header AS BLOB) FROM entries WHERE id = ?1"
_AROUND = f"SELECT ({_LAST_ERASURE}), ({_HEADER} - 1), ({_HEADER}), ({_END})"
_LOGS = """
    SELECT id, (SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM logs o WHERE o.id < logs.id),
        CAST(verifier_key AS TEXT), CAST(size AS BIGINT), CAST(checkpoint AS TEXT),
        CAST(peaks AS BLOB), inode
    FROM logs ORDER BY id DESC
"""
_LATEST_LOG = f"{_LOGS} LIMIT 1"


class Log(NamedTuple):
    """One signed tree. A store has a further one for each time that it was copied or restored."""

    id: int
    first_entry: int
    verifier_key: str
    size: int
    checkpoint: str
    peaks: bytes
    inode: str | None

    @property
    def origin(self) -> str:
        return self.verifier_key.partition("+")[0]

    @property
    def end(self) -> int:
        return self.first_entry + self.size


class MissingLog(ProveviError):
    pass


class Ledger:
    """One connection, for one thread at a time. Any number of processes may have their own."""

    def __init__(self, home: Home) -> None:
        home.create()
        self.home = home
        self.appended = 0  # Entries, through this connection.
        self.db = database.connect(home, "ledger")
        is_copy = home.is_local and database.is_read_only(home.ledger)
        least = schema.READABLE_AS_IT_IS if is_copy else schema.FORMAT_VERSION
        if (found := self.db.format) < least:
            found = self._migrate()
        if found > schema.FORMAT_VERSION:
            raise ProveviError(
                f"{self.db.name} has store format {found}, and this provevi reads format "
                f"{schema.FORMAT_VERSION}. Upgrade provevi."
            )
        self._first_log: int = self.db.execute("SELECT min(id) FROM logs").get

    @property
    def inode(self) -> str:
        """Where a log may grow. On PostgreSQL, a failover changes it while the ledger is open."""
        return self.db.identity

    def close(self) -> None:
        self.db.close()

    def writing(self, patience_ms: int = database.PATIENCE_MS) -> AbstractContextManager[None]:
        """Methods that change anything run inside this. When it ends, the change is on disk."""
        if self.is_deleted():  # SQLite would go on writing to a file that nobody can open.
            raise ProveviError(f"{self.home.ledger} has been deleted or replaced.")
        return database.writing(self.db, patience_ms)

    def is_deleted(self) -> bool:
        return self.db.is_deleted()

    def append(
        self,
        source_key: bytes,
        sealed: Sequence[Sealed],
        *,
        kind: EntryKind = EntryKind.RECORD,
        tails: Sequence[bytes] = (),
        repetitive: bool = False,
    ) -> range:
        """Chain sealed bodies onto a source, and return their ids."""
        if not sealed:
            return range(0)
        return self.append_all([Addition(source_key, sealed, kind, tails, repetitive)])[0]

    def append_all(self, additions: Sequence[Addition]) -> list[range]:
        """As `append` for each in turn, with as few questions as for one."""
        if not additions:
            return []
        asked = appending.questions(self._first_log, additions)
        latest, ((end,),), *known = self.db.together([(_LATEST_LOG, ()), (_END, ()), *asked])
        if (log := self._log_of(latest)).inode != self.inode:
            from provevi.ledger import checkpoints

            log = checkpoints.start_next_log(self)
        first_id = max(end, log.end)  # The ids of missing entries aren't used again.
        chains = appending.chains(self.db, self._first_log, additions, known)
        added = appending.write(self.db, additions, chains, log.id, log.size, first_id)
        self.appended += added[-1].stop - first_id
        return added

    def put_block(self, source: int, first_entry: int, block: Block, *, loose: bool) -> int:
        added: int = self.db.execute(
            *appending.putting(self.db, source, first_entry, block, loose)
        ).get
        return added

    def claim_delivery(self, delivery: bytes) -> bool:
        """Tell whether this is the first time that a delivery arrives."""
        self.db.execute(
            "INSERT INTO deliveries (log, id, recorded_ms) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (self._first_log, delivery, time.time_ns() // 1_000_000),
        )
        return self.db.changes() == 1

    def end(self) -> int:
        """Return the id that the next entry will get."""
        return int(self.db.execute(_END).get)

    def log(self) -> Log:
        """Return the latest log, the only one that can grow."""
        return self._log_of(self.db.execute(_LATEST_LOG).fetchall())

    def logs(self) -> list[Log]:
        """Oldest first."""
        return [Log(*row) for row in self.db.execute(_LOGS)][::-1] or [self.log()]

    def last_erasure(self) -> int | None:
        found: int | None = self.db.execute(_LAST_ERASURE).get
        return found

    def source(self, key: bytes) -> int | None:
        query = "SELECT id FROM sources WHERE log = ? AND key = ?"
        found: int | None = self.db.execute(query, (self._first_log, key)).get
        return found

    def is_signed(self) -> bool:
        """Whether the latest checkpoint claims every entry. This loads no cryptography."""
        log = self.log()
        return f"\n{log.size}\n" in log.checkpoint

    def header(self, entry: int) -> bytes | None:
        found: bytes | None = self.db.execute(_HEADER, (entry,)).get
        return found

    def around(self, entry: int) -> tuple[int | None, bytes | None, bytes | None, int]:
        """Return the last erasure, the header before an entry's, its own, and the end."""
        erasure, before, own, end = self.db.execute(_AROUND, (entry,)).get
        return erasure, before, own, end

    def headers(self, log: Log, start: int, stop: int) -> Iterator[bytes]:
        """`start` and `stop` are indexes in the log."""
        fetch = self.db.stream if stop - start > FEW_ROWS else self.db.execute
        rows = fetch(
            "SELECT CAST(header AS BLOB) FROM entries "
            "WHERE log = ? AND seq >= ? AND seq < ? ORDER BY seq",
            (log.id, start, stop),
        )
        return map(itemgetter(0), rows)

    def page_from(self, first: int, end: int | None = None) -> list[Entry]:
        """Return the next entries, as many as are good to hold at once. A near `end` saves work."""
        if end is not None and end - first <= FEW_ROWS:
            return reading.first_page(self.db, "e.id >= ? AND e.id < ?", (first, end), are_few=True)
        return reading.first_page(self.db, "e.id >= ?", (first,), are_few=False)

    def entries_from(self, first: int, *, as_stored: bool = False) -> Iterator[Entry]:
        return reading.entries(self.db, "e.id >= ?", (first,), as_stored)

    def entries_of(
        self, sources: Iterable[int], last: int | None = None, *, as_stored: bool = False
    ) -> Iterator[Entry]:
        query = f"SELECT id FROM entries WHERE source {AMONG} ORDER BY id DESC LIMIT ?"
        rows = self.db.execute(query, (*among(sources), last or database.NO_LIMIT))
        return self.entries_at((row[0] for row in rows), as_stored=as_stored)

    def entries_at(self, ids: Iterable[int], *, as_stored: bool = False) -> Iterator[Entry]:
        are_few = len(ids := list(ids)) <= FEW_ROWS
        return reading.entries(self.db, f"e.id {AMONG}", among(ids), as_stored, are_few)

    def slots(self, block: int | None) -> list[Slot]:
        return reading.slots(self.db, block, self.db.execute(reading.BLOCK, (block,)).fetchall())

    def _log_of(self, rows: list[Row]) -> Log:
        if not rows:
            raise MissingLog(f"The key and checkpoint are missing from {self.db.name}.")
        return Log(*rows[0])

    def _migrate(self) -> int:
        with self.writing():
            found = self.db.format
            for step in schema.STEPS[found:]:
                self.db.define(step)
            if found == 0:
                from provevi.ledger import checkpoints

                checkpoints.start_first_log(self)
            self.db.execute("UPDATE logs SET inode = ? WHERE inode IS NULL", (self.inode,))
            self.db.set_format(reached := max(found, schema.FORMAT_VERSION))
        return reached
