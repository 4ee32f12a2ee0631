"""Follow session files: by file events, by the cues of hooks, and by a sweep now and then."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from provevi import locks
from provevi.agents.registry import ADAPTERS
from provevi.capture import daemon, discovery
from provevi.capture.file_pass import Change
from provevi.capture.files import FileRecorder
from provevi.capture.gate import Gate
from provevi.capture.run import folders
from provevi.home import Home
from provevi.ledger.ledger import Ledger
from provevi.limits import MIB
from provevi.recorder.logs import log
from provevi.recorder.watcher import Watcher

IN_PROCESS_BYTES = 4 * MIB  # More would keep hooks waiting for the interpreter.
CUE_SECONDS = 60  # How long after a hook its session's files are looked at.
NAMING_SECONDS = 3  # How long a new file waits for a hook to say that it is off the record.
RETRY_SECONDS = 60


class Follower:
    def __init__(self, home: Home, wake: Callable[[], None]) -> None:
        self._home, self._wake = home, wake
        self._dirty: set[str] = set()
        self._cues: dict[str, float] = {}
        self._lock = threading.Lock()
        self._import: subprocess.Popen[bytes] | None = None
        self._next_import = 0.0
        self._handed_over: dict[str, int] = {}
        self._first_seen: dict[str, float] = {}
        own = [folder.resolve() for folder in (home.spool, *map(home.inbox, ADAPTERS))]
        self._own = tuple(map(str, own))
        self.watcher = Watcher([*own, *discovery.history_folders()], self._mark)

    def cue(self, paths: Iterable[Path]) -> None:
        """A hook comes before its lines are written, and they may go to no known folder."""
        with self._lock:
            self._cues |= dict.fromkeys(map(str, paths), time.monotonic() + CUE_SECONDS)

    def poll_cues(self) -> bool:
        """Return whether there are any."""
        with self._lock:
            self._cues = {path: end for path, end in self._cues.items() if end > time.monotonic()}
            self._dirty.update(self._cues)
            return bool(self._cues)

    def sweep(self) -> None:
        self._mark(map(str, discovery.history_folders()))

    def record(self, ledger: Ledger) -> bool:
        """Record what has changed. Return False if it has to wait for an import."""
        if self.is_importing():
            return False
        with locks.holding(self._home.lock("files"), 0) as turn:
            if turn is None:
                return False
            with self._lock:
                dirty, self._dirty = self._dirty, set()
            try:
                self._record(ledger, dirty)
            except BaseException:
                with self._lock:
                    self._dirty |= dirty
                raise
        return not self.is_importing()

    def is_importing(self) -> bool:
        if self._import and (status := self._import.poll()) is not None:
            self._import = None
            if status:
                log.warning("An import exited with %d; `provevi import` shows why", status)
                self._next_import = time.monotonic() + RETRY_SECONDS
        return self._import is not None

    def start_import(self, paths: Iterable[str] = ()) -> bool:
        """Hand large work to a process of its own, unless the last one failed a moment ago."""
        if time.monotonic() < self._next_import:
            return False
        log.debug("Starting an import")
        self._import = subprocess.Popen(
            daemon.command("import", "--json", "--", *paths),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=daemon.environment(self._home),
        )
        return True

    def close(self) -> None:
        if self._import:
            self._import.kill()
            self._import.wait()

    def _record(self, ledger: Ledger, dirty: set[str]) -> None:
        recorder = FileRecorder(ledger)
        roots = [os.path.realpath(path) for path in dirty if os.path.exists(path)]
        changes = recorder.changes(
            p for p in roots if os.path.isdir(p) or discovery.may_be_session_file(p)
        )
        changes = self._without_newest(changes)
        # An import leaves the files that it can't take, so only their growth counts again.
        fresh = sum(max(0, c.unread_bytes - self._handed_over.get(c.path, 0)) for c in changes)
        if fresh > IN_PROCESS_BYTES and self.start_import(roots if len(roots) < 500 else ()):
            self._handed_over |= {c.path: c.unread_bytes for c in changes if c.unread_bytes > MIB}
        elif changes:
            gate = Gate(self._home)
            for change in changes:
                recorder.record(gate, change)
            recorder.commit()
            log.debug("%d entries from %d files", recorder.report.entries, len(changes))
        if recorder.report.failed:
            log.warning(
                "%d files can't be read; `provevi import` names them", recorder.report.failed
            )

    def _without_newest(self, changes: list[Change]) -> list[Change]:
        """An agent may begin a session's file before its first hook."""
        new = [change.path for change in changes if not change.cursor]
        if not new or not folders.any_off_the_record(self._home):
            return changes
        now = time.monotonic()
        held = {p for p in new if now < self._first_seen.setdefault(p, now) + NAMING_SECONDS}
        if held - self._cues.keys():
            self.cue(map(Path, held))
            self._wake()
        return [change for change in changes if change.path not in held]

    def _mark(self, paths: Iterable[str]) -> None:
        """What is in the store's own folders is for other chores."""
        with self._lock:
            self._dirty.update(path for path in paths if not path.startswith(self._own))
        self._wake()
