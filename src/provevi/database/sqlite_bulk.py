"""Let a process that writes much go on while its write-ahead log is copied back."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import apsw

from provevi.database import sqlite
from provevi.database.interface import Connection, Part
from provevi.home import Home

DUE_PAGES = 1000  # As SQLite has it by itself.
# The log starts over only if all of it has been copied, so now and then the writer has to wait.
MOST_PAGES = 16_000


@contextmanager
def checkpointing_aside(db: Connection, home: Home, part: Part) -> Iterator[None]:
    """A checkpoint mostly waits for the disk. One that fails is left to the next, as ever."""
    assert isinstance(db, sqlite.Sqlite)
    with closing(sqlite.open_part(home, part)) as other, ThreadPoolExecutor(1) as thread:

        def committed(_db: apsw.Connection, _name: str, pages: int) -> int:
            if pages >= DUE_PAGES:
                copied = thread.submit(other.wal_checkpoint)
                if pages >= MOST_PAGES:
                    wait([copied])
            return apsw.SQLITE_OK

        db.set_wal_hook(committed)
        try:
            yield
        finally:
            db.set_wal_hook(None)
            db.wal_autocheckpoint(DUE_PAGES)
