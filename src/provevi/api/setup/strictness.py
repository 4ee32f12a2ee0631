"""Which registrations are strict, and what would keep that from guarding anything."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from provevi import config, install
from provevi.agents.adapter import Adapter
from provevi.api.setup.planning import agent_of
from provevi.errors import WrongCall
from provevi.home import Home
from provevi.model.plans import Plan


def plans_in_mode(
    home: Home, plan: Callable[[bool], list[Plan]], strict: bool | None = None
) -> list[Plan]:
    """Plan as `strict` says, or else as the files do. They alone know, since a store can go."""
    plans = plan(bool(strict))
    return plan(True) if strict is None and plans and install.inspect(home, plans).strict else plans


def strict_agents(registrations: Sequence[Sequence[Plan]], asked: bool | None) -> list[Adapter]:
    """Refuse a strict registration that would guard nothing."""
    strict = [plans for plans in registrations if plans[0].hooks.is_strict]
    if asked and not strict:
        causes = never_strict(registrations) or ["Strict mode needs an agent with hooks."]
        raise WrongCall(f"{' '.join(causes)} Name one that can be strict with --agent.")
    for plans in strict:
        guarded = plans[0].hooks.guarded
        events = {event for plan in plans if plan.holds_hooks for event in plan.hooks.events}
        if not events.issuperset(guarded):
            why = "--event leaves them out" if events else "its settings lock hooks out"
            raise WrongCall(
                f"Strict mode needs {agent_of(plans).title}'s hooks for {' and '.join(guarded)}, "
                f"but {why}. Change that, or pass --no-strict."
            )
    return list(map(agent_of, strict))


def never_strict(registrations: Sequence[Sequence[Plan]]) -> list[str]:
    return [
        f"{agent_of(plans).title} can't be strict: none of provevi's hooks for it can block."
        for plans in registrations
        if not plans[0].hooks.guarded
    ]


def strict_warnings(home: Home, agents: Sequence[Adapter]) -> list[str]:
    obstacles = (found for agent in agents for found in agent.obstacles(Path.cwd()))
    warnings = [f"{found.path}: {found.problem} {found.fix}" for found in obstacles]
    with suppress(config.ConfigError):
        if agents and (excluded := config.load_privacy(home.config).exclude):
            warnings.append(
                f"Strict mode blocks all work in excluded folders: {', '.join(excluded)}"
            )
    return warnings
