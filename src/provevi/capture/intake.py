"""Put deliveries into the ledger: straight from a route, from the spool, and from the inboxes."""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import msgspec

from provevi import database, locks, losses
from provevi.agents.registry import ADAPTERS
from provevi.capture import spool
from provevi.capture.spool import Delivery
from provevi.home import Home
from provevi.ledger import blocks
from provevi.ledger.ledger import Ledger
from provevi.limits import MIB
from provevi.model.records import Origin, Record

BATCH_BYTES = 8 * MIB
SPOOLING_SECONDS = 10  # How long a reader waits for hooks that are still on their slow path.
ERASURE_SECONDS = 2  # One holds the lock only for a moment.
PLACE_SECONDS = 60  # How long a body waits for word of where its session works.

Taken = tuple[list[Delivery], list[Path]]  # Deliveries, and the files to delete once they are in.


def source_key(home: Home, origin: Origin, first_line: bytes = b"") -> bytes:
    name = msgspec.json.encode(_source_name(origin))
    return home.digest("source", name + first_line)


def deliver(ledger: Ledger, delivery: Delivery, patience_ms: int) -> None:
    """Return once a delivery is on disk: in the ledger if that is free, and else in the spool."""
    if not ledger.home.is_local:  # It has no spool, so the sender has to try again.
        return _append(ledger, [delivery], patience_ms)
    if not spool.waiting(ledger.home):  # What is there came earlier, and keeps its turn.
        with suppress(database.Busy, database.DatabaseError):
            return _append(ledger, [delivery], patience_ms)
    return spool.put(ledger.home, delivery)


def wait_for_hooks(home: Home) -> None:
    with locks.holding(home.lock("spool"), SPOOLING_SECONDS):
        pass


@contextmanager
def admitting(home: Home, seconds: float, *, shared: bool = False) -> Iterator[None]:
    """Held from reading the rules until the delivery is in, so that an erasure can wait for it."""
    lock = home.lock("admitting")
    if shared and isinstance(lock, Path):
        lock.touch(0o600)
    with locks.holding(lock, seconds, shared=shared) as turn:
        if turn is None:
            raise database.Busy("Telemetry is still being stored. Try again.")
        yield


def passing(home: Home) -> AbstractContextManager[None]:
    """`admitting`, for a route: any number of them hold it at once."""
    return admitting(home, ERASURE_SECONDS, shared=True)


def drain_spool(ledger: Ledger) -> None:
    _store(ledger, _spooled(ledger.home))


def drain_inboxes(ledger: Ledger) -> bool:
    """Return whether files are left that will be ready in a moment, with no further change."""
    home = ledger.home
    if agents := [agent for agent in ADAPTERS if _listed(home.inbox(agent))]:
        from provevi.capture import open_folders

        with locks.holding(home.lock("inbox"), SPOOLING_SECONDS) as turn:
            if turn is not None:
                _store(ledger, _unpacked(home, agents))
                open_folders.record(ledger, agents)
    return any(path.is_file() for agent in agents for path in _listed(home.inbox(agent)))


def _spooled(home: Home) -> Iterator[Taken]:
    for path in spool.waiting(home):
        try:
            yield [spool.load(path.read_bytes())], [path]
        except FileNotFoundError:
            continue  # Another process has recorded it.
        except (msgspec.DecodeError, IsADirectoryError):
            losses.note(home.path, "a spooled event was damaged, and was set aside in the spool")
            with suppress(FileNotFoundError):
                path.rename(path.with_name(f".damaged-{path.name}"))


def _unpacked(home: Home, agents: list[str]) -> Iterator[Taken]:
    from provevi.capture.gate import Gate

    gate = Gate(home)
    for agent in agents:
        for parcel in ADAPTERS[agent].unpack_inbox(home.inbox(agent)):
            deliveries, files = [], parcel.files
            for record in parcel.records:
                allowed = gate.places.allows(record.origin.session)
                if allowed:
                    delivery = home.digest("body", f"{record.origin.name}\0".encode() + record.data)
                    deliveries.append(Delivery(delivery, [gate.clean(record)]))
                elif allowed is None:
                    files = [f for f in files if time.time() - f.stat().st_mtime > PLACE_SECONDS]
            yield deliveries, files


def _store(ledger: Ledger, taken: Iterable[Taken]) -> None:
    def size(item: Taken) -> int:
        return sum(len(record.data) + 1000 for delivery in item[0] for record in delivery.records)

    for batch in blocks.fill(taken, size, BATCH_BYTES):
        if deliveries := [delivery for found, _ in batch for delivery in found]:
            _append(ledger, deliveries, database.PATIENCE_MS)
        for _, files in batch:
            for path in files:
                path.unlink(missing_ok=True)


def _append(ledger: Ledger, deliveries: list[Delivery], patience_ms: int) -> None:
    with ledger.writing(patience_ms):
        sources: dict[tuple[str, ...], list[Record]] = {}
        for delivery in deliveries:
            for record in delivery.records if ledger.claim_delivery(delivery.id) else ():
                if record.origin.host:
                    record.origin.host.faults += _conflicts(ledger, delivery)
                sources.setdefault(_source_name(record.origin), []).append(record)
        for records in sources.values():
            origin, sealed = records[0].origin, blocks.seal([each.to_body() for each in records])
            # Each request body repeats the conversation so far.
            ledger.append(
                source_key(ledger.home, origin), sealed, repetitive=origin.route == "body"
            )


def _conflicts(ledger: Ledger, delivery: Delivery) -> list[str]:
    """A new value for a subject that isn't new."""
    return [
        pledge.conflict
        for pledge in delivery.pledges
        if ledger.claim_delivery(pledge.value) and not ledger.claim_delivery(pledge.subject)
    ]


def _source_name(origin: Origin) -> tuple[str, ...]:
    return origin.agent, origin.route, origin.format, origin.source


def _listed(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except FileNotFoundError:
        return []
