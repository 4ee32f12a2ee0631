"""Check every header, link, body and signature of a ledger."""

from collections.abc import Sequence
from itertools import islice

from provevi.database import DatabaseError, reading
from provevi.database.sqlite import UNAVAILABLE
from provevi.ledger import bodies, header
from provevi.ledger.chains import Chains
from provevi.ledger.header import EntryKind, Header
from provevi.ledger.ledger import Ledger, Log, MissingLog
from provevi.ledger.merkle import Tree, leaf_hash
from provevi.ledger.note import Checkpoint, InvalidNote, Signer, Verifier, claimed_checkpoint
from provevi.ledger.verdict import MOST_PROBLEMS, Attestation, Verdict

OWN = "the log's own checkpoint"

FAULTS = (DatabaseError, UnicodeDecodeError)


def verify(ledger: Ledger, verdict: Verdict, attestations: Sequence[Attestation] = ()) -> None:
    is_committed = not ledger.db.in_transaction  # So another process sees the same.
    try:
        with reading(ledger.db):
            verdict.entries = ledger.db.execute("SELECT count(*) FROM entries").get
            if not _check_types(ledger, verdict):
                return
            with bodies.shared(ledger, verdict.entries if is_committed else 0) as (own, rest):
                for fault in own:
                    verdict.altered(*fault)
                place = len(verdict.problems)
                _Logs(ledger, verdict).check(attestations)
                verdict.altered_before(place, rest)
    except MissingLog:
        verdict.altered("the log's key and checkpoint are missing")
    except FAULTS as error:
        report(error, verdict)


def report(error: Exception, verdict: Verdict) -> None:
    """Say what one of `FAULTS` means."""
    if isinstance(error, UNAVAILABLE):
        verdict.cannot_check(f"the ledger's database can't be read: {error}")
    else:
        verdict.altered(f"the ledger's database is damaged: {error}")


def _check_types(ledger: Ledger, verdict: Verdict) -> bool:
    odd = ledger.db.mistyped("entries", header="blob", source="integer")
    found = list(islice(odd, MOST_PROBLEMS))
    for seq in found:
        verdict.altered("its header is damaged", seq)
    return not found


class _Logs:
    def __init__(self, ledger: Ledger, verdict: Verdict) -> None:
        self._ledger, self._verdict = ledger, verdict
        longer = "SELECT id, header FROM entries WHERE length(header) > ? ORDER BY id"
        self._chains = Chains(verdict, ledger.db.execute(longer, (header.LAYOUT.size,)))

    def check(self, attestations: Sequence[Attestation]) -> None:
        verdict, logs = self._verdict, self._ledger.logs()
        verdict.key = logs[-1].verifier_key
        by_origin: dict[str, list[Attestation]] = {}
        for each in attestations:
            by_origin.setdefault(claimed_checkpoint(each.note).origin, []).append(each)
        key, before = self._key(logs), None
        for log in logs:
            before = self._check_log(log, key, before, by_origin.pop(log.origin, []))
        for origin, (stray, *_) in by_origin.items():
            verdict.altered(f"{stray.by} is of the log {origin}, which this store doesn't hold")
        if lacking := verdict.pinned_log_beyond(log.origin for log in logs):
            verdict.cannot_check(
                f"{lacking}, which this store lacks: it is an older copy, or was rolled back"
            )
        if logs[-1].end != verdict.entries:
            verdict.altered(
                f"the log counts {logs[-1].end} entries, but the store has {verdict.entries}"
            )
        self._check_ends(logs[0])
        if len(logs) > 1:
            verdict.established.append(
                f"It was copied or restored, and goes on in a new log from entry "
                f"{', and again from '.join(f'{log.first_entry:,}' for log in logs[1:])}."
            )

    def _key(self, logs: list[Log]) -> Verifier | None:
        path = self._ledger.home.signing_key
        seed = path.read_bytes() if path.exists() else b""
        try:
            keys = [Verifier.from_text(log.verifier_key) for log in logs]
        except InvalidNote as error:
            self._verdict.altered(f"the log's key is damaged: {error}")
            return self._verdict.pinned
        own = Signer("own", seed).verifier if len(seed) == 32 else keys[0]
        if any(key.public_key != own.public_key for key in keys):
            self._verdict.altered("the log's key isn't this store's signing key")
        return keys[0]

    def _check_log(
        self, log: Log, key: Verifier | None, before: Tree | None, attested: list[Attestation]
    ) -> Tree:
        verdict = self._verdict
        signed = key and verdict.open(log.checkpoint, key, OWN)
        claims: list[tuple[Checkpoint, str, Attestation | None]] = []
        for each in attested:
            if checkpoint := key and verdict.open(each.note, key, each.by):
                claims.append((checkpoint, each.by, each))
        if signed:
            claims.insert(0, (signed, OWN, None))
            verdict.signed += signed.size
            if signed.origin != log.origin:
                verdict.altered(f"{OWN} is another log's")
            if not Tree.from_bytes(signed.size, log.peaks).has_root(signed.root):
                verdict.altered(f"the saved tree doesn't match {OWN}, so none can follow it")
        tree = Tree()
        roots = {checkpoint.size: tree.root for checkpoint, _, _ in claims}
        self._check_headers(log, signed.size if signed else log.size, before, tree, roots)
        for checkpoint, name, attestation in claims:
            size, end = checkpoint.size, log.first_entry + checkpoint.size
            if size > tree.size:
                left, cause = log.first_entry + tree.size, "rolled back or cut short"
                verdict.altered(f"{name} covers {end:,} entries, but {left:,} are left: {cause}")
            elif roots[size] != checkpoint.root:
                verdict.altered(f"the first {end:,} entries don't match {name}: forked or edited")
            elif attestation:  # A log's first entry fixes all the logs before it.
                verdict.anchored(attestation, end if size else 0)
        return tree

    def _check_headers(
        self, log: Log, signed: int, before: Tree | None, tree: Tree, roots: dict[int, bytes]
    ) -> None:
        """Grow `tree` from the headers, and fill in its root at each size in `roots`."""
        verdict, chains, expected = self._verdict, self._chains, 0
        for seq, index, encoded, source, erased_by, replaced_by, block in self._ledger.db.stream(
            """
            SELECT entries.id, CAST(seq AS BIGINT), header, sources.key,
                erased_by, replaced_by, block
            FROM entries LEFT JOIN sources ON sources.id = source
            WHERE entries.log = ? ORDER BY entries.log, seq
            """,
            (log.id,),
        ):
            if index != expected:
                more = f", as are the next {index - expected - 1:,}" * (index > expected + 1)
                verdict.altered(f"the entry is missing{more}", log.first_entry + expected)
            expected, leaf, place = index + 1, leaf_hash(encoded), log.first_entry + index
            tree.append(leaf)
            if tree.size in roots:
                roots[tree.size] = tree.root
            if not (found := chains.link(place, encoded, leaf)):
                continue
            if found.source != source or seq != place:
                verdict.altered("it is filed in the wrong place", place)
            if found.kind or not index:
                self._check_kind(place, found, index < signed, None if index else before)
            if (erased_by, replaced_by) != chains.fate(found, leaf):
                what = "its body is missing" if block is None else "its body isn't the one read"
                verdict.altered(f"{what}, and no erasure accounts for that", place)
            elif erased_by is not None:
                verdict.erased += 1
                verdict.replaced += replaced_by is not None
                if block is not None:
                    verdict.altered("it was erased, but has a body again", place)
        if before and not tree.size:
            verdict.altered("the entry is missing", log.first_entry)

    def _check_kind(self, seq: int, found: Header, is_signed: bool, before: Tree | None) -> None:
        if found.kind in header.AMENDMENTS and not is_signed:
            self._verdict.altered("it erases or replaces an entry, and isn't signed", seq)
        follows = found.tail if found.kind == EntryKind.SUCCESSION else None
        if follows != (before and header.TREE.pack(before.size, before.root)):
            self._verdict.altered("its log doesn't follow the one before it", seq)

    def _check_ends(self, first: Log) -> None:
        ends, query = self._chains.ends, "SELECT log, key, length, head FROM sources"
        for log, key, length, head in self._ledger.db.execute(query):
            found, leaf, last = ends.pop(key, None) or (0, header.NO_PREVIOUS, None)
            if log != first.id or last is None:  # One chain would be read as two sources.
                self._verdict.altered("a source is filed in the wrong place, or is empty", last)
            elif found != length:
                self._verdict.altered(f"a source has {found} of its {length} entries", last)
            elif leaf != head:
                self._verdict.altered("its header isn't the one that its source ends with", last)
