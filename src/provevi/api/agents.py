"""What each agent can and can't report, route by route."""

from provevi.agents.registry import ADAPTERS
from provevi.api import setup
from provevi.api.doctor import doctor
from provevi.api.store import Store
from provevi.index.selection import to_time
from provevi.model.health import AgentReport, RouteReport


def reports(store: Store) -> list[AgentReport]:
    last = doctor.last_recorded_ms(store)
    return [
        AgentReport(
            agent.id,
            agent.title,
            agent.is_present(),
            [found.path for found in setup.registrations(store.home, agent)],
            [str(folder) for folder in agent.history_folders()],
            [
                RouteReport(
                    route,
                    text,
                    [gap.text for gap in agent.gaps.get(route, ())],
                    [gap.name for gap in agent.gaps.get(route, ())],
                    to_time(last.get((agent.id, route))),
                    route in agent.cumulative_usage,
                )
                for route, text in agent.reports.items()
            ],
            agent.maturity,
            agent.tested_against or None,
            list(agent.redeliverable_hooks),
            agent.package,
        )
        for agent in ADAPTERS.values()
    ]
