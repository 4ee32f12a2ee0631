"""The seam between a store and its engine: SQLite, or PostgreSQL with a bucket.

All SQL outside this package is in the subset that both speak. See docs/reference/engines.md.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager

from provevi.database import sqlite
from provevi.database.interface import (
    PATIENCE_MS,
    Busy,
    Connection,
    Ids,
    OtherTables,
    Part,
    Remote,
)
from provevi.database.sqlite import DAMAGE, DatabaseError, is_read_only
from provevi.errors import Unavailable
from provevi.home import Home

__all__ = [
    "AMONG",
    "DAMAGE",
    "FAULTS",
    "NO_LIMIT",
    "OTHER_TABLES",
    "PATIENCE_MS",
    "Busy",
    "Connection",
    "DatabaseError",
    "among",
    "connect",
    "is_read_only",
    "reading",
    "upsert",
    "writing",
]

AMONG = "IN (SELECT value FROM json_each(?))"
NO_LIMIT = 1 << 62

FAULTS = (DatabaseError, Unavailable)  # The engine has failed, whatever it was given.
OTHER_TABLES = (sqlite.OtherTables, OtherTables)


def connect(home: Home, part: Part) -> Connection:
    return home.connect(part) if isinstance(home, Remote) else sqlite.open_part(home, part)


def among(ids: Iterable[int]) -> tuple[Ids]:
    """Return the binding for `AMONG`."""
    return (Ids(list(ids)),)


def upsert(table: str, key: Sequence[str], others: Sequence[str]) -> str:
    """Return a statement that adds a row, or replaces the one that has its key."""
    columns = [*key, *others]
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
        f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET "
        + ", ".join(f"{name} = excluded.{name}" for name in others)
    )


def reading(db: Connection) -> AbstractContextManager[object]:
    """See one snapshot, whatever others write meanwhile."""
    return db.reading()


def writing(db: Connection, patience_ms: int = PATIENCE_MS) -> AbstractContextManager[None]:
    """Hold the write lock, and commit all or nothing."""
    return db.writing(patience_ms)
