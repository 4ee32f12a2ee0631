"""What is registered now, in any scope."""

from contextlib import suppress
from pathlib import Path

from provevi import install
from provevi.agents import registry
from provevi.agents.adapter import Adapter
from provevi.api import recording
from provevi.api.setup.managed import managed_registration
from provevi.api.setup.planning import (
    chosen_plans,
    named_or_all,
    plans_of,
    preview_token,
    usable_port,
)
from provevi.capture import address
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.model.plans import Plan, Scope


def in_force(home: Home) -> list[install.Registration]:
    """Every project's included. `doctor` names a file that can't be read."""
    found = [managed_registration(home, agent) for agent in named_or_all()]
    for file in install.registered_files(home):
        with suppress(ProveviError):
            agent, port = registry.find(file.agent), address.kept_port(home) or 1
            wiring = recording.wiring(home, agent, port, preview_token(home))
            if plans := plans_of(file, agent, wiring):  # Another package's adapter may fail.
                found.append(install.inspect(home, plans))
    return [each for each in found if each and each.present]


def is_registered(home: Home) -> bool:
    """Whether each agent found has a registration, and none is out of date."""
    found = [_own_registrations(home, agent) for agent in named_or_all() if can_register(agent)]
    stale = any(is_stale(each) for files in found for each in files)
    return bool(found) and all(found) and not stale and usable_port(home) == address.kept_port(home)


def registrations(home: Home, agent: Adapter) -> list[install.Registration]:
    managed = managed_registration(home, agent)
    return [*_own_registrations(home, agent), *([managed] if managed else [])]


def can_register(agent: Adapter) -> bool:
    return "hook" in agent.reports and agent.is_present()


def is_stale(found: install.Registration) -> bool:
    emptied = found.missing and not found.events
    return bool(found.outdated or emptied or found.telemetry == "stale")


def _own_registrations(home: Home, agent: Adapter) -> list[install.Registration]:
    port, token = address.kept_port(home) or 1, preview_token(home)
    scopes: list[Scope] = ["user", "project"]

    def by_file(strict: bool) -> dict[Path, list[Plan]]:
        """In the home folder, the project's files can be the user's."""
        wiring = recording.wiring(home, agent, port, token, strict)
        usual = (agent.plans(wiring, scope, Path.cwd()) for scope in scopes)
        return {p[0].path: p for p in (*usual, *chosen_plans(home, agent, wiring)) if p}

    found = []
    for path, plans in by_file(strict=False).items():
        with install.unless_unrelated(plans):
            if (each := install.inspect(home, plans)).strict:
                each = install.inspect(home, by_file(strict=True)[path])
            found.append(each)
    return [each for each in found if each.present]
