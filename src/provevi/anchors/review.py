"""Compare what anchors hold with the ledger, and tell a rollback or a fork from a copy."""

from collections.abc import Iterable
from contextlib import suppress

from provevi import clock
from provevi.anchors import acceptance, state
from provevi.ledger import merkle
from provevi.ledger.ledger import Ledger
from provevi.ledger.note import Checkpoint, InvalidNote, claimed_checkpoint
from provevi.ledger.proofs import Mismatch, Prover
from provevi.model.anchors import Alarm, Sighting
from provevi.model.wording import count, mark_invisible


class Review:
    """Gather the sightings first, so that none is of an entry newer than the logs read here."""

    def __init__(self, ledger: Ledger, sightings: Iterable[Sighting]) -> None:
        self.held: list[Sighting] = []
        self.alarms: list[Alarm] = []
        self.remarks: list[str] = []  # What the store lacks for a reason that is known.
        self._ledger, self._here = ledger, state.place(ledger.home)
        self._standing = [alarm.sighting for alarm in state.alarms(ledger.home)]
        seen = dict.fromkeys([*sightings, *self._standing])
        self._logs = {log.origin: log for log in ledger.logs()}
        self._provers: dict[str, Prover] = {}
        self._recomputed: set[str] = set()
        # Apart, so that no file in the store can stand in for what the verifier has named.
        strays: dict[tuple[str, str, bool], list[Sighting]] = {}
        for each in seen:
            if not self._holds(each):
                strays.setdefault((each.origin, each.by, each.is_given), []).append(each)
            else:
                self.held.append(each)
        for group in strays.values():
            self._judge(max(group, key=lambda each: (not self._is_copys(each), each.size)))

    def remember(self) -> None:
        """An alarm stands until it is accepted, or the ledger holds its checkpoint after all."""
        own = [alarm for alarm in self.alarms if not alarm.sighting.is_given]
        raised = {(alarm.sighting.origin, alarm.sighting.by) for alarm in self.alarms}
        for alarm in own:
            state.raise_alarm(self._ledger.home, alarm)
        for each in self._standing:
            if (each.origin, each.by) not in raised:
                state.withdraw_alarm(self._ledger.home, each)

    def _holds(self, sighting: Sighting) -> bool:
        if sighting.note is None or sighting.origin not in self._logs:
            return False
        with suppress(InvalidNote, Mismatch):
            return self._continues(claimed_checkpoint(sighting.note))
        return False

    def _continues(self, old: Checkpoint) -> bool:
        if old.origin not in self._provers:
            self._provers[old.origin] = Prover(self._ledger, self._logs[old.origin])
        prover = self._provers[old.origin]
        _, size, root = prover.checkpoint
        if old.size > size:
            return False
        if old.size and old.origin in self._recomputed:
            proof = prover.consistency_from(old.size)
            return merkle.check_consistency(old.size, size, proof, old.root, root)
        try:
            prover.consistency(old)
        except Mismatch:
            self._recomputed.add(old.origin)  # It has hashed the whole log again. Once is enough.
            raise
        return True

    def _is_copys(self, sighting: Sighting) -> bool:
        """Whether another copy of the store sent it, and had every right to."""
        if sighting.place in (None, self._here):
            return False
        if not (log := self._logs.get(sighting.origin)):
            return True
        # Whoever names an anchor asks whether this is the whole record, and an old copy is not.
        is_unused_copy = log.inode != self._ledger.inode and not sighting.is_given
        return sighting.size > log.size and (self._has_ended(log.origin) or is_unused_copy)

    def _has_ended(self, origin: str) -> bool:
        return origin != next(reversed(self._logs))

    def _judge(self, sighting: Sighting) -> None:
        fact, cause = self._describe(sighting)
        if (entry := acceptance.accepted_in(self._ledger, sighting.origin)) is not None:
            is_settled, cause = True, f"its owner accepted that in entry {entry:,}"
        elif not self._is_copys(sighting):
            self.alarms.append(Alarm("altered", f"{fact}: {cause}", sighting))
            return
        elif is_settled := self._went_on_elsewhere(sighting):
            cause = "the store was copied, and those are another copy's"
        else:
            cause = "this is an older copy, or was restored from an older backup"
        if is_settled and not sighting.is_given:
            self.remarks.append(f"That this is the whole record: {fact}, and {cause}.")
        else:
            self.alarms.append(Alarm("unchecked", f"{fact}: {cause}", sighting))

    def _went_on_elsewhere(self, sighting: Sighting) -> bool:
        """A copy that has anchored since this one was made is alive, and has those entries."""
        key = self._ledger.home.path / self._ledger.home.signing_key.name
        copied_ms = key.stat().st_ctime_ns // 1_000_000 if key.exists() else clock.now_ms()
        is_later = sighting.at_ms is not None and sighting.at_ms >= copied_ms // 1000 * 1000
        return is_later and self._has_ended(sighting.origin)

    def _describe(self, sighting: Sighting) -> tuple[str, str]:
        by, log = sighting.by, self._logs.get(sighting.origin)
        if not log:
            size, origin = count(sighting.size, "entry", "entries"), mark_invisible(sighting.origin)
            fact = f"{by} has seen {size} in the log {origin}, which this store lacks"
            return fact, "the ledger was rolled back or replaced"
        end = log.first_entry + sighting.size
        if sighting.size <= log.size:
            return f"the first {end:,} entries aren't those that {by} has seen", "forked or edited"
        if self._has_ended(log.origin):
            fact = f"{by} has seen {end:,} entries of a log that this store left at {log.end:,}"
            return fact, "rolled back, as by a restore from an older backup"
        fact = f"{by} has seen {end:,} entries, but this store has {log.end:,}"
        return fact, "rolled back or cut short"
