"""Check a member's mirrored logs, and their ties to the bodies in the hub's own."""

import re
from collections import Counter, defaultdict

from provevi import database
from provevi.api.store import Store
from provevi.hub.mirror import flagging
from provevi.hub.mirror.logs import is_under
from provevi.hub.mirror.machines import Log, Mirror, cosigning_key, everyone
from provevi.ledger import header
from provevi.ledger import verify as checking
from provevi.ledger.chains import Chains
from provevi.ledger.header import EntryKind
from provevi.ledger.merkle import HASH_BYTES, Tree, leaf_hash
from provevi.ledger.note import InvalidNote, Verifier
from provevi.ledger.verdict import Verdict
from provevi.model.evidence import Verification
from provevi.model.records import Record
from provevi.model.wording import count


def verify(store: Store) -> Verification:
    """The check of the hub's own log shows that each body is its header's, or was erased."""
    ledger, verdict = store.ledger, Verdict()
    try:
        with database.reading(ledger.db):
            checking.verify(ledger, verdict)
            mirrors = everyone(ledger)
            for mirror in mirrors:
                _Machine(mirror).report_to(verdict)
            headers = ledger.db.execute("SELECT count(*) FROM mirror_entries").get
            if headers != sum(mirror.end for mirror in mirrors):
                verdict.altered("the mirror's headers aren't those of its machines' logs")
    except checking.FAULTS as error:
        checking.report(error, verdict)
    return verdict.conclude()


def gaps(found: Verification) -> list[str]:
    """Return the sentences that count each machine's cleaned copies and withheld bodies."""
    return [each for each in found.not_established if re.match(r"What \S+ \w+ of machine ", each)]


class _Machine:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror, self._verdict = mirror, Verdict()
        self._bodies = self._cleaned = 0
        self._lacking = Counter[bytes]()  # For each source, the records without a body,
        self._given = defaultdict[bytes, list[int]](list)  # and the hub's entries of the others.
        longer = (
            "SELECT seq, header FROM mirror_entries "
            "WHERE machine = ? AND length(header) > ? ORDER BY seq"
        )
        amendments = mirror.db.execute(longer, (mirror.id, header.LAYOUT.size))
        self._chains = Chains(self._verdict, amendments)

    def report_to(self, verdict: Verdict) -> None:
        mirror, first, before = self._mirror, 0, None
        for log in mirror.logs:
            before = self._check_log(log, first, before)
            first += log.tree.size
        self._check_ends()
        self._check_cosignature()
        name = f"machine {mirror.id} ({mirror.name})"
        for found, note in (
            (self._verdict.problems, verdict.altered),
            (self._verdict.unchecked, verdict.cannot_check),
        ):
            for each in found:
                where = "" if each.seq is None else f", entry {each.seq}"
                note(f"{name}{where}: {each.what}")
        verdict.established.append(
            f"The {count(first, 'header')} of {name} are those that it signed. "
            f"It has shared {count(self._bodies, 'body', 'bodies')}."
        )
        if self._cleaned:
            verdict.not_established.append(
                f"What {count(self._cleaned, 'entry', 'entries')} of {name} said at first: "
                "the hub has what the machine calls a copy without its secrets, or that of "
                "another history."
            )
        if lacking := sum(
            n for source, n in self._lacking.items() if n and self._is_shared(source)
        ):
            verdict.not_established.append(
                f"What {count(lacking, 'record')} of {name} said, in sources that it has shared in "
                "part: they were withheld, are still to come, or were turned away after an erasure."
            )
        verdict.not_established += [
            f"That {name} has only one history: {flag.what}."
            for flag in flagging.of(mirror.ledger, mirror.id)
        ]

    def _is_shared(self, source: bytes) -> bool:
        """Of provevi's own markers, some always stay at home."""
        entries = self._mirror.ledger.entries_at(self._given[source], as_stored=True)
        return any(each.body and not _is_marker(each.body) for each in entries)

    def _check_log(self, log: Log, first: int, before: Tree | None) -> Tree:
        verdict, tree = self._verdict, Tree()
        for (
            seq,
            encoded,
            erased_by,
            entry,
            place,
            cleaned,
            own,
            own_erasure,
        ) in self._mirror.db.stream(
            """
            SELECT m.seq, m.header, m.erased_by, m.entry, m.place, m.cleaned, e.header, e.erased_by
            FROM mirror_entries m LEFT JOIN entries e ON e.id = m.entry
            WHERE machine = ? AND m.seq >= ? AND m.seq < ? ORDER BY m.seq
            """,
            (self._mirror.id, first, first + log.tree.size),
        ):
            tree.append(leaf := leaf_hash(encoded))
            if not (found := self._chains.link(seq, encoded, leaf)):
                continue
            follows = found.tail if found.kind == EntryKind.SUCCESSION else None
            expected = before and seq == first and header.TREE.pack(before.size, before.root)
            if follows != (expected or None):
                verdict.altered("its log doesn't follow the one before it", seq)
            if erased_by != self._chains.fate(found, leaf)[0]:
                verdict.altered("it is filed with the wrong erasure", seq)
            if entry is None and (place is None or erased_by is not None):
                self._lacking[found.source] += found.kind == EntryKind.RECORD and erased_by is None
                continue
            if entry is not None and own_erasure is None:
                self._given[found.source].append(entry)
            self._bodies, self._cleaned = self._bodies + 1, self._cleaned + bool(cleaned)
            if own is None or not (cleaned or own[header.COMMITMENT] == found.commitment):
                verdict.altered("its body isn't the one committed to", seq)
            elif erased_by is not None and own_erasure is None:
                verdict.altered("it was erased, but the hub has its body", seq)
        proof = [log.proof[at : at + HASH_BYTES] for at in range(0, len(log.proof), HASH_BYTES)]
        signed = verdict.open(log.checkpoint, self._key(log), "its checkpoint")
        if signed and not (signed.origin == log.origin and is_under(tree, signed, proof)):
            verdict.altered("its headers don't match its checkpoint")
        elif (tree.size, tree.peaks) != (log.tree.size, log.tree.peaks):
            verdict.altered("the saved tree doesn't match its headers")
        return tree

    def _check_ends(self) -> None:
        mirror = self._mirror
        query = "SELECT key, length, head FROM mirror_sources WHERE machine = ?"
        saved = {key: tuple(end) for key, *end in mirror.db.execute(query, (mirror.id,))}
        if saved != {key: end[:2] for key, end in self._chains.ends.items()}:
            self._verdict.altered("its sources don't end with their last headers")

    def _check_cosignature(self) -> None:
        if note := self._mirror.cosigned:
            try:
                if cosigning_key(self._mirror.ledger).cosigner.cosigned_at_ms(note) is None:
                    raise InvalidNote("it isn't the hub's")
            except InvalidNote as error:
                self._verdict.altered(f"its cosignature can't be trusted: {error}")

    def _key(self, log: Log) -> Verifier:
        return Verifier(log.origin, self._mirror.public_key)


def _is_marker(body: bytes) -> bool:
    try:
        return Record.from_body(body).origin.route == "marker"
    except ValueError:
        return False
