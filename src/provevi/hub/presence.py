"""Which sessions are live, as the members' machines report."""

from typing import TYPE_CHECKING

import msgspec

from provevi import clock
from provevi.model.hub import Member
from provevi.model.presence import Heartbeat
from provevi.model.views import LiveSession, State

if TYPE_CHECKING:
    from provevi.hub.hub import Hub

SILENT_MS = 30_000

TABLES = """
CREATE TABLE IF NOT EXISTS heartbeats (
    member INTEGER NOT NULL REFERENCES members,
    machine TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    sessions BLOB NOT NULL,
    PRIMARY KEY (member, machine)
);
"""


def beat(hub: "Hub", member: Member, heartbeat: Heartbeat) -> None:
    with hub.registry.writing() as db:
        db.execute(
            """
            INSERT INTO heartbeats (member, machine, at_ms, sessions) VALUES (?, ?, ?, ?)
            ON CONFLICT (member, machine)
            DO UPDATE SET at_ms = excluded.at_ms, sessions = excluded.sessions
            """,
            (member.id, heartbeat.machine, clock.now_ms(), msgspec.json.encode(heartbeat.sessions)),
        )


def states(hub: "Hub", member: Member) -> dict[str, State]:
    """Return the state of each live session, by its id. A member's store asks this."""
    query = "SELECT sessions FROM heartbeats WHERE member = ? AND at_ms > ?"
    with hub.registry.reading() as db:
        rows = db.execute(query, (member.id, clock.now_ms() - SILENT_MS)).fetchall()
    found = (each for (row,) in rows for each in msgspec.json.decode(row, type=list[LiveSession]))
    return {each.id: each.state for each in found}
