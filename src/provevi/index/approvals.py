"""Who or what allowed each tool call.

The answer is kept in five columns. `basis` is a hash of its sentence: there are few of those, so a
report works out the ruling of one call for each.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from provevi.agents import registry, rulings
from provevi.database import AMONG, Connection, among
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

_ROWS = """
    SELECT at_ms, id, decision, decided_by, waited_ms, basis, session, tool, summary
    FROM activities WHERE
"""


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
    where, values = _condition(db, chosen, wanted)
    query = f"{_ROWS} {where}"
    if limit is None:  # One pass, and no sorting by the database, which is slower at it.
        rows = sorted(db.execute(query, values), reverse=True)
        groups = Counter(map(itemgetter(2, 3, 4), rows))
    else:
        alike = "decision, decided_by, waited_ms"
        counting = f"SELECT {alike}, count(*) FROM activities WHERE {where} GROUP BY {alike}"
        groups = Counter({row[:3]: row[3] for row in db.execute(counting, values)})
        query += " ORDER BY at_ms DESC, id DESC LIMIT ?"
        rows = list(db.execute(query, (*values, min(limit, groups.total()))))
    found = list(_approvals(db, rows, chosen))
    counts = _counts(groups)
    return Approvals(found, groups.total(), sum(each.waited_ms for each in counts), counts)


def _counts(groups: Counter[tuple[Any, ...]]) -> list[ApprovalCount]:
    counts: dict[tuple[Decision, Decider], ApprovalCount] = {}
    for (decision, decider, waited_ms), calls in groups.items():
        key = DECISIONS[decision], DECIDERS[decider]
        count = counts.setdefault(key, ApprovalCount(*key, 0, 0))
        count.calls += calls
        count.waited_ms += calls * (waited_ms or 0)
    return [counts[key] for key in sorted(counts, key=lambda key: (-counts[key].calls, key))]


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


def _condition(db: Connection, chosen: Selection, wanted: Wanted) -> tuple[str, list[int | str]]:
    # For most of the history, reading the table in order beats its index. "+ 0" asks for that.
    sessions: int = db.execute("SELECT count(*) FROM sessions WHERE visible").get
    column = "session" if chosen.since_ms or 2 * len(chosen.sessions) < sessions else "session + 0"
    where = f"tool IS NOT NULL AND kind IS NOT NULL AND {column} {AMONG}"
    where += " AND at_ms >= ? AND at_ms < ?"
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
