"""Grow each log's tree from a bundle's lines, and check each entry on the way."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import accumulate
from typing import NamedTuple

import msgspec
import zstandard

from provevi.bundles import layout
from provevi.bundles.archive import Archive
from provevi.bundles.layout import Listed, Malformed, Subtree
from provevi.ledger import blocks, header
from provevi.ledger.chains import Chains
from provevi.ledger.header import EntryKind, Header
from provevi.ledger.merkle import Tree, leaf_hash
from provevi.ledger.note import Checkpoint, claimed_checkpoint
from provevi.ledger.verdict import MOST_PROBLEMS, Verdict
from provevi.limits import BUNDLE_BODY_BYTES, BUNDLE_CHAINS, MIB
from provevi.model.erasure import Erasure
from provevi.model.records import Record
from provevi.model.wording import mark_invisible

MOST_NAMES = 1000
MOST_REASONS = 20
ORIGIN_BYTES = 64 * 1024
LAST_SEQ = 2**53


class Passed(NamedTuple):
    seq: int
    header: bytes
    erased_by: int | None
    replaced_by: int | None
    slot: blocks.Slot | None


Sink = Callable[[Passed], None]


class Stop(NamedTuple):
    """What a log was at one size."""

    root: bytes
    entries: int  # How many of the bundle's are under it, or in the logs before.
    has_records: bool


class Walk:
    def __init__(self, verdict: Verdict) -> None:
        self.present = self.missing = 0
        self.logs: list[Checkpoint] = []
        self.ends: dict[bytes, tuple[int, bytes, int]] = {}
        self.stops: dict[tuple[str, int], Stop] = {}  # By origin and size.
        self.sessions: set[tuple[str, str]] = set()  # Those that bodies name, with their agent.
        self.reasons: list[str] = []
        self._verdict, self._has_records = verdict, False

    def run(
        self, bundle: Archive, logs: list[Checkpoint], claims: Iterable[str], sink: Sink | None
    ) -> None:
        """Note a stop for each checkpoint in `claims` whose size the lines come by."""
        self.logs, self._sink = logs, sink
        self._firsts = [0, *accumulate(log.size for log in logs)]
        if self._firsts[-1] > LAST_SEQ:
            raise Malformed("counts more entries than a store can hold")
        self._wanted = {claimed_checkpoint(note)[:2] for note in claims}
        self._chains = Chains(self._verdict, _survey(bundle))
        self.ends, lines = self._chains.ends, _lines(bundle)
        unpacker = zstandard.ZstdDecompressor(max_window_size=1 << blocks.WINDOW_LOG)
        with unpacker.stream_reader(bundle.open(layout.BODIES), read_across_frames=True) as bodies:
            self._bodies: zstandard.ZstdDecompressionReader | None = bodies
            for number in range(len(logs)):
                self._grow(number, lines)
            if next(lines, None):
                raise Malformed("lists more entries than its checkpoint covers")
            if self._read(1):
                self._verdict.altered(f"{layout.BODIES} holds bytes that belong to no entry")
        if not self._has_records:
            raise Malformed("holds no entry")
        self._verdict.signed = self._verdict.entries

    def place(self, seq: int) -> tuple[int, int]:
        """Return the number of an entry's log, and its index there."""
        number = min(bisect_right(self._firsts, seq), len(self.logs)) - 1
        return number, seq - self._firsts[number]

    def _grow(self, number: int, lines: Iterator[Subtree | Listed]) -> None:
        verdict, log, first, tree = self._verdict, self.logs[number], self._firsts[number], Tree()
        before = self.logs[number - 1] if number else None
        while True:
            if (log.origin, tree.size) in self._wanted:
                found = Stop(tree.root, verdict.entries, self._has_records)
                self.stops[log.origin, tree.size] = found
            if len(verdict.problems) + len(verdict.unchecked) >= MOST_PROBLEMS:
                raise Malformed("has too many faults to go on")
            if tree.size >= log.size:
                break
            line, seq = next(lines, None), first + tree.size
            follows = before if not tree.size else None
            if line is None:
                verdict.altered("the list of entries is cut short before it", seq)
                break
            if isinstance(line, Subtree):
                if follows:
                    verdict.altered("it ties its log to the one before, and is left out", seq)
                _graft(tree, line, seq)
                continue
            if line.seq != seq:
                verdict.altered(f"it is listed in the place of entry {seq}", line.seq)
            tree.append(leaf := leaf_hash(line.header))
            self._check(line, leaf, follows)
        if (tree.size, tree.root) != (log.size, log.root):
            verdict.altered("the entries aren't those that the bundle's checkpoint covers")

    def _check(self, listed: Listed, leaf: bytes, follows: Checkpoint | None) -> None:
        verdict, seq = self._verdict, listed.seq
        verdict.entries += 1
        slot = self._body(listed) if listed.state == "present" else None
        if not (found := self._chains.link(seq, listed.header, leaf)):
            return
        tail = found.tail if found.kind == EntryKind.SUCCESSION else None
        if tail != (follows and header.TREE.pack(follows.size, follows.root)):
            verdict.altered("its log doesn't follow the one before it", seq)
        self._has_records |= tail is None
        erased_by, replaced_by = self._chains.fate(found, leaf)
        if erased_by is not None:
            verdict.erased += 1
            verdict.replaced += replaced_by is not None
            if listed.state != "erased":
                verdict.altered(f"it was erased, but is listed as {listed.state}", seq)
        elif listed.state == "erased":
            self.missing += 1
            verdict.altered("its body is missing, and no erasure accounts for that", seq)
        elif listed.state == "withheld":
            verdict.withheld += 1
        elif slot:
            self._learn(seq, found, bytes(slot[1][:ORIGIN_BYTES]))
        if self._sink and not verdict.problems:
            self._sink(Passed(seq, listed.header, erased_by, replaced_by, slot))

    def _body(self, listed: Listed) -> blocks.Slot | None:
        """Without a sink, only the start of a body is kept."""
        salt, parts, left = self._read(header.SALT_BYTES), list[bytes](), listed.size
        digest = sha256(header.BODY_TAG + salt)  # `header.commit`, a part at a time.
        while left and (part := self._read(min(left, MIB))):
            digest.update(part)
            left -= len(part)
            if self._sink or not parts:
                parts.append(part)
        if left or len(salt) != header.SALT_BYTES:
            self.missing += 1
            self._verdict.altered("its body is missing", listed.seq)
            return None
        self.present += 1
        if digest.digest() != listed.header[header.COMMITMENT]:
            self._verdict.altered("its body doesn't match its header", listed.seq)
            return None
        return salt, b"".join(parts)

    def _read(self, size: int) -> bytes:
        data = b""
        try:
            while (
                self._bodies and len(data) < size and (part := self._bodies.read(size - len(data)))
            ):
                data += part
        except zstandard.ZstdError as error:
            self._verdict.altered(f"{layout.BODIES} is damaged ({error})")
            self._bodies = None
        return data

    def _learn(self, seq: int, found: Header, start: bytes) -> None:
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            if found.kind == EntryKind.ERASURE and len(self.reasons) < MOST_REASONS:
                reason = mark_invisible(msgspec.json.decode(start, type=Erasure).reason)
                self.reasons.append(f"The erasure in entry {seq} gives the reason {reason!r}.")
            elif len(self.sessions) < MOST_NAMES:
                origin = Record.from_body(start).origin
                if origin.session:
                    self.sessions.add((origin.agent, origin.session))


def _survey(bundle: Archive) -> Iterator[tuple[int, bytes]]:
    """Yield the erasures and replacements, and refuse what would be too much work."""
    chains, plain_bytes, entries = set[bytes](), 0, 0
    for line in _lines(bundle):
        if isinstance(line, Subtree):
            continue
        chains.add(header.source(line.header))
        if len(chains) > BUNDLE_CHAINS:
            raise Malformed(f"has more than {BUNDLE_CHAINS:,} chains")
        if line.size > BUNDLE_BODY_BYTES:
            raise Malformed(f"states a body of {line.size:,} bytes, more than any entry has")
        if line.state == "present":
            plain_bytes += header.SALT_BYTES + line.size
        if header.kind(line.header) in header.AMENDMENTS:
            with suppress(header.InvalidHeader):  # `link` reports it, and a false position.
                if Header.from_bytes(line.header).position <= entries:
                    yield line.seq, line.header
        entries += 1
    if bundle.packed_bytes(layout.BODIES) < layout.least_packed_bytes(plain_bytes):
        raise Malformed(f"would unpack to {plain_bytes:,} bytes, far more than any of its size")


def _lines(bundle: Archive) -> Iterator[Subtree | Listed]:
    with bundle.open(layout.ENTRIES) as member:
        for number, line in enumerate(iter(partial(member.readline, layout.LINE_BYTES), b""), 1):
            if (found := layout.read_line(line)) is None:
                raise Malformed(f"has no entry in line {number:,} of {layout.ENTRIES}")
            yield found


def _graft(tree: Tree, subtree: Subtree, seq: int) -> None:
    """A perfect subtree is a leaf of the tree that its level makes."""
    size = subtree.size
    if size.bit_count() != 1 or tree.size % size or len(subtree.root) != 32:
        raise Malformed(f"has lines added or taken out before entry {seq}")
    above = Tree(tree.size // size, tree.peaks)
    above.append(subtree.root)
    tree.size, tree.peaks = tree.size + size, above.peaks
