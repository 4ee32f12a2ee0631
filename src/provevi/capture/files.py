"""Record session files. A cursor is committed with its entries, so each line is recorded once."""

import os
import stat
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from provevi.capture import compressed, discovery
from provevi.capture.file_pass import (
    Change,
    Excluded,
    FilePass,
    Step,
    growth,
    has_only_grown,
    stamp_of,
)
from provevi.ledger import cursors
from provevi.ledger.cursors import Cursor
from provevi.ledger.header import EntryKind
from provevi.ledger.ledger import Ledger
from provevi.limits import MIB
from provevi.model.evidence import ImportReport, Notice

if TYPE_CHECKING:  # With nothing new to record, the rules for secrets aren't loaded.
    from provevi.capture.gate import Gate

COMMIT_BYTES = 8 * MIB
FIRST_COMMIT_BYTES = MIB  # Commits grow from this, so that indexing can start early.
MOST_NOTICES = 100


class FileRecorder:
    """The caller holds the `files` or `inbox` lock, so no other process moves its cursors."""

    def __init__(
        self,
        ledger: Ledger,
        advanced: Callable[[int], None] | None = None,
        thorough_bytes: int = 0,
    ) -> None:
        """A file of up to `thorough_bytes` that has grown is checked for edits from its start."""
        self.report = ImportReport()
        self._ledger, self._advanced, self._thorough_bytes = ledger, advanced, thorough_bytes
        self._steps: list[Step] = []
        self._sources: set[bytes] = set()
        self._step_bytes = 0
        self._due_bytes = min(FIRST_COMMIT_BYTES, COMMIT_BYTES)

    def changes(self, roots: Iterable[str]) -> list[Change]:
        """Return the files that need reading, of these and of those in these folders."""
        unreadable: list[OSError] = []
        found: list[str] = []
        for root in filter(os.path.exists, roots):
            found += discovery.walk(root, unreadable) if os.path.isdir(root) else [root]
        for error in unreadable:
            self.fail(error.filename, error.strerror)
        # Those in an inbox are recorded under that one's lock.
        inboxes = os.path.realpath(self._ledger.home.inbox("")) + "/"
        found = [path for path in found if not path.startswith(inboxes)]
        # A session's own file lies above its side files, and tells whether they are excluded.
        paths = sorted(set(found), key=lambda path: (path.count("/"), path))
        return list(filter(None, map(self.change, paths)))

    def change(self, path: str) -> Change | None:
        """Tell from its size and time alone whether a file needs reading."""
        try:
            found = os.stat(path)
        except FileNotFoundError:
            return None
        except OSError as error:
            self.fail(path, error.strerror)
            return None
        key = self._key(path)
        cursor = cursors.load(self._ledger.db, key)
        if cursor and cursor.stamp == stamp_of(found):
            self._finish(path, cursor, found.st_size)
            return None
        if not stat.S_ISREG(found.st_mode):
            return None
        if cursor and has_only_grown(found, cursor) and found.st_size > self._thorough_bytes:
            return Change(path, key, cursor, True, max(0, growth(found, cursor)))
        return Change(path, key, cursor, False, found.st_size)

    def record(self, gate: "Gate", change: Change, *, is_named: bool = False) -> bool:
        """Return False if it isn't a session file. Call `commit` after the last."""
        try:
            with compressed.open_plain(change.path) as file:
                if recognised := discovery.recognise(change.path, file):
                    reading = FilePass(self._ledger, gate, change, file, *recognised)
                    self._record(change.path, reading)
                # An archive is complete when it appears, but a file of frames grows.
                damage = compressed.damage(file, grows=bool(recognised and recognised[1].frames))
                if damage:
                    self.fail(change.path, damage)
                elif not recognised and (damage := discovery.misshaping(change.path, file)):
                    is_meant = is_named or discovery.is_in_any_history(change.path)
                    (self.fail if is_meant else self.notice)(change.path, damage)
                return bool(recognised or damage)
        except Excluded:
            self.report.excluded += 1
        except FileNotFoundError:
            pass
        except OSError as error:
            self.fail(change.path, error.strerror)
        return True

    def commit(self) -> None:
        steps, self._steps, self._sources, self._step_bytes = self._steps, [], set(), 0
        if steps:
            with self._ledger.writing():
                for key, cursor, prints, sealed, kind, *_, repetitive in steps:
                    added = self._ledger.append(
                        cursor.source, sealed, kind=kind, repetitive=repetitive
                    )
                    self.report.entries += len(added)
                    cursors.save(self._ledger.db, key, cursor, prints)

    def has_consumed(self, path: str) -> bool:
        """Tell whether all of a file, to its last byte, has been committed."""
        cursor = cursors.load(self._ledger.db, self._key(path))
        with compressed.open_plain(path) as file:
            file.seek(cursor.consumed if cursor else 0)
            return not file.read(1) and not compressed.damage(file, grows=True)

    def fail(self, path: str, why: str | None) -> None:
        self.report.failed += 1
        self.notice(path, why or "it can't be read")

    def notice(self, path: str, what: str, line: int | None = None) -> None:
        if len(self.report.notices) < MOST_NOTICES:
            self.report.notices.append(Notice(what, discovery.text_of(path), line))

    def _key(self, path: str) -> bytes:
        return self._ledger.home.digest("path", os.fsencode(path))

    def _record(self, path: str, file: FilePass) -> None:
        if file.cursor.source in self._sources:
            self.commit()  # Another copy of this file came just before.
        for step in file.steps():
            self._steps.append(step)
            self._sources.add(step.cursor.source)
            self._step_bytes += step.read_bytes
            self.report.bytes += step.new_bytes
            if step.kind == EntryKind.MARKER and step.sealed:
                self.report.rewritten += 1
                self.notice(path, "it has changed since it was recorded; both versions are kept")
            if self._step_bytes >= self._due_bytes:
                self.commit()
                self._due_bytes = min(2 * self._due_bytes, COMMIT_BYTES)
            if self._advanced:
                self._advanced(step.read_bytes)
        self._finish(path, file.cursor, file.size)

    def _finish(self, path: str, cursor: Cursor, size: int) -> None:
        self.report.files += 1
        if cursor.consumed < size:
            self.report.waiting += 1
            self.notice(path, "the line isn't finished yet", cursor.lines + 1)
