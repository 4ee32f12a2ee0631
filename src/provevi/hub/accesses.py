"""Note in a member's log who has read their activity, or managed their membership.

An access is first put on disk in `hub.db`, in one transaction however many members it concerns,
and is moved into each log from there. So no page waits for a hundred ledgers.
"""

import os
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from provevi import clock
from provevi.api.store import Store
from provevi.capture import intake
from provevi.capture.gate import Gate
from provevi.database import Connection
from provevi.hub.registry import PATIENCE_MS, Registry
from provevi.ledger import blocks
from provevi.ledger.header import EntryKind
from provevi.model.hub import ACCESS, Access, Accesses, Act, Member
from provevi.model.records import Origin, Record
from provevi.model.signs import OWN

BURST_MS = 5 * 60_000
WHAT_CHARACTERS = 200

_ORIGIN = Origin(OWN, "marker", ACCESS, ACCESS, marker=ACCESS)


def note_read(registry: Registry, reader: Member, members: Iterable[Member], what: str) -> None:
    """Return once it is on disk. Reading one's own, or the same again in a burst, adds nothing."""
    if not (others := [member for member in members if member.id != reader.id]):
        return
    what = what[:WHAT_CHARACTERS].encode(errors="replace").decode()

    def unnoted(db: Connection) -> list[Member]:
        now_ms = clock.now_ms()
        rows = db.execute(
            "SELECT member FROM accesses "
            "WHERE actor = ? AND what = ? AND act = 'read' AND at_ms > ? AND at_ms <= ?",
            (reader.name, what, now_ms - BURST_MS, now_ms),
        )
        noted = {member for (member,) in rows}
        return [member for member in others if member.id not in noted]

    with registry.reading() as db:
        if not unnoted(db):
            return
    with registry.writing() as db:
        put(db, unnoted(db), reader.name, "read", what)


def put(db: Connection, members: list[Member], by: str, act: Act, what: str) -> None:
    db.executemany(
        "INSERT INTO accesses (id, member, actor, act, what, at_ms, logged) "
        "VALUES (?, ?, ?, ?, ?, ?, 0)",
        [(os.urandom(16), member.id, by, act, what, clock.now_ms()) for member in members],
    )


def waiting(registry: Registry) -> set[int]:
    """Return the ids of the members whose logs lack an access."""
    with registry.reading() as db:
        return {row[0] for row in db.execute("SELECT member FROM accesses WHERE logged = 0")}


def move_to_log(registry: Registry, member: Member, store: Store) -> None:
    """It may be killed, or run twice at once: the ledger takes each id only once."""
    with registry.reading() as db:
        query = """
            SELECT id, actor, act, what, at_ms FROM accesses
            WHERE member = ? AND logged = 0 ORDER BY at_ms
        """
        rows = list(db.execute(query, (member.id,)))
    if not rows:
        return
    ledger, gate = store.ledger, Gate(store.home)
    with ledger.writing(PATIENCE_MS):
        bodies = [_body(gate, *row[1:]) for row in rows if ledger.claim_delivery(row[0])]
        if bodies:
            key = intake.source_key(store.home, _ORIGIN)
            ledger.append(key, blocks.seal(bodies), kind=EntryKind.MARKER)
    store.sign()
    with registry.writing() as db:
        db.executemany("UPDATE accesses SET logged = 1 WHERE id = ?", [row[:1] for row in rows])
        old = "DELETE FROM accesses WHERE logged = 1 AND at_ms < ?"
        db.execute(old, (clock.now_ms() - BURST_MS,))


def latest(registry: Registry, member: Member, store: Store, limit: int, start: int) -> Accesses:
    """Pass over the latest `start`, so that no flood of reads can bury an earlier one."""
    move_to_log(registry, member, store)
    source = store.ledger.source(intake.source_key(store.home, _ORIGIN))
    query = "SELECT id FROM entries WHERE source = ? ORDER BY id DESC LIMIT ? OFFSET ?"
    rows = store.ledger.db.execute(query, (source, limit, start))
    entries = store.ledger.entries_at([row[0] for row in rows])
    records = [Record.from_body(entry.body) for entry in entries if entry.body]
    return Accesses([msgspec.json.decode(each.data, type=Access) for each in reversed(records)])


def _body(gate: Gate, by: str, act: Act, what: str, at_ms: int) -> bytes:
    access = Access(by, act, gate.clean_name(what), datetime.fromtimestamp(at_ms / 1000, UTC))
    origin = msgspec.structs.replace(_ORIGIN, received_ms=at_ms)
    return Record(origin, msgspec.json.encode(access)).to_body()
