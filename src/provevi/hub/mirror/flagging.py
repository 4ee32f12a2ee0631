"""Keep the evidence when a store shows a history other than the one that the hub holds."""

from datetime import UTC, datetime

import msgspec

from provevi import clock
from provevi.database import AMONG, among
from provevi.ledger.ledger import Ledger
from provevi.ledger.note import claimed_checkpoint
from provevi.model.sync import Conflict, Flag, FlagKind
from provevi.model.team import FlaggedMachine


class Divergence(Conflict):
    """Both lists hold checkpoints that the store has signed."""

    def __init__(self, machine: int, held: list[str], offered: list[str]) -> None:
        self.machine, self.held, self.offered = machine, held, offered
        self.kind, self.what = _describe(held, offered)
        super().__init__(f"The hub refuses this store's history: {self.what}.")


def keep(ledger: Ledger, found: Divergence) -> None:
    """A refused machine tries again, so only the first evidence of each kind is kept."""
    query = "SELECT 1 FROM mirror_flags WHERE machine = ? AND kind = ? AND reason IS NULL"
    if not ledger.db.execute(query, (found.machine, found.kind)).get:
        evidence = (msgspec.json.encode(each).decode() for each in (found.held, found.offered))
        ledger.db.execute(
            "INSERT INTO mirror_flags (machine, kind, what, at_ms, held, offered) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            (found.machine, found.kind, found.what, clock.now_ms(), *evidence),
        )


def accept(ledger: Ledger, found: Divergence, reason: str, machines: list[int]) -> None:
    """The flags stay, each with the member's reason."""
    standing = f"reason IS NULL AND machine {AMONG}"
    if not ledger.db.execute(
        f"SELECT count(*) FROM mirror_flags WHERE {standing}", among(machines)
    ).get:
        keep(ledger, found)
    ledger.db.execute(
        f"UPDATE mirror_flags SET reason = ? WHERE {standing}", (reason, *among(machines))
    )


def of(ledger: Ledger, machine: int) -> list[Flag]:
    rows = ledger.db.execute(
        "SELECT kind, what, at_ms, held, offered, reason FROM mirror_flags "
        "WHERE machine = ? ORDER BY id",
        (machine,),
    )
    read = msgspec.json.Decoder(list[str]).decode
    return [
        Flag(kind, what, datetime.fromtimestamp(ms / 1000, UTC), read(held), read(offered), reason)
        for kind, what, ms, held, offered, reason in rows
    ]


def latest(ledger: Ledger) -> list[FlaggedMachine]:
    """Return the last flag of each machine that has one."""
    query = """
        SELECT machine, name, kind, what, at_ms, reason
        FROM mirror_flags JOIN machines ON machines.id = machine ORDER BY machine, mirror_flags.id
    """
    last = {row[0]: row[1:] for row in ledger.db.execute(query)}
    return [
        FlaggedMachine(name, kind, what, datetime.fromtimestamp(ms / 1000, UTC), reason)
        for name, kind, what, ms, reason in last.values()
    ]


def _describe(held: list[str], offered: list[str]) -> tuple[FlagKind, str]:
    shown = {each.origin: each.size for each in map(claimed_checkpoint, offered)}
    first = 0
    for origin, size, _ in map(claimed_checkpoint, held):
        if origin not in shown or shown[origin] < size:
            seen, left = first + size, first + shown.get(origin, 0)
            return "rollback", (
                f"the hub has seen {seen:,} entries, and the store keeps at most {left:,} of them, "
                "so it was rolled back, restored or copied"
            )
        first += size
    return (
        "fork",
        f"its first {first:,} entries aren't those that the hub has seen, so it was rewritten",
    )
