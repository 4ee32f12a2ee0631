"""Import session files, and rebuild the index."""

import gc
import os
import select
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from provevi import database, locks
from provevi.api.store import Store, query
from provevi.capture import discovery
from provevi.capture.files import MOST_NOTICES, FileRecorder
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home
from provevi.index import health
from provevi.ledger import packing
from provevi.limits import MIB
from provevi.model.evidence import ImportReport, Notice
from provevi.model.records import Route

SECOND_CORE_BYTES = 8 * MIB  # From here on, a second process repays its start.
THOROUGH_BYTES = 64 * MIB
OTHER_IMPORT_SECONDS = 3600
POLL_SECONDS = 0.015


def import_files(store: Store, paths: Sequence[Path] = ()) -> ImportReport:
    """Record the session files at or below `paths`, or else in every agent's own folders."""
    if missing := [path for path in paths if not path.exists()]:
        raise WrongCall(f"{missing[0]} doesn't exist.")
    roots = [os.path.realpath(path) for path in paths or discovery.history_folders()]
    done = goal = 0

    def advanced(size: int) -> None:
        nonlocal done
        done += size
        store.progress("Recording", min(done, goal), goal)

    store.take_in()
    recorder = FileRecorder(store.ledger, advanced, THOROUGH_BYTES)
    with files_lock(store):
        first = store.ledger.end()
        changes = recorder.changes(roots)
        goal = sum(change.unread_bytes for change in changes)
        is_large = goal > SECOND_CORE_BYTES and store.home.is_local
        with _indexer(store) if is_large else nullcontext():
            if changes:
                from provevi.capture.gate import Gate

                gate = Gate(store.home)
                for change in changes:
                    is_named = change.path in roots
                    if not recorder.record(gate, change, is_named=is_named) and is_named:
                        _refuse(recorder, change.path)
            recorder.commit()
            store.sign()
            if is_large:  # While the index catches up, and not later in an idle recorder.
                packing.pack(store.ledger)
    report = recorder.report
    report.searched = [discovery.text_of(root) for root in roots]
    report.unreadable, report.unknown, notices = unread_entries(store, first, "file")
    report.notices = (report.notices + notices)[:MOST_NOTICES]
    return report


def reindex(store: Store) -> ImportReport:
    """Rebuild the index from the ledger alone."""
    store.index.clear()
    unreadable, unknown, notices = unread_entries(store)
    entries = store.ledger.end()
    return ImportReport(entries=entries, unreadable=unreadable, unknown=unknown, notices=notices)


@query
def unread_entries(
    store: Store, first: int = 0, route: Route | None = None
) -> tuple[int, int, list[Notice]]:
    return health.problems(store.index.db, first, route)


def _refuse(recorder: FileRecorder, path: str) -> None:
    with open(path, "rb") as file:
        start = file.read(100).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start[:1] in (b"", b"{") and b"\0" not in start and discovery.may_be_session_file(path):
        recorder.notice(path, "it holds no records of a known agent yet")
    else:
        recorder.fail(path, "it isn't a known agent's session file, in UTF-8 JSON Lines")


@contextmanager
def files_lock(store: Store) -> Iterator[None]:
    for _ in range(OTHER_IMPORT_SECONDS):
        with locks.holding(store.home.lock("files"), 1) as turn:
            if turn is not None:
                yield
                return
        store.progress("Waiting for another import", 0, 0)
    raise ProveviError("Another import doesn't finish. Stop it, and try again.")


@contextmanager
def _indexer(store: Store) -> Iterator[None]:
    """Have a second process index entries while this one records them."""
    from provevi.database.sqlite_bulk import checkpointing_aside
    from provevi.ledger import helpers

    index = store.index
    # If it fails, this process does its work afterwards, and meets the same error.
    child = helpers.start(__name__, store.home)
    try:
        with checkpointing_aside(store.ledger.db, store.home, "ledger"):
            yield
        goal = store.ledger.end()
        while child.poll() is None and (reached := index.watermark) < goal:
            store.progress("Indexing", reached, goal)
            time.sleep(POLL_SECONDS)
    finally:
        child.kill()
        child.communicate()


def _index_until_stdin_closes(home: Home) -> None:
    from provevi.database.sqlite_bulk import checkpointing_aside

    gc.set_threshold(50_000)  # A batch makes many objects and few cycles.
    with Store(home) as store, checkpointing_aside(store.index.db, home, "index"):
        while not select.select([sys.stdin], [], [], 0)[0]:
            if not store.index.is_level():
                with suppress(database.Busy):
                    store.index.step()
            else:
                select.select([sys.stdin], [], [], POLL_SECONDS)


if __name__ == "__main__":
    _index_until_stdin_closes(Home(Path(sys.argv[1])))
