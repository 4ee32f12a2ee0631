"""Who or what allowed each tool call.

The answer is kept in four columns. `basis` is a hash of its sentence: there are few of those, so a
report decodes the claims of one call for each.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import apsw
import msgspec

from provevi.agents import registry, rulings
from provevi.database import AMONG, among
from provevi.index import claims
from provevi.index.claims import Claim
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


def columns(call: Fact, found: list[Claim]) -> tuple[int | None, ...]:
    """Return `decision`, `decided_by`, `basis` and `waited_ms`."""
    ruled = ruling(call, found)
    return *_codes(ruled.decision, ruled.decided_by, ruled.basis), ruled.waited_ms


@lru_cache(256)
def _codes(decision: Decision, decider: Decider, basis: str) -> tuple[int, int, int]:
    return DECISIONS.index(decision), DECIDERS.index(decider), claims.identify("basis", basis)


def report(db: apsw.Connection, chosen: Selection, wanted: Wanted, limit: int | None) -> Approvals:
    where, values = _condition(chosen, wanted)
    query = f"""
        SELECT decision, decided_by, count(*), coalesce(sum(waited_ms), 0) FROM activities
        WHERE {where} GROUP BY decision, decided_by ORDER BY 3 DESC, 1, 2
    """
    counts = [
        ApprovalCount(DECISIONS[decision], DECIDERS[decider], calls, waited_ms)
        for decision, decider, calls, waited_ms in db.execute(query, values)
    ]
    total, waited_ms = sum(each.calls for each in counts), sum(each.waited_ms for each in counts)
    query = f"""
        SELECT id, session, at_ms, tool, decision, decided_by, basis, waited_ms, claims
        FROM activities WHERE {where} ORDER BY at_ms DESC, id LIMIT ?
    """
    bases: dict[int, str] = {}
    found = []
    rows = db.execute(query, (*values, total if limit is None else min(limit, total)))
    for activity, owner, at_ms, tool, decision, decider, basis, waited, saved in rows:
        session = chosen.sessions[owner]
        told = claims.decode(saved)
        call = claims.derive(told, session.name)
        if basis not in bases:
            bases[basis] = ruling(call, told).basis
        approval = Approval(
            f"{activity:016x}",
            session.name,
            session.agent,
            to_time(at_ms),
            tool,
            call.summary,
            DECISIONS[decision],
            DECIDERS[decider],
            bases[basis],
            waited,
        )
        found.append(approval)
    return Approvals(found, total, waited_ms, counts)


def _condition(chosen: Selection, wanted: Wanted) -> tuple[str, list[int | str]]:
    where = f"session {AMONG} AND at_ms >= ? AND at_ms < ?"
    where += " AND kind IS NOT NULL AND tool IS NOT NULL"
    values: list[int | str] = [*among(chosen.sessions), chosen.since_ms, chosen.until_ms]
    decision = wanted.decision and DECISIONS.index(wanted.decision)
    decider = wanted.decided_by and DECIDERS.index(wanted.decided_by)
    for test, value in (
        ("session IN (SELECT session FROM rollups WHERE model = ?)", chosen.model),
        ("lower(tool) = lower(?)", wanted.tool),
        ("decision = ?", decision),
        ("decided_by = ?", decider),
    ):
        if value is not None:
            where += f" AND {test}"
            values.append(value)
    return where, values
