"""What a worker does in a member's store. Each function takes the hub, the member and the store."""

from provevi.api import receiving, verifying_memory
from provevi.api.store import Store
from provevi.capture import intake, otlp, otlp_codec
from provevi.capture.gate import Gate
from provevi.hub import accesses, erasing, mirror
from provevi.hub.hub import Hub
from provevi.ledger import packing
from provevi.model.erasure import ErasureReport
from provevi.model.hub import ErasureOrder, Member, PruningOrder
from provevi.model.otlp import Signal
from provevi.privacy.places import Places


def sync_state(hub: Hub, member: Member, store: Store) -> bytes:
    return mirror.state(store)


def sync_entries(hub: Hub, member: Member, store: Store, body: bytes) -> bytes:
    return mirror.take(store, body)


def receive(
    hub: Hub, member: Member, store: Store, signal: Signal, body: bytes, kind: str, encoding: str
) -> None:
    request, gate = otlp_codec.decode(signal, body, kind, encoding), Gate(store.home)
    # No hook tells a hub where a session works, so with an excluded folder none would be kept.
    gate.places = Places(store.home, ())
    if delivery := otlp.admit(gate, signal, request):
        intake.deliver(store.ledger, delivery, receiving.PATIENCE_MS)
        store.refresh()
        store.sign()


def log_accesses(hub: Hub, member: Member, store: Store) -> None:
    accesses.move_to_log(hub.registry, member, store)
    store.refresh()


def tidy(hub: Hub, member: Member, store: Store, is_quiet: bool) -> None:
    """Finish what a killed worker has left, and pack. A busy source waits for a full block."""
    mirror.state(store)
    store.sign()
    packing.pack(store.ledger, () if is_quiet else range(2**62))


def erase(
    hub: Hub, member: Member, store: Store, by: Member, order: ErasureOrder | PruningOrder
) -> ErasureReport:
    if isinstance(order, ErasureOrder):
        plan, what = erasing.of_session(store, by.name, order.session, order.reason), "an erasure"
    else:
        plan, what = erasing.by_age(store, by.name, order.older_than, order.reason), "a pruning"
    # The report names sessions, so even a dry run is noted.
    with hub.registry.writing() as db:
        verb = "planned" if order.dry_run else "ordered"
        accesses.put(db, [member], by.name, "manage", f"{verb} {what}")
    report = plan.report if order.dry_run else plan.carry_out()
    for session in report.sessions:
        session.title = session.project = None  # Being an admin reads no content.
    return report


def apply_retention(hub: Hub, member: Member, store: Store) -> None:
    if days := erasing.retention_days(hub.registry):
        plan = erasing.by_age(store, "the hub", f"{days}d", f"the retention of {days} days")
        if plan.report.entries:
            plan.carry_out()


def verify(hub: Hub, member: Member, store: Store) -> None:
    verifying_memory.remember(store.home, mirror.verify(store), [])
