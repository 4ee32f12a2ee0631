"""SQLite as the ledger and the index both use it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from provevi.errors import ProveviError
from provevi.home import open_private

PATIENCE_MS = 60_000

DatabaseError = apsw.Error

AMONG = "IN (SELECT value FROM json_each(?))"


class Busy(ProveviError):
    """Another process holds the write lock."""


def among(ids: Iterable[int]) -> tuple[str]:
    """Return the binding for `AMONG`."""
    return (str(list(ids)),)


def is_read_only(path: Path) -> bool:
    return not os.access(path.parent, os.W_OK)


def connect_to_copy(path: Path) -> apsw.Connection:
    """In a folder that can't be written, SQLite can't make the side files that it reads with."""
    is_at_rest = not path.with_name(f"{path.name}-wal").exists()
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    return apsw.Connection(f"{path.absolute().as_uri()}?immutable={is_at_rest:d}", flags)


def connect(path: Path) -> apsw.Connection:
    # SQLite gives its side files this file's mode. An existing file must not be opened here:
    # closing any descriptor of it would drop the locks of this process's other connections.
    with suppress(FileExistsError):
        os.close(open_private(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
    db = apsw.Connection(str(path))
    db.set_busy_timeout(PATIENCE_MS)
    return db


def use_write_ahead_log(db: apsw.Connection) -> None:
    while db.pragma("journal_mode") != "wal":
        # Two processes that switch at once get "busy" without the usual wait.
        with suppress(apsw.BusyError):
            db.execute("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL").fetchall()
    db.pragma("journal_size_limit", 4 << 20)


def first_fault(db: apsw.Connection) -> str | None:
    """Check each page, and that SQLite's own indexes agree with their tables."""
    answer: str = db.execute("PRAGMA main.integrity_check(1)").get
    return None if answer == "ok" else " ".join(answer.split())


@contextmanager
def reading(db: apsw.Connection) -> Iterator[None]:
    """See one snapshot, whatever others write meanwhile."""
    with db:
        yield


@contextmanager
def writing(db: apsw.Connection, patience_ms: int = PATIENCE_MS) -> Iterator[None]:
    """Hold the write lock, and commit all or nothing."""
    db.set_busy_timeout(patience_ms)
    try:
        db.execute("BEGIN IMMEDIATE")
    except apsw.BusyError as error:
        raise Busy(f"Another process has locked {db.filename}. Try again.") from error
    finally:
        db.set_busy_timeout(PATIENCE_MS)
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")
