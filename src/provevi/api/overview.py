"""Tell how the record stands, without checking it again."""

from collections.abc import Iterator

from provevi.agents.adapter import Adapter
from provevi.agents.registry import ADAPTERS
from provevi.api import anchoring, evidence, setup
from provevi.api.doctor import doctor
from provevi.api.store import Store
from provevi.api.verifying import memory
from provevi.index.selection import to_time
from provevi.install import Registration
from provevi.ledger import past_erasures
from provevi.model.health import Check
from provevi.model.overview import AgentRoutes, Flow, Overview, PastErasure

MOST_ERASURES = 20


def overview(store: Store) -> Overview:
    """It needs no index, and so also answers while that is being rebuilt."""
    last, end = memory.recall(store.home), store.ledger.end()
    counts = past_erasures.latest(store.ledger, MOST_ERASURES)
    erasures = [
        PastErasure(entry.seq, entry.recorded_at, entry.reason, *counts[entry.seq])
        for entry, _ in evidence.entries(store, counts)
    ]
    return Overview(
        entries=end,
        last=last,
        entries_since=end - (last.result.entries if last else 0),
        anchors=anchoring.survey(store),
        erasures=erasures[::-1],
        erasure_count=past_erasures.count(store.ledger),
    )


def flow(store: Store) -> Flow:
    home, last = store.home, doctor.last_recorded_ms(store)
    registrations, agents = setup.in_force(home), []
    for agent in ADAPTERS.values():
        times = {route: to_time(last.get((agent.id, route))) for route in agent.reports}
        if agent.is_present() or any(times.values()):
            own = [each for each in registrations if each.agent == agent.id]
            agents.append(AgentRoutes(agent.id, agent.title, times, list(_checks(agent, own))))
    if not home.may_have_destinations():
        return Flow(agents, [])
    from provevi.api.doctor import delivery_checks

    return Flow(agents, list(delivery_checks.checks(home)))


def _checks(agent: Adapter, registrations: list[Registration]) -> Iterator[Check]:
    fix = f"Run `provevi setup --agent {agent.id}`."
    if not registrations and "hook" in agent.reports and agent.is_present():
        message = "Not registered, so new sessions are recorded only from their files."
        yield Check(agent.id, "warning", message, fix)
    for each in registrations:
        if each.scope != "managed" and setup.is_stale(each):
            message = f"The settings in {each.path} are out of date."
            yield Check(agent.id, "problem", message, "`provevi doctor` names the fix.")
        yield from (doctor.obstacle_check(agent, found) for found in each.obstacles)
