"""Make an index again from the ledger, in the same batches, and compare the two row by row."""

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import groupby, islice
from typing import Any

import msgspec

from provevi import database
from provevi.database import Connection
from provevi.index import claims, squeezing
from provevi.index.index import Advanced, Index
from provevi.model.evidence import Problem
from provevi.model.wording import count

MOST_ROWS = 20  # That are named, of one table.

Row = tuple[Any, ...]

# The order of a set differs from one process to the next, and compression between zstd's versions.
_VARYING = {"sessions": "state", "sources": "reader", "activities": "claims"}
_ENTRY_COLUMNS = ("entry", "last_entry")


def replay(index: Index, scratch: Index, advanced: Advanced) -> None:
    ends = [end for (end,) in index.db.execute("SELECT last_entry FROM batches ORDER BY 1")]
    entries = index.ledger.entries_from(0)
    with database.writing(scratch.db):
        scratch.db.execute("UPDATE progress SET build = ?", (index.seen.build,))
        for number, batch in groupby(entries, lambda entry: bisect_left(ends, entry.id)):
            if number == len(ends):
                break
            advanced(number, len(ends))
            scratch.add_batch(list(batch))


def differences(db: Connection, expected: Connection) -> Iterator[Problem]:
    if fault := db.first_fault():
        yield Problem(None, f"the index is damaged: {fault}")
    elif not db.is_laid_out_like(expected):
        yield Problem(None, "the index has other tables than provevi makes")
    else:
        for table, columns in expected.tables().items():
            yield from _table_differences(db, expected, table, columns)
        if _digest(db.words.occurrences()) != _digest(expected.words.occurrences()):
            yield Problem(None, "the index's words for searching aren't the ledger's")


def _table_differences(
    db: Connection, other: Connection, table: str, columns: list[str]
) -> list[Problem]:
    if _digest(_rows(db, table, columns)) == _digest(_rows(other, table, columns)):
        return []
    balance = Counter(map(_hash, _rows(db, table, columns)))
    balance.subtract(map(_hash, _rows(other, table, columns)))
    odd = (
        row for each in (other, db) for row in _rows(each, table, columns) if balance[_hash(row)]
    )
    entries = {_entry(dict(zip(columns, row, strict=True))) for row in islice(odd, MOST_ROWS)}
    rows = count(max((+balance).total(), (-balance).total()), "row")
    return [
        Problem(entry, f"the index disagrees with the ledger, in {rows} of `{table}`")
        for entry in sorted(entries, key=lambda entry: entry or 0)
    ]


def _entry(row: dict[str, Any]) -> int | None:
    """Return an entry that a row speaks of."""
    with suppress(LookupError, TypeError, msgspec.DecodeError):
        return claims.from_plain(row["claims"])[0].entries[0]
    return next((row[name] for name in _ENTRY_COLUMNS if type(row.get(name)) is int), None)


def _rows(db: Connection, table: str, columns: list[str]) -> Iterator[Row]:
    rows = db.stream(f'SELECT * FROM "{table}"')
    if table not in _VARYING:
        return iter(rows)
    at = columns.index(_VARYING[table])
    settled = _restored if table == "activities" else _in_any_order
    return ((*row[:at], settled(row[at]), *row[at + 1 :]) for row in rows)


def _restored(saved: bytes) -> object:
    with suppress(TypeError, msgspec.DecodeError):
        return squeezing.restore(saved)
    return [saved]  # Like no restored bytes.


def _in_any_order(saved: bytes | None) -> object:
    def sort(value: object) -> object:
        if isinstance(value, dict):
            return {key: sort(member) for key, member in value.items()}
        return sorted(map(sort, value), key=claims.encode) if isinstance(value, list) else value

    with suppress(TypeError, msgspec.DecodeError, RecursionError):
        return sort(msgspec.msgpack.decode(saved or b""))
    return saved


_KEY = os.urandom(32)  # With no way to know the hashes, no one can pick rows that have their sum.


def _hash(row: Row) -> int:
    return int.from_bytes(blake2b(claims.encode(row), key=_KEY, digest_size=16).digest())


def _digest(rows: Iterator[Row]) -> int:
    return sum(map(_hash, rows))
