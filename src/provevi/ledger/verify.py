"""Check every header, link, body and signature of a ledger."""

import struct
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter

from provevi.database import DatabaseError, reading
from provevi.ledger import header
from provevi.ledger.blocks import DamagedBlock
from provevi.ledger.header import Header
from provevi.ledger.ledger import Ledger, MissingLog
from provevi.ledger.merkle import Tree, leaf_hash
from provevi.ledger.note import Checkpoint, InvalidNote, Signer, Verifier
from provevi.model.evidence import Problem, Verification

MOST_PROBLEMS = 1000


def verify(ledger: Ledger, pinned: Verifier | None = None, kept: str | None = None) -> Verification:
    """`pinned` is a key, and `kept` a checkpoint, that the caller has from outside the store."""
    check = _Check(ledger, pinned, kept)
    with reading(ledger.db):
        problems = list(islice(check.problems(), MOST_PROBLEMS))
    shown, open_points = check.conclusions() if not problems else ([], [])
    return Verification(not problems, check.entries, check.signed, problems, shown, open_points)


class _Check:
    def __init__(self, ledger: Ledger, pinned: Verifier | None, kept: str | None) -> None:
        self.ledger, self.pinned, self.kept = ledger, pinned, kept
        self.entries = self.signed = self.anchored = 0

    def problems(self) -> Iterator[Problem]:
        try:
            self.entries = self.ledger.db.execute("SELECT count(*) FROM entries").get
            yield from self._bodies()
            yield from self._log()
        except MissingLog:
            yield Problem(None, "the log's key and checkpoint are missing")
        except DatabaseError as error:
            yield Problem(None, f"the ledger's database is damaged: {error}")

    def conclusions(self) -> tuple[list[str], list[str]]:
        shown = [
            "Every body matches its header, and every hash chain is whole.",
            f"The log's key has signed {self.signed:,} of {self.entries:,} entries.",
        ]
        open_points = []
        if self.pinned:
            shown.append("That key is the one that you gave.")
        else:
            open_points.append("Whose key it is: it came from the store. Pass --key to pin it.")
        if self.kept:
            shown.append(f"The first {self.anchored:,} entries match the checkpoint that you kept.")
        if not self.kept or self.anchored < self.entries:
            part = "the later entries" if self.kept else "the log"
            open_points.append(
                f"That someone with the key didn't rewrite or shorten {part}. Keep the output of "
                "`provevi checkpoint` elsewhere, and pass it to --against."
            )
        open_points.append("That imported history was unedited before it was imported.")
        return shown, open_points

    def _bodies(self) -> Iterator[Problem]:
        rows = self.ledger.db.execute(
            "SELECT block, seq, slot, CAST(header AS BLOB) FROM entries ORDER BY block, id"
        )
        for block, entries in groupby(rows, itemgetter(0)):
            try:
                slots = dict(enumerate(self.ledger.slots(block)))
            except DamagedBlock as error:
                yield from (Problem(seq, str(error)) for _, seq, _, _ in entries)
                continue
            for _, seq, slot, encoded in entries:
                if slot not in slots:
                    yield Problem(seq, "its body is missing")
                elif header.commit(*slots[slot]) != encoded[-32:]:
                    yield Problem(seq, "its body doesn't match its header")

    def _log(self) -> Iterator[Problem]:
        key, size, note, peaks = self.ledger.head()
        checkpoints: dict[str, Checkpoint] = {}
        own, kept = "the log's own checkpoint", "the checkpoint that you kept"
        for name, text in ((own, note), (kept, self.kept)):
            try:
                if text is not None:
                    checkpoints[name] = (self.pinned or self._own_key(key)).open(text)
            except InvalidNote as error:
                yield Problem(None, f"{name} can't be trusted: {error}")
        if signed := checkpoints.get(own):
            self.signed = signed.size
            if not Tree.from_bytes(signed.size, peaks).has_root(signed.root):
                yield Problem(None, f"the saved tree doesn't match {own}, so none can follow it")
        self.anchored = checkpoints[kept].size if kept in checkpoints else 0

        tree = Tree()
        roots = {checkpoint.size: tree.root for checkpoint in checkpoints.values()}
        yield from self._headers(tree, roots)
        for name, checkpoint in checkpoints.items():
            if checkpoint.size > tree.size:
                what = f"{name} covers {checkpoint.size:,} entries, but {tree.size:,} are left"
                yield Problem(None, what)
            elif roots[checkpoint.size] != checkpoint.root:
                yield Problem(None, f"the first {checkpoint.size:,} entries don't match {name}")
        if not size == tree.size == self.entries:
            yield Problem(None, f"the log counts {size} entries, but the store has {self.entries}")

    def _own_key(self, text: str) -> Verifier:
        verifier, path = Verifier.from_text(text), self.ledger.home.signing_key
        seed = path.read_bytes() if path.exists() else b""
        if len(seed) == 32 and Signer(verifier.name, seed).verifier != verifier:
            raise InvalidNote("the log's key isn't this store's signing key")
        return verifier

    def _headers(self, tree: Tree, roots: dict[int, bytes]) -> Iterator[Problem]:
        """Grow `tree` from the headers, and fill in its root at each size in `roots`."""
        chains: dict[bytes, tuple[int, bytes, int | None]] = {}  # Length, head and last entry.
        expected = 0
        for entry, seq, encoded, source in self.ledger.db.execute(
            """
            SELECT entries.id, CAST(seq AS INTEGER), CAST(header AS BLOB), sources.key
            FROM entries LEFT JOIN sources ON sources.id = source
            WHERE entries.log = ? ORDER BY entries.log, seq
            """,
            (self.ledger.log,),
        ):
            if seq != expected:
                more = f", as are the next {seq - expected - 1:,}" if seq > expected + 1 else ""
                yield Problem(expected, f"the entry is missing{more}")
            expected, leaf = seq + 1, leaf_hash(encoded)
            tree.append(leaf)
            if tree.size in roots:
                roots[tree.size] = tree.root
            try:
                found = Header.from_bytes(encoded)
            except struct.error:
                yield Problem(seq, "its header has the wrong length")
                continue
            length, head, before = chains.get(found.source, (0, header.NO_PREVIOUS, None))
            if found.version != header.VERSION:
                yield Problem(seq, f"its header has the unknown version {found.version}")
            elif found.source != source or entry != seq:
                yield Problem(seq, "it is filed in the wrong place")
            elif found.position != length:
                yield Problem(seq, f"it is number {found.position} of its source, not {length}")
            elif found.previous != head:
                culprit = seq if before is None else before
                yield Problem(culprit, f"its header isn't the one that entry {seq} links to")
            chains[found.source] = found.position + 1, leaf, seq
        for key, length, head in self.ledger.db.execute(
            "SELECT key, length, head FROM sources WHERE log = ?", (self.ledger.log,)
        ):
            found_length, found_head, last = chains.get(key, (0, header.NO_PREVIOUS, None))
            if found_length != length:
                yield Problem(last, f"a source has {found_length} of its {length} entries")
            elif found_head != head:
                yield Problem(last, "its header isn't the one that its source ends with")
