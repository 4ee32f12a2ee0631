"""What Codex's settings need for it to be recorded, and what in them prevents it."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from provevi.agents import planning
from provevi.agents.codex.keys import AGENT
from provevi.agents.codex.settings import daemon, handlers, notify, otel_table, places, trusting
from provevi.agents.codex.settings.handlers import EVENTS
from provevi.agents.codex.settings.places import CONFIG, HOOKS, load
from provevi.agents.codex.settings.places import home as home
from provevi.model.plans import Hooks, Obstacle, Plan, Review, Scope, Seen, Wiring

SETUP = f"provevi setup --agent {AGENT}"


def is_present() -> bool:
    return home().is_dir() or shutil.which("codex") is not None


def plans(
    wiring: Wiring,
    scope: Scope,
    project: Path,
    events: Sequence[str] = (),
    keep_days: int | None = None,
) -> list[Plan]:
    """Codex deletes no session file, so there is nothing to do for `keep_days`."""
    chosen = planning.choose_events("Codex", events, EVENTS) or EVENTS
    if scope == "managed":
        return [_managed_plan(wiring, project, chosen)]
    folder = places.project_folder(project)
    if scope == "user" or os.path.realpath(folder) == os.path.realpath(home()):
        return _user_plans(wiring, chosen)
    return _project_plans(wiring, project, folder, chosen)


def obstacles(project: Path) -> list[Obstacle]:
    """What silences a route for a session started in `project`, however provevi is registered."""
    found = [
        Obstacle(str(path), f"Codex drops this file with all its hooks, as {why}.", "Mend it.")
        for path in {home() / HOOKS: 0, places.project_folder(project) / HOOKS: 0}
        if (why := places.why_dropped(path))
    ]
    path = places.hooks_switched_off(project)
    if path and not notify.is_ours(load(home() / CONFIG)):
        fix = "Remove that."
        if places.hooks_switched_off():
            fix = f"Remove that, or have `notify` stand in: {SETUP}"
        found.append(Obstacle(str(path), "The hooks feature is off, so no hook runs.", fix))
    return [*found, *daemon.obstacles()]


def _managed_plan(wiring: Wiring, root: Path, events: tuple[str, ...]) -> Plan:
    path = planning.under(root, places.requirements())
    notes = (
        "Managed hooks need no trust. To keep users from turning all hooks off, "
        "also set `hooks = true` under [features] in this file.",
    )
    return Plan(
        agent=AGENT,
        scope="managed",
        path=path,
        hooks=_hooks(wiring, "managed", events, lambda _: []),
        review=lambda _: Review(notes=notes),
        folders=(path.parent,),
    )


def _user_plans(wiring: Wiring, events: tuple[str, ...]) -> list[Plan]:
    hooks = _hooks(wiring, "user", events, lambda _: [places.requirements()])
    lockout = _lockout(hooks)
    beside, inline = _hook_plans("user", home(), replace(hooks, events=()) if lockout else hooks)

    def review(seen: Seen) -> Review:
        others = places.layers() | {path: load(path) for path in places.profiles()}
        del others[home() / CONFIG]
        system = others[places.SYSTEM_FOLDER / CONFIG]
        return planning.combine(
            trusting.review(hooks, seen, SETUP),
            otel_table.review(wiring, seen, others),
            notify.review(wiring, seen.settings, system, needed=lockout is not None),
            _review_lockout(lockout, notify.is_ours(seen.settings)),
            Review(notes=tuple(_user_notes(wiring, hooks)), daemon=daemon.find()),
        )

    config = replace(inline, review=review, trust_at=trusting.STATE)
    return [beside, replace(config, secrets=(wiring.otlp_token,)), *_profile_plans("user", hooks)]


def _project_plans(
    wiring: Wiring, project: Path, folder: Path, events: tuple[str, ...]
) -> list[Plan]:
    # Codex runs every registration, so this one gives way to the user's, unless that lacks a hook.
    user_files = [home() / HOOKS, home() / CONFIG]
    users = _hooks(wiring, "user", (), lambda _: []).events_in(*map(load, user_files)) or EVENTS
    managed = places.requirements()
    hooks = _hooks(
        wiring, "project", events, lambda event: [managed, *user_files * (event in users)]
    )
    found = list(_project_obstacles(hooks, project))
    notes = [
        "Only hooks are registered: Codex doesn't let a project set telemetry or `notify`. "
        "User scope does.",
        *(f"{obstacle.problem} {obstacle.fix}" for obstacle in found),
    ]

    def review(seen: Seen) -> Review:
        trust = trusting.review(hooks, seen, f"{SETUP} --scope project")
        return planning.combine(trust, Review(notes=tuple(notes), obstacles=tuple(found)))

    trust = Plan(
        agent=AGENT,
        scope="project",
        path=home() / CONFIG,
        hooks=hooks,
        holds_hooks=False,
        review=review,
        trust_at=trusting.STATE,
    )
    return [*_hook_plans("project", folder, hooks), trust, *_profile_plans("project", hooks)]


def _hooks(
    wiring: Wiring, scope: Scope, events: tuple[str, ...], wider: Callable[[str], list[Path]]
) -> Hooks:
    return Hooks(
        at=("hooks",),
        events=events,
        handler=handlers.handler("", wiring.hook_command),
        variants={
            event: handlers.handler(event, planning.giving_way(wiring, wider(event)))
            for event in EVENTS
        }
        | planning.strict_handlers(wiring, scope),
        guarded=planning.GUARDED_EVENTS,
        group="hooks",
        mark=wiring.hook_mark,
    )


def _hook_plans(scope: Scope, folder: Path, hooks: Hooks) -> tuple[Plan, Plan]:
    """Hooks go in hooks.json, or inline where the user's are: Codex warns if both hold some."""
    beside, config = folder / HOOKS, folder / CONFIG
    theirs_beside, theirs_inline = (
        any(not found.ours for found in hooks.find(load(path))) for path in (beside, config)
    )
    why = places.why_dropped(beside)
    notes = (f"Codex drops this file, as {why}. So provevi's hooks go in {CONFIG}.",) if why else ()
    inline = why or (theirs_inline and not theirs_beside)
    plan, no_hooks = partial(Plan, agent=AGENT, scope=scope), replace(hooks, events=())
    return (
        plan(
            path=beside, hooks=no_hooks if inline else hooks, review=lambda _: Review(notes=notes)
        ),
        plan(path=config, hooks=hooks if inline else no_hooks),
    )


def _profile_plans(scope: Scope, hooks: Hooks) -> list[Plan]:
    """A profile can hold trust too."""

    def review(seen: Seen) -> Review:
        return Review(carried=trusting.carried(hooks, seen))

    return [
        Plan(agent=AGENT, scope=scope, path=path, hooks=hooks, holds_hooks=False, review=review)
        for path in places.profiles()
        if "hooks" in load(path)
    ]


def _is_managed(hooks: Hooks) -> bool:
    return bool(hooks.events_in(load(places.requirements())))


def _lockout(hooks: Hooks) -> Obstacle | None:
    """What keeps every hook of provevi's from running."""
    if path := places.hooks_switched_off():
        return Obstacle(str(path), "The hooks feature is off.", f"Turn it on, then run: {SETUP}")
    if places.allows_only_managed_hooks() and not _is_managed(hooks):
        fix = "Ask your administrator for `provevi setup --scope managed`."
        return Obstacle(str(places.requirements()), "Only managed hooks may run.", fix)
    return None


def _review_lockout(lockout: Obstacle | None, notifies: bool) -> Review:
    config = str(home() / CONFIG)
    if lockout is None:
        stale = Obstacle(config, "Hooks may run again, and `notify` still stands in.", SETUP)
        return Review(obstacles=(stale,) * notifies)
    stand_in = "`notify` stands in for hooks, and reports only the end of each turn."
    note = f"{lockout.path}: {lockout.problem} {stand_in} A program of yours there still runs."
    enforced = places.enforced_config()
    if notify.NOTIFY in load(enforced):
        found = [replace(lockout, problem=f"{lockout.problem} {enforced} overrides `notify` too.")]
    elif notifies:
        found = [replace(lockout, problem=f"{lockout.problem} {stand_in}", bypassed=True)]
    else:  # `obstacles` reports the feature, for every scope.
        found = [] if places.hooks_switched_off() else [replace(lockout, fix=SETUP)]
    return Review(notes=(note,), obstacles=tuple(found))


def _user_notes(wiring: Wiring, hooks: Hooks) -> Iterator[str]:
    if _is_managed(hooks):
        yield planning.STANDING_BY
    if os.environ.get(daemon.BUNDLES) != str(wiring.inbox):
        line = f"export {daemon.BUNDLES}={shlex.quote(str(wiring.inbox))}"
        yield (
            "Only a variable has Codex write exact request bodies. If you want them, put this in "
            f"your shell's profile: {line}"
        )


def _project_obstacles(hooks: Hooks, project: Path) -> Iterator[Obstacle]:
    if not places.is_trusted(project):
        problem = f"Codex loads no hook from {project} until you trust that project."
        yield Obstacle(str(home() / CONFIG), problem, "Start `codex` there, and say that you do.")
    if not places.hooks_switched_off() and (lockout := _lockout(hooks)):
        yield lockout
