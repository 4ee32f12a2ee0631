"""Copy the rows of a SQLite database into a schema that has the same tables, and compare them."""

from collections.abc import Iterator
from hashlib import blake2b

import msgspec

from provevi.database.interface import Connection, Row
from provevi.database.postgres.connection import Postgres
from provevi.errors import ProveviError
from provevi.limits import MIB

BATCH_BYTES = 4 * MIB  # The driver would buffer all that the server is slow to take.

_ENGINES_OWN = {"sqlite_sequence", "sqlite_stat1", "sqlite_stat4", "notes", "format"}
# They say where something lies, so they differ in a true copy.
_PLACES = {("blocks", "data"), ("logs", "inode")}
_COUNTED = """
    SELECT relname::text, attname::text FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = to_regnamespace(?) AND attidentity != '' AND relkind = 'r'
"""


def replace_rows(source: Connection, target: Connection) -> None:
    """The caller holds the target's write lock. No byte of an earlier copy stays in its tables."""
    assert isinstance(target, Postgres)
    tables = _tables(source, target)
    target.run(f"TRUNCATE {', '.join(tables)}")
    for table, columns in tables.items():
        rows = source.stream(f"SELECT {(names := ', '.join(columns))} FROM {table}")
        if table == "blocks":
            rows = _shelved(rows, columns, target)
        for batch in _batches(rows):
            target.load(table, names, batch)
    for table, column in target.execute(_COUNTED, (target.name,)).fetchall():
        counter = f"pg_get_serial_sequence('{table}', '{column}')"
        target.run(f"SELECT setval({counter}, max({column}) + 1, false) FROM {table}")
    target.run(f"ANALYZE {', '.join(tables)}")


def unequal_tables(source: Connection, target: Connection) -> list[str]:
    """The blocks' data is left to the check of the log, which ties each body to its header."""
    found = []
    for table, columns in _tables(source, target).items():
        names = ", ".join(each for each in columns if (table, each) not in _PLACES)
        query = f"SELECT {names} FROM {table}"
        if _digest(source.stream(query)) != _digest(target.stream(query)):
            found.append(table)
    return found


def _tables(source: Connection, target: Connection) -> dict[str, list[str]]:
    """In the order in which they were made, so that each follows those that it refers to."""
    ours, theirs = (
        {table: columns for table, columns in db.tables().items() if table not in _ENGINES_OWN}
        for db in (source, target)
    )
    if ours != theirs:
        raise ProveviError(f"{source.name} and {target.name} have different tables.")
    return theirs


def _shelved(rows: Iterator[Row], columns: list[str], target: Connection) -> Iterator[Row]:
    for row in rows:
        block = dict(zip(columns, row, strict=True))
        if not block["loose"]:
            block["data"] = target.shelf.put(block["data"])
        yield tuple(block.values())


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(50 + (len(each) if isinstance(each, str | bytes) else 0) for each in row)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _digest(rows: Iterator[Row]) -> int:
    """A sum, so that neither engine has to sort."""
    return sum(int.from_bytes(blake2b(msgspec.msgpack.encode(row)).digest()) for row in rows)
