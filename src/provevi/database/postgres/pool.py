"""The connections that all stores of a process share."""

import re
import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar, cast

import psycopg
from psycopg import errors
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from provevi.database.interface import PATIENCE_MS, OtherTables
from provevi.database.postgres.dialect import ADAPTERS, SHARED
from provevi.database.postgres.outbox import Outbox
from provevi.errors import Unavailable, WrongCall

T = TypeVar("T")

WAIT_SECONDS = 10
SILENCE_SECONDS = 3  # After so long without an answer, a new connection shows if anyone is there.
LISTEN_SECONDS = 1

# The URL may say otherwise. With these, a server that has vanished is noticed in half a minute.
_DEFAULTS = {
    "application_name": "provevi",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
# The server's probes free the locks of a replica that has vanished. A lock's holder is idle.
_SETTINGS = f"""
    SET client_encoding = 'UTF8'; SET jit = off; SET random_page_cost = 1.1;
    SET lock_timeout = {PATIENCE_MS}; SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
    SET idle_session_timeout = 0;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""


class Link(psycopg.Connection[Any]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.schema, self._turn = "", threading.RLock()
        self.outbox = Outbox(self, self.forget_schema)
        self.is_answered: Callable[[], bool] = lambda: True

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        """A paused server's kernel still answers TCP's probes, and a slow statement is no fault."""
        due = time.monotonic() + SILENCE_SECONDS
        try:
            wanted = next(exchange)
            while True:
                if (ready := (yield wanted)) or time.monotonic() > due:
                    if not (ready or self.is_answered()):
                        self.pgconn.finish()
                        raise psycopg.OperationalError("it doesn't answer")
                    due = time.monotonic() + SILENCE_SECONDS
                wanted = exchange.send(ready)
        except StopIteration as end:
            return cast(T, end.value)

    @contextmanager
    def within(self, schema: str) -> Iterator[Self]:
        """Stores that share a snapshot may be asked by several threads, which take turns."""
        with self._turn:
            self.enter(schema)
            yield self

    def enter(self, schema: str) -> None:
        if self.schema != schema:
            self.outbox.control(f'SET search_path = "{schema}", {SHARED}, pg_catalog')
            self.schema = schema

    def forget_schema(self) -> None:
        """A rollback undoes a change of schema too."""
        self.schema = ""

    def is_lost(self) -> bool:
        """For one that is idle, to which only a goodbye comes unasked."""
        news = select.poll()
        news.register(self, select.POLLIN)
        return bool(news.poll(0))

    def run(self, script: str) -> None:
        self.outbox.send()
        self.execute(script.encode())


@contextmanager
def explained() -> Iterator[None]:
    """A value that doesn't fit is the caller's fault, as it is with SQLite. All else may pass."""
    try:
        yield
    except errors.NumericValueOutOfRange as error:
        raise OverflowError("a number is too large for its column") from error
    except (errors.DataError, errors.ProgramLimitExceeded) as error:
        raise ValueError("a value doesn't fit its column") from error
    except psycopg.Error as error:
        lacks = isinstance(error, errors.UndefinedTable | errors.UndefinedColumn)
        cause = str(error).partition("\n")[0].rstrip(".")  # The other lines may quote content.
        message = f"The database is unavailable: {cause}. Try again."
        raise (OtherTables if lacks else Unavailable)(message) from error


def _parsed(url: str) -> dict[str, Any]:
    """A password with a bare / or @ spills into the other parts, which errors would quote."""
    try:
        parts = conninfo_to_dict(url)
    except psycopg.Error:  # Its message may quote a password.
        parts = None
    if parts is None or re.match(r"postgres(ql)?://([^/@]*@[^/?]*@|[^/@]*:[^/@]*/[^?]*@)", url):
        raise WrongCall(
            "That isn't a PostgreSQL URL, as in postgresql://host/name. "
            "Write a password's /, @ and % as %2F, %40 and %25, or give it in PGPASSWORD."
        )
    return parts


class _Locks(threading.local):
    def __init__(self) -> None:
        self.links: list[Link] = []  # Those that hold a lock for this thread's work.


class Pool:
    """A connection is made when one is needed, so the first call after an outage works."""

    def __init__(self, url: str, most: int) -> None:
        self._address: dict[str, Any] = _DEFAULTS | _parsed(url)
        self._locks = _Locks()
        self._idle: list[Link] = []
        self._room = threading.Semaphore(most)
        self._probing, self._probed = threading.Lock(), (0.0, True)

    def close(self) -> None:
        while link := self._take_idle():
            link.close()

    @contextmanager
    def lend(self, schema: str) -> Iterator[Link]:
        if not self._room.acquire(timeout=WAIT_SECONDS):
            raise Unavailable("The database is unavailable: all connections are in use. Try again.")
        link = None
        try:
            with explained():
                link = self._take_idle() or self._connect()
            self.check_locks()
            link.enter(schema)
            yield link
        finally:
            if link and link.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.append(link)
            elif link:
                link.close()
            self._room.release()

    @contextmanager
    def relying_on(self, link: Link) -> Iterator[None]:
        """It holds a lock. Once it is lost, this thread's work can't go on over another."""
        (links := self._locks.links).append(link)
        try:
            yield
        finally:
            links.remove(link)

    def check_locks(self) -> None:
        if any(link.is_lost() for link in self._locks.links):
            raise Unavailable("The database is unavailable: a lock was lost. Try again.")

    def listen(
        self,
        channel: str,
        heard: Callable[[str], None],
        missed: Callable[[], None],
        ended: threading.Event,
    ) -> None:
        """It has a connection of its own, and makes that again whenever it is lost."""
        while not ended.is_set():
            with suppress(psycopg.Error), self._connect() as link:
                link.execute(f'LISTEN "{channel}"'.encode())
                missed()
                while not ended.is_set():
                    for news in link.notifies(timeout=LISTEN_SECONDS):
                        heard(news.payload)
            ended.wait(LISTEN_SECONDS)

    def _is_answered(self) -> bool:
        """Even a refusal is an answer. Those who wonder at the same time share one try."""
        asked = time.monotonic()
        with self._probing:
            if self._probed[0] < asked:
                try:
                    psycopg.connect(**self._address).close()
                    is_answered = True
                except psycopg.Error as error:
                    is_answered = not isinstance(error, errors.ConnectionTimeout)
                self._probed = time.monotonic(), is_answered
            return self._probed[1]

    def _take_idle(self) -> Link | None:
        while True:
            try:
                link = self._idle.pop()
            except IndexError:
                return None
            if not link.is_lost():
                return link
            link.close()

    def _connect(self) -> Link:
        # Nothing is prepared: a plan holds for one schema, and for its tables' sizes at the time.
        link = Link.connect(
            autocommit=True,
            prepare_threshold=None,
            context=ADAPTERS,
            cursor_factory=psycopg.RawCursor,
            **self._address,
        )
        link.is_answered = self._is_answered
        link.execute(_SETTINGS)
        return link
