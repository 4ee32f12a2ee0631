"""Put what only provevi knows about its recording into the ledger, for the audit."""

import os
from contextlib import closing, suppress

from provevi import clock, database, losses
from provevi.capture import intake
from provevi.capture.gate import Gate
from provevi.capture.spool import Delivery
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.ledger.ledger import Ledger
from provevi.model import signs
from provevi.model.records import Origin, Record

PATIENCE_MS = 200
FAULTS = (ProveviError, OSError, database.DatabaseError)
_ONLY_FIGURES = (signs.Started, signs.Stopped, signs.ObjectiveClosed)  # Nothing to redact.


def put(
    ledger: Ledger,
    sign: signs.Sign,
    agent: str = signs.OWN,
    session: str | None = None,
    once: bytes | None = None,
) -> None:
    """Of the markers with the same `once`, only the first is recorded."""
    origin = Origin(agent, "marker", signs.SIGN, session or "", session, received_ms=sign.at_ms)
    origin.marker = type(sign).__name__.lower()
    name = ledger.home.digest("marker", once) if once else os.urandom(16)
    record = Record(origin, signs.encode(sign))
    with intake.passing(ledger.home):
        if not isinstance(sign, _ONLY_FIGURES):
            Gate(ledger.home).clean(record)
        intake.deliver(ledger, Delivery(name, [record]), PATIENCE_MS)


def write(
    ledger: Ledger,
    sign: signs.Sign,
    agent: str = signs.OWN,
    session: str | None = None,
    once: bytes | None = None,
) -> None:
    """A store that can't be written is reported elsewhere, and stops no one who has a marker."""
    with suppress(*FAULTS):
        put(ledger, sign, agent, session, once)


def write_started(home: Home, alive_ms: int | None) -> None:
    with suppress(*FAULTS), closing(Ledger(home)) as ledger:
        write(ledger, signs.Started(clock.now_ms(), alive_ms))


def write_losses(ledger: Ledger) -> None:
    """Their notes can be dismissed, and those in the temporary folder don't outlast a restart."""
    for loss in losses.noted(ledger.home.path):
        what = os.fsencode(loss.what).decode(errors="replace")
        write(ledger, signs.Lost(loss.at_ms, what), once=os.fsencode(loss.path.name))
