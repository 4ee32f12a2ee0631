"""The connections that all stores of a process share."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from provevi.database.interface import PATIENCE_MS
from provevi.database.postgres import lineage
from provevi.database.postgres.dialect import ADAPTERS, SHARED
from provevi.database.postgres.lineage import Lineage
from provevi.database.postgres.link import Link, explained
from provevi.errors import Unavailable, WrongCall

WAIT_SECONDS = 10
LISTEN_SECONDS = 1
# A process that shows no life for so long loses its locks. Its transactions end a third sooner,
# so that none can commit without the lock under which it began.
LEASE_MS = 30_000
BEATS = 6  # In that time.

# The URL may say otherwise. With these, a server that has vanished is noticed in half a minute.
_DEFAULTS = {
    "application_name": "provevi",
    "connect_timeout": "5",
    "target_session_attrs": "read-write",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
_SETTINGS = """
    SET client_encoding = 'UTF8'; SET jit = off; SET random_page_cost = 1.1;
    SET lock_timeout = {patience_ms}; SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
    SET tcp_user_timeout = {lease_ms}; SET idle_session_timeout = 0;
    SET idle_in_transaction_session_timeout = {transaction_ms};
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
# No timeout runs while the server waits for the rest of a statement or of its rows.
_END_STUCK = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE (datname, usename) = (current_database(), current_user)
        AND application_name = current_setting('application_name')
        AND state = 'active' AND wait_event = 'ClientRead'
        AND state_change < now() - interval '{transaction_ms} ms'
"""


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
        self._lent, self._is_beating = set[Link](), False
        self._choosing = threading.RLock()  # The collector may give a link back at any point.
        self.lease_ms = LEASE_MS

    def close(self) -> None:
        while link := self._take_idle(""):
            link.close()

    @contextmanager
    def lend(self, schema: str) -> Iterator[Link]:
        if not self._room.acquire(timeout=WAIT_SECONDS):
            raise Unavailable("The database is unavailable: all connections are in use. Try again.")
        link = None
        try:
            with explained:
                link = self._take_idle(schema) or self._connect()
            self._keep_alive(link)
            self.check_locks()
            link.outbox.drop_old_plans()
            link.enter(schema)
            yield link
        finally:
            if link:
                self._take_back(link)
            self._room.release()

    def end_stuck(self) -> None:
        """End the connections of any replica that has frozen in the middle of a statement."""
        with self.lend(SHARED) as link, explained:
            link.run(self._timed(_END_STUCK))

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

    def _take_idle(self, schema: str) -> Link | None:
        """The one that knows the schema best has its plans, and its part of the catalogue."""
        while True:
            with self._choosing:
                if not self._idle:
                    return None
                link = max(self._idle[::-1], key=lambda each: len(each.outbox.plans.of[schema]))
                self._idle.remove(link)
            if not link.is_lost():
                return link
            link.close()

    def _take_back(self, link: Link) -> None:
        with link.turn:
            is_sound = link.pgconn.transaction_status == TransactionStatus.IDLE
        with self._choosing:
            self._lent.discard(link)
            if is_sound:
                self._idle.append(link)
        if not is_sound:
            link.close()

    def _keep_alive(self, link: Link) -> None:
        with self._choosing:
            self._lent.add(link)
            if not self._is_beating:
                threading.Thread(target=self._beat, name="lease", daemon=True).start()
                self._is_beating = True

    def _beat(self) -> None:
        """Work may leave a connection idle for long. Only a frozen process is to lose it."""
        while True:
            time.sleep(self.lease_ms / BEATS / 1000)
            with self._choosing:
                if not (lent := list(self._lent)):
                    self._is_beating = False
                    return
            for link in lent:
                link.show_life()

    def _timed(self, script: str) -> str:
        lease_ms = self.lease_ms
        return script.format(
            patience_ms=PATIENCE_MS, lease_ms=lease_ms, transaction_ms=lease_ms * 2 // 3
        )

    def _connect(self) -> Link:
        link = Link.connect(
            autocommit=True,
            prepare_threshold=None,
            context=ADAPTERS,
            cursor_factory=psycopg.RawCursor,
            **self._address,
        )
        link.is_answered = self._is_answered
        link.execute(self._timed(_SETTINGS).encode())
        link.lineage = Lineage(*link.execute(lineage.QUERY).fetchall()[0])
        return link
