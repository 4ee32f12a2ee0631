"""Who or what allowed each tool call.

The answer is kept in five columns. `basis` is a hash of its sentence: there are few of those, so a
report works out the ruling of one call for each.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from provevi.agents import registry, rulings
from provevi.database import Connection
from provevi.database.interface import Value
from provevi.index import claims, tool_rollups
from provevi.index.claims import Claim
from provevi.index.schema import SLOT_MS
from provevi.index.selection import Selection, to_time
from provevi.model.approvals import (
    DECIDERS,
    DECISIONS,
    Approval,
    ApprovalCount,
    Approvals,
    Decider,
    Decision,
    Ruling,
)
from provevi.model.facts import Detail, Fact, known

LONGEST_WAIT_MS = 2**40  # So that no sum overflows.


class Wanted(NamedTuple):
    tool: str | None = None
    decision: Decision | None = None
    decided_by: Decider | None = None


def ruling(call: Fact, found: Sequence[Claim]) -> Ruling:
    adapter = registry.get(found[0].agent)
    said = [(claim.route, claim.fact) for claim in claims.in_order(found, call.session)]
    ruled = adapter.ruling(said) if adapter else Ruling()
    if not ruled.basis and "decided_by" in (call.details or ()):
        ruled = rulings.stated(said)
    if ruled.waited_ms is not None and not 0 <= ruled.waited_ms < LONGEST_WAIT_MS:
        ruled = msgspec.structs.replace(ruled, waited_ms=None)
    if ruled.basis or ruled.decision != "unknown":
        return ruled
    route = next((route for route, fact in said if fact.status == call.status), said[0][0])
    exited = any(name in (call.details or ()) for name in ("exit_code", "exit_status"))
    return _by_outcome(route, call.status, exited, ruled.waited_ms)


@lru_cache(64)
def _by_outcome(route: str, status: str | None, exited: bool, waited_ms: int | None) -> Ruling:
    """A call that failed may have been invalid, and never have come up for a decision."""
    decision: Decision = "unknown"
    why = "No record shows a decision, or that it ran"
    if status == "denied":
        decision, why = "denied", "It was refused, but no record says by whom"
    elif status == "ok" or exited:
        decision, why = "allowed", "It ran, but no record says who let it"
    return Ruling(decision, "unknown", f"{why} ({route}: {status or 'unfinished'})", waited_ms)


def details(call: Fact, found: Sequence[Claim]) -> dict[str, Detail]:
    ruled = ruling(call, found)
    return known(
        decision=ruled.decision,
        decided_by=ruled.decided_by,
        decision_basis=ruled.basis,
        waited_ms=ruled.waited_ms,
    )


def columns(call: Fact, found: list[Claim]) -> tuple[int | str | None, ...]:
    """Return `decision`, `decided_by`, `basis`, `waited_ms` and `summary`."""
    ruled = ruling(call, found)
    return *_codes(ruled.decision, ruled.decided_by, ruled.basis), ruled.waited_ms, call.summary


@lru_cache(256)
def _codes(decision: Decision, decider: Decider, basis: str) -> tuple[int, int, int]:
    return DECISIONS.index(decision), DECIDERS.index(decider), claims.identify("basis", basis)


def report(db: Connection, chosen: Selection, wanted: Wanted, limit: int | None) -> Approvals:
    (sums, values), (where, sought) = tool_rollups.of(chosen), _condition(chosen, wanted)
    sums, values = f"{sums} WHERE {where}", values | sought
    counting = f"""
        SELECT decision, decided_by, sum(calls), coalesce(sum(waited_ms), 0) FROM {sums}
        GROUP BY decision, decided_by
    """
    counts = [
        ApprovalCount(DECISIONS[decision], DECIDERS[decider], *figures)
        for decision, decider, *figures in db.execute(counting, values)
    ]
    counts.sort(key=lambda each: (-each.calls, each.decision, each.decided_by))
    total = sum(each.calls for each in counts)
    most = total if limit is None else min(limit, total)
    # Each sum is of at least one call, so the latest calls are in the slots of as many sums.
    latest = f"SELECT min(slot) FROM (SELECT slot FROM {sums} ORDER BY 1 DESC LIMIT :limit) AS top"
    slot = db.execute(latest, values | {"limit": most}).get or 0
    query = f"""
        SELECT at_ms, id, decision, decided_by, waited_ms, basis, session, tool, summary
        FROM activities WHERE session IN (SELECT session FROM {sums} AND slot >= :slot)
            AND at_ms >= :floor AND at_ms < :until AND tool IS NOT NULL AND kind IS NOT NULL
            AND {where}
    """
    values |= {"slot": slot, "floor": max(chosen.since_ms, slot * SLOT_MS)}
    rows = sorted(db.execute(query, values), reverse=True)[:most] if most else []
    found = list(_approvals(db, rows, chosen))
    return Approvals(found, total, sum(each.waited_ms for each in counts), counts)


def _approvals(
    db: Connection, rows: Iterable[tuple[Any, ...]], chosen: Selection
) -> Iterator[Approval]:
    bases: dict[int, str] = {}
    for at_ms, activity, decision, decider, waited_ms, basis, owner, tool, summary in rows:
        session = chosen.sessions[owner]
        if basis not in bases:
            saved = db.execute("SELECT claims FROM activities WHERE id = ?", (activity,)).get
            found = claims.decode(saved)
            bases[basis] = ruling(claims.derive(found, session.name), found).basis
        yield Approval(
            f"{activity:016x}",
            session.name,
            session.agent,
            to_time(at_ms),
            tool,
            summary,
            DECISIONS[decision],
            DECIDERS[decider],
            bases[basis],
            waited_ms,
        )


def _condition(chosen: Selection, wanted: Wanted) -> tuple[str, dict[str, Value]]:
    """It fits both the activities and their sums."""
    values: dict[str, Value] = {
        "model": chosen.model,
        "tool": wanted.tool,
        "decision": wanted.decision and DECISIONS.index(wanted.decision),
        "decider": wanted.decided_by and DECIDERS.index(wanted.decided_by),
    }
    tests = {
        "model": "session IN (SELECT session FROM rollups WHERE model = :model)",
        "tool": "lower(tool) = lower(:tool)",
        "decision": "decision = :decision",
        "decider": "decided_by = :decider",
    }
    where = " AND ".join(test for name, test in tests.items() if values[name] is not None)
    return where or "TRUE", values
