"""What a worker does in a member's store. Each function takes the hub, the member and the store."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct

from provevi import clock, locks
from provevi.api import receiving
from provevi.api.store import Store
from provevi.api.verifying import memory
from provevi.capture import intake
from provevi.capture.gate import Gate
from provevi.capture.otlp import codec, splitting
from provevi.errors import WrongCall
from provevi.home import write_private
from provevi.hub import accesses, erasing
from provevi.hub.hub import Hub
from provevi.hub.mirror import mirror
from provevi.hub.stores import Indexing, MemberStore
from provevi.index.index import Position
from provevi.ledger import packing
from provevi.model.erasure import ErasureReport
from provevi.model.hub import ErasureOrder, Member, PruningOrder
from provevi.model.otlp import Signal
from provevi.privacy.places import Places

QUIET_MS = 50_000  # A little under the time between two rounds of housekeeping.


class Answer(NamedTuple):
    body: bytes
    is_final: bool  # If not, it may be given only after `finish`, which can take minutes.
    position: Position | None = None  # The index's, if the job knows it.


class _Tidied(Struct):
    end: int
    at_ms: int
    is_complete: bool


def sync_state(hub: Hub, member: Member, store: MemberStore) -> Answer:
    store.check_indexed()
    return Answer(mirror.state(store, scrubs=False), not store.home.unscrubbed.exists())


def sync_entries(hub: Hub, member: Member, store: MemberStore, body: bytes) -> Answer:
    store.check_indexed()
    held = mirror.take(store, body)
    position = mirror.finish(store, scrubs=False)
    return Answer(held, position is not None, position)


def finish(hub: Hub, member: Member, store: Store) -> None:
    """Clear what an erasure has left, and index all."""
    mirror.finish(store)
    if store.home.unscrubbed.exists():  # Another process is at it, and may yet be killed.
        raise Indexing("An erasure in this record is being finished. Try again soon.")


def receive(
    hub: Hub,
    member: Member,
    store: MemberStore,
    signal: Signal,
    body: bytes,
    kind: str,
    encoding: str,
) -> None:
    """It is taken in even during a rebuild of the index, as an exporter soon gives up."""
    request, home = codec.decode(signal, body, kind, encoding), store.home
    # A cluster has no spool, in which it could wait for the ledger.
    patience_ms = receiving.PATIENCE_MS if home.is_local else mirror.TURN_SECONDS * 1000
    with _indexing(store), intake.admitting(home, mirror.TURN_SECONDS):
        gate = Gate(home)
        # No hook tells a hub where a session works, so with an excluded folder none would be kept.
        gate.places = Places(home, ())
        if delivery := splitting.admit(gate, signal, request):
            intake.deliver(store.ledger, delivery, patience_ms)
    if delivery:
        store.sign()


def log_accesses(hub: Hub, member: Member, store: MemberStore) -> None:
    with _indexing(store):
        accesses.move_to_log(hub.registry, member, store)


def catch_up(hub: Hub, member: Member, store: Store) -> None:
    with _alone(store) as is_free:
        if is_free:
            mirror.finish(store)


def tend(hub: Hub, member: Member, store: Store) -> None:
    """The store alone says what is due, so any replica takes up what another has left."""
    with _alone(store) as is_free:
        if not is_free:
            return
        mirror.finish(store)
        note, end, now_ms = store.home.note(".tidied.json"), store.ledger.end(), clock.now_ms()
        last = None
        with suppress(FileNotFoundError, msgspec.DecodeError):
            last = msgspec.json.decode(note.read_bytes(), type=_Tidied)
        if last and last.end == end and (last.is_complete or abs(now_ms - last.at_ms) < QUIET_MS):
            return
        is_quiet = not last or last.end == end
        tidy(hub, member, store, is_quiet)
        write_private(note, msgspec.json.encode(_Tidied(end, now_ms, is_quiet)))


def tidy(hub: Hub, member: Member, store: Store, is_quiet: bool) -> None:
    """Sign and pack. A busy source waits for a full block."""
    store.sign()
    packing.pack(store.ledger, () if is_quiet else range(2**62))
    if is_quiet:
        store.ledger.db.shelf.sweep()


def erase(
    hub: Hub, member: Member, store: Store, by: Member, order: ErasureOrder | PruningOrder
) -> ErasureReport:
    if "admin" not in hub.members.named(by.name).permissions:  # It may have waited for minutes.
        raise WrongCall(f"{by.name} is no admin any more, so nothing was erased.")
    # A report names sessions, and so may a refusal. So each try is noted, and first.
    with hub.registry.writing() as db:
        verb = "planned" if order.dry_run else "ordered"
        what = "an erasure" if isinstance(order, ErasureOrder) else "a pruning"
        accesses.put(db, [member], by.name, "manage", f"{verb} {what}")
    if isinstance(order, ErasureOrder):
        plan = erasing.of_session(store, by.name, order.session, order.reason)
    else:
        plan = erasing.by_age(store, by.name, order.older_than, order.reason)
    report = plan.report if order.dry_run else plan.carry_out()
    for session in report.sessions:
        session.title = session.project = None  # Being an admin reads no content.
    return report


def apply_retention(hub: Hub, member: Member, store: Store, days: int, before: str) -> bool:
    """Return False if it has to be tried again."""
    with _alone(store) as is_free:
        if is_free and days == erasing.retention_days(hub.registry):
            plan = erasing.by_age(store, "the hub", before, f"the retention of {days} days")
            if plan.report.entries:
                plan.carry_out()
        return is_free


def verify(hub: Hub, member: Member, store: Store) -> None:
    memory.remember(store.home, mirror.verify(store), [])


@contextmanager
def _alone(store: Store) -> Iterator[bool]:
    """Of the replicas that come for a member's housekeeping, one does it and the others go on."""
    with locks.holding(store.home.lock("housekeeping"), 0) as turn:
        yield turn is not None


@contextmanager
def _indexing(store: MemberStore) -> Iterator[None]:
    """Index what is added, unless a rebuild would keep this worker from the other members."""
    was_behind, erasure = store.is_far_behind(), store.ledger.last_erasure()
    yield  # It may wait for the ledger while an erasure has that.
    if not (was_behind or (store.ledger.last_erasure() != erasure and store.is_far_behind())):
        store.refresh()
