"""Bring one anchor up to date."""

from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from provevi import clock, locks
from provevi.anchors import acceptance, folder, receipts, settings, state, trust
from provevi.anchors.receipts import Receipt
from provevi.anchors.review import Review
from provevi.anchors.settings import Anchor
from provevi.config import FolderAnchor, TimestampAnchor, WitnessAnchor
from provevi.database import DatabaseError
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.ledger import checkpoints
from provevi.ledger.ledger import Ledger, Log
from provevi.ledger.note import Cosigner, InvalidNote, Verifier
from provevi.ledger.proofs import Prover
from provevi.model.anchors import Sighting

LOCK_SECONDS = 60


def run(home: Home, anchor: Anchor, again: bool = False) -> None:
    """Send what is new, or with `again` what isn't too. A failure is noted in the progress."""
    with locks.holding(home.lock(f"anchor-{anchor.id}"), LOCK_SECONDS) as lock:
        if lock is None:
            return
        progress = state.progress(home, anchor.id)
        progress.tried_ms, progress.error = clock.now_ms(), None
        try:
            with closing(Ledger(home)) as ledger:
                _Round(ledger, anchor, progress).run(again)
        except (ProveviError, OSError, DatabaseError) as error:
            progress.error = str(error)
        state.save_progress(home, anchor.id, progress)


def title(anchor: Anchor) -> str:
    if isinstance(anchor.table, WitnessAnchor):
        return trust.Witness(Cosigner.from_text(anchor.table.key), is_given=False).title
    if isinstance(anchor.table, FolderAnchor):
        return folder.title(Path(anchor.where))
    return f"the authority at {anchor.where}"


class _Round:
    def __init__(self, ledger: Ledger, anchor: Anchor, progress: state.Progress) -> None:
        self._ledger, self._anchor, self._progress = ledger, anchor, progress
        self._home, self._here, self._by = ledger.home, state.place(ledger.home), title(anchor)

    def run(self, again: bool) -> None:
        ledger, progress = self._ledger, self._progress
        checkpoints.sign(ledger)  # Under the lock, so that no older one follows a newer one.
        Review(ledger, [*progress.sent.values(), *self._in_folder()]).remember()
        for log in (state.Progress() if again else progress).waiting(ledger):
            has_ended = log.origin != ledger.log().origin
            if acceptance.accepted_in(ledger, log.origin) is None:
                self._send(log, has_ended)
            if has_ended:
                progress.ended.add(log.origin)

    def _send(self, log: Log, has_ended: bool) -> None:
        prover, table = (
            Prover(self._ledger, log),
            settings.with_credentials(self._home, *self._anchor),
        )
        if isinstance(table, FolderAnchor):
            folder.put(self._share(), log.checkpoint, self._here)
        elif isinstance(table, TimestampAnchor):
            self._keep(self._stamp(table, log.checkpoint))
        elif receipt := self._cosign(table, prover, has_ended):
            self._keep(receipt)
        else:
            return
        is_own = log.inode == self._ledger.inode  # A copied log goes on where it did before.
        place = self._here if is_own else self._progress.place_of(log.origin)
        self._progress.sent[log.origin] = Sighting(
            self._by, log.origin, prover.checkpoint.size, log.checkpoint, clock.now_ms(), place
        )

    def _keep(self, receipt: Receipt) -> None:
        receipts.keep(self._home, receipt, self._anchor.id, clock.now_ms())

    def _share(self) -> Path:
        key = Verifier.from_text(self._ledger.log().verifier_key)
        return folder.share(Path(self._anchor.where), key)

    def _in_folder(self) -> list[Sighting]:
        if not isinstance(self._anchor.table, FolderAnchor):
            return []
        key = Verifier.from_text(self._ledger.log().verifier_key)
        known = {origin: each.size for origin, each in self._progress.sent.items()}
        return list(folder.read(self._share(), key, self._by, known))

    def _stamp(self, table: TimestampAnchor, note: str) -> Receipt:
        from provevi.anchors import timestamps
        from provevi.anchors.http import Remote

        roots = trust.authority(settings.root(self._home, table)).roots
        request, remote = timestamps.request(note), Remote(table)
        answer = remote.ask(request.as_bytes(), "application/timestamp-query")
        if answer.status != 200:
            raise remote.refusal(answer)
        try:
            if timestamps.check(answer.body, note, roots, request.nonce):
                return Receipt("timestamped", note, answer.body)
        except InvalidNote as error:
            raise ProveviError(f"The authority's answer can't be used: {error}.") from None
        raise ProveviError(f"The authority's certificate leads to no root in {table.root}.")

    def _cosign(self, table: WitnessAnchor, prover: Prover, has_ended: bool) -> Receipt | None:
        from provevi.anchors import witness

        log = prover.log
        last = self._progress.sent.get(log.origin)
        try:
            note = witness.cosign(table, prover, min(last.size, log.size) if last else 0)
        except witness.NotEnrolled:
            if has_ended:  # The next log's first entry fixes it.
                return None
            raise
        except witness.Disagrees as theirs:
            seen = Sighting(self._by, log.origin, theirs.size, None)
            with suppress(ProveviError):  # What it has signed is evidence that others can check.
                signed = witness.latest(table, Verifier.from_text(log.verifier_key), self._by)
                seen = signed if signed.size >= theirs.size else seen
            seen = replace(seen, place=self._progress.place_of(log.origin))
            Review(self._ledger, [seen]).remember()
            if has_ended:
                return None
            raise
        for alarm in state.alarms(self._home):
            seen = alarm.sighting
            if (seen.by, seen.origin, seen.note) == (self._by, log.origin, None):
                state.withdraw_alarm(self._home, seen)  # It rested on the witness's word alone.
        return Receipt("witnessed", note)
