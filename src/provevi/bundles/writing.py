"""Write a bundle from one snapshot of the ledger, in flat memory."""

import stat
import struct
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import islice, pairwise
from typing import IO, NamedTuple
from zipfile import ZipFile, ZipInfo

import msgspec
import zstandard

from provevi.anchors import receipts
from provevi.anchors.receipts import Receipt
from provevi.bundles import layout
from provevi.bundles.choosing import Choice
from provevi.bundles.layout import Listed, Manifest, Subtree
from provevi.database import AMONG, among
from provevi.errors import ProveviError, TooLarge
from provevi.home import random_key
from provevi.ledger import blocks, header
from provevi.ledger.header import Header
from provevi.ledger.ledger import Ledger, Log
from provevi.ledger.note import InvalidNote, Signer, claimed_checkpoint
from provevi.ledger.proofs import Mismatch, Prover
from provevi.limits import BUNDLE_CHAINS, MIB

RECEIPTS_EACH_SIDE = 4  # Of the session's end, for each witness and for timestamps.
PAGE_ENTRIES = 10_000
_SKIPPABLE_FRAME = struct.Struct("<II")


class Progress(NamedTuple):
    done: int
    goal: int


class _Tree(Prover):
    def subtrees(self, start: int, stop: int) -> Iterator[Subtree]:
        """Yield the fewest perfect subtrees that cover these leaves."""
        while start < stop:
            size = min(start & -start or stop, 1 << (stop - start).bit_length() - 1)
            yield Subtree(size, self._root(start, start + size))
            del self._known[start, start + size]  # None is asked for twice.
            start += size


class Writer:
    """`kept` are checkpoints that the recipient may have, and will be able to check against."""

    def __init__(self, ledger: Ledger, choice: Choice, kept: Iterable[str]) -> None:
        self._ledger, self._choice = ledger, choice
        self._trees = [_Tree(ledger, log) for log in ledger.logs()]
        # A later log's first entry ties it to the one before.
        firsts = among(tree.log.first_entry for tree in self._trees[1:])
        successions = ledger.db.execute(f"SELECT source FROM entries WHERE id {AMONG}", firsts)
        self._sources = among([*choice.sources, *(source for (source,) in successions)])
        self._ends = self._chain_ends()
        self._stops = {place for note in kept if (place := self._place(note))}
        self.receipts = self._receipts()
        self._stops.update(filter(None, (self._place(each.note) for each in self.receipts)))
        self._hashes: dict[str, str] = {}

    def write(self, file: IO[bytes]) -> Generator[Progress, None, None]:
        """Pause often, so that the caller can pass on what `file` has got."""
        count = plain_bytes = 0
        for each in self._listed():
            count += 1
            plain_bytes += header.SALT_BYTES + each.size if each.state == "present" else 0
        with ZipFile(file, "w") as archive:
            for name, data in self._small_members():
                yield from self._add(archive, name, [data], len(data))
            yield from self._add(archive, layout.ENTRIES, self._lines(), 10_000 * count, count)
            bodies = _padded(self._bodies(), layout.least_packed_bytes(plain_bytes))
            yield from self._add(archive, layout.BODIES, bodies, plain_bytes, count)
            for name, data in (*self._manifest(), *self._proofs()):
                yield from self._add(archive, name, [data], len(data))

    def _add(
        self, archive: ZipFile, name: str, parts: Iterable[bytes], most_bytes: int, goal: int = 0
    ) -> Iterator[Progress]:
        member, digest = ZipInfo(name), sha256()
        member.external_attr, member.file_size = (stat.S_IFREG | 0o600) << 16, most_bytes
        with archive.open(member, "w") as stored:
            for number, part in enumerate(parts):
                stored.write(part)
                digest.update(part)
                yield Progress(min(number, goal), goal)
        self._hashes[name] = digest.hexdigest()

    def _small_members(self) -> Iterator[tuple[str, bytes]]:
        yield layout.README, layout.FOR_THE_RECIPIENT.encode()
        for number, tree in enumerate(self._trees):
            key, checkpoint = layout.log_members(number)
            yield key, f"{tree.log.verifier_key}\n".encode()
            yield checkpoint, tree.log.checkpoint.encode()
        for number, receipt in enumerate(self.receipts):
            checkpoint, token = layout.anchor_members(number)
            yield checkpoint, receipt.note.encode()
            if receipt.token:
                yield token, receipt.token

    def _manifest(self) -> Iterator[tuple[str, bytes]]:
        choice, home = self._choice, self._ledger.home
        agent, session = (choice.agent, choice.session) if choice.content else (None, None)
        manifest = msgspec.json.encode(Manifest(layout.FORMAT, agent, session, self._hashes))
        signer = Signer(self._trees[-1].log.origin, random_key(home.signing_key))
        yield layout.MANIFEST, manifest
        yield layout.SIGNATURE, signer.sign_text(layout.signed_text(manifest)).encode()

    def _proofs(self) -> Iterator[tuple[str, bytes]]:
        for seq in self._ends:
            tree = next(tree for tree in self._trees if seq < tree.log.end)
            last = self._ledger.header(seq) or b""
            proof, leaf = layout.proof_members(Header.from_bytes(last).source)
            yield proof, tree.inclusion(seq).text.encode()
            yield leaf, last

    def _lines(self) -> Iterator[bytes]:
        """Every leaf of every log is in one line, so that each entry's place is proved."""
        for tree in self._trees:
            log, at = tree.log, 0
            stops = sorted(size for each, size in self._stops if each == log)
            for listed in self._listed(log):
                if (index := listed.seq - log.first_entry) > at:
                    yield _gap(tree, at, index, stops)
                yield listed.line
                at = index + 1
            yield _gap(tree, at, tree.checkpoint.size, stops)

    def _bodies(self) -> Iterator[bytes]:
        """One long window, as each request to a model repeats the one before it."""
        parameters = zstandard.ZstdCompressionParameters.from_level(
            3, window_log=blocks.WINDOW_LOG, enable_ldm=True
        )
        packer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
        present = (each.seq for each in self._listed() if each.state == "present")
        while page := list(islice(present, PAGE_ENTRIES)):
            for entry in self._ledger.entries_at(page, as_stored=True):
                salt, body = entry.salt or b"", entry.body or b""
                if header.commit(salt, body) != entry.header[header.COMMITMENT]:
                    raise ProveviError(
                        f"The body of entry {entry.id} is missing or damaged. Run `provevi "
                        f"verify`. With --withhold {entry.id} the rest can be bundled."
                    )
                yield packer.compress(salt) + packer.compress(body)
        yield packer.flush()

    def _listed(self, log: Log | None = None) -> Iterator[Listed]:
        choice = self._choice
        start, stop = (log.first_entry, min(log.end, choice.end)) if log else (0, choice.end)
        query = f"""
            SELECT id, CAST(header AS BLOB), erased_by, size FROM entries
            WHERE source {AMONG} AND +id >= ? AND +id < ? ORDER BY id
        """
        for seq, encoded, erased_by, size in self._ledger.db.execute(
            query, (*self._sources, start, stop)
        ):
            if erased_by is not None:
                yield Listed(seq, encoded, "erased")
            elif choice.content and seq not in choice.withheld:
                yield Listed(seq, encoded, "present", size or 0)
            else:
                yield Listed(seq, encoded, "withheld")

    def _chain_ends(self) -> list[int]:
        query = f"SELECT max(id) FROM entries WHERE source {AMONG} AND id < ? GROUP BY source"
        ends = [
            end for (end,) in self._ledger.db.execute(query, (*self._sources, self._choice.end))
        ]
        if len(ends) > BUNDLE_CHAINS:
            raise TooLarge(
                f"The session has {len(ends):,} chains. A bundle holds {BUNDLE_CHAINS:,}."
            )
        return ends

    def _receipts(self) -> list[Receipt]:
        """Those nearest to the session's end say all that the others do."""
        query = f"SELECT min(id), max(id) FROM entries WHERE source {AMONG} AND id < ?"
        first, last = self._ledger.db.execute(
            query, (*among(self._choice.sources), self._choice.end)
        ).get
        series: dict[tuple[bool, tuple[str, ...]], list[Receipt]] = {}
        for receipt in receipts.kept(self._ledger.home):
            place = self._place(receipt.note) if receipt.kind != "kept" else None
            if place and (end := place[0].first_entry + place[1]) > first:
                signers = tuple(line.split(" ")[0] for line in receipt.note.split("\n— ")[1:])
                series.setdefault((end > last, signers), []).append(receipt)
        return [
            receipt
            for (covers_all, _), found in series.items()
            for receipt in (found if covers_all else found[::-1])[:RECEIPTS_EACH_SIDE]
        ]

    def _place(self, note: str) -> tuple[Log, int] | None:
        """Return a checkpoint's log and size, if the ledger continues it."""
        with suppress(InvalidNote, Mismatch):
            old = claimed_checkpoint(note)
            for tree in self._trees:
                if old.origin == tree.log.origin and 0 < old.size <= tree.checkpoint.size:
                    tree.consistency(old)
                    return tree.log, old.size
        return None


def _gap(tree: _Tree, start: int, stop: int, stops: Sequence[int]) -> bytes:
    """No subtree reaches across a stop, so that a verifier finds the tree's root there too."""
    edges = [start, *(size for size in stops if start < size < stop), stop]
    return b"".join(each.line for pair in pairwise(edges) for each in tree.subtrees(*pair))


def _padded(parts: Iterable[bytes], least_bytes: int) -> Iterator[bytes]:
    for part in parts:
        least_bytes -= len(part)
        yield part
    for at in range(0, least_bytes, MIB):
        size = min(MIB, least_bytes - at)
        yield _SKIPPABLE_FRAME.pack(0x184D2A50, size) + bytes(size)
