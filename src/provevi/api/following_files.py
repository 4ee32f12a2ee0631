"""Record one session's files as they grow, for when no recorder does."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from provevi import database, locks
from provevi.agents import registry
from provevi.api.store import Store
from provevi.capture import compressed, discovery
from provevi.capture.file_pass import stamp_of
from provevi.capture.files import FileRecorder
from provevi.capture.gate import Gate
from provevi.index.selection import SessionRow

SEARCH_SECONDS = 1
SEARCH_PAUSE = 300  # A search for new files is followed by a pause so many times its CPU time.


class SessionFiles:
    def __init__(self, store: Store, row: SessionRow, recorded: Iterable[str]) -> None:
        self._store, self._row = store, row
        self._stamps = dict.fromkeys(recorded, "")
        self._foreign: set[str] = set()
        self._next_search = 0.0
        adapter = registry.ADAPTERS.get(row.agent)
        self._folders = [str(each) for each in adapter.history_folders()] if adapter else []
        # An imported file may lie anywhere, with its side files in a folder of the same name.
        self._folders += [stem for stem, suffix in map(os.path.splitext, self._stamps) if suffix]

    def changed_within(self, seconds: float) -> bool:
        return any(time.time() - found.st_mtime < seconds for found in self._stats().values())

    def record(self, *, for_the_last_time: bool = False) -> None:
        if database.is_read_only(self._store.home.ledger):
            return
        if for_the_last_time or time.monotonic() >= self._next_search:
            began = time.thread_time()
            self._search()
            pause = SEARCH_PAUSE * (time.thread_time() - began)
            self._next_search = time.monotonic() + max(SEARCH_SECONDS, pause)
        stamps = {path: stamp_of(found) for path, found in self._stats().items()}
        if not (grown := [path for path, stamp in stamps.items() if stamp != self._stamps[path]]):
            return
        with locks.holding(self._store.home.lock("files"), int(for_the_last_time)) as turn:
            if turn is None:
                return
            recorder = FileRecorder(self._store.ledger)
            if changes := recorder.changes(grown):
                gate = Gate(self._store.home)
                for change in changes:
                    recorder.record(gate, change)
                recorder.commit()
                self._store.sign()
        self._stamps |= stamps

    def _stats(self) -> dict[str, os.stat_result]:
        found = {}
        for path in self._stamps:
            with suppress(OSError):
                found[path] = os.stat(path)
        return found

    def _search(self) -> None:
        """Find the files that name the session: its subagents', or its own if only hooks told."""
        for folder in filter(os.path.isdir, self._folders):
            for path in discovery.walk(folder, []):
                if path not in self._stamps and path not in self._foreign:
                    with suppress(OSError):
                        self._identify(path)

    def _identify(self, path: str) -> None:
        if os.stat(path).st_mtime * 1000 < self._row.started_ms or not os.path.isfile(path):
            self._foreign.add(path)
            return
        with compressed.open_plain(path) as file:
            recognised = discovery.recognise(path, file)
        if recognised and recognised[1].session == self._row.name:
            self._stamps[path] = ""
        elif recognised:  # Otherwise its first line may be yet to come.
            self._foreign.add(path)
