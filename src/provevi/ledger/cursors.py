"""How far each file has been recorded, and which lines each source has had.

Both are keyed hashes of the bytes as the agent wrote them. So they don't depend on the rules for
secrets, hold no content, and can outlive the entries. They are written with the entries.
"""

from collections.abc import Iterator
from typing import NamedTuple

from provevi.database import Connection, upsert

PRINT_BYTES = 8


class Cursor(NamedTuple):
    source: bytes
    stamp: str  # The file's inode, size and times; empty while a reading is under way.
    consumed: int
    lines: int
    tail: bytes  # Of the bytes just before `consumed`.
    level_at: (
        int | None
    )  # The source's number of lines, if none of them is still ahead in the file.


def load(db: Connection, path_key: bytes) -> Cursor | None:
    row = db.execute(
        "SELECT source, stamp, consumed, lines, tail, level_at FROM cursors WHERE path = ?",
        (path_key,),
    ).get
    return Cursor(*row) if row else None


def save(db: Connection, path_key: bytes, cursor: Cursor, prints: list[bytes]) -> None:
    """`prints` are those of the lines that this step has added to the source."""
    db.execute(upsert("cursors", ["path"], Cursor._fields), (path_key, *cursor))
    if prints:
        db.execute(
            "INSERT INTO line_prints (source, total, prints) VALUES (?, ?, ?)",
            (cursor.source, line_count(db, cursor.source) + len(prints), b"".join(prints)),
        )


def half_read(db: Connection, first_entry: int) -> set[int]:
    """Return the sources that had more to come before this entry, as far as is known."""
    query = """
        SELECT id FROM sources WHERE (log, key) IN
            (SELECT logs.id, source FROM logs, cursors WHERE stamp = '')
        UNION SELECT source FROM entries WHERE id >= ?
    """
    return {source for (source,) in db.execute(query, (first_entry,))}


def line_count(db: Connection, source: bytes) -> int:
    return db.execute("SELECT max(total) FROM line_prints WHERE source = ?", (source,)).get or 0


def line_prints(db: Connection, source: bytes) -> Iterator[bytes]:
    query = "SELECT prints FROM line_prints WHERE source = ? ORDER BY total"
    for (prints,) in db.execute(query, (source,)):
        yield from (prints[at : at + PRINT_BYTES] for at in range(0, len(prints), PRINT_BYTES))
