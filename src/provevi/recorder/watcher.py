"""Tell of changes below folders that may come and go. While nothing changes, no thread wakes."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

from provevi.recorder.logs import log

UNWATCHED_SECONDS = 5
RETRY_SECONDS = 60
# Not the opening or deleting of a file, which the recorder causes itself.
CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
# A new folder that passes the system's limit on watches is only logged, here.
LIBRARY_LOG = logging.getLogger("watchdog.observers.inotify")


class Watcher(events.FileSystemEventHandler):
    def __init__(self, folders: Iterable[Path], changed: Callable[[Sequence[str]], None]) -> None:
        """`changed` gets files, and folders in which anything may have changed."""
        self._folders, self._changed = list(map(str, folders)), changed
        # One for good: stopping a new one leaks its inotify instance, of which a user has few.
        self._observer = Observer()
        self._observer.start()
        LIBRARY_LOG.addFilter(self._note_warning)
        self._inodes: list[int | None] = []
        self._trees: list[str] = []
        self._is_watching = self._is_stale = False
        self._next_poll = self._next_try = 0.0

    def look(self) -> None:
        """Call this every second. A watch doesn't pass to a new folder of the same name."""
        now, inodes = time.monotonic(), list(map(_inode, self._folders))
        is_watching = self._is_watching and self._observer.is_alive()
        is_due = self._is_stale if is_watching else now > self._next_try
        if is_due or inodes != self._inodes:
            self._inodes, self._is_stale = inodes, False
            self._next_poll, self._next_try = now + UNWATCHED_SECONDS, now + RETRY_SECONDS
            self._watch()
            self._changed(self._folders)  # For what changed before the watch began.
        elif not is_watching and now > self._next_poll:
            self._next_poll = now + UNWATCHED_SECONDS
            self._changed(self._folders)

    def close(self) -> None:
        LIBRARY_LOG.removeFilter(self._note_warning)
        self._observer.stop()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        if isinstance(event, events.DirDeletedEvent):  # The next one may get the same inode.
            outdates = path in self._trees
        else:
            is_new = not isinstance(event, events.FileModifiedEvent)
            outdates = is_new and os.path.islink(path) and os.path.isdir(path)
        if outdates:
            self._is_stale = True
        self._changed([path])

    def _note_warning(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            self._is_stale = True
        return False  # Watching anew logs the cause, without the folder's name.

    def _watch(self) -> None:
        self._is_watching = False
        self._observer.unschedule_all()
        try:
            self._trees = _trees(self._folders)
            for folder in self._trees:
                self._observer.schedule(self, folder, recursive=True, event_filter=CHANGES)
            self._is_watching = True
        except Exception:
            log.exception("Can't watch for file events, so files are polled")
            self._observer.unschedule_all()  # Other programs need watches too.


def _inode(folder: str) -> int | None:
    try:
        return os.stat(folder).st_ino
    except OSError:
        return None


def _trees(folders: Iterable[str]) -> list[str]:
    """With those that links lead to. The library would follow a link in circles."""
    found = [os.path.realpath(folder) for folder in folders if os.path.isdir(folder)]
    for tree in found:
        inner = (f"{parent}/{name}" for parent, names, _ in os.walk(tree) for name in names)
        for real in map(os.path.realpath, filter(os.path.islink, inner)):
            if not any(os.path.commonpath([real, each]) in (real, each) for each in found):
                found.append(real)
    return [tree for tree in found if os.access(tree, os.R_OK)]
