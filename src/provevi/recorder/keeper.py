"""The recorder's housekeeping, off the hooks' path: take in, index, sign and pack."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from provevi import clock, database
from provevi.api import freshness
from provevi.api.store import Store
from provevi.capture import intake, markers
from provevi.capture.run import collecting
from provevi.home import Home
from provevi.index import health
from provevi.index.index import OtherVersion
from provevi.index.memory.memory import OWN, Memory
from provevi.ledger import packing
from provevi.model.signs import Stopped
from provevi.recorder.dispatch import Dispatcher
from provevi.recorder.follower import Follower
from provevi.recorder.indexer import BURST_ENTRIES, Indexer
from provevi.recorder.logs import log
from provevi.recorder.lookout import Lookout
from provevi.recorder.retention import Retention
from provevi.web.bell import Bell

SWEEP_SECONDS = 300
INDEX_SECONDS = 0.25  # Between batches. Larger ones are cheaper.
WATCHED_INDEX_SECONDS = 0.02  # While a page is open.
LONG_BACKLOG_ENTRIES = 5000  # A page shows the progress, rather than wait for so many.
QUIET_MS = 60_000  # A source's last blocks are packed after this long without an entry.
LONGEST_BACKOFF_SECONDS = 60


@dataclass
class Chore:
    """Work that is due after each wake-up, and again for as long as it returns True."""

    name: str
    work: Callable[[], bool | None]
    pause: float  # The least time from one run to the next.
    due: bool = True
    not_before: float = 0
    failures: int = 0

    def run(self) -> None:
        try:
            self.due, self.failures = bool(self.work()), 0
        except Exception:
            log.exception("Can't %s", self.name)
            self.failures += 1
        backoff = min(2 ** min(self.failures, 8), LONGEST_BACKOFF_SECONDS) if self.failures else 0
        self.not_before = time.monotonic() + max(self.pause, backoff)


class Keeper:
    def __init__(self, home: Home, stop: threading.Event) -> None:
        self._store, self._stop = Store(home), stop
        self._woken, self.bell, self.memory = threading.Event(), Bell(), Memory()
        self._written_ns = 0
        self.follower, self.dispatcher = Follower(home, self.wake), Dispatcher(home)
        self._importing, self._indexer = False, Indexer(home)
        self.ledger = ledger = self._store.ledger
        self._files = Chore("record files", self._record_files, 0.02)
        self._spool = Chore("empty the spool", lambda: intake.drain_spool(ledger), 0.02)
        self._indexing = Chore("index", self._index, INDEX_SECONDS)
        self._signing = Chore("sign a checkpoint", self._sign, 1)  # So at each turn's end too.
        self._chores = [
            self._spool,
            Chore("follow hooks to their files", self._poll_cues, 1),
            self._files,
            Chore("empty the inbox", lambda: intake.drain_inboxes(ledger), 0.25),
            Chore("finish runs that were killed", lambda: collecting.finish_abandoned(home), 5),
            Chore("forget what is erased", self._forget, 1),
            self._indexing,
            Chore("note what the audit needs", Lookout(self._store).look, 0.1),
            self._signing,
            Chore("apply the retention", Retention(self._store).tend, 60),
            Chore("pack blocks", self._pack, 30, not_before=time.monotonic() + 30),
        ]
        self._indexing.run()  # A new store's tables are made before any hook is answered.

    def wake(self, cues: Sequence[Path] = ()) -> None:
        self.follower.cue(cues)
        self._woken.set()

    def look_for_other_writers(self) -> None:
        """Pages, and what they have left in memory, also follow `run`, `import` and `erase`."""
        if self.bell.has_listeners() or self.memory.memos():
            with suppress(OSError):
                written_ns = os.stat(f"{self._store.home.ledger}-wal").st_mtime_ns
                if written_ns != self._written_ns:
                    self._written_ns = written_ns
                    self.wake()

    def run(self) -> None:
        self.follower.sweep()
        next_sweep, end = time.monotonic() + SWEEP_SECONDS, 0
        while not self._stop.is_set():
            if time.monotonic() > next_sweep:
                self.follower.sweep()
                next_sweep = time.monotonic() + SWEEP_SECONDS
            if self._woken.is_set():
                self._woken.clear()
                for chore in self._chores:
                    chore.due = True
            for chore in self._chores:
                if chore.due and time.monotonic() >= chore.not_before:
                    chore.run()
            with suppress(database.DatabaseError):
                if self.ledger.end() != end:  # What one chore adds, the others process.
                    end = self.ledger.end()
                    self._woken.set()
            next_run = min([next_sweep, *(c.not_before for c in self._chores if c.due)])
            self._woken.wait(max(0, next_run - time.monotonic()))
        self._finish()

    def _finish(self) -> None:
        self.follower.close()
        self._indexer.close()
        if not self.ledger.is_deleted():
            markers.write(self.ledger, Stopped(clock.now_ms()))
            self._spool.run()
            self._signing.run()
            Chore("pack blocks", lambda: packing.pack(self.ledger), 0).run()

    def _poll_cues(self) -> bool:
        cued = self.follower.poll_cues()
        self._files.due |= cued
        return cued

    def _record_files(self) -> bool:
        self._importing = not self.follower.record(self.ledger)
        return self._importing

    def _forget(self) -> None:
        self.memory.note_erasure(OWN, self.ledger.last_erasure() or 0)

    def _index(self) -> bool:
        backlog = None
        try:
            if (is_due := self._index_some()) and not self._stop.is_set():
                with suppress(OtherVersion, *database.DAMAGE):
                    done, goal = max(self._store.index.watermark, 0), self.ledger.end()
                    backlog = (done, goal) if goal - done > LONG_BACKLOG_ENTRIES else None
            return is_due
        finally:
            self.bell.backlog = backlog

    def _index_some(self) -> bool:
        if self._importing or self.follower.is_importing():
            return True  # An import indexes all that it finds.
        self._store.follow_index()
        index = self._store.index
        self._indexing.pause = WATCHED_INDEX_SECONDS if self.bell.has_listeners() else INDEX_SECONDS
        try:
            behind = self.ledger.end() - index.watermark
            elsewhere = self._indexer.takes_over(behind)
            if behind and not elsewhere:
                index.step()
            self.dispatcher.wake()
            # During a backlog, the pages' questions would index it on the hooks' interpreter.
            if self.ledger.end() - index.watermark < BURST_ENTRIES:
                self.bell.ring(freshness.cursor(self._store))
        except database.Busy:
            return True
        except OtherVersion:
            log.warning("Stopping, as provevi has been upgraded. The next hook starts the new one")
            self._stop.set()
            return False
        except (database.DatabaseError, *database.DAMAGE) as error:
            self._store.mend_index(error)
            return True
        return elsewhere or not index.is_level()

    def _sign(self) -> bool:
        if not self._importing:
            self._store.sign()
        return self._importing

    def _pack(self) -> bool:
        since_ms = clock.now_ms() - QUIET_MS
        active = health.sources_active(self._store.index.db, since_ms)
        packing.pack(self.ledger, active)
        return bool(active)
