"""`hub.db`: all that a hub keeps outside its members' stores."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from provevi import database
from provevi.errors import ProveviError

PATIENCE_MS = 5000

# One for each format. A step that has been released is never changed.
STEPS = (
    """
    CREATE TABLE members (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        folded TEXT NOT NULL UNIQUE,
        permissions TEXT NOT NULL,
        added_ms INTEGER NOT NULL,
        revoked_ms INTEGER
    );
    CREATE TABLE credentials (
        hash BLOB PRIMARY KEY,
        member INTEGER NOT NULL REFERENCES members,
        kind TEXT NOT NULL,
        expires_ms INTEGER
    );
    CREATE TABLE accesses (
        id BLOB PRIMARY KEY,
        member INTEGER NOT NULL REFERENCES members,
        actor TEXT NOT NULL,
        act TEXT NOT NULL,
        what TEXT NOT NULL,
        at_ms INTEGER NOT NULL,
        logged INTEGER NOT NULL
    );
    CREATE INDEX accesses_by_actor ON accesses (actor, what);
    CREATE INDEX accesses_waiting ON accesses (member) WHERE logged = 0;
    CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
    """,
)


class Registry:
    """For any number of threads and processes. Reading never waits for writing."""

    def __init__(self, path: Path, further_tables: str = "") -> None:
        self._path = path
        self._idle: list[apsw.Connection] = []
        with self.writing() as db:
            if (found := db.pragma("user_version")) > len(STEPS):
                raise ProveviError(f"{path} was written by a later provevi. Upgrade this one.")
            if found < len(STEPS):
                db.execute("".join(STEPS[found:]))
                db.pragma("user_version", len(STEPS))
            db.execute(further_tables)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def reading(self) -> Iterator[apsw.Connection]:
        try:
            db = self._idle.pop()
        except IndexError:
            db = database.connect(self._path)
            database.use_write_ahead_log(db)
            db.execute("PRAGMA synchronous = FULL")
        try:
            yield db
        finally:
            self._idle.append(db)

    @contextmanager
    def writing(self) -> Iterator[apsw.Connection]:
        """One transaction, which is on disk when this ends."""
        with self.reading() as db, database.writing(db, PATIENCE_MS):
            yield db
