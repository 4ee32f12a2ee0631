"""Record session files. A cursor is committed with its entries, so each line is recorded once."""

import os
import stat
from collections.abc import Callable, Iterable

from provevi.capture import discovery
from provevi.capture.file_pass import Change, FilePass, Pending, stamp_of
from provevi.capture.gate import Gate
from provevi.ledger.header import EntryKind
from provevi.ledger.ledger import Cursor, Ledger
from provevi.limits import MIB
from provevi.model.evidence import ImportReport, Notice

COMMIT_BYTES = 8 * MIB
MOST_NOTICES = 100


class FileRecorder:
    """The caller holds the `files` lock, so no other process moves a cursor meanwhile."""

    def __init__(self, ledger: Ledger, advanced: Callable[[int], None] | None = None) -> None:
        self.report = ImportReport()
        self._ledger = ledger
        self._advanced = advanced
        self._pending: list[Pending] = []
        self._pending_bytes = 0

    def changes(self, roots: Iterable[str]) -> list[Change]:
        """Return the files that need reading, of these and of those in these folders."""
        unreadable: list[OSError] = []
        found: list[str] = []
        for root in filter(os.path.exists, roots):
            found += discovery.walk(root, unreadable) if os.path.isdir(root) else [root]
        for error in unreadable:
            self.fail(error.filename, error.strerror)
        return list(filter(None, map(self._change, dict.fromkeys(found))))

    def _change(self, path: str) -> Change | None:
        """Tell from its size and time alone whether a file needs reading."""
        try:
            found = os.stat(path)
        except FileNotFoundError:
            return None
        except OSError as error:
            self.fail(path, error.strerror)
            return None
        key = self._ledger.home.digest("path", os.fsencode(path))
        cursor = self._ledger.cursor(key)
        if cursor and cursor.stamp == stamp_of(found):
            self._finish(path, cursor, found.st_size)
            return None
        new_bytes = max(0, found.st_size - (cursor.consumed if cursor else 0))
        return Change(path, key, cursor, new_bytes) if stat.S_ISREG(found.st_mode) else None

    def record(self, gate: Gate, change: Change) -> bool:
        """Return False if it isn't a session file. Call `commit` after the last."""
        try:
            with open(change.path, "rb") as file:
                if not (recognised := discovery.recognise(change.path, file)):
                    return False
                self._record(FilePass(self._ledger, gate, change, file, *recognised))
        except FileNotFoundError:
            pass
        except OSError as error:
            self.fail(change.path, error.strerror)
        return True

    def commit(self) -> None:
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        if pending:
            with self._ledger.writing():
                for key, cursor, sealed, kind in pending:
                    self.report.entries += self._ledger.append(cursor.source, sealed, kind=kind)
                    length = self._ledger.source(cursor.source)[1] if cursor.length >= 0 else -1
                    self._ledger.save_cursor(key, cursor._replace(length=length))

    def fail(self, path: str, why: str | None) -> None:
        self.report.failed += 1
        self.notice(path, why or "it can't be read")

    def notice(self, path: str, what: str, line: int | None = None) -> None:
        if len(self.report.notices) < MOST_NOTICES:
            self.report.notices.append(Notice(what, discovery.text_of(path), line))

    def _record(self, file: FilePass) -> None:
        path = file.change.path
        if any(pending.cursor.source == file.source for pending in self._pending):
            self.commit()  # Another copy of this file came just before.
        for pending, size in file.steps():
            self._pending.append(pending)
            self._pending_bytes += size
            self.report.bytes += size
            if pending.kind == EntryKind.MARKER:
                self.report.rewritten += 1
                self.notice(path, "it has changed since it was recorded; both versions are kept")
            if self._pending_bytes >= COMMIT_BYTES:
                self.commit()
            if self._advanced:
                self._advanced(size)
        if file.excluded:
            self.report.excluded += 1
        else:
            self._finish(path, file.cursor, file.size)

    def _finish(self, path: str, cursor: Cursor, size: int) -> None:
        self.report.files += 1
        if cursor.consumed < size:
            self.report.waiting += 1
            self.notice(path, "the line isn't finished yet", cursor.lines + 1)
