"""The rules that the headers of a source obey, in a store and in a bundle alike."""

from bisect import bisect_right, insort
from collections.abc import Iterable
from contextlib import suppress
from operator import itemgetter

from provevi.ledger import header
from provevi.ledger.header import EntryKind, Header, InvalidHeader, UnknownHeader
from provevi.ledger.merkle import leaf_hash
from provevi.ledger.verdict import Verdict


class Chains:
    """`amendments` are the erasures and replacements among the headers to come, with their seq."""

    def __init__(self, verdict: Verdict, amendments: Iterable[tuple[int, bytes]]) -> None:
        self.ends: dict[bytes, tuple[int, bytes, int]] = {}  # Each one's length, head and last seq.
        self._verdict = verdict
        self._erased: dict[bytes, list[tuple[int, int, int]]] = {}  # A start, a stop, an erasure.
        self._replacements: dict[bytes, int] = {}  # The latest, by the leaf that it replaces.
        self._replaceable: dict[bytes, bytes] = {}  # The sources of those leaves, once seen.
        for seq, encoded in amendments:
            with suppress(InvalidHeader):  # `link` reports it.
                self._note(seq, Header.from_bytes(encoded), header.recorded_ms(encoded))

    def link(self, seq: int, encoded: bytes, leaf: bytes | None = None) -> Header | None:
        """Check the next header. Each source's must come in order."""
        verdict, leaf = self._verdict, leaf or leaf_hash(encoded)
        try:
            found = Header.from_bytes(encoded)
        except InvalidHeader as error:
            if isinstance(error, UnknownHeader):
                verdict.cannot_check(f"{error}, which this provevi doesn't know", seq)
            else:
                verdict.altered(str(error), seq)
            source = header.source(encoded)
            self.ends[source] = self.ends.get(source, (0,))[0] + 1, leaf, seq
            return None
        length, head, before = self.ends.get(found.source, (0, header.NO_PREVIOUS, seq))
        if found.position != length:
            verdict.altered(f"it is number {found.position} of its source, not {length}", seq)
        elif found.previous != head:
            verdict.altered(f"its header isn't the one that entry {seq} links to", before)
        elif found.kind == EntryKind.REPLACEMENT:
            if self._replaceable.get(found.tail) != found.source:
                verdict.altered("it replaces no erased record of its source", seq)
        elif leaf in self._replacements and self.fate(found, leaf)[1] is not None:
            self._replaceable[leaf] = found.source
        self.ends[found.source] = found.position + 1, leaf, seq
        return found

    def fate(self, found: Header, leaf: bytes) -> tuple[int | None, int | None]:
        """Return the seq of the erasure that names an entry, and that of its replacement."""
        ranges = self._erased.get(found.source)
        at = bisect_right(ranges, found.position, key=itemgetter(0)) if ranges else 0
        if not (ranges and at and found.position < ranges[at - 1][1]):
            return None, None
        is_readable = found.kind in header.READABLE
        return ranges[at - 1][2], self._replacements.get(leaf) if is_readable else None

    def _note(self, seq: int, found: Header, at_ms: int) -> None:
        if found.kind == EntryKind.REPLACEMENT:
            self._replacements[found.tail] = seq
        elif found.kind == EntryKind.ERASURE:
            ranges = self._erased.setdefault(found.source, [])
            for start, count in header.RANGE.iter_unpack(found.tail):
                at, stop = bisect_right(ranges, start, key=itemgetter(0)), start + count
                floor = ranges[at - 1][1] if at else 0
                ceiling = min(ranges[at][0] if at < len(ranges) else stop, found.position)
                if not floor <= start < stop <= ceiling:
                    self._verdict.altered("it erases what is erased already, or is to come", seq)
                    return
                insort(ranges, (start, stop, seq))
            named = sum(count for _, count in header.RANGE.iter_unpack(found.tail))
            self._verdict.erasure(seq, at_ms, named)
