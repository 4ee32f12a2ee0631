"""Register provevi with agents, and undo that. Each is prepared first, so it can be shown."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path

import msgspec
from msgspec.structs import replace

from provevi import config, install
from provevi.agents import registry
from provevi.agents.adapter import Adapter
from provevi.api import coverage, recording, shared_hooks
from provevi.capture import address, daemon, hook_client
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home, write_private
from provevi.install import Change, Proposal, files, service
from provevi.model.plans import Plan, Scope, Wiring

__all__ = ["Change", "Managed", "Removal", "Setup"]

SOME_TOKEN = "0" * 48
ROOT = Path("/")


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
        self._file = _chosen_file(settings_file, agents, scope)
        self.agents = _named(agents) or [agent for agent in _named_or_all() if agent.is_present()]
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
            write_private(self._home.left_out, msgspec.json.encode(now))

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
                _agent_of([plan]), plan.scope, plan.hooks.events, plan.hooks.is_strict
            )
        ]
        self.changes = _changes(self._prepare(registrations))
        self.strict = _strict_agents(registrations, strict)
        self.warnings = _strict_warnings(home, self.strict)
        self.warnings += [f"{each.problem} To leave it out: {each.fix}" for each in self.shared]
        self.warnings += _never_strict(registrations) if strict else []

    def apply(self) -> list[str]:
        """Make the changes and start the recorder. Return what is left for the user to do."""
        home = self._home
        if self._port != address.kept_port(home) or not home.port.exists():
            address.keep(home, self._port)
        for agent in (agent for agent in self.agents if "body" in agent.reports):
            home.inbox(agent.id).parent.mkdir(mode=0o700, exist_ok=True)
            home.inbox(agent.id).mkdir(mode=0o700, exist_ok=True)
        notes = _apply(self._prepare(self._plans(home.otlp_token)))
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
            return _in_file(agent.plans(wiring, *self._choices), self._file)

        found = (_plans_in_mode(self._home, partial(plan, a), self._strict) for a in self.agents)
        return [list(map(self._thinned, plans)) for plans in found if plans]

    def _thinned(self, plan: Plan) -> Plan:
        events = (event for event in plan.hooks.events if (plan.agent, event) not in self._left_out)
        return replace(plan, hooks=replace(plan.hooks, events=tuple(events)))

    def _prepare(self, registrations: list[list[Plan]]) -> list[Proposal]:
        home = self._home
        proposals = [install.prepare_setup(home, plans) for plans in registrations]
        if self._as_service:
            command = daemon.command("serve", "--take-over")
            proposals.append(service.prepare_setup(home, command, daemon.environment(home)))
        return proposals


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
        chosen = _chosen_file(settings_file, agents, scope or "user")
        registered = install.registered_files(home)
        found: dict[str, list[Plan]] = {}
        for agent in _named_or_all(agents):
            wiring = recording.wiring(home, agent, 1, SOME_TOKEN)
            if chosen:
                found[str(chosen)] = _in_file(agent.plans(wiring, "user", Path.cwd()), chosen)
                continue
            scopes: list[Scope] = [scope] if scope else ["project", "user"]
            for plans in filter(None, (agent.plans(wiring, each, Path.cwd()) for each in scopes)):
                found[str(plans[0].path)] = plans
            for file in registered:
                if file.agent == agent.id and (not scope or (file.chosen and scope == file.scope)):
                    found[file.path] = _plans_of(file, agent, wiring)
        # A project's trust is in the user's file, which can go only once it is empty.
        self._proposals = []
        for plans in sorted(filter(None, found.values()), key=lambda p: p[0].scope == "user"):
            with install.unless_unrelated(plans):
                self._proposals.append(install.prepare_removal(home, plans))
        self.managed = [
            each.path for agent in _named_or_all() if (each := managed_registration(home, agent))
        ]
        # An agent that is recorded from its files alone has no registration to show for it.
        others = (a for a in _named_or_all() if agents and a.id not in agents)
        unregistered = any("hook" not in a.reports and a.is_present() for a in others)
        is_last = not unregistered and all(file.path in found for file in registered)
        self._stops = is_last and not self.managed
        if is_last and service.is_installed():
            self._proposals.append(service.prepare_removal(home))
        self.changes = [change for change in _changes(self._proposals) if change.changed]

    def apply(self) -> list[str]:
        """The recorder stops with the last registration. The store stays."""
        notes = _apply(self._proposals)
        if self._home.ledger.exists():
            coverage.note_change(self._home, in_force(self._home))
        if self._stops and self._home.path.exists():
            recording.stop(self._home)  # Agents that are open still run the hooks.
        return notes + [
            f"Your administrator's hooks in {path} go on recording. "
            "`provevi uninstall --scope managed` removes them."
            for path in self.managed
        ]


class Managed:
    """For every user of the machine, or of the image at `root`. No store is touched.

    With no agents named, it is for all, since users may have their own copies.
    """

    def __init__(
        self,
        agents: Sequence[str],
        root: Path | None,
        removing: bool = False,
        strict: bool | None = None,
    ) -> None:
        prepare: Callable[[Home, Sequence[Plan]], Proposal]
        prepare = install.prepare_removal if removing else install.prepare_setup
        root = Path(os.path.abspath(root or ROOT))
        if not root.is_dir():
            raise WrongCall(f"{root} is not a folder.")
        registrations = [plans for a in _named_or_all(agents) if (plans := _managed_plans(a, root))]
        for agent in () if removing else _named(agents):
            if not _managed_plans(agent, root):
                raise WrongCall(f"provevi knows of no managed settings for {agent.title}.")
        for plan in (plan for plans in registrations for plan in plans):
            if not files.target(plan.path).is_relative_to(files.target(root)):
                raise files.LeftAlone(plan.path, f"a link leads from it out of {root}")
        with _as_administrator():
            if not removing:
                planners = (partial(_managed_plans, _agent_of(p), root) for p in registrations)
                registrations = [_plans_in_mode(Home.find(), plan, strict) for plan in planners]
            self._proposals = [prepare(Home.find(), plans) for plans in registrations]
        self.strict = None if removing else _strict_agents(registrations, strict)
        self.changes = _changes(self._proposals)
        self.warnings = [] if removing else _sharing_faults()

    def apply(self) -> list[str]:
        with _as_administrator():
            return _apply(self._proposals)


def managed_registration(home: Home, agent: Adapter) -> install.Registration | None:
    """A file that this user can't read, or that is broken, registers nothing for them."""
    try:
        found = install.inspect(home, plans) if (plans := _managed_plans(agent, ROOT)) else None
    except files.LeftAlone:
        return None
    return found if found and found.present else None


def _left_out(home: Home) -> dict[str, list[str]]:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(home.left_out.read_bytes(), type=dict[str, list[str]])
    return {}


def _plans_in_mode(
    home: Home, plan: Callable[[bool], list[Plan]], strict: bool | None = None
) -> list[Plan]:
    """Plan as `strict` says, or else as the files do. They alone know, since a store can go."""
    plans = plan(bool(strict))
    return plan(True) if strict is None and plans and install.inspect(home, plans).strict else plans


def in_force(home: Home) -> list[install.Registration]:
    """Every project's included. `doctor` names a file that can't be read."""
    found = [managed_registration(home, agent) for agent in _named_or_all()]
    for file in install.registered_files(home):
        with suppress(ProveviError):
            agent, port = registry.find(file.agent), address.kept_port(home) or 1
            wiring = recording.wiring(home, agent, port, preview_token(home))
            if plans := _plans_of(file, agent, wiring):  # Another package's adapter may fail.
                found.append(install.inspect(home, plans))
    return [each for each in found if each and each.present]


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


def _named(agents: Sequence[str]) -> list[Adapter]:
    return [registry.find(agent) for agent in dict.fromkeys(agents)]


def _named_or_all(agents: Sequence[str] = ()) -> list[Adapter]:
    return _named(agents) or list(registry.ADAPTERS.values())


def _agent_of(plans: Sequence[Plan]) -> Adapter:
    return registry.find(plans[0].agent)


def _strict_agents(registrations: Sequence[Sequence[Plan]], asked: bool | None) -> list[Adapter]:
    """Refuse a strict registration that would guard nothing."""
    strict = [plans for plans in registrations if plans[0].hooks.is_strict]
    if asked and not strict:
        causes = _never_strict(registrations) or ["Strict mode needs an agent with hooks."]
        raise WrongCall(f"{' '.join(causes)} Name one that can be strict with --agent.")
    for plans in strict:
        guarded = plans[0].hooks.guarded
        events = {event for plan in plans if plan.holds_hooks for event in plan.hooks.events}
        if not events.issuperset(guarded):
            why = "--event leaves them out" if events else "its settings lock hooks out"
            raise WrongCall(
                f"Strict mode needs {_agent_of(plans).title}'s hooks for {' and '.join(guarded)}, "
                f"but {why}. Change that, or pass --no-strict."
            )
    return list(map(_agent_of, strict))


def _never_strict(registrations: Sequence[Sequence[Plan]]) -> list[str]:
    return [
        f"{_agent_of(plans).title} can't be strict: none of provevi's hooks for it can block."
        for plans in registrations
        if not plans[0].hooks.guarded
    ]


def _strict_warnings(home: Home, agents: Sequence[Adapter]) -> list[str]:
    obstacles = (found for agent in agents for found in agent.obstacles(Path.cwd()))
    warnings = [f"{found.path}: {found.problem} {found.fix}" for found in obstacles]
    with suppress(config.ConfigError):
        if agents and (excluded := config.load_privacy(home.config).exclude):
            warnings.append(
                f"Strict mode blocks all work in excluded folders: {', '.join(excluded)}"
            )
    return warnings


def _changes(proposals: Sequence[Proposal]) -> list[Change]:
    return [change for proposal in proposals for change in proposal.changes]


def _apply(proposals: Sequence[Proposal]) -> list[str]:
    return [note for proposal in proposals for note in proposal.apply()]


def chosen_plans(home: Home, agent: Adapter, wiring: Wiring) -> list[list[Plan]]:
    """For each file that was named with `--settings-file`."""
    own = (file for file in install.registered_files(home) if file.agent == agent.id)
    return [_plans_of(file, agent, wiring) for file in own if file.chosen]


def _chosen_file(path: Path | None, agents: Sequence[str], scope: Scope) -> Path | None:
    if path and len(set(agents)) != 1:
        raise WrongCall("--settings-file is one agent's file. Name that agent with --agent.")
    if path and scope != "user":
        raise WrongCall("--settings-file takes the place of your own file, so leave out --scope.")
    return path and Path(os.path.abspath(path))


def _in_file(plans: list[Plan], path: Path | None) -> list[Plan]:
    if path is None:
        return plans
    if len(plans) != 1:
        raise WrongCall("--settings-file can't be used, as this agent's setup isn't one file.")
    if (path.suffix == ".toml") != (plans[0].path.suffix == ".toml"):
        raise WrongCall(f"{path} isn't the kind of file that {plans[0].path.name} is.")
    return [replace(plans[0], path=path, chosen=True)]


def _plans_of(file: install.RegisteredFile, agent: Adapter, wiring: Wiring) -> list[Plan]:
    """Plan for the files that `setup` edited, though the agent's variables may now name others."""
    plans = agent.plans(wiring, file.scope, Path(file.path).parent.parent)
    return [
        replace(plan, path=Path(path or plan.path), chosen=file.chosen)
        for plan, path in zip_longest(plans, (file.path, *file.others)[: len(plans)])
    ]


def _managed_plans(agent: Adapter, root: Path, strict: bool = False) -> list[Plan]:
    """The hook client takes an empty store for that of whoever runs it."""
    nobodys = Home(Path("/nonexistent"))
    wiring = recording.wiring(nobodys, agent, 1, SOME_TOKEN, strict)
    usual, guarding = (
        command.replace(f" {nobodys.path} ", " '' ")
        for command in (wiring.hook_command, wiring.strict_command or "")
    )
    wiring = replace(wiring, hook_command=usual, strict_command=guarding or None)
    return agent.plans(wiring, "managed", root)


def _sharing_faults() -> list[str]:
    """Every user's agent will run this installation."""
    paths = [Path(sys.executable), Path(hook_client.__file__)]
    paths += [path.resolve() for path in paths]
    faults = []
    if closed := next(filter(None, map(files.closed_to_others, paths)), None):
        faults.append(f"Other users can't read {closed}, so their hooks will record nothing.")
    if exposed := next(filter(None, map(files.open_to_change, paths)), None):
        faults.append(f"Not only root can change {exposed}, and every user will run what is there.")
    return [f"{fault} Install provevi in a place such as /opt, and run that." for fault in faults]


@contextmanager
def _as_administrator() -> Iterator[None]:
    try:
        yield
    except files.ReadOnly as error:
        raise ProveviError(
            f"{error.cause}. Managed settings take an administrator's rights: "
            "run this with sudo, or write them elsewhere with --root."
        ) from error
