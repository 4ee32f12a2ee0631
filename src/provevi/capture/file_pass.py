"""Read one session file, through moves, copies and rewrites."""

import errno
import os
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from provevi import clock
from provevi.agents.adapter import Adapter, SessionFile
from provevi.capture import chunks, compressed, discovery, forks, wide_text
from provevi.capture.chunks import Chunk
from provevi.capture.intake import source_key
from provevi.ledger import blocks, cursors
from provevi.ledger.cursors import Cursor
from provevi.ledger.header import EntryKind
from provevi.ledger.ledger import Ledger
from provevi.model.records import Origin, Record

if TYPE_CHECKING:
    from provevi.capture.gate import Gate

TAIL_BYTES = 4096


class Change(NamedTuple):
    """A file that differs from what its cursor last saw."""

    path: str
    key: bytes
    cursor: Cursor | None
    appended: bool  # By its size and inode, it has only grown.
    unread_bytes: int


class Step(NamedTuple):
    """What to commit together."""

    key: bytes
    cursor: Cursor
    prints: list[bytes]
    sealed: list[blocks.Sealed]
    kind: EntryKind = EntryKind.RECORD
    read_bytes: int = 0
    new_bytes: int = 0
    repetitive: bool = False


class Excluded(Exception):
    pass


class FilePass:
    """It goes on from the cursor if it can. Otherwise it starts over, and skips known lines."""

    def __init__(
        self,
        ledger: Ledger,
        gate: "Gate",
        change: Change,
        file: BinaryIO,
        agent: Adapter,
        kind: SessionFile,
    ) -> None:
        self._db, self._home, self._gate = ledger.db, ledger.home, gate
        self._change, self._file, self._agent, self._kind = change, file, agent, kind
        self._found = os.fstat(file.fileno())
        self._name = gate.clean_name(discovery.text_of(change.path))
        self._hash = sha256(self._home.key("line"))
        self._known: Counter[bytes] = Counter()  # The source's lines that haven't been met yet.
        self.size = self._found.st_size
        # Until it has a whole first line, a file may yet turn out to be a known one.
        begun = change.cursor and change.cursor.consumed
        source = change.cursor.source if change.cursor and begun else self._new_source()
        self.cursor = Cursor(source, "", 0, 0, self._tail(0), 0)

    def steps(self) -> Iterator[Step]:
        old, key = self._change.cursor, self._change.key
        count = cursors.line_count(self._db, self.cursor.source)
        old_lines = old.lines if old and not self._kind.whole else 0
        rewritten = bool(old and not self._kind.whole and self._tail(old.consumed) != old.tail)
        newest = b""
        if old and old.consumed and old.level_at == count and self._goes_on() and not rewritten:
            self.cursor = old
        else:
            for newest in cursors.line_prints(self._db, self.cursor.source):
                self._known[newest] += 1
        for chunk in self._chunks():
            lines = chunk.lines()
            records, prints = self._new_records(self._records(chunk, lines))
            if records:
                rewritten |= 0 < (records[0].origin.line or 0) <= old_lines
                count, newest = count + len(prints), b""
            size = chunk.end - self.cursor.consumed
            self.cursor = self.cursor._replace(
                stamp="",
                consumed=chunk.end,
                lines=self.cursor.lines + len(lines) - 1,
                tail=self._tail(chunk.end),
                level_at=None if self._known else count,
            )
            bodies = [self._gate.clean(record).to_body() for record in records]
            new = sum(len(record.data) + 1 for record in records)
            # Indexing takes longer than this, and needs the other core.
            sealed, repetitive = blocks.seal(bodies, one_core=True), self._kind.route == "body"
            yield Step(key, self.cursor, prints, sealed, EntryKind.RECORD, size, new, repetitive)
        # A file without the source's newest line is a copy that may yet catch up.
        level_at = None if newest in self._known else count
        self.cursor = self.cursor._replace(stamp=stamp_of(self._found), level_at=level_at)
        markers = [self._rewrite_marker()] if rewritten else []
        yield Step(key, self.cursor, [], blocks.seal(markers), EntryKind.MARKER)

    def _goes_on(self) -> bool:
        return self._change.appended and not self._kind.whole

    def _new_source(self) -> bytes:
        """A file is known by its name and its first line, wherever it is."""
        self._file.seek(0)
        named = self._kind.whole or self._kind.frames
        first = b"" if named else next(discovery.lines_of(self._file), b"").strip()
        return source_key(self._home, self._origin(None), first)

    def _tail(self, end: int) -> bytes:
        if self._change.path.endswith(compressed.SUFFIX):
            return b""  # It can't be read from the middle.
        start = max(0, end - TAIL_BYTES)
        return self._home.digest("tail", os.pread(self._file.fileno(), end - start, start))

    def _chunks(self) -> Iterator[Chunk]:
        """Raise `Excluded` at the first that may not be recorded."""
        if self._kind.session and not self._kind.whole and self._gate.places.may_refuse:
            self._learn_parents(self._kind.session)
        if not self._kind.whole and self._gate.places.allows(self._kind.session) is None:
            # The first lines may not say where the session works.
            any(self._allows(chunk) is not None for chunk in self._cut(0))
        for chunk in self._cut(self.cursor.consumed):
            if not self._allows(chunk):
                raise Excluded
            if not (self._kind.whole or chunk.frames) and wide_text.is_in(chunk.data):
                raise OSError(errno.EILSEQ, wide_text.REFUSAL)
            yield chunk

    def _learn_parents(self, session: str) -> None:
        """A fork's file may name its parent only after some of that one's text."""
        unread = self._cut(self.cursor.consumed)
        parents = {parent for chunk in unread for parent in self._agent.parents_in(chunk.data)}
        if self._kind.route == "file":  # The parents' files were read before it.
            self._gate.places.inherit(session, *parents)
        else:
            forks.trace(self._gate.places, self._agent, session, parents)

    def _cut(self, start: int) -> Iterator[Chunk]:
        if self._kind.frames:
            return chunks.framed(self._file, start, self._kind.frames)
        file = self._file
        return chunks.whole(file, self.size) if self._kind.whole else chunks.lines(file, start)

    def _allows(self, chunk: Chunk) -> bool | None:
        places = self._gate.places
        folders = self._agent.working_folders(chunk.data) if places and not self._kind.whole else ()
        return places.allows(self._kind.session, filter(None, (*folders, self._kind.folder)))

    def _new_records(self, found: list[Record]) -> tuple[list[Record], list[bytes]]:
        records, prints, known = [], [], self._known
        for record in found:
            digest = self._hash.copy()
            digest.update(record.data.removesuffix(b"\r"))
            line_print = digest.digest()[: cursors.PRINT_BYTES]
            if line_print not in known:
                records.append(record)
                prints.append(line_print)
            elif known[line_print] > 1:
                known[line_print] -= 1
            else:
                del known[line_print]
        return records, prints

    def _records(self, chunk: Chunk, lines: list[bytes]) -> list[Record]:
        if chunk.frames:
            found = [Record(self._origin(None), frame.data) for frame in chunk.frames]
            for record, frame in zip(found, chunk.frames, strict=True):
                record.origin.name, record.origin.full_bytes = frame.name, frame.full_bytes
        elif not self._kind.whole:
            numbered = enumerate(lines, self.cursor.lines + 1)
            found = [
                Record(self._origin(n), line) for n, line in numbered if line and not line.isspace()
            ]
        elif _is_binary(chunk.data):
            # Nothing can tell which secrets it holds, so only a keyed hash is kept.
            digest = self._home.digest("binary", chunk.data).hex()
            found = [Record(self._origin(None), f"{digest}\n".encode())]
            found[0].origin.full_bytes = chunk.end
        else:
            found = [Record(self._origin(None), chunk.data)]
        if chunk.full_bytes and found:
            found[-1].origin.full_bytes = chunk.full_bytes
        if self._kind.folder and found and not self.cursor.consumed:
            found[0].origin.folder = self._gate.clean_name(self._kind.folder)
        return found

    def _rewrite_marker(self) -> bytes:
        origin = self._origin(None)
        origin.marker, origin.received_ms = "rewritten", clock.now_ms()
        return Record(origin, b"").to_body()

    def _origin(self, line: int | None) -> Origin:
        kind = self._kind
        return Origin(
            self._agent.id, kind.route, kind.format, kind.name, kind.session, self._name, line
        )


def stamp_of(found: os.stat_result) -> str:
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def has_only_grown(found: os.stat_result, cursor: Cursor) -> bool:
    if not cursor.stamp:
        return True  # The last reading was cut off.
    return cursor.stamp.startswith(f"{found.st_ino} ") and growth(found, cursor) > 0


def growth(found: os.stat_result, cursor: Cursor) -> int:
    """A compressed file is smaller than what has been consumed of it."""
    seen = int(cursor.stamp.split()[1]) if cursor.stamp else cursor.consumed
    return found.st_size - min(seen, cursor.consumed)


def _is_binary(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return b"\0" in data
    return wide_text.is_in(data)
