"""`hub.db`: all that a hub keeps outside its members' stores."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from provevi import database
from provevi.database import Connection, sqlite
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


def local(path: Path) -> Connection:
    db = sqlite.connect(path)
    sqlite.use_write_ahead_log(db)
    db.execute("PRAGMA synchronous = FULL")
    return db


class Registry:
    """For any number of threads and processes. Reading never waits for writing."""

    def __init__(self, connect: Callable[[], Connection], further_tables: str = "") -> None:
        self._connect = connect
        self._idle: list[Connection] = []
        with self.writing() as db:
            if (found := db.format) > len(STEPS):
                raise ProveviError(f"{db.name} was written by a later provevi. Upgrade this one.")
            if found < len(STEPS):
                db.define("".join(STEPS[found:]))
                db.set_format(len(STEPS))
            db.define(further_tables)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            db = self._idle.pop()
        except IndexError:
            db = self._connect()
        try:
            yield db
        finally:
            self._idle.append(db)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is on disk when this ends."""
        with self.reading() as db, database.writing(db, PATIENCE_MS):
            yield db
