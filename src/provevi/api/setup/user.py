"""Register for this user, or for one of their projects."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from provevi import install, saved
from provevi.agents.adapter import Adapter
from provevi.api import coverage, recording, shared_hooks
from provevi.api.setup.planning import (
    agent_of,
    apply_all,
    changes_of,
    chosen_file,
    in_file,
    named,
    named_or_all,
    preview_token,
    usable_port,
)
from provevi.api.setup.registered import in_force
from provevi.api.setup.strictness import never_strict, plans_in_mode, strict_agents, strict_warnings
from provevi.capture import address, daemon, installation
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home
from provevi.install import Proposal, service
from provevi.model.plans import Plan, Scope


class Setup:
    """For this user. With no agents named, it is for each one found.

    Unless `strict` says otherwise, each registration stays as strict as it is.
    """

    def __init__(
        self,
        home: Home,
        agents: Sequence[str] = (),
        scope: Scope = "user",
        events: Sequence[str] = (),
        keep_days: int | None = None,
        as_service: bool = False,
        strict: bool | None = None,
        settings_file: Path | None = None,
    ) -> None:
        self._file = chosen_file(settings_file, agents, scope)
        self.agents = named(agents) or [agent for agent in named_or_all() if agent.is_present()]
        self._home, self._as_service = home, as_service
        self._choices, self._strict = (scope, Path.cwd(), events, keep_days), strict
        self._port = usable_port(home)
        self._left_out: set[tuple[str, str]] = set()
        self._paths: dict[str, str] = {}  # For each agent, its registration's first file.
        for plans in self._plans(preview_token(home)):
            self._paths[plans[0].agent] = str(plans[0].path)
            if not events:
                self._left_out |= {(plans[0].agent, each) for each in self._still_left_out(plans)}
        self._preview()

    def _still_left_out(self, plans: list[Plan]) -> set[str]:
        """A choice lasts as long as its registration, or until strict mode needs the hook."""
        if not (chosen := _left_out(self._home).get(str(plans[0].path))):
            return set()
        found = install.inspect(self._home, plans)
        needed = plans[0].hooks.guarded if plans[0].hooks.is_strict else ()
        return {*chosen} - {*found.events, *needed} if found.present else set()

    def _keep_left_out(self) -> None:
        before = _left_out(self._home)
        now = before | {
            path: sorted(event for each, event in self._left_out if each == agent)
            for agent, path in self._paths.items()
        }
        if (now := {path: events for path, events in now.items() if events}) != before:
            saved.keep(self._home.left_out, now)

    def leave_out(self, event: str, agents: Sequence[Adapter]) -> None:
        """Register no hook for this event with these agents."""
        if not (found := {(agent.id, event) for agent in agents} & (self._events | self._left_out)):
            raise WrongCall(f"{event} isn't among the events that would be registered.")
        self._left_out |= found
        self._preview()

    def _preview(self) -> None:
        home, strict = self._home, self._strict
        registrations = self._plans(preview_token(home))
        holders = [plan for plans in registrations for plan in plans if plan.holds_hooks]
        self._events = {(plan.agent, event) for plan in holders for event in plan.hooks.events}
        self.shared = [
            shared
            for plan in holders
            for shared in shared_hooks.find(
                agent_of([plan]), plan.scope, plan.hooks.events, plan.hooks.is_strict
            )
        ]
        self.changes = changes_of(self._prepare(registrations))
        self.strict = strict_agents(registrations, strict)
        self.warnings = strict_warnings(home, self.strict)
        self.warnings += [f"{each.problem} To leave it out: {each.fix}" for each in self.shared]
        self.warnings += never_strict(registrations) if strict else []

    def apply(self) -> list[str]:
        """Make the changes and start the recorder. Return what is left for the user to do."""
        home = self._home
        if self._port != address.kept_port(home) or not home.port.exists():
            address.keep(home, self._port)
        for agent in (agent for agent in self.agents if "body" in agent.reports):
            home.inbox(agent.id).parent.mkdir(mode=0o700, exist_ok=True)
            home.inbox(agent.id).mkdir(mode=0o700, exist_ok=True)
        notes = apply_all(self._prepare(self._plans(home.otlp_token)))
        self._keep_left_out()
        coverage.note_change(home, in_force(home))
        try:
            recording.start(home)
        except OSError as error:
            raise ProveviError(
                f"The settings are in place, but the recorder can't start in {home.path}: "
                f"{error.strerror}."
            ) from error
        return notes

    def _plans(self, token: str) -> list[list[Plan]]:
        def plan(agent: Adapter, strict: bool) -> list[Plan]:
            wiring = recording.wiring(self._home, agent, self._port, token, strict)
            return in_file(agent.plans(wiring, *self._choices), self._file)

        found = (plans_in_mode(self._home, partial(plan, a), self._strict) for a in self.agents)
        return [list(map(self._thinned, plans)) for plans in found if plans]

    def _thinned(self, plan: Plan) -> Plan:
        events = (event for event in plan.hooks.events if (plan.agent, event) not in self._left_out)
        return replace(plan, hooks=replace(plan.hooks, events=tuple(events)))

    def _prepare(self, registrations: list[list[Plan]]) -> list[Proposal]:
        home = self._home
        proposals = [install.prepare_setup(home, plans) for plans in registrations]
        if self._as_service:
            command = [installation.python(), *daemon.command("serve", "--take-over")[1:]]
            proposals.append(service.prepare_setup(home, command, daemon.environment(home)))
        return proposals


def _left_out(home: Home) -> dict[str, list[str]]:
    return saved.recall(home.left_out, dict[str, list[str]]) or {}
