"""Register provevi with agents, and undo that. Each is prepared first, so it can be shown."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import msgspec

from provevi import install
from provevi.agents import registry
from provevi.api import recording
from provevi.capture import address, daemon
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.install import Change, service
from provevi.model.plans import Plan, Scope

__all__ = ["Change", "Removal", "Setup"]

SOME_TOKEN = "0" * 48


class Setup:
    """With no agents named, it is for each one found."""

    def __init__(
        self,
        home: Home,
        agents: Sequence[str] = (),
        scope: Scope = "user",
        events: Sequence[str] = (),
        keep_days: int | None = None,
        as_service: bool = False,
    ) -> None:
        found = [agent for agent in registry.ADAPTERS.values() if agent.is_present()]
        self.agents = [registry.find(agent) for agent in dict.fromkeys(agents)] or found
        self._home, self._as_service = home, as_service
        self._choices = scope, Path.cwd(), events, keep_days
        self._port = usable_port(home)
        self.changes = self._prepare(preview_token(home))

    def apply(self) -> list[str]:
        """Make the changes and start the recorder. Return what is left for the user to do."""
        home = self._home
        address.keep(home, self._port)
        for agent in (agent for agent in self.agents if "body" in agent.reports):
            home.inbox(agent.id).parent.mkdir(mode=0o700, exist_ok=True)
            home.inbox(agent.id).mkdir(mode=0o700, exist_ok=True)
        changes = self._prepare(home.otlp_token)
        notes = [note for change in changes for note in install.apply(home, change)]
        recording.start(home)
        return notes

    def _prepare(self, token: str) -> list[Change]:
        home = self._home
        changes = [
            install.prepare_setup(home, plan)
            for agent in self.agents
            for plan in agent.plans(
                recording.wiring(home, agent, self._port, token), *self._choices
            )
        ]
        if self._as_service:
            command = daemon.command("serve", "--take-over")
            changes.append(service.prepare_setup(command, daemon.environment(home)))
        return changes


class Removal:
    """With no scope named, it is for the user's settings, this project and every one set up."""

    def __init__(self, home: Home, agents: Sequence[str] = (), scope: Scope | None = None) -> None:
        self._home = home
        registered = install.registered_files(home)
        plans: dict[str, Plan] = {}
        for agent in [registry.find(name) for name in agents] or registry.ADAPTERS.values():
            wiring = recording.wiring(home, agent, 1, SOME_TOKEN)
            for each in [scope] if scope else get_args(Scope):
                plans |= {str(plan.path): plan for plan in agent.plans(wiring, each, Path.cwd())}
            for file in registered if scope is None else ():
                for plan in agent.plans(wiring, file.scope, Path.cwd()):
                    if (file.agent, Path(file.path).name) == (agent.id, plan.path.name):
                        plans[file.path] = msgspec.structs.replace(plan, path=Path(file.path))
        self.changes = [install.prepare_removal(home, plan) for plan in plans.values()]
        # An agent that is recorded from its files alone has no registration to show for it.
        others = (a for a in registry.ADAPTERS.values() if agents and a.id not in agents)
        unregistered = any("hook" not in a.reports and a.is_present() for a in others)
        self.is_last = not unregistered and all(file.path in plans for file in registered)
        if self.is_last and service.is_installed():
            self.changes.append(service.prepare_removal())

    def apply(self) -> list[str]:
        """The recorder stops with the last registration. The store stays."""
        notes = [note for change in self.changes for note in install.apply(self._home, change)]
        if self.is_last and self._home.path.exists():
            recording.stop(self._home)  # Agents that are open still run the hooks.
        return notes


def preview_token(home: Home) -> str:
    """A store's secret is made when it is first needed, which only looking must not cause."""
    return home.otlp_token if home.secret.exists() else SOME_TOKEN


def usable_port(home: Home) -> int:
    kept, running = address.kept_port(home), daemon.find(home)
    ours = running is not None and (running.port == kept or not running.ready)
    if kept and (ours or address.is_free(kept)):
        return kept
    if configured := address.configured_port(home):
        raise ProveviError(f"Another program has port {configured}. Change `recorder.port`.")
    return address.free_port()
