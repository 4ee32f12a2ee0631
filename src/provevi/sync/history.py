"""Compare what a hub holds with the ledger, and find the headers that come next."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from provevi.anchors import acceptance
from provevi.ledger import header
from provevi.ledger.header import EntryKind
from provevi.ledger.ledger import Ledger, Log
from provevi.ledger.note import Checkpoint, Verifier, claimed_checkpoint
from provevi.ledger.proofs import Mismatch, Prover
from provevi.model.anchors import Alarm, Sighting
from provevi.model.erasure import Erasure
from provevi.model.sync import Cause, Held, HeldLog, State


class Stretch(NamedTuple):
    log: Log
    start: int
    headers: list[bytes]
    is_last: bool  # No signed entry comes after it.


def of_this_store(ledger: Ledger, state: State) -> list[Held]:
    key = Verifier.from_text(ledger.log().verifier_key).public_key
    return [held for held in state.machines if held.public_key == key]


def continued(ledger: Ledger, state: State) -> Held | None:
    """Return the longest of the hub's histories that the ledger starts with."""
    logs = ledger.logs()
    longest = sorted(of_this_store(ledger, state), key=lambda each: (each.end, each.machine))
    return next((each for each in reversed(longest) if _starts_with(ledger, logs, each.logs)), None)


def next_stretch(ledger: Ledger, held: Held | None, most: int) -> Stretch:
    logs = ledger.logs()
    at, done = (len(held.logs) - 1, held.logs[-1].size) if held else (0, 0)
    if held and done == logs[at].size and at + 1 < len(logs):
        at, done = at + 1, 0
    log = logs[at]
    signed = claimed_checkpoint(log.checkpoint).size
    stop = min(signed, done + most)
    headers = list(ledger.headers(log, done, stop))
    return Stretch(log, log.first_entry + done, headers, stop >= signed and log is logs[-1])


def causes(ledger: Ledger, start: int, headers: list[bytes]) -> dict[int, Cause]:
    kinds = enumerate(map(header.kind, headers), start)
    erasures, found = [seq for seq, kind in kinds if kind == EntryKind.ERASURE], {}
    for entry in ledger.entries_at(erasures, as_stored=True) if erasures else ():
        with suppress(ValueError):
            found[entry.id] = msgspec.json.decode(entry.body or b"", type=Erasure).of
    return found


def leave_behind(ledger: Ledger, others: list[Held], by: str, reason: str) -> None:
    """Say in the ledger that it doesn't continue these, and go on in a log that they lack."""
    own = {log.origin: claimed_checkpoint(log.checkpoint) for log in ledger.logs()}
    own.pop(ledger.log().origin)
    alarms = [
        Alarm(
            "altered",
            f"{by} holds {log.size:,} entries of another history",
            Sighting(by, log.origin, log.size, None),
        )
        for held in others
        for log in held.logs
        if own.get(log.origin) != _checkpoint(log)
    ]
    acceptance.accept(ledger, alarms, reason)


def _starts_with(ledger: Ledger, logs: list[Log], held: list[HeldLog]) -> bool:
    *ended, last = map(_checkpoint, held)
    own = [claimed_checkpoint(log.checkpoint) for log in logs[: len(held)]]
    if len(own) < len(held) or own[:-1] != ended:
        return False
    if own[-1].origin != last.origin or own[-1].size < last.size:
        return False
    with suppress(Mismatch):
        Prover(ledger, logs[len(ended)]).consistency(last)
        return True
    return False


def _checkpoint(log: HeldLog) -> Checkpoint:
    return Checkpoint(log.origin, log.size, log.root)
