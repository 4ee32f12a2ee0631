"""The connections that all stores of a process share."""

import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from provevi.database.interface import PATIENCE_MS, OtherTables
from provevi.database.postgres.dialect import ADAPTERS, SHARED
from provevi.errors import Unavailable, WrongCall

WAIT_SECONDS = 10

# The URL may say otherwise. With these, a server that has vanished is noticed in half a minute.
_DEFAULTS = {
    "application_name": "provevi",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
# The server's probes free the locks of a replica that has vanished.
_SETTINGS = f"""
    SET client_encoding = 'UTF8'; SET jit = off; SET random_page_cost = 1.1;
    SET lock_timeout = {PATIENCE_MS}; SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""


class Link(psycopg.Connection[Any]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.schema, self._turn = "", threading.RLock()

    @contextmanager
    def within(self, schema: str) -> Iterator[Self]:
        """Stores that share a snapshot may be asked by several threads, which take turns."""
        with self._turn:
            self.enter(schema)
            yield self

    def enter(self, schema: str) -> None:
        if self.schema != schema:
            with explained():
                self.execute(f'SET search_path = "{schema}", {SHARED}, pg_catalog'.encode())
            self.schema = schema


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


class Pool:
    """A connection is made when one is needed, so the first call after an outage works."""

    def __init__(self, url: str, most: int) -> None:
        try:
            self._address: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # Its message may quote a password.
            raise WrongCall("That isn't a PostgreSQL URL, as in postgresql://host/name.") from None
        self._idle: list[Link] = []
        self._room = threading.Semaphore(most)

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
            link.enter(schema)
            yield link
        finally:
            if link and link.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.append(link)
            elif link:
                link.close()
            self._room.release()

    def _take_idle(self) -> Link | None:
        while True:
            try:
                link = self._idle.pop()
            except IndexError:
                return None
            news = select.poll()
            news.register(link, select.POLLIN)
            if not news.poll(0):  # Only a goodbye comes unasked.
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
        link.execute(_SETTINGS)
        return link
