"""The hub's side of syncing: what a member's machines send, mirrored in that member's store."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import msgspec

from provevi import database, locks
from provevi.api.erasing import plan
from provevi.api.store import Store
from provevi.database import DAMAGE
from provevi.errors import ProveviError
from provevi.hub.mirror import checking, flagging
from provevi.hub.mirror.bodies import Bodies
from provevi.hub.mirror.chains import Chains
from provevi.hub.mirror.erasing import carry_out
from provevi.hub.mirror.logs import extend
from provevi.hub.mirror.machines import admit, all_held, cosigning_key, listed
from provevi.index.index import Position
from provevi.ledger import erasing, header
from provevi.ledger.note import Verifier
from provevi.model.evidence import Verification
from provevi.model.sync import Batch, Held, Machine, State
from provevi.sync import wire

TURN_SECONDS = 5


def state(store: Store, *, scrubs: bool = True) -> bytes:
    """Return a `State`, as JSON. Unless it `scrubs`, an unfinished erasure is the caller's job."""
    # A machine that lost an answer takes all that this shows to be done.
    finish(store, scrubs=scrubs)
    with database.reading(store.ledger.db):
        held = all_held(store.ledger)
    cosigner = cosigning_key(store.ledger).cosigner
    return msgspec.json.encode(State(cosigner.text, held))


def take(store: Store, body: bytes) -> bytes:
    """Store one batch, or none of it, and return a `Held` as JSON, to be given after `finish`.

    It raises `WrongCall`, `TooLarge` or `Conflict`, and `database.Busy` if it may work later.
    The machine's signature covers the batch, so the hub's housekeeping signs and packs it.
    """
    batch, key = wire.decode(body)
    amends = any(header.kind(each) in header.AMENDMENTS for each in batch.headers)
    try:
        with _transaction(store, amends):
            held = _store(store, batch, key)
    except flagging.Divergence as found:
        with store.ledger.writing():
            flagging.keep(store.ledger, found)
        raise
    return msgspec.json.encode(held)


def machines(store: Store) -> list[Machine]:
    with database.reading(store.ledger.db):
        return listed(store.ledger)


def verify(store: Store) -> Verification:
    """Check the hub's own log of the member, and every log that it mirrors."""
    with suppress(ProveviError, database.DatabaseError):  # The check says what is in the way.
        store.sign()
    return checking.verify(store)


def _store(store: Store, batch: Batch, key: Verifier) -> Held:
    ledger = store.ledger
    mirror = admit(ledger, batch, key)
    leaves = extend(mirror, batch, key)
    chains = Chains(mirror)
    carry_out(store, mirror, chains.add(batch, leaves))
    Bodies(mirror, chains, batch.shares).store()
    return mirror.save(batch.name, chains.save())


@contextmanager
def _transaction(store: Store, amends: bool) -> Iterator[None]:
    """The locks are an erasure's, in its order, so that no batch has the rules of before one."""
    ledger = store.ledger
    with ExitStack() as held:
        for name in ("erase", "admitting", "files") if amends else ("files",):
            if held.enter_context(locks.holding(store.home.lock(name), TURN_SECONDS)) is None:
                raise database.Busy("The member's record is busy. Try again.")
        if amends:
            held.enter_context(store.index.snapshot())
        with erasing.amending(ledger) if amends else ledger.writing(TURN_SECONDS * 1000):
            yield


def finish(store: Store, *, scrubs: bool = True) -> Position | None:
    """Return how far the index is then, or None if an erasure is in the way."""
    if store.home.unscrubbed.exists():
        if not scrubs:
            return None
        try:
            plan.finish_interrupted(store)
        except ProveviError as error:
            raise database.Busy("Erased bytes are still being read. Try again.") from error
    try:
        return store.index.catch_up()  # Unlike a query, it needn't look into the spool.
    except DAMAGE:
        store.refresh()
        return store.index.position()
