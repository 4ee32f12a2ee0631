"""Open the index, and keep it level with the ledger."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing

import apsw

from provevi import database
from provevi.agents.registry import ADAPTERS
from provevi.home import Home
from provevi.index import schema
from provevi.ledger.ledger import Ledger
from provevi.limits import MIB

BATCH_BYTES = 16 * MIB
TURN_MS = 20
VERSION = " ".join([str(schema.VERSION), *(f"{a.id}={a.version}" for a in ADAPTERS.values())])

DAMAGE = (apsw.CorruptError, apsw.NotADBError)


class Index:
    """One connection, for one thread at a time. Processes that catch up together take turns."""

    def __init__(self, home: Home, ledger: Ledger) -> None:
        self.ledger = ledger
        self.db = database.connect(home.index)
        try:
            self._prepare()
        except (*DAMAGE, apsw.SQLError):
            self.clear()

    def close(self) -> None:
        self.db.close()

    @property
    def watermark(self) -> int:
        return int(self.db.execute("SELECT watermark FROM progress").get)

    def is_level(self) -> bool:
        return self.watermark >= self.ledger.end()

    def catch_up(self, advanced: Callable[[int, int], None] | None = None) -> None:
        """Index all that the ledger holds now. `advanced` gets how far it is, and the goal."""
        goal, waits = self.ledger.end(), Counter[int]()
        while (reached := self.watermark) < goal:
            if advanced:
                advanced(reached, goal)
            try:  # A short wait, as the process that holds the lock may be doing this very work.
                self.step(TURN_MS)
            except database.Busy:
                waits[reached] += TURN_MS
                if waits[reached] > database.PATIENCE_MS:
                    raise

    def step(self, patience_ms: int = TURN_MS) -> None:
        """Index one batch."""
        from provevi.index.merging import Merge
        from provevi.index.reading import Readers

        with database.writing(self.db, patience_ms):
            readers, readings, size, last = Readers(self.db), [], 0, None
            with closing(self.ledger.entries_from(self.watermark)) as entries:
                for last in entries:
                    if reading := readers.read(last):
                        readings.append(reading)
                    size += len(last.body or b"") + 1000  # Small records cost memory too.
                    if size >= BATCH_BYTES:
                        break
            if last:
                Merge(self.db).run(readings)
                readers.save()
                self.db.execute(
                    "UPDATE progress SET watermark = ?, last_header = ?", (last.id + 1, last.header)
                )

    def clear(self) -> None:
        """Empty the index in a way that works on a damaged file, and under other connections."""
        self.db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
        try:
            self.db.execute("VACUUM")
        finally:
            self.db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)
        self._prepare()

    def _prepare(self) -> None:
        database.use_write_ahead_log(self.db)
        self.db.execute("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        if not self.db.table_exists(None, "progress"):
            with database.writing(self.db):
                if not self.db.table_exists(None, "progress"):
                    self.db.execute(schema.TABLES)
                    self.db.execute("INSERT INTO progress VALUES (?, 0, NULL)", (VERSION,))
        version, watermark, last_header = self.db.execute(
            "SELECT version, watermark, last_header FROM progress"
        ).get
        if version != VERSION or last_header != self.ledger.header(watermark - 1):
            self.clear()
