"""Check a batch's headers against their sources, and keep them."""

from dataclasses import dataclass
from typing import NamedTuple

from provevi.database import AMONG, among
from provevi.errors import WrongCall
from provevi.hub.mirror.machines import Mirror
from provevi.ledger import header
from provevi.ledger.header import EntryKind, Header, InvalidHeader
from provevi.ledger.merkle import leaf_hash
from provevi.model.sync import Batch, Cause, HeldSource

_COLUMNS = "id, key, length, head, start, stop"
_SOURCE = f"SELECT {_COLUMNS} FROM mirror_sources WHERE machine = ? AND key = ?"
_NEW = f"""
    INSERT INTO mirror_sources (machine, key, length, head, start, stop) VALUES (?, ?, 0, ?, 0, 0)
    RETURNING {_COLUMNS}
"""


@dataclass
class Source:
    id: int
    key: bytes
    length: int
    head: bytes
    start: int
    stop: int

    def note_body(self, seq: int) -> None:
        self.start, self.stop = min(self.start, seq) if self.stop else seq, max(self.stop, seq + 1)


class Mirrored(NamedTuple):
    """A row of `mirror_entries`, less its machine."""

    seq: int
    source: int
    position: int
    header: bytes
    entry: int | None = None
    place: int | None = None
    cleaned: int | None = None
    erased_by: int | None = None
    original: int | None = None


MIRRORED = ", ".join(Mirrored._fields)


class Doomed(NamedTuple):
    """What one of the machine's erasures takes from the hub."""

    seq: int
    cause: Cause
    source: bytes
    entries: list[int]  # The hub's, which were given the bodies.
    places: list[int]  # Where those are read. Empty if a sibling has brought the same erasure.


class Chains:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror, self._db = mirror, mirror.db
        self._sources: dict[bytes, Source] = {}
        self._inherited: list[tuple[Source, int]] = []
        self.unwritten: dict[int, Mirrored] = {}  # They wait for their bodies, to be written once.

    def source(self, key: bytes) -> Source:
        if key not in self._sources:
            self._open([key])
        return self._sources[key]

    def add(self, batch: Batch, leaves: list[bytes]) -> list[Doomed]:
        self._open(list(dict.fromkeys(map(header.source, batch.headers))))
        amendments, twins = [], self._twins(batch)
        for seq, (encoded, leaf) in enumerate(zip(batch.headers, leaves, strict=True), batch.start):
            found, source = self._link(seq, encoded, leaf)
            entry, place, cleaned = twins.get(seq, (None, None, None))
            if found.kind in header.AMENDMENTS:
                amendments.append((seq, found))
            elif place is not None:
                self._inherited.append((source, seq))
            self.unwritten[seq] = Mirrored(
                seq, source.id, found.position, encoded, entry, place, cleaned
            )
        if amendments or self._mirror.siblings:  # Those are looked into by queries.
            self._write()
        doomed: list[Doomed] = []
        replaceable: dict[bytes, dict[bytes, int]] = {}
        for seq, found in amendments:
            if found.kind == EntryKind.ERASURE:
                held = self._erase(seq, found)
                places = [] if seq in twins else [place for _, place in held]
                cause = batch.causes.get(seq, "session")
                doomed.append(
                    Doomed(seq, cause, found.source, [entry for entry, _ in held], places)
                )
                replaceable.pop(found.source, None)
            else:
                if found.source not in replaceable:
                    replaceable[found.source] = self._erased_records(found.source)
                self._replace(seq, replaceable[found.source].get(found.tail))
        return [each for each in doomed if each.entries]

    def save(self) -> list[HeldSource]:
        self._write()
        for source, seq in self._inherited:
            source.note_body(seq)
        sources = self._sources.values()
        self._db.executemany(
            "UPDATE mirror_sources SET length = ?, head = ?, start = ?, stop = ? WHERE id = ?",
            [(each.length, each.head, each.start, each.stop, each.id) for each in sources],
        )
        return [HeldSource(each.key, each.start, each.stop) for each in sources if each.stop]

    def _write(self) -> None:
        rows = [(self._mirror.id, *each) for each in self.unwritten.values()]
        self._db.load("mirror_entries", f"machine, {MIRRORED}", rows)
        self.unwritten.clear()

    def _open(self, keys: list[bytes]) -> None:
        found = self._db.together((_SOURCE, (self._mirror.id, key)) for key in keys)
        for key, rows in zip(keys, found, strict=True):
            new = self._mirror.id, key, header.NO_PREVIOUS
            self._sources[key] = Source(*rows[0] if rows else self._db.execute(_NEW, new).get)

    def _link(self, seq: int, encoded: bytes, leaf: bytes) -> tuple[Header, Source]:
        try:
            found = Header.from_bytes(encoded)
        except InvalidHeader as error:
            raise WrongCall(f"Entry {seq} can't be taken: {error}.") from None
        source = self.source(found.source)
        if (found.position, found.previous) != (source.length, source.head):
            raise WrongCall(f"Entry {seq} doesn't follow the last of its source.")
        source.length, source.head = source.length + 1, leaf
        return found, source

    def _twins(self, batch: Batch) -> dict[int, tuple[int | None, int | None, int | None]]:
        """Return what the hub did with the same entries when a sibling brought them."""
        if not self._mirror.siblings:
            return {}
        rows = self._db.execute(
            "SELECT seq, header, entry, place, cleaned FROM mirror_entries "
            f"WHERE machine {AMONG} AND seq >= ? AND seq < ? ORDER BY place IS NOT NULL",
            (*among(self._mirror.siblings), batch.start, batch.start + len(batch.headers)),
        )
        return {
            seq: (entry, place, cleaned)
            for seq, encoded, entry, place, cleaned in rows
            if encoded == batch.headers[seq - batch.start]
        }

    def _erase(self, seq: int, erasure: Header) -> list[tuple[int, int]]:
        held: list[tuple[int, int]] = []
        for start, count in header.RANGE.iter_unpack(erasure.tail):
            if not start < start + count <= erasure.position:
                raise WrongCall(f"Entry {seq} erases nothing, or what is to come.")
            rows = list(
                self._db.execute(
                    "UPDATE mirror_entries SET erased_by = ? "
                    "WHERE source = ? AND position >= ? AND position < ? AND erased_by IS NULL "
                    "RETURNING entry, place",
                    (seq, self.source(erasure.source).id, start, start + count),
                )
            )
            if len(rows) != count:
                raise WrongCall(f"Entry {seq} erases what is erased already.")
            held += [(entry, place) for entry, place in rows if entry is not None]
        return held

    def _erased_records(self, key: bytes) -> dict[bytes, int]:
        query = "SELECT seq, header FROM mirror_entries WHERE source = ? AND erased_by IS NOT NULL"
        return {
            leaf_hash(encoded): seq
            for seq, encoded in self._db.execute(query, (self.source(key).id,))
            if header.kind(encoded) in header.READABLE
        }

    def _replace(self, seq: int, original: int | None) -> None:
        if original is None:
            raise WrongCall(f"Entry {seq} replaces no erased record of its source.")
        self._db.execute(
            "UPDATE mirror_entries SET original = ? WHERE machine = ? AND seq = ?",
            (original, self._mirror.id, seq),
        )
