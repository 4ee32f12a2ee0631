"""Undo a user's registrations."""

from collections.abc import Sequence
from pathlib import Path

from provevi import install
from provevi.api import coverage, recording
from provevi.api.setup.managed import managed_registration
from provevi.api.setup.planning import (
    SOME_TOKEN,
    apply_all,
    changes_of,
    chosen_file,
    in_file,
    named_or_all,
    plans_of,
)
from provevi.api.setup.registered import in_force
from provevi.home import Home
from provevi.install import service
from provevi.model.plans import Plan, Scope


class Removal:
    """With no scope named, it is for the user's settings, this project and every one set up."""

    def __init__(
        self,
        home: Home,
        agents: Sequence[str] = (),
        scope: Scope | None = None,
        settings_file: Path | None = None,
    ) -> None:
        self._home = home
        chosen = chosen_file(settings_file, agents, scope or "user")
        registered = install.registered_files(home)
        found: dict[str, list[Plan]] = {}
        for agent in named_or_all(agents):
            wiring = recording.wiring(home, agent, 1, SOME_TOKEN)
            if chosen:
                found[str(chosen)] = in_file(agent.plans(wiring, "user", Path.cwd()), chosen)
                continue
            scopes: list[Scope] = [scope] if scope else ["project", "user"]
            for plans in filter(None, (agent.plans(wiring, each, Path.cwd()) for each in scopes)):
                found[str(plans[0].path)] = plans
            for file in registered:
                if file.agent == agent.id and (not scope or (file.chosen and scope == file.scope)):
                    found[file.path] = plans_of(file, agent, wiring)
        # A project's trust is in the user's file, which can go only once it is empty.
        self._proposals = []
        for plans in sorted(filter(None, found.values()), key=lambda p: p[0].scope == "user"):
            with install.unless_unrelated(plans):
                self._proposals.append(install.prepare_removal(home, plans))
        self.managed = [
            each.path for agent in named_or_all() if (each := managed_registration(home, agent))
        ]
        # An agent that is recorded from its files alone has no registration to show for it.
        others = (a for a in named_or_all() if agents and a.id not in agents)
        unregistered = any("hook" not in a.reports and a.is_present() for a in others)
        is_last = not unregistered and all(file.path in found for file in registered)
        self._stops = is_last and not self.managed
        if is_last and service.is_installed():
            self._proposals.append(service.prepare_removal(home))
        self.changes = [change for change in changes_of(self._proposals) if change.changed]

    def apply(self) -> list[str]:
        """The recorder stops with the last registration. The store stays."""
        notes = apply_all(self._proposals)
        if self._home.ledger.exists():
            coverage.note_change(self._home, in_force(self._home))
        if self._stops and self._home.path.exists():
            recording.stop(self._home)  # Agents that are open still run the hooks.
        return notes + [
            f"Your administrator's hooks in {path} go on recording. "
            "`provevi uninstall --scope managed` removes them."
            for path in self.managed
        ]
