"""Statements, transactions and locks in one schema, on connections borrowed for just so long."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy
from functools import lru_cache
from itertools import chain, count, islice
from typing import Any, Self, TypeVar

from psycopg import errors
from psycopg.pq import TransactionStatus

from provevi.database.interface import Question, Row, Value, Values
from provevi.database.postgres import dialect, gathering, locking
from provevi.database.postgres.lineage import Lineage
from provevi.database.postgres.link import Asked, Link, explained
from provevi.database.postgres.outbox import Counted, Outbox
from provevi.database.postgres.pool import Pool
from provevi.errors import Unavailable

T = TypeVar("T")

FETCH_ROWS = 2000
FEW_ROWS = 16  # So many are added one by one. COPY takes two round trips of its own.

_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_names = count()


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
        self._changes, self._total_changes = list[int](), 0

    @property
    def in_transaction(self) -> bool:
        return self._link is not None

    @property
    def lineage(self) -> Lineage:
        with self._linked() as link:
            return link.lineage

    def __enter__(self) -> Self:
        block = self._savepoint() if self._link else self._transaction()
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
        return self._transaction(max(patience_ms, 1))

    def turn(self, name: str, seconds: float) -> AbstractContextManager[int | None]:
        return locking.turn(self._pool, self.name, name, seconds)

    @contextmanager
    def steady(self) -> Iterator[Self]:
        with nullcontext(self) if self._link or gathering.current(None) else self.twin() as db:
            yield db

    def execute(self, sql: str, values: Values = (), /) -> Fetched:
        """In a transaction, a write that returns nothing may only fail at a later call."""
        sql, values, is_write = dialect.converted(sql, values)
        if not is_write:
            return Fetched(self._ask([(sql, values)])[0])
        with self._linked() as link, link.turn, explained:
            link.enter(self.name)
            link.outbox.add(sql, values, self._counter())
            if self._link and "RETURNING" not in sql:
                return Fetched([])
            return Fetched(link.outbox.rows(link.outbox.send()[-1]))

    def together(self, questions: Iterable[Question]) -> list[list[Row]]:
        asked = [dialect.converted(*each)[:2] for each in questions]
        return self._ask(asked) if asked else []

    def side_by_side(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """After any fault they run again, one by one, so that it comes to the call that made it."""
        if self._link and len(calls) > 1 and not gathering.current(self._link):
            with suppress(Exception, gathering.NeedsSavepoint), self._savepoint():
                return gathering.run(self._link, calls)
        return [call() for call in calls]

    def executemany(self, sql: str, rows: Iterable[Sequence[Value]], /) -> None:
        if rows := list(rows):
            sql, counted = dialect.with_placeholders(sql)[0], self._counter()
            with self._outbox() as outbox:
                for row in rows:
                    outbox.add(sql, row, counted)

    def stream(self, sql: str, values: Values = (), /) -> Iterator[Row]:
        """The cursor goes with its transaction."""
        with self.steady() as db:
            name = f"rows_{next(_names)}"
            db.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", values)
            while True:
                yield from (rows := db.execute(f"FETCH {FETCH_ROWS} FROM {name}").fetchall())
                if len(rows) < FETCH_ROWS:
                    break
            if db is self:  # An open one would keep its tables from being dropped.
                db.execute(f"CLOSE {name}")

    def load(self, table: str, columns: str, rows: Iterable[Sequence[Value]]) -> None:
        rows = iter(rows)
        if not (first := list(islice(rows, FEW_ROWS + 1))):
            return
        if len(first) <= FEW_ROWS:
            sql, counted = _insertion(table, columns), self._counter()
            with self._outbox() as outbox:
                for row in first:
                    outbox.add(sql, row, counted, typed=False)
            return
        with self._outbox() as outbox, outbox.link.cursor() as cursor:
            outbox.send()
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN".encode()) as copying:
                for row in chain(first, rows):
                    copying.write_row(row)
            self._counter()(cursor.rowcount)

    def run(self, script: str) -> None:
        """Send PostgreSQL's own SQL as it is."""
        with self._outbox() as outbox:
            outbox.link.run(script)

    def changes(self) -> int:
        self._settle()
        return sum(self._changes)

    def total_changes(self) -> int:
        self._settle()
        return self._total_changes

    def _ask(self, questions: Sequence[Asked]) -> list[list[Row]]:
        if task := gathering.current(self._link):
            return task.ask(self.name, questions)
        with self._linked() as link:
            return link.answers([(self.name, questions)])[0]

    def _counter(self) -> Counted:
        """Return what counts the rows of the call that is now the last."""
        self._changes = changes = list[int]()

        def counted(rows: int) -> None:
            changes.append(rows)
            self._total_changes += rows

        return counted

    def _settle(self) -> None:
        if self._link and self._link.outbox.has_writes:
            with explained:
                self._link.outbox.send()

    @contextmanager
    def _outbox(self) -> Iterator[Outbox]:
        """Outside a transaction, nothing is left waiting."""
        with self._linked() as link, link.turn, explained:
            link.enter(self.name)
            try:
                yield link.outbox
            finally:
                if not self._link:
                    link.outbox.send()

    def _linked(self) -> AbstractContextManager[Link]:
        return nullcontext(self._link) if self._link else self._pool.lend(self.name)

    @contextmanager
    def _transaction(self, patience_ms: int | None = None) -> Iterator[None]:
        """With no time to wait for the write lock, it is a snapshot."""
        with self._pool.lend(self.name) as link:
            self._link = link
            try:
                if patience_ms:
                    locking.begin_writing(link.outbox, self.name, patience_ms)
                else:
                    link.outbox.control(_SNAPSHOT)
                yield
                if _is_spoilt(link):  # COMMIT would roll it back, and report no error.
                    raise Unavailable("The database has given up a transaction. Try again.")
                self._pool.check_locks()
                with explained:
                    link.outbox.control("COMMIT")
                    link.outbox.send()
            except BaseException:
                with suppress(Unavailable):
                    _roll_back(link, "ROLLBACK")
                raise
            finally:
                self._link = None

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        """A write fails inside the part that made it."""
        if gathering.current(self._link):
            try:
                yield
            except Exception as error:
                raise gathering.NeedsSavepoint from error
            return
        self._settle()
        with self._outbox() as outbox:
            outbox.control(f"SAVEPOINT {(name := f'part_{next(_names)}')}")
        try:
            yield
            self._settle()
            with self._outbox():
                outbox.control(f"RELEASE {name}")
                if _is_spoilt(outbox.link):
                    outbox.send()
        except BaseException:
            with self._outbox():
                _roll_back(outbox.link, f"ROLLBACK TO {name}; RELEASE {name}")
            raise


def _is_spoilt(link: Link) -> bool:
    with link.turn:
        return link.pgconn.transaction_status == TransactionStatus.INERROR


def _roll_back(link: Link, how: str) -> None:
    with suppress(errors.Error):  # What waits may hold the start of what is rolled back.
        link.outbox.send()
    link.forget_schema()
    with explained:
        link.run(how)


@lru_cache(1000)
def _insertion(table: str, columns: str) -> str:
    marks = "?" + ", ?" * columns.count(",")
    return dialect.with_placeholders(f"INSERT INTO {table} ({columns}) VALUES ({marks})")[0]
