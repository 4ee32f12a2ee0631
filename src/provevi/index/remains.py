"""What stays of an erased session: enough for totals, and for a fork not to inherit its cost."""

from collections.abc import Iterable, Iterator

import msgspec

from provevi.agents import registry
from provevi.database import AMONG, Connection, among
from provevi.index import claims, sessions
from provevi.model.erasure import BOOKMARK, Counted, Remains
from provevi.model.facts import PROMPT, SOME_CALL, Fact, SessionFact
from provevi.model.records import Origin, Record, parse

RECORD_ACTIVITIES = 5000

_REMAINS = msgspec.json.Decoder(Remains)


def aliases_of(db: Connection, chosen: Iterable[int]) -> dict[int, list[int]]:
    """Return the other ids of these sessions' activities, which a fork's records may use."""
    activities = db.execute(f"SELECT id FROM activities WHERE session {AMONG}", among(chosen))
    leads_to = {activity: activity for (activity,) in activities}
    found: dict[int, list[int]] = {}
    while leads_to:
        rows = db.execute(
            f"SELECT id, activity FROM aliases WHERE activity {AMONG}", among(leads_to)
        )
        leads_to = {alias: leads_to[target] for alias, target in rows}
        for alias, activity in leads_to.items():
            found.setdefault(activity, []).append(alias)
    return found


def write(db: Connection, session: int, aliases: dict[int, list[int]]) -> Iterator[bytes]:
    state = sessions.state_of(db, session)
    counted = [
        _counted(activity, state.agent, claims.derive(claims.decode(saved), state.name), aliases)
        for activity, saved in db.execute(
            "SELECT id, claims FROM activities WHERE session = ? AND kind IS NOT NULL", (session,)
        )
    ]
    project, at_ms = state.project and state.project[1], state.first_ms or None
    for at in range(0, len(counted) or 1, RECORD_ACTIVITIES):
        yield msgspec.json.encode(Remains(project, at_ms, counted[at : at + RECORD_ACTIVITIES]))


def bookmark(db: Connection, source: int, origin: Origin) -> Record | None:
    """`origin` is that of any of the source's records."""
    adapter = origin.route == "file" and registry.get(origin.agent)
    if not adapter or not (kind := adapter.reader(origin.format)).outlives_pruning:
        return None
    saved = db.execute("SELECT reader FROM sources WHERE id = ?", (source,)).get
    state = msgspec.json.encode(msgspec.msgpack.decode(saved, type=kind))
    place = Origin(origin.agent, "file", origin.format, origin.source, origin.session)
    return Record(msgspec.structs.replace(place, marker=BOOKMARK), state)


def read(session: str, data: bytes) -> list[Fact | SessionFact]:
    remains = parse(_REMAINS, data)
    facts: list[Fact | SessionFact] = [
        SessionFact(session, remains.at_ms, remains.project, erased=True)
    ]
    for each in remains.activities:
        fact = Fact(each.kind, claims.key_of(each.id), session, each.name, usage=each.usage)
        fact.started_ms, fact.ended_ms, fact.status = each.started_ms, each.ended_ms, each.status
        fact.thread = None if each.thread is None else claims.key_of(each.thread)
        fact.parent = SOME_CALL if each.nested else None
        fact.aliases, fact.incidental = tuple(map(claims.key_of, each.aliases)), True
        facts.append(fact)
    return facts


def _counted(activity: int, agent: str, fact: Fact, aliases: dict[int, list[int]]) -> Counted:
    kind = "event" if fact.supporting else fact.kind
    # A program may name its turns, tools and subagents after what they work on.
    is_safe = kind == "model_call" or (kind, fact.name) == ("turn", PROMPT)
    return Counted(
        activity,
        kind,
        fact.name if is_safe else None,
        fact.started_ms,
        fact.ended_ms,
        fact.status,
        fact.usage,
        claims.identify(agent, fact.thread) if fact.thread else None,
        kind == "tool_call" and fact.parent is not None,
        tuple(aliases.get(activity, ())),
    )
