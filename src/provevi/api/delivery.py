"""Send to destinations, and say how far each has got."""

import gc
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from hashlib import sha256
from typing import get_args

from provevi import clock, locks
from provevi.api.carrier import Carrier, Terms
from provevi.api.store import Store
from provevi.capture import daemon
from provevi.errors import ProveviError
from provevi.export import destinations
from provevi.export.client import Unavailable
from provevi.export.destinations import Destination, Signal
from provevi.export.journal import Journal, Pending, retire_all_but
from provevi.home import Home
from provevi.index import claims
from provevi.index.selection import SessionRow, to_time
from provevi.ledger.header import recorded_ms
from provevi.model.delivery import Delivered, Progress
from provevi.model.views import Filters

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 15
PATIENCE_SECONDS = 60
ADD_TURN_SECONDS, EXPORT_TURN_SECONDS = 30, 3600  # The wait for another process that sends.
BUSY = (408, 429, 502, 503, 504)


def register(home: Home, destination: Destination, history: bool) -> None:
    """Have a destination that was just added start from its place, from now, or with `history`."""
    with Store(home) as store:
        for signal in destination.endpoints:
            with closing(open_journal(store, destination, signal)) as journal:
                if history:
                    # Whoever has the turn may have the old settings, which mustn't get history.
                    with _own_turn(home, destination, signal, ADD_TURN_SECONDS):
                        journal.restart(0, 0)
    with suppress(OSError):
        os.utime(home.config)  # The recorder then has its courier look again.
    if history and not home.stopped.exists():
        daemon.start(home)


def forget_removed(home: Home) -> None:
    """Retire the channels that the settings no longer have. One with a fault keeps its place."""
    ids, names = set[tuple[str, str]](), set[tuple[str, str]]()
    for name, found in destinations.survey(home).items():
        if isinstance(found, str):
            names |= {(name, signal) for signal in get_args(Signal)}
        else:
            names |= {(name, signal) for signal in found.endpoints}
            ids |= {(found.id, signal) for signal in found.endpoints}
    retire_all_but(home.deliveries, ids, names)


def progress(home: Home, destination: Destination) -> list[Progress]:
    with Store(home) as store:
        return [_progress(store, destination, signal) for signal in destination.endpoints]


def dismiss_refusals(home: Home) -> None:
    for destination in destinations.configured(home):
        for signal in destination.endpoints:
            with Store(home) as store, closing(open_journal(store, destination, signal)) as journal:
                journal.dismiss_refusals()


def send_history(
    store: Store, destination: Destination, filters: Filters, again: bool = False
) -> Delivered:
    """Send each matching session whole. A configured destination gets only what it lacks."""
    gc.set_threshold(50_000)  # At the usual pace, collecting takes a quarter of the time.
    rows, outcome = store.matching(filters), Delivered(destination=destination.name)
    for signal in destination.endpoints:
        journal = open_journal(store, destination, signal)
        with (
            Carrier(store, destination, signal, journal) as carrier,
            _own_turn(store.home, destination, signal, EXPORT_TURN_SECONDS),
        ):
            before, terms = journal.state(), Terms(0, with_aside=True, again=again)
            try:
                outcome.held_back = _send_all(store, carrier, rows, terms, f"Sending {signal}")
            except Unavailable as error:
                outcome.error = outcome.error or str(error)
            after, outcome.error = journal.state(), outcome.error or carrier.fault
        setattr(outcome, signal, after.sent - before.sent)
        outcome.known += carrier.known if signal == "spans" else 0
        outcome.set_aside += carrier.outbox.set_aside
        outcome.set_aside_because = after.refusal if outcome.set_aside else None
    outcome.sessions = len(rows)
    return outcome


def session_ids(sessions: Iterable[tuple[str, str]]) -> set[int]:
    return {claims.identify(agent, name) for agent, name in sessions}


def open_journal(
    store: Store, destination: Destination, signal: Signal, start: tuple[int, int] | None = None
) -> Journal:
    """What an address that isn't configured has been sent is known only to this process."""
    names = {each.id: each.name for each in destinations.configured(store.home)}
    start = start or _now(store)
    if destination.id not in names:
        return Journal(None, destination.id, signal, start)
    journal = Journal(store.home.deliveries, destination.id, signal, start)
    journal.take_name(names[destination.id], names.keys(), start)
    return journal


def turn(
    home: Home, destination: Destination, signal: Signal, seconds: float
) -> AbstractContextManager[int | None]:
    """One process at a time sends on a channel."""
    name = sha256(f"{destination.id} {signal}".encode()).hexdigest()[:16]
    return locks.holding(home.lock(f"delivery-{name}"), seconds)


@contextmanager
def _own_turn(
    home: Home, destination: Destination, signal: Signal, seconds: float
) -> Iterator[None]:
    with turn(home, destination, signal, seconds) as held:
        if held is None:
            raise ProveviError(
                f"Another process is still sending to {destination.name}, so history isn't sent. "
                "Run this again when it has ended."
            )
        yield


def retry_seconds(error: Unavailable, failures: int) -> float:
    backoff = min(FIRST_RETRY_SECONDS * 2 ** min(failures, 10), LONGEST_RETRY_SECONDS)
    return max(backoff, error.retry_after_seconds or 0)


def is_worth_retrying(error: Unavailable, failures: int) -> bool:
    """While a person waits: a busy backend gets a minute, and any other fault a second look."""
    if (error.retry_after_seconds or 0) > PATIENCE_SECONDS:
        return False
    return failures < (8 if error.status in BUSY else 2)


def _send_all(
    store: Store, carrier: Carrier, rows: list[SessionRow], terms: Terms, stage: str
) -> int:
    """Return how many sessions have something that is still running."""
    held_back = done = 0

    def retry(error: Unavailable, failures: int) -> bool:
        if not is_worth_retrying(error, failures):
            return False
        store.progress("Waiting for the backend", done, len(rows))
        time.sleep(retry_seconds(error, failures))
        return True

    carrier.outbox.retry = retry
    for done, row in enumerate(rows):
        store.progress(stage, done, len(rows))
        held_back += bool(carrier.carry(Pending(row.id, 0, 0), terms))
    carrier.outbox.flush()
    return held_back


def _progress(store: Store, destination: Destination, signal: Signal) -> Progress:
    with closing(open_journal(store, destination, signal)) as journal:
        state = journal.state()
    unexamined = store.ledger.header(state.watermark)
    since = filter(None, (state.behind_ms, recorded_ms(unexamined) if unexamined else None))
    return Progress(
        signal=signal,
        sent=state.sent,
        last_sent_at=to_time(state.sent_ms),
        waiting_sessions=state.pending,
        lag_seconds=round(max((time.time() - at_ms / 1000 for at_ms in since), default=0), 1),
        error=state.error or state.fault,
        error_at=to_time(state.error_ms) if state.error else None,
        set_aside=state.set_aside,
        set_aside_because=state.refusal if state.set_aside else None,
    )


def _now(store: Store) -> tuple[int, int]:
    return clock.now_ms(), store.ledger.end()
