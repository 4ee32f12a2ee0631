"""One connection to PostgreSQL, and what its errors mean."""

import select
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

import psycopg
from psycopg import errors
from psycopg.abc import PQGen

from provevi.database.interface import OtherTables, Row, Value
from provevi.database.postgres.dialect import SHARED
from provevi.database.postgres.lineage import Lineage
from provevi.database.postgres.outbox import Outbox
from provevi.errors import Unavailable

T = TypeVar("T")

Asked = tuple[str, Sequence[Value]]  # A question in PostgreSQL's own form.

SILENCE_SECONDS = 3  # After so long without an answer, a new connection shows if anyone is there.


class Link(psycopg.Connection[Any]):
    """Whoever uses it has its `turn`: stores that share a snapshot may be on several threads."""

    lineage: Lineage  # It holds for the link's life, which a failover ends.

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.schema, self.turn = "", threading.RLock()
        self.outbox = Outbox(self)
        self.is_answered: Callable[[], bool] = lambda: True

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._watched(gen), *arguments, **options)

    def take_input(self, wanted: int) -> None:
        while not self._is_ready(wanted, SILENCE_SECONDS):
            self._check_answered()
        self.pgconn.consume_input()

    def enter(self, schema: str) -> None:
        if self.schema != schema:
            self.outbox.control(f'SET search_path = "{schema}", {SHARED}, pg_catalog')
            self.schema = schema

    def answers(self, asked: Iterable[tuple[str, Iterable[Asked]]]) -> list[list[list[Row]]]:
        """Return the rows for each question about each schema, from one exchange."""
        with self.turn, explained:
            places = []
            for schema, questions in asked:
                self.enter(schema)
                places.append([self.outbox.add(sql, values, None) for sql, values in questions])
            results = self.outbox.send()
            return [[self.outbox.rows(results[place]) for place in own] for own in places]

    def forget_schema(self) -> None:
        """A rollback undoes a change of schema too."""
        self.schema = ""

    def is_lost(self) -> bool:
        """For one that is idle, to which only a goodbye comes unasked."""
        with self.turn:
            return self.closed or self._is_ready(select.POLLIN, 0)

    def show_life(self) -> None:
        """Start the server's timeouts anew, with an exchange that holds no statement."""
        if self.turn.acquire(blocking=False):
            try:
                with suppress(psycopg.Error):  # It is closed then, which its user will find.
                    self.outbox.exchange([])
            finally:
                self.turn.release()

    def run(self, script: str) -> None:
        with self.turn:
            self.outbox.send()
            self.execute(script.encode())

    def close(self) -> None:
        with self.turn:
            super().close()

    def _is_ready(self, wanted: int, seconds: float) -> bool:
        news = select.poll()
        news.register(self.pgconn.socket, wanted)
        return bool(news.poll(seconds * 1000))

    def _check_answered(self) -> None:
        """A paused server's kernel still answers TCP's probes, and a slow statement is no fault."""
        if not self.is_answered():
            self.pgconn.finish()
            raise psycopg.OperationalError("it doesn't answer")

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        due = time.monotonic() + SILENCE_SECONDS
        try:
            wanted = next(exchange)
            while True:
                if (ready := (yield wanted)) or time.monotonic() > due:
                    if not ready:
                        self._check_answered()
                    due = time.monotonic() + SILENCE_SECONDS
                wanted = exchange.send(ready)
        except StopIteration as end:
            return cast(T, end.value)


class _Explained:
    """A value that doesn't fit is the caller's fault, as it is with SQLite. All else may pass."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not isinstance(error, psycopg.Error):
            return
        if isinstance(error, errors.NumericValueOutOfRange):
            raise OverflowError("a number is too large for its column") from error
        if isinstance(error, errors.DataError | errors.ProgramLimitExceeded):
            raise ValueError("a value doesn't fit its column") from error
        lacks = isinstance(error, errors.UndefinedTable | errors.UndefinedColumn)
        cause = str(error).partition("\n")[0].rstrip(".")  # The other lines may quote content.
        message = f"The database is unavailable: {cause}. Try again."
        raise (OtherTables if lacks else Unavailable)(message) from error


explained = _Explained()
