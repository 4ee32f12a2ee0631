"""Which sessions are live, as the members' machines report, by the hub's own clock.

Only ids and states are kept. Titles come from the member's store, where an erasure reaches them.
"""

from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from provevi import clock, limits
from provevi.errors import WrongCall
from provevi.index import live
from provevi.model.hub import Member
from provevi.model.presence import Heartbeat
from provevi.model.views import LiveSession, State

if TYPE_CHECKING:
    from provevi.hub.hub import Hub

UNHEARD_MS = live.UNHEARD_MS
NAME_CHARACTERS = 300
URGENCY: dict[State, int] = {"blocked": 0, "working": 1, "idle": 2}

TABLES = """
CREATE TABLE IF NOT EXISTS heartbeats (
    member INTEGER NOT NULL REFERENCES members,
    machine TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    sessions BLOB NOT NULL,
    PRIMARY KEY (member, machine)
);
"""


class Report(NamedTuple):
    session: str
    agent: str
    state: State
    since_ms: int
    machine: str


_reports = msgspec.json.Decoder(list[Report]).decode
_FRESH = "at_ms > :now - :silence AND at_ms < :now + :silence"  # The clock may be set back.


def beat(hub: "Hub", member: Member, heartbeat: Heartbeat) -> None:
    machine = heartbeat.machine
    if len(machine) > NAME_CHARACTERS or not machine.isprintable():
        raise WrongCall(f"A machine's name is one line of at most {NAME_CHARACTERS} characters.")
    named = [each for each in heartbeat.sessions if len(each.id + each.agent) <= NAME_CHARACTERS]
    named = sorted(named, key=lambda each: URGENCY[each.state])[: limits.PRESENT_SESSIONS]
    with hub.registry.writing() as db:
        values: dict[str, int | str] = {
            **_now(),
            "member": member.id,
            "machine": machine,
            "most": limits.PRESENT_MACHINES - 1,
        }
        db.execute(f"DELETE FROM heartbeats WHERE member = :member AND NOT ({_FRESH})", values)
        own = "FROM heartbeats WHERE member = :member AND machine = :machine"
        saved = db.execute(f"SELECT sessions {own}", values).get or b"[]"
        before = {each.session: each for each in _reports(saved)}
        reports = [
            Report(each.id, each.agent, each.state, _since_ms(each, before.get(each.id)), machine)
            for each in named
        ]
        db.execute(f"DELETE {own}", values)
        db.execute(
            """
            DELETE FROM heartbeats WHERE member = :member AND machine NOT IN (
                SELECT machine FROM heartbeats WHERE member = :member
                ORDER BY at_ms DESC, machine LIMIT :most
            )
            """,
            values,
        )
        db.execute(
            """
            INSERT INTO heartbeats (member, machine, at_ms, sessions)
            VALUES (:member, :machine, :now, :sessions)
            """,
            values | {"sessions": msgspec.json.encode(reports)},
        )


def reports(hub: "Hub", member: Member | None = None) -> dict[int, dict[str, Report]]:
    """Return the live sessions of each member who has a machine that isn't silent."""
    whose = "AND member = :member" if member else ""
    query = f"SELECT member, sessions FROM heartbeats WHERE {_FRESH} {whose} ORDER BY machine"
    with hub.registry.reading() as db:
        rows = list(db.execute(query, _now() | {"member": member.id if member else 0}))
    found = defaultdict[int, list[Report]](list)
    for owner, saved in rows:
        found[owner] += _reports(saved)
    # Of two machines that name one session, the more urgent counts.
    return {
        owner: {each.session: each for each in sorted(own, key=lambda each: -URGENCY[each.state])}
        for owner, own in found.items()
    }


def states(hub: "Hub", member: Member) -> dict[str, State]:
    """Return the state of each live session, by its id. A member's store asks this."""
    return {name: each.state for name, each in reports(hub, member).get(member.id, {}).items()}


def _since_ms(session: LiveSession, before: Report | None) -> int:
    now_ms = clock.now_ms()
    if before:
        return before.since_ms if before.state == session.state else now_ms
    if session.state == "working" or not (at := session.last_active_at) or not at.tzinfo:
        return now_ms
    return min(max(round(at.timestamp() * 1000), 1), now_ms)  # It has waited since its last work.


def _now() -> dict[str, int]:
    return {"now": clock.now_ms(), "silence": UNHEARD_MS}
