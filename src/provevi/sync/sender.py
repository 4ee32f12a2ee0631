"""Bring a hub level with the ledger, a batch at a time. The hub's state says where to go on."""

import socket
from collections.abc import Iterator

from provevi import clock, config
from provevi.anchors import hubs
from provevi.api.membership import Membership
from provevi.api.store import Store
from provevi.errors import ProveviError, TooLarge
from provevi.export.answers import Unavailable
from provevi.ledger import checkpoints
from provevi.ledger.ledger import Ledger, Log
from provevi.ledger.note import Cosigner, InvalidNote, claimed_checkpoint
from provevi.ledger.proofs import Prover
from provevi.limits import BATCH_ENTRIES, MIB
from provevi.model.sync import Batch, Conflict, Held, Opening, State, SyncReport
from provevi.sync import history, wire
from provevi.sync.link import Link, Rejected
from provevi.sync.outbox import Outbox
from provevi.sync.sharing import Sharing

ROOM_BYTES = MIB  # Of bodies in a batch. A live event waits for at most one such.
ROOM_PER_HEADER = 128
MOST_NOTES = 3


def machine_name(ledger: Ledger) -> str:
    """Two machines may have one host name."""
    return f"{socket.gethostname()[:100]}-{ledger.log().origin[-4:]}"


class Sender:
    """The caller holds the lock for syncing during each step."""

    def __init__(self, store: Store, joined: Membership, link: Link) -> None:
        self.report = SyncReport()
        self._store, self._ledger, self._joined, self._link = store, store.ledger, joined, link
        self._standing = hubs.Standing()
        self._state = State("", [])
        self._held: Held | None = None
        self._outbox: Outbox | None = None
        self._prover: Prover | None = None
        self._room = ROOM_BYTES
        self._set_aside: dict[int, str] = {}  # Bodies that the hub won't take, each with why.
        self._is_config_broken = False
        self._reason: str | None = None

    def forget(self) -> None:
        """Have the next step ask the hub what it holds."""
        self._outbox = None

    def step(self) -> bool:
        """Send one batch, if there is anything to send. Return whether there is more."""
        if (kept := hubs.standing(self._store.home, self._joined.url)) != self._standing:
            self._standing = kept  # Another process has had a turn.
            self.forget()
        try:
            self._store.sign()
            has_more = self._send(outbox := self._outbox or self._connect())
            self.report.notes = list(self._notes(outbox))
            self._standing.has_backlog = has_more
            self._standing.error = " ".join(self.report.notes) or None
            return has_more
        except BaseException as error:
            self.forget()
            if isinstance(error, Conflict):
                self._standing.refusal = str(error)
            elif isinstance(error, ProveviError):
                self._standing.error = str(error)
            raise
        finally:
            hubs.keep(self._store.home, self._joined.url, self._standing)

    def accept(self, reason: str) -> bool:
        """Go on beside the history that the hub holds. Return False if the two agree."""
        self._store.sign()
        self._connect()
        others = history.of_this_store(self._ledger, self._state)
        if self._held or not others:
            return False
        history.leave_behind(self._ledger, others, f"the hub {self._joined.url}", reason)
        self._reason = reason
        return True

    def _connect(self) -> Outbox:
        home = self._store.home
        self._state, _ = self._link.state()
        self._held = held = history.continued(self._ledger, self._state)
        try:
            sharing = Sharing(home, self._joined.choice)
            earlier = [(Sharing(home, choice), end) for choice, end in self._standing.earlier]
        except config.ConfigError:
            sharing, earlier = None, []
        self._is_config_broken = not sharing
        self._outbox = Outbox(self._store, sharing, earlier, self._set_aside)
        if held:
            self._outbox.note(held.sources)
            self._note(held)
        return self._outbox

    def _notes(self, outbox: Outbox) -> Iterator[str]:
        for seq, why in sorted(self._set_aside.items())[:MOST_NOTES]:
            yield f"Entry {seq} and the rest of its source wait. {why}"
        for seq in sorted(outbox.damaged)[:MOST_NOTES]:
            yield f"Entry {seq} is damaged, and isn't sent. See `provevi verify`."
        if self._is_config_broken:
            yield "Only headers are sent until config.toml is mended."

    def _send(self, outbox: Outbox) -> bool:
        most = min(BATCH_ENTRIES, self._room // ROOM_PER_HEADER)
        log, start, headers, is_last = history.next_stretch(self._ledger, self._held, most)
        with self._store.index.snapshot():
            fitting, shares = outbox.mend(start, headers, self._room)
            is_last, is_stuck = is_last and fitting == len(headers), bool(headers) and not fitting
            if is_last and not shares:  # Headers go first, as each live event needs all before it.
                shares = outbox.fill(start + fitting, self._room)
                has_more = outbox.has_more
            else:
                has_more = not is_stuck
        if fitting or shares or not self._held:
            batch = self._batch(log, start, headers[:fitting])
            batch.shares = shares
            return self._post(batch, log, outbox) or has_more
        return has_more

    def _batch(self, log: Log, start: int, headers: list[bytes]) -> Batch:
        held, size = self._held, start + len(headers) - log.first_entry
        notes = [] if held else [each.checkpoint for each in self._ledger.logs()]
        is_short = 0 < size < claimed_checkpoint(log.checkpoint).size
        if is_short and not (self._prover and self._prover.log.checkpoint == log.checkpoint):
            self._prover = Prover(self._ledger, log)
        return Batch(
            machine=held.machine if held else Opening(notes, self._reason),
            turn=held.turn if held else len(self._state.machines),
            name=machine_name(self._ledger),
            key=log.verifier_key,
            checkpoint=log.checkpoint,
            start=start,
            headers=headers,
            proof=self._prover.consistency_from(size) if is_short and self._prover else [],
            causes=history.causes(self._ledger, start, headers),
        )

    def _post(self, batch: Batch, log: Log, outbox: Outbox) -> bool:
        """Return whether it has to be made again, with less in it."""
        data = wire.encode(batch, checkpoints.signer(self._ledger, log))
        bodies = [body for share in batch.shares for body in share.bodies]
        try:
            held = self._link.send(data)
        except Rejected as error:  # As by an older hub. One record must not hold up all the rest.
            if not (blamed := error.entries.intersection(body.seq for body in bodies)):
                raise
            self._set_aside |= dict.fromkeys(blamed, str(error))
            self.forget()
            return True
        except TooLarge:
            if len(bodies) == 1 and len(bodies[0].data) > self._room:
                self._set_aside[bodies[0].seq] = "It is too large for the hub."
                self._room = ROOM_BYTES
            elif self._room >= 8 * ROOM_PER_HEADER:
                self._room //= 2
            else:
                raise Unavailable(f"{self._joined.url} finds every batch too large.") from None
            self.forget()
            return True
        outbox.note(held.sources)
        self._reason = None
        self._note(held)
        self.report.entries += len(batch.headers)
        self.report.bodies += len(bodies)
        self.report.bytes += len(data)
        return False

    def _note(self, held: Held) -> None:
        try:
            key = Cosigner.from_text(self._state.cosigner)
            if held.cosigned and key.cosigned_at_ms(held.cosigned) is None:
                raise InvalidNote("it isn't by the hub's key")
        except InvalidNote as error:
            raise Unavailable(f"The hub's cosignature can't be trusted: {error}.") from None
        self._held = held
        found = self._standing
        found.cosigner, found.cosigned, found.entries = key.text, held.cosigned, held.end
        found.contact_ms, found.refusal = clock.now_ms(), None
