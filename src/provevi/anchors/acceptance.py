"""Go on after a rollback: leave the log that disagrees, and say so in the ledger."""

from collections.abc import Collection
from hashlib import sha256

import msgspec

from provevi import clock
from provevi.anchors import state
from provevi.ledger import blocks, checkpoints, header
from provevi.ledger.ledger import Entry, Ledger
from provevi.model import signs
from provevi.model.anchors import Alarm
from provevi.model.records import Origin, Record, origin_in
from provevi.model.wording import mark_invisible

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
            about = Origin(signs.OWN, "marker", ACCEPTED, origin, received_ms=clock.now_ms())
            about.marker = ACCEPTED
            ledger.append(source_of(origin), blocks.seal([Record(about, data).to_body()]))
        checkpoints.sign_now(ledger)
    for alarm in alarms:
        state.withdraw_alarm(ledger.home, alarm.sighting)


def accepted_in(ledger: Ledger, origin: str) -> int | None:
    """Return the entry that accepts this log's loss. Its header is enough, if it is pruned."""
    source = ledger.source(source_of(origin))
    if source is None or origin == ledger.log().origin:
        return None
    return next((entry.id for entry in ledger.entries_of([source], as_stored=True)), None)


def all_in(ledger: Ledger) -> dict[str, int]:
    """Return each acceptance's entry, by its origin. Only its body names a log that is gone."""
    query = "SELECT id FROM entries WHERE source IN (SELECT id FROM sources WHERE length = 1)"
    lone = ledger.entries_at(entry for (entry,) in ledger.db.execute(query))
    origins = [*(log.origin for log in ledger.logs()), *filter(None, map(_log_in, lone))]
    return {each: entry for each in origins if (entry := accepted_in(ledger, each)) is not None}


def remark(origin: str, entry: int) -> str:
    return (
        f"That this is the whole record: in entry {entry:,}, its owner accepted that the log "
        f"{mark_invisible(origin)} was rolled back or forked."
    )


def _log_in(entry: Entry) -> str | None:
    about = origin_in(entry.body)
    return about.source if about and about.marker == ACCEPTED else None


def source_of(origin: str) -> bytes:
    return sha256(f"provevi/accepted/v1\n{origin}".encode()).digest()[: header.SOURCE_BYTES]
