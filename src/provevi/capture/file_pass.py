"""Read one session file from its cursor, through moves, copies, rewrites and half lines."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import BinaryIO, NamedTuple

from provevi import limits
from provevi.agents.adapter import Adapter, SessionFile
from provevi.capture import discovery
from provevi.capture.gate import Gate
from provevi.capture.intake import source_key
from provevi.ledger import blocks
from provevi.ledger.header import EntryKind
from provevi.ledger.ledger import Cursor, Ledger
from provevi.limits import MIB
from provevi.model.records import Origin, Record, is_json_object

CHUNK_BYTES = 2 * MIB
TAIL_BYTES = 4096


class Change(NamedTuple):
    """A file that differs from what its cursor last saw."""

    path: str
    key: bytes
    cursor: Cursor | None
    new_bytes: int


class Chunk(NamedTuple):
    data: bytes  # Whole lines.
    end: int  # Where in the file the next begins.
    full_bytes: int | None = None  # The length of its last line, if that was cut.


class Pending(NamedTuple):
    key: bytes
    cursor: Cursor
    sealed: list[blocks.Sealed]
    kind: EntryKind = EntryKind.RECORD


class FilePass:
    """One reading of one file, from its cursor to its end."""

    def __init__(
        self,
        ledger: Ledger,
        gate: Gate,
        change: Change,
        file: BinaryIO,
        agent: Adapter,
        kind: SessionFile,
    ) -> None:
        self.ledger, self.gate, self.change = ledger, gate, change
        self.file, self.agent, self.kind = file, agent, kind
        found = os.fstat(file.fileno())
        self.stamp, self.size, self.excluded = stamp_of(found), found.st_size, False
        self.name = discovery.text_of(change.path)
        self.source = change.cursor.source if change.cursor else self._new_source()
        self.cursor = Cursor(self.source, "", 0, 0, b"", 0)

    def steps(self) -> Iterator[tuple[Pending, int]]:
        """Yield what to commit, each with the number of bytes read for it."""
        old, (source, length) = self.change.cursor, self.ledger.source(self.source)
        in_step = old is not None and old.length == length and not self.kind.whole
        intact = old is None or self.kind.whole or self._tail(old.consumed) == old.tail
        known: Counter[bytes] = Counter()
        if old and in_step and intact and self._only_grew(old):
            self.cursor = old
        elif source is not None:
            # Moved, copied, touched or rewritten: only the lines that the source lacks are new.
            known = self._recorded(source)
        rewritten = not intact
        for chunk in self._chunks():
            if not self._allowed(chunk):
                self.excluded = True
                return
            records = list(self._new_records(chunk, known))
            if old and in_step and records and (records[0].origin.line or 0) <= old.lines:
                rewritten = True
            lines = self.cursor.lines + chunk.data.count(b"\n")
            start = self.cursor.consumed
            self.cursor = Cursor(
                self.source, "", chunk.end, lines, self._tail(chunk.end), -bool(known)
            )
            sealed = blocks.seal([record.to_body() for record in records])
            yield Pending(self.change.key, self.cursor, sealed), chunk.end - start
        # Lines that are left over were deleted from this file, or this copy hasn't got them yet.
        behind = bool(known) and not rewritten and not in_step
        tail = self._tail(self.cursor.consumed)
        self.cursor = self.cursor._replace(stamp=self.stamp, tail=tail, length=-behind)
        if rewritten:
            marker = self._origin(None)
            marker.marker, marker.received_ms = "rewritten", time.time_ns() // 1_000_000
            sealed = blocks.seal([Record(marker, b"").to_body()])
            yield Pending(self.change.key, self.cursor, sealed, EntryKind.MARKER), 0
        else:
            yield Pending(self.change.key, self.cursor, []), 0

    def _new_source(self) -> bytes:
        """A file is known by its name and its first line, wherever it is."""
        self.file.seek(0)
        first = b"" if self.kind.whole else next(discovery.lines_of(self.file), b"").strip()
        return source_key(self.ledger.home, self._origin(None), first)

    def _only_grew(self, old: Cursor) -> bool:
        same_file = not old.stamp or old.stamp.split()[0] == self.stamp.split()[0]
        return same_file and (self.size > old.consumed or not old.stamp)

    def _tail(self, end: int) -> bytes:
        start = max(0, end - TAIL_BYTES)
        return self.ledger.home.digest("tail", os.pread(self.file.fileno(), end - start, start))

    def _recorded(self, source: int) -> Counter[bytes]:
        bodies = (
            entry.body.partition(b"\n")[2]
            for entry in self.ledger.entries_of([source])
            if entry.body
        )
        return Counter(sha256(data).digest() for data in bodies if data)

    def _chunks(self) -> Iterator[Chunk]:
        file = self.file
        file.seek(self.cursor.consumed)
        if self.kind.whole:
            if data := file.read(limits.RECORD_BYTES):
                size = max(self.size, len(data))
                yield Chunk(data, size, size if size > limits.RECORD_BYTES else None)
            return
        while data := file.read(CHUNK_BYTES):
            data += b"" if data.endswith(b"\n") else file.readline(limits.RECORD_BYTES)
            if data.endswith(b"\n"):
                yield Chunk(data, file.tell())
                continue
            last = data.rfind(b"\n") + 1
            start = file.tell() - len(data) + last
            if len(data) - last >= limits.RECORD_BYTES and self._skip_line():
                yield Chunk(data + b"\n", file.tell(), file.tell() - start - 1)
                continue
            # A whole last line needs no newline. An unfinished one waits.
            if is_json_object(data[last:]):
                yield Chunk(data, start + len(data) - last)
            elif last:
                yield Chunk(data[:last], start)
            return

    def _skip_line(self) -> bool:
        rest = iter(lambda: self.file.readline(CHUNK_BYTES), b"")
        return any(part.endswith(b"\n") for part in rest)

    def _allowed(self, chunk: Chunk) -> bool:
        places = self.gate.places
        folders = self.agent.working_folders(chunk.data) if places and not self.kind.whole else ()
        return bool(places.allows(self.kind.session, folders))

    def _new_records(self, chunk: Chunk, known: Counter[bytes]) -> Iterator[Record]:
        for record in self._records(chunk):
            self.gate.clean(record)
            if known and (digest := sha256(record.data).digest()) in known:
                known[digest] -= 1
                if not known[digest]:
                    del known[digest]
            else:
                yield record

    def _records(self, chunk: Chunk) -> list[Record]:
        if not self.kind.whole:
            lines = enumerate(chunk.data.split(b"\n"), self.cursor.lines + 1)
            found = [
                Record(self._origin(n), line) for n, line in lines if line and not line.isspace()
            ]
        elif _is_binary(chunk.data):
            # Nothing can tell which secrets it holds, so only a keyed hash is kept.
            digest = self.ledger.home.digest("binary", chunk.data).hex()
            found = [Record(self._origin(None), f"{digest}\n".encode())]
            found[0].origin.full_bytes = chunk.end
        else:
            found = [Record(self._origin(None), chunk.data)]
        if chunk.full_bytes and found:
            found[-1].origin.full_bytes = chunk.full_bytes
        return found

    def _origin(self, line: int | None) -> Origin:
        kind = self.kind
        return Origin(self.agent.id, "file", kind.format, kind.name, kind.session, self.name, line)


def stamp_of(found: os.stat_result) -> str:
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _is_binary(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return b"\0" in data
    return False
