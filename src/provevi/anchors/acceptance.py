"""Go on after a rollback: leave the log that disagrees, and say so in the ledger."""

from collections.abc import Collection
from hashlib import sha256

import msgspec

from provevi.anchors import state
from provevi.ledger import blocks, checkpoints, header
from provevi.ledger.ledger import Ledger
from provevi.model import signs
from provevi.model.anchors import Alarm
from provevi.model.records import Origin, Record

ACCEPTED = "accepted"


def accept(ledger: Ledger, alarms: Collection[Alarm], reason: str) -> None:
    origins = sorted({alarm.sighting.origin for alarm in alarms})
    with ledger.writing():
        checkpoints.check_signing_key(ledger)
        checkpoints.sign_now(ledger)
        if ledger.log().origin in origins:  # To add to it would fork it, or deepen the fork.
            checkpoints.start_next_log(ledger)
        for origin in origins:
            told = [alarm.what for alarm in alarms if alarm.sighting.origin == origin]
            data = msgspec.json.encode({"log": origin, "reason": reason, "alarms": told})
            about = Origin(signs.OWN, "marker", ACCEPTED, origin, received_ms=state.now_ms())
            about.marker = ACCEPTED
            ledger.append(_source(origin), blocks.seal([Record(about, data).to_body()]))
        checkpoints.sign_now(ledger)
    for alarm in alarms:
        state.withdraw_alarm(ledger.home, alarm.sighting)


def accepted_in(ledger: Ledger, origin: str) -> int | None:
    """Return the entry that accepts this log's loss. Its header is enough, if it is pruned."""
    source = ledger.source(_source(origin))
    if source is None or origin == ledger.log().origin:
        return None
    return next((entry.id for entry in ledger.entries_of([source], as_stored=True)), None)


def _source(origin: str) -> bytes:
    return sha256(f"provevi/accepted/v1\n{origin}".encode()).digest()[: header.SOURCE_BYTES]
