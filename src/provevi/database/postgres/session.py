"""Statements, transactions and locks in one schema, on connections borrowed for just so long."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy
from hashlib import blake2b
from itertools import chain, count
from typing import Any, Self

from psycopg import errors
from psycopg.pq import TransactionStatus

from provevi.database.interface import PATIENCE_MS, Busy, Row, Value, Values
from provevi.database.postgres import dialect
from provevi.database.postgres.pool import Link, Pool, explained
from provevi.errors import Unavailable

FETCH_ROWS = 2000

_cursors = count()


class Fetched:
    def __init__(self, rows: list[Row]) -> None:
        self._rows = iter(rows)

    def __iter__(self) -> Iterator[Row]:
        return self._rows

    def __next__(self) -> Row:
        return next(self._rows)

    def fetchall(self) -> list[Row]:
        return list(self._rows)

    @property
    def get(self) -> Any:
        found = [row[0] if len(row) == 1 else row for row in self._rows]
        return found[0] if len(found) == 1 else found or None


class Session:
    def __init__(self, pool: Pool, schema: str) -> None:
        self.name, self._pool = schema, pool
        self._link: Link | None = None  # During a transaction.
        self._entered: list[AbstractContextManager[None]] = []
        self._shared: Link | None = None
        self._changes = self._total_changes = 0

    @property
    def in_transaction(self) -> bool:
        return self._link is not None

    def __enter__(self) -> Self:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        block = self._savepoint(self._link) if self._link else self._transaction(begin)
        block.__enter__()
        self._entered.append(block)
        return self

    def __exit__(self, kind: Any, error: Any, trace: Any, /) -> bool | None:
        return self._entered.pop().__exit__(kind, error, trace)

    def close(self) -> None:
        if self._link and self._link is not self._shared:
            self._link.close()

    def twin(self) -> Self:
        """Return another on the same schema, which is outside this one's transaction."""
        other = copy(self)
        other._link, other._shared, other._entered = None, None, []
        return other

    @contextmanager
    def reading(self) -> Iterator[None]:
        if self._link or not self._shared:
            with self:
                yield
            return
        self._link = self._shared
        try:
            yield
        finally:
            self._link = None

    @contextmanager
    def sharing(self, snapshot: object) -> Iterator[None]:
        """So a question about any number of stores takes one connection."""
        self._shared = snapshot._link if isinstance(snapshot, Session) else None
        try:
            yield
        finally:
            self._shared = None

    def writing(self, patience_ms: int) -> AbstractContextManager[None]:
        """There is one writer at a time, and each of its statements sees all that went before."""
        if self._link:
            raise RuntimeError("a transaction is under way")
        self._shared = None  # That snapshot wouldn't show what is written now.
        return self._transaction(
            f"BEGIN; SET LOCAL lock_timeout = {max(patience_ms, 1)};"
            f"SELECT pg_advisory_xact_lock({self._key('')});"
            f"SET LOCAL lock_timeout = {PATIENCE_MS}"
        )

    @contextmanager
    def turn(self, name: str, seconds: float) -> Iterator[int | None]:
        """Yield the lock's key if it was free in time. If it is lost meanwhile, the end raises."""
        with self._pool.lend(self.name) as link:
            try:
                held = None
                with explained(), suppress(errors.LockNotAvailable):
                    link.execute(
                        f"SET LOCAL lock_timeout = {max(int(seconds * 1000), 1)};"
                        f"SELECT pg_advisory_lock({self._key(name)})".encode()
                    )
                    held = self._key(name)
                yield held
            finally:
                with explained():  # A lock may be granted just as the wait for it ends.
                    link.execute("SELECT pg_advisory_unlock_all()")

    @contextmanager
    def steady(self) -> Iterator[Self]:
        with nullcontext(self) if self._link else self.twin() as db:
            yield db

    def execute(self, sql: str, values: Values = (), /) -> Fetched:
        sql, names = dialect.with_placeholders(sql)
        if isinstance(values, Mapping):
            values = [values[name] for name in names]
        with self._linked() as link, explained():
            cursor = link.execute(sql.encode(), values, binary=True)
            if (cursor.statusmessage or "").startswith(("INSERT", "UPDATE", "DELETE")):
                self._count(cursor.rowcount)
            has_rows = cursor.pgresult and cursor.pgresult.nfields
            return Fetched(cursor.fetchall() if has_rows else [])

    def executemany(self, sql: str, rows: Iterable[Sequence[Value]], /) -> None:
        """They go down a pipeline, so all take one round trip."""
        if rows := list(rows):
            with self._linked() as link, explained(), link.cursor() as cursor:
                cursor.executemany(dialect.with_placeholders(sql)[0].encode(), rows)
                self._count(cursor.rowcount)

    def stream(self, sql: str, values: Values = (), /) -> Iterator[Row]:
        """The cursor goes with its transaction."""
        with self.steady() as db:
            name = f"rows_{next(_cursors)}"
            db.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", values)
            while True:
                yield from (rows := db.execute(f"FETCH {FETCH_ROWS} FROM {name}").fetchall())
                if len(rows) < FETCH_ROWS:
                    break
            if db is self:  # An open one would keep its tables from being dropped.
                db.execute(f"CLOSE {name}")

    def load(self, table: str, columns: str, rows: Iterable[Sequence[Value]]) -> None:
        rows = iter(rows)
        if (first := next(rows, None)) is None:
            return
        with self._linked() as link, explained(), link.cursor() as cursor:
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN".encode()) as copying:
                for row in chain([first], rows):
                    copying.write_row(row)
            self._count(cursor.rowcount)

    def run(self, script: str) -> None:
        """Send PostgreSQL's own SQL as it is."""
        with self._linked() as link, explained():
            link.execute(script.encode())

    def changes(self) -> int:
        return self._changes

    def total_changes(self) -> int:
        return self._total_changes

    def _count(self, rows: int) -> None:
        self._changes = rows
        self._total_changes += rows

    def _linked(self) -> AbstractContextManager[Link]:
        return self._link.within(self.name) if self._link else self._pool.lend(self.name)

    def _key(self, lock: str) -> int:
        return int.from_bytes(blake2b(f"{self.name} {lock}".encode(), digest_size=8).digest()) >> 1

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._pool.lend(self.name) as link:
            self._link = link
            try:
                with explained():
                    try:
                        link.execute(begin.encode())
                    except errors.LockNotAvailable as error:
                        raise Busy(f"Another process has locked {self.name}. Try again.") from error
                yield
                if link.pgconn.transaction_status == TransactionStatus.INERROR:
                    # COMMIT would roll it back, and report no error.
                    raise Unavailable("The database has given up a transaction. Try again.")
                with explained():
                    link.execute("COMMIT")
            except BaseException:
                with suppress(Unavailable):
                    _roll_back(link, "ROLLBACK")
                raise
            finally:
                self._link = None

    @contextmanager
    def _savepoint(self, link: Link) -> Iterator[None]:
        self.run("SAVEPOINT inner_part")
        try:
            yield
        except BaseException:
            _roll_back(link, "ROLLBACK TO inner_part; RELEASE inner_part")
            raise
        self.run("RELEASE inner_part")


def _roll_back(link: Link, how: str) -> None:
    link.schema = ""  # That undoes a change of schema too.
    with explained():
        link.execute(how.encode())
