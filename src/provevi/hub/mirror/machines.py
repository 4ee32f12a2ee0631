"""A member's machines. Each is one unbroken history of a store, through all its logs."""

from dataclasses import dataclass
from functools import lru_cache

from provevi import clock, limits
from provevi.errors import WrongCall
from provevi.hub.mirror import flagging
from provevi.hub.mirror.flagging import Divergence
from provevi.index.selection import to_time
from provevi.ledger.ledger import Ledger
from provevi.ledger.merkle import Tree
from provevi.ledger.note import CosigningKey, InvalidNote, Verifier, claimed_checkpoint
from provevi.model.sync import (
    OUT_OF_STEP,
    Batch,
    Conflict,
    Held,
    HeldLog,
    HeldSource,
    Machine,
    MirroredLog,
    Opening,
)

_WITH_ITS_KEY = """
    SELECT id, public_key, name, turn, contact_ms, cosigned FROM machines
    WHERE public_key = (SELECT public_key FROM machines WHERE id = ?) ORDER BY contact_ms, id
"""
_LOGS = """
    SELECT id, origin, size, peaks, checkpoint, proof,
        id = (SELECT min(id) FROM mirror_logs other WHERE other.origin = mirror_logs.origin)
    FROM mirror_logs WHERE machine = ? ORDER BY id
"""
_derived = lru_cache(1024)(CosigningKey)  # Making one costs as much as a signature.


@dataclass
class Log:
    id: int
    origin: str
    tree: Tree
    checkpoint: str
    proof: bytes
    is_first: bool  # No other machine brought it before this one.


class Mirror:
    """One machine, as of the caller's transaction."""

    def __init__(self, ledger: Ledger, machine: int) -> None:
        self.ledger, self.db, self.id = ledger, ledger.db, machine
        copies, logs = self.db.together([(_WITH_ITS_KEY, (machine,)), (_LOGS, (machine,))])
        if not (found := {row[0]: row[1:] for row in copies}):
            raise Conflict(OUT_OF_STEP)
        self.public_key, self.name, self.turn, self.contact_ms, self.cosigned = found.pop(machine)
        self.siblings = list(found)  # Other histories of the store. What they share is held once.
        self.logs = [
            Log(log, origin, Tree.from_bytes(size, peaks), checkpoint, proof, bool(is_first))
            for log, origin, size, peaks, checkpoint, proof, is_first in logs
        ]

    @property
    def end(self) -> int:
        return sum(log.tree.size for log in self.logs)

    @property
    def checkpoints(self) -> list[str]:
        return [log.checkpoint for log in self.logs]

    def held(self, sources: list[HeldSource]) -> Held:
        logs = [HeldLog(log.origin, log.tree.size, log.tree.root) for log in self.logs]
        return Held(self.id, self.turn, self.public_key, logs, sources, self.cosigned)

    def save(self, name: str, sources: list[HeldSource]) -> Held:
        self.turn += 1
        self.db.execute(
            "UPDATE machines SET name = ?, turn = ?, contact_ms = ?, cosigned = ? WHERE id = ?",
            (name, self.turn, clock.now_ms(), self.cosigned, self.id),
        )
        return self.held(sources)


def cosigning_key(ledger: Ledger) -> CosigningKey:
    """Each member has their own, so two can't have forks of one log cosigned under one key."""
    home = ledger.home
    return _derived(f"provevi.invalid/hub/{home.key('hub')[:8].hex()}", home.key("cosigning"))


def admit(ledger: Ledger, batch: Batch, key: Verifier) -> Mirror:
    """Return the machine that a batch is the next of."""
    if not batch.name.isprintable():
        raise WrongCall("The machine's name must be one line of text.")
    if isinstance(batch.machine, Opening):
        mirror = _open(ledger, batch.turn, batch.machine, key)
    else:
        mirror = Mirror(ledger, batch.machine)
        if (key.public_key, batch.turn) != (mirror.public_key, mirror.turn):
            raise Conflict(OUT_OF_STEP)
    if batch.start != mirror.end:
        raise Conflict(OUT_OF_STEP)
    return mirror


def everyone(ledger: Ledger) -> list[Mirror]:
    rows = ledger.db.execute("SELECT id FROM machines ORDER BY id")
    return [Mirror(ledger, machine) for (machine,) in list(rows)]


def all_held(ledger: Ledger) -> list[Held]:
    query = (
        "SELECT key, start, stop FROM mirror_sources WHERE machine = ? AND stop > 0 ORDER BY key"
    )
    return [
        mirror.held([HeldSource(*row) for row in ledger.db.execute(query, (mirror.id,))])
        for mirror in everyone(ledger)
    ]


def listed(ledger: Ledger) -> list[Machine]:
    return [_described(mirror) for mirror in everyone(ledger)]


def _described(mirror: Mirror) -> Machine:
    cosigned = mirror.cosigned and claimed_checkpoint(mirror.cosigned).origin
    logs = [
        MirroredLog(log.origin, log.tree.size, log.checkpoint, log.origin == cosigned)
        for log in mirror.logs
    ]
    key, at = Verifier(logs[-1].origin, mirror.public_key).text, to_time(mirror.contact_ms)
    assert at
    flags = flagging.of(mirror.ledger, mirror.id)
    return Machine(mirror.id, mirror.name, key, mirror.end, at, logs, flags)


def _with_key(ledger: Ledger, public_key: bytes) -> list[int]:
    query = "SELECT id FROM machines WHERE public_key = ? ORDER BY contact_ms, id"
    return [machine for (machine,) in ledger.db.execute(query, (public_key,))]


def _open(ledger: Ledger, known: int, opening: Opening, key: Verifier) -> Mirror:
    """A store that the hub knows starts again only if it can't continue what the hub holds."""
    if known != ledger.db.execute("SELECT count(*) FROM machines").get:
        raise Conflict(OUT_OF_STEP)
    if known >= limits.MEMBER_MACHINES:
        raise WrongCall(f"A member may have at most {limits.MEMBER_MACHINES:,} machines.")
    if not (opening.reason or "").isprintable():
        raise WrongCall("The reason must be one line of text.")
    try:
        for note in opening.checkpoints:
            Verifier(claimed_checkpoint(note).origin, key.public_key).open(note)
    except InvalidNote as error:
        raise WrongCall(f"A checkpoint can't be trusted: {error}.") from None
    if others := _with_key(ledger, key.public_key):
        latest = Mirror(ledger, others[-1])
        found = Divergence(latest.id, latest.checkpoints, opening.checkpoints)
        if not opening.reason:
            raise found
        flagging.accept(ledger, found, opening.reason, others)
    machine = ledger.db.execute(
        "INSERT INTO machines (public_key, name, turn, contact_ms) VALUES (?, '', 0, 0) "
        "RETURNING id",
        (key.public_key,),
    ).get
    return Mirror(ledger, machine)
