"""Check shared bodies, and add them to the hub's own log with the machine's salts."""

import os
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from hashlib import sha256
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import msgspec

from provevi.capture.gate import Gate
from provevi.database import AMONG, among
from provevi.errors import WrongCall
from provevi.hub.mirror.chains import MIRRORED, Chains, Mirrored, Source
from provevi.hub.mirror.machines import Mirror
from provevi.hub.mirror.repeats import Repeats
from provevi.ledger import blocks, erasing, header
from provevi.ledger.appending import Addition
from provevi.ledger.blocks import Slot
from provevi.ledger.header import EntryKind
from provevi.model.erasure import Erasure
from provevi.model.records import Origin, Record
from provevi.model.sync import Body, Share, may_travel
from provevi.privacy.erased import ErasedSecrets
from provevi.privacy.places import Places

GONE = -1  # The place of what an admin has erased.
_REPLACED = msgspec.json.encode(Erasure("secret", "The member replaced it."))


class _Checked(NamedTuple):
    body: Body
    origin: Origin
    row: Mirrored
    original: Mirrored  # The same, unless it is a replacement.


def own_source(key: bytes) -> bytes:
    """A machine chooses its keys, so a hash keeps it out of the sources that the hub writes."""
    return sha256(b"provevi/mirror/v1\n" + key).digest()[: header.SOURCE_BYTES]


class Bodies:
    """Making one checks them all."""

    def __init__(self, mirror: Mirror, chains: Chains, shares: list[Share]) -> None:
        self._mirror, self._ledger, self._chains = mirror, mirror.ledger, chains
        self._rows: dict[int, Mirrored] = dict(chains.unwritten)
        self._load([body.seq for share in shares for body in share.bodies])
        self._load([row.original for row in self._rows.values() if row.original is not None])
        self._seen: set[int] = set()
        self._shares = [self._check(share) for share in shares]
        home = self._ledger.home
        places = Places(home, ())
        self._allows = cache(places.allows) if places.may_refuse else None
        self._erased = ErasedSecrets.load(home) if home.erased.exists() else None

    def store(self) -> None:
        runs: list[tuple[Addition, list[_Checked]]] = []
        for source, kin, checked in self._shares:
            key = own_source(source.key)
            # A new thread or fork of an erased session would bring its content back.
            if not any(map(self._is_kept_out, kin)) or self._ledger.source(key):
                wanted = [
                    each
                    for each in checked
                    if each.row.entry is None and not self._is_kept_out(each.origin.session)
                ]
                self._mend([each for each in wanted if each.original.place is not None])
                new = [each for each in wanted if each.original.place is None]
                runs += self._runs(key, self._without_repeats(source, new))
        added = self._ledger.append_all([addition for addition, _ in runs])
        entries = list(chain.from_iterable(added))
        self._tie([each for _, bodies in runs for each in bodies], entries, entries)

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self._ledger.home)

    def _load(self, seqs: list[int]) -> None:
        if seqs := [seq for seq in seqs if seq not in self._rows]:
            rows = self._ledger.db.execute(
                f"SELECT {MIRRORED} FROM mirror_entries WHERE machine = ? AND seq {AMONG}",
                (self._mirror.id, *among(seqs)),
            )
            self._rows |= {row[0]: Mirrored(*row) for row in rows}

    def _check(self, share: Share) -> tuple[Source, list[str], list[_Checked]]:
        checked = list(map(self._check_body, share.bodies))
        key, *others = {header.source(each.row.header) for each in checked}
        if others:
            raise WrongCall("A share holds bodies of several sources.")
        source, kept = self._chains.source(key), []
        if any(one.original.seq > other.original.seq for one, other in pairwise(checked)):
            raise WrongCall(f"The bodies from entry {checked[0].row.seq} on are out of order.")
        for each in checked:
            is_late = each.original.seq < source.stop
            if not is_late or each.origin.route == "marker":  # A marker is read by itself.
                source.note_body(each.original.seq)
            elif each.row is each.original:
                raise WrongCall(f"The body of entry {each.row.seq} comes after a later one.")
            elif each.original.place is None:
                continue  # It replaces what the hub has turned away.
            kept.append(each)
        return source, share.kin, kept

    def _check_body(self, body: Body) -> _Checked:
        row = self._rows.get(body.seq)
        original = row if not row or row.original is None else self._rows[row.original]
        if not row or not original or header.kind(original.header) not in header.READABLE:
            raise WrongCall(f"Entry {body.seq} is no record that the hub knows of.")
        if row.erased_by is not None or original.seq in self._seen:
            raise WrongCall(f"The body of entry {body.seq} is erased, or comes twice.")
        self._seen.add(original.seq)
        if body.salt is not None and (
            len(body.salt) != header.SALT_BYTES
            or header.commit(body.salt, body.data) != row.header[header.COMMITMENT]
        ):
            raise WrongCall(f"The body of entry {body.seq} doesn't match its header.")
        try:
            record = Record.from_body(body.data)
        except (ValueError, RecursionError):
            raise WrongCall(f"The body of entry {body.seq} is no record.") from None
        if not may_travel(record):
            raise WrongCall(f"Entry {body.seq} is a marker that a machine may not send.")
        return _Checked(body, record.origin, row, original)

    def _is_kept_out(self, session: str | None) -> bool:
        return bool(session and self._allows and not self._allows(session))

    def _without_repeats(self, source: Source, bodies: list[_Checked]) -> list[_Checked]:
        """A repeat is tied to the record that the hub has, so that its erasure takes that."""
        if not (self._mirror.siblings and bodies and bodies[0].origin.route == "file"):
            return bodies
        repeats, new = Repeats(self._mirror, source.key), []
        for each in bodies:
            if (place := repeats.place_of(each.body.data)) is None:
                new.append(each)
            else:
                each.body.salt = None
                self._tie([each], [place], [place])
        return new

    def _runs(
        self, key: bytes, bodies: list[_Checked]
    ) -> Iterator[tuple[Addition, list[_Checked]]]:
        for kind, run in groupby(bodies, lambda each: header.kind(each.original.header)):
            sealed = blocks.seal_salted(list(map(self._slot, found := list(run))))
            repetitive = found[0].origin.route == "body"
            yield Addition(key, sealed, EntryKind(kind), repetitive=repetitive), found

    def _mend(self, bodies: list[_Checked]) -> None:
        """The erasure that came before has destroyed what these replace."""
        bodies = [each for each in bodies if each.row is not each.original]
        found = sorted(
            ((place, each) for each in bodies if (place := each.original.place or 0) != GONE),
            key=lambda pair: pair[0],
        )
        if found:
            places, bodies = [place for place, _ in found], [each for _, each in found]
            sealed = blocks.seal_salted(list(map(self._slot, bodies)))
            self._tie(bodies, erasing.replace(self._ledger, places, sealed, _REPLACED), places)

    def _slot(self, each: _Checked) -> tuple[Slot, bytes]:
        body = each.body
        if self._erased and self._erased.find(body.data):
            gate, record = self._gate, Record.from_body(body.data)
            head = gate.clean_name(body.data.partition(b"\n")[0].decode())
            body.salt, body.data = None, b"\n".join((head.encode(), gate.clean(record).data))
        if body.salt is not None:
            return (body.salt, body.data), each.row.header[header.COMMITMENT]
        slot = os.urandom(header.SALT_BYTES), body.data
        return slot, header.commit(*slot)

    def _tie(self, bodies: list[_Checked], entries: Sequence[int], places: Sequence[int]) -> None:
        ties, originals, unwritten = [], [], self._chains.unwritten
        for machine in (self._mirror.id, *self._mirror.siblings):
            for each, entry, place in zip(bodies, entries, places, strict=True):
                row, original, cleaned = each.row, each.original, each.body.salt is None
                if row.seq in unwritten:
                    unwritten[row.seq] = row._replace(entry=entry, place=place, cleaned=cleaned)
                else:
                    ties.append((entry, place, cleaned, machine, row.seq, row.header))
                if original is not row:
                    originals.append((place, machine, original.seq, original.header))
        same = "WHERE machine = ? AND seq = ? AND header = ?"
        self._ledger.db.executemany(
            f"UPDATE mirror_entries SET entry = ?, place = ?, cleaned = ? {same} "
            "AND erased_by IS NULL",
            ties,
        )
        if originals:
            self._ledger.db.executemany(f"UPDATE mirror_entries SET place = ? {same}", originals)
