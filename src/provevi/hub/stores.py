"""The members' stores, and the pool that keeps some of them open."""

import resource
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import tzinfo

from provevi import clock, database
from provevi.api.store import Store
from provevi.capture import intake
from provevi.database import DAMAGE
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.hub.settings import Settings
from provevi.index.index import Position
from provevi.index.locality import Reports
from provevi.ledger import header
from provevi.pricing.prices import Prices

STORE_DESCRIPTORS = 6  # Two databases, each with two side files.
MOST_IDLE = 300
IN_FLIGHT_MS = 5000
CATCH_UP_ENTRIES = 1000  # What a request will index itself. The hub's housekeeping does the rest.


class Indexing(ProveviError):
    """A member's index is far behind, as after an erasure, and nothing waits for it."""


class MemberStore(Store):
    def __init__(
        self,
        home: Home,
        settings: Settings,
        reports: Reports,
        waits: bool,
        ask_for_indexing: Callable[[], None],
    ) -> None:
        home.config, home.prices = settings.home.config, settings.home.prices
        super().__init__(home, reports=reports)
        self._settings, self._waits, self._ask_for_indexing = settings, waits, ask_for_indexing

    def take_in(self) -> None:
        intake.drain_spool(self.ledger)  # No hook and no agent leaves anything else here.

    def zone(self) -> tzinfo | None:
        return self._settings.current()[0].usage.zone()

    def prices(self) -> Prices:
        return self._settings.current()[1]

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """A batch is acknowledged only once it is indexed, so a page needn't wait for it."""
        if self.index.db.in_transaction:  # A team's question has its snapshot already.
            yield
            return
        if not self._waits:
            with database.reading(self.index.db):
                if _lacks_only_the_latest(self.index.position()):
                    yield
                    return
            self.check_indexed()
        with super().snapshot():
            yield

    def backlog(self) -> int:
        """Return how many entries the index lacks, unless a worker is indexing them just now."""
        if _lacks_only_the_latest(self.index.position()):
            return 0
        return self.ledger.end() - max(self.index.watermark, 0)

    def is_far_behind(self) -> bool:
        """If it is, housekeeping is asked to index it."""
        with suppress(*DAMAGE):  # The next query clears a damaged index.
            if self.backlog() > CATCH_UP_ENTRIES:
                self._ask_for_indexing()
                return True
        return False

    def check_indexed(self) -> None:
        if self.is_far_behind():
            raise Indexing("This record is being indexed, as after an erasure. Try again soon.")

    def is_fresh(self, position: Position) -> bool:
        """Whether `snapshot` would index nothing first."""
        return not position.next_header if self._waits else _lacks_only_the_latest(position)


def _lacks_only_the_latest(position: Position | None) -> bool:
    if not position or not position.watermark:
        return False
    lacking = position.next_header
    return not lacking or 0 <= clock.now_ms() - header.recorded_ms(lacking) < IN_FLIGHT_MS


class Pool:
    """Lends each store to one borrower at a time, and closes those that have been idle longest."""

    def __init__(self, most_idle: int | None = None) -> None:
        allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2 // STORE_DESCRIPTORS
        self._most_idle = most_idle or (allowed if 0 < allowed < MOST_IDLE else MOST_IDLE)
        self._idle: list[tuple[int, MemberStore]] = []
        # The collector may end an abandoned download, and so give its store back, at any point.
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    @contextmanager
    def lend(self, key: int, open_store: Callable[[], MemberStore]) -> Iterator[MemberStore]:
        store, is_sound = self._take(key) or open_store(), False
        try:
            yield store
            is_sound = True
        except ProveviError:
            is_sound = not store.ledger.is_deleted()
            raise
        finally:
            if is_sound and not store.ledger.db.in_transaction:
                self._keep(key, store)
            else:
                store.close()

    def _take(self, key: int) -> MemberStore | None:
        with self._lock:
            at = next((at for at, idle in enumerate(self._idle) if idle[0] == key), None)
            return None if at is None else self._idle.pop(at)[1]

    def _keep(self, key: int, store: MemberStore) -> None:
        store.release_memory()
        with self._lock:
            self._idle.append((key, store))
            oldest = self._idle.pop(0)[1] if len(self._idle) > self._most_idle else None
        if oldest:
            oldest.close()
