"""What Claude Code's settings need for it to be recorded, and what in them prevents it."""

import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from provevi.agents import planning
from provevi.errors import WrongCall
from provevi.model import commented_json
from provevi.model.plans import (
    Hooks,
    Key,
    Obstacle,
    Plan,
    Review,
    Scope,
    Seen,
    Telemetry,
    Wiring,
    table,
)
from provevi.model.plans import Settings as Settings

# Before this version, one unknown event made the agent drop the file, permission rules included.
TOLERANT_VERSION = (2, 1, 101)
EARLY_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "Notification",
    "SubagentStop",
    "Stop",
    "PreCompact",
    "SessionEnd",
)
EVENTS: tuple[str, ...] = (
    *EARLY_EVENTS,
    "PermissionRequest",
    "PermissionDenied",
    "PostToolUseFailure",
    "PostToolBatch",
    "SubagentStart",
    "StopFailure",
    "Interrupt",
    "PostCompact",
    "Setup",
    "InstructionsLoaded",
    "UserPromptExpansion",
    "TaskCreated",
    "TaskCompleted",
    "TeammateIdle",
    "PostModelSwitch",
    "ConfigChange",
    "CwdChanged",
    "DirectoryAdded",
    "Elicitation",
    "ElicitationResult",
)
# These repeat what other routes hold. WorktreeCreate and WorktreeRemove are in neither list:
# a hook on them replaces the built-in step.
OPTIONAL_EVENTS = ("MessageDisplay", "FileChanged", "PreModelSwitch")
HOOK_TIMEOUT_SECONDS = 10

CLEANUP = "cleanupPeriodDays"
DEFAULT_CLEANUP_DAYS = 30

ENABLE = "CLAUDE_CODE_ENABLE_TELEMETRY"
BODIES = "OTEL_LOG_RAW_API_BODIES"
DESTINATION = re.compile(r"OTEL_EXPORTER_\w+|OTEL_\w+_EXPORTER|BETA_TRACING_ENDPOINT")
# Lists a digest of each variable that `setup` wrote. So they are told from the user's without the
# store, whatever the port and token were, and one that the user edits becomes the user's.
DIGESTS = "PROVEVI_SETUP_DIGESTS"

MANAGED_FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


def config_folder() -> Path:
    return Path(os.path.abspath(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"))


def is_present() -> bool:
    return os.path.isdir(config_folder()) or shutil.which("claude") is not None


def settings_file(scope: Scope, project: Path) -> Path:
    if scope == "user":
        return config_folder() / "settings.json"
    if scope == "managed":  # A drop-in, so that the administrator's own file stays as it is.
        return planning.under(project, MANAGED_FOLDER) / "managed-settings.d/provevi.json"
    return project.absolute() / ".claude/settings.local.json"


def plans(
    wiring: Wiring,
    scope: Scope,
    project: Path,
    events: Sequence[str] = (),
    keep_days: int | None = None,
) -> list[Plan]:
    if keep_days is not None and keep_days < 1:
        raise WrongCall(f"History is kept for 1 day or more, not {keep_days}.")
    chosen, event_notes = _choose_events(events)
    path, wider = settings_file(scope, project), [] if scope == "managed" else _managed_hooks_file()

    def review(seen: Seen) -> Review:
        notes = event_notes + _comment_notes(path)
        if scope == "managed":
            return Review(notes=tuple(notes))
        notes += [planning.STANDING_BY for file in wider if load(file)]
        wanted, telemetry, env_notes = _choose_env(wiring, scope, seen.settings, seen.committed)
        overrides, cleanup_notes = _choose_cleanup(scope, seen.settings, keep_days)
        return Review(
            ours=tuple(("env", name) for name in written(env_of(seen.settings))),
            wanted={("env", name): value for name, value in wanted.items()},
            overrides=overrides,
            telemetry=telemetry,
            notes=(*notes, *env_notes, *cleanup_notes),
        )

    handler = {"type": "command", "command": wiring.hook_command, "timeout": HOOK_TIMEOUT_SECONDS}
    giving_way = handler | {"command": planning.giving_way(wiring, wider)}
    plan = Plan(
        agent="claude-code",
        scope=scope,
        path=path,
        hooks=Hooks(
            at=("hooks",),
            events=chosen,
            handler=handler,
            variants=dict.fromkeys(EVENTS, giving_way) | planning.strict_handlers(wiring, scope),
            guarded=planning.GUARDED_EVENTS,
            group="hooks",
            mark=wiring.hook_mark,
        ),
        review=review,
        secrets=(wiring.otlp_token,),
        folders=(path.parent, path.parent.parent) if scope == "managed" else (),
    )
    return [plan]


def obstacles(project: Path) -> list[Obstacle]:
    """What silences or misdirects a route for a session started in `project`."""
    user, managed = settings_file("user", project), managed_files()
    local = settings_file("project", project)
    # Lowest precedence first. In the home folder, the project's file is the user's.
    paths = dict.fromkeys([user, local.with_name("settings.json"), local, *managed])
    files = {path: load(path) for path in paths}
    found = [
        Obstacle(
            str(path),
            "Claude Code can't load this file, so nothing in it is in effect.",
            "Make it plain JSON, with no comments or trailing commas.",
        )
        for path, settings in files.items()
        if settings is None
    ]
    loaded = {path: settings for path, settings in files.items() if settings}
    switches = {"disableAllHooks": list(paths), "allowManagedHooksOnly": managed}
    if any(map(load, _managed_hooks_file())):  # Only the administrator can stop those.
        switches = {"disableAllHooks": managed}
    for switch, places in switches.items():
        setters = [path for path in places if switch in loaded.get(path, {})]
        if setters and loaded[setters[-1]][switch] is True:
            problem = f"{switch} is true, so provevi's hooks don't run."
            found.append(Obstacle(str(setters[-1]), problem, f"Remove {switch}."))
    if set(written(env_of(loaded.get(user, {})))) - {BODIES, DIGESTS}:
        found += _telemetry_obstacles({str(path): loaded[path] for path in loaded})
    return found


def _telemetry_obstacles(files: Mapping[str, Settings]) -> Iterator[Obstacle]:
    for place, settings in {**files, "the environment": {"env": os.environ}}.items():
        for name in _destinations(settings):
            if env_of(settings).get(name) == "none":
                problem = f"{name} is none, so that telemetry isn't recorded."
                fix = f"Remove {name}."
            else:
                problem = (
                    f"{name} is set as well as provevi's telemetry. "
                    "One may override the other, and prompts may reach your backend."
                )
                fix = f"Remove {name}, or keep it in your user settings and run `provevi setup`."
            yield Obstacle(place, problem, fix, route="otlp")


def _choose_events(events: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    chosen = planning.choose_events("Claude Code", events, EVENTS + OPTIONAL_EVENTS) or EVENTS
    version = _installed_version()
    if version is None or version >= TOLERANT_VERSION or set(chosen) <= set(EARLY_EVENTS):
        return chosen, []
    danger = (
        f"Claude Code {'.'.join(map(str, version))} ignores a whole settings file "
        "that names an event it doesn't know"
    )
    if events:
        return chosen, [f"{danger}. Check that it knows those you named."]
    return EARLY_EVENTS, [
        f"{danger}, so only the oldest are registered. Update it, then run `provevi setup` again."
    ]


def _installed_version() -> tuple[int, ...] | None:
    """Read the version from where the program lies, since starting it has side effects."""
    if not (found := shutil.which("claude")):
        return None
    program = Path(found).resolve()
    names = [program.name, program.parent.name]  # The native installer; Homebrew.
    for folder in program.parents[:2]:
        package = load(folder / "package.json") or {}
        if str(package.get("name")).startswith("@anthropic-ai/claude-code"):
            names.append(str(package.get("version")))
    versions = (name for name in names if re.fullmatch(r"\d+\.\d+\.\d+", name))
    return next((tuple(map(int, name.split("."))) for name in versions), None)


def _choose_env(
    wiring: Wiring, scope: Scope, settings: Settings, committed: bool
) -> tuple[dict[str, str], Telemetry, list[str]]:
    if scope == "project":
        note = (
            "Only hooks are registered: Claude Code doesn't let a project turn on telemetry or "
            "raw bodies. User scope adds both."
        )
        return {}, "unavailable", [note]

    env = env_of(settings)
    ours = written(env)
    notes = []
    state: Telemetry
    offer = {BODIES: f"file:{wiring.inbox}"}
    if conflict := own_telemetry(settings):
        state, offer = "foreign", {}
        notes.append(
            f"Your own telemetry settings stay as they are ({conflict}). provevi's telemetry, "
            "content switches and raw bodies are off, so that no prompt reaches your backend. "
            "Hooks and session files are still recorded."
        )
    elif committed:
        state = "unavailable"
        notes.append(planning.COMMITTED)
    else:
        state, offer = "absent", telemetry_variables(wiring) | offer

    inherited = written(os.environ)
    theirs = {name for name in env if name not in ours}
    theirs |= {name for name in os.environ if name.startswith("OTEL_LOG_")} - {*inherited}
    wanted = {name: value for name, value in offer.items() if name not in theirs}
    if kept := [name for name in offer if name in theirs and env.get(name) != offer[name]]:
        notes.append(f"Your own value stays in effect for {', '.join(kept)}.")
    if wanted:
        wanted[DIGESTS] = " ".join(_digest(name, value) for name, value in wanted.items())
    if ours and wanted != {name: env[name] for name in ours}:
        state = "stale"
    elif ours and state == "absent":
        state = "current"
    return wanted, state, notes


def telemetry_variables(wiring: Wiring) -> dict[str, str]:
    return {
        ENABLE: "1",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_METRICS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_ENDPOINT": wiring.otlp_endpoint,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {wiring.otlp_token}",
        # A process that is killed loses what it hasn't sent.
        "OTEL_LOGS_EXPORT_INTERVAL": "1000",
        "OTEL_TRACES_EXPORT_INTERVAL": "1000",
        "OTEL_LOG_USER_PROMPTS": "1",
        "OTEL_LOG_TOOL_DETAILS": "1",
    }


def own_telemetry(settings: Settings, environment: Settings = os.environ) -> str | None:
    """Name a setting by which the user, or their administrator, has decided about telemetry."""
    places = {"this file": settings, "the environment": {"env": environment}}
    places |= {str(path): load(path) or {} for path in managed_files()}
    for place, found in places.items():
        if names := _destinations(found):
            return f"{names[0]} in {place}"
        if str(env_of(found).get(ENABLE, "1")).lower() not in ("1", "true", "yes", "on"):
            return f"{ENABLE} in {place}"
    return None


def _destinations(settings: Settings) -> list[str]:
    env = env_of(settings)
    ours = written(env)
    names = [name for name in env if DESTINATION.fullmatch(name) and name not in ours]
    return names + [name for name in ["otelHeadersHelper"] if settings.get(name)]


def written(env: Settings) -> list[str]:
    if DIGESTS not in env:
        return []
    digests = str(env[DIGESTS]).split()
    return [name for name in env if name == DIGESTS or _digest(name, env[name]) in digests]


def _digest(name: str, value: object) -> str:
    return hashlib.sha256(json.dumps([name, value]).encode()).hexdigest()[:8]


def _choose_cleanup(
    scope: Scope, settings: Settings, keep_days: int | None
) -> tuple[dict[Key, int], list[str]]:
    inherited = {} if scope == "user" else load(config_folder() / "settings.json") or {}
    days = settings.get(CLEANUP, inherited.get(CLEANUP, DEFAULT_CLEANUP_DAYS))
    if not isinstance(days, int | float):
        return {}, [f"{CLEANUP} is not a number, so it is left as it is."]
    if keep_days is None:
        note = (
            f"Claude Code deletes its session files after {days} days. What provevi has recorded "
            "stays; `provevi setup --keep-history DAYS` keeps the files longer too."
        )
        return {}, [note] if days <= DEFAULT_CLEANUP_DAYS else []
    if keep_days <= days:
        return {}, [f"Claude Code already keeps its session files for {days} days."]
    note = "Sessions in other projects still clean up by your user settings."
    return {(CLEANUP,): keep_days}, [note] if scope == "project" else []


def _comment_notes(path: Path) -> list[str]:
    note = (
        f"{path} has comments. They are kept, but the agent loads nothing from such a "
        "file, provevi's entries included, until you remove them."
    )
    return [note] if load(path) is None else []


def _managed_hooks_file() -> list[Path]:
    """None while the organisation's server sends settings, since those replace the files."""
    remote = load(config_folder() / "remote-settings.json")
    return [] if remote else [settings_file("managed", Path("/"))]


def managed_files() -> list[Path]:
    return [
        MANAGED_FOLDER / "managed-settings.json",
        *sorted(MANAGED_FOLDER.glob("managed-settings.d/*.json")),
        config_folder() / "remote-settings.json",
    ]


def load(path: Path) -> Settings | None:
    """Read a file as strictly as the agent does. None means that the agent would refuse it."""
    if not os.path.isfile(path):
        return {}
    try:
        text = commented_json.read(path).decode("utf-8-sig", "replace")
        settings = json.loads(text.strip() or "{}")
    except (OSError, ValueError, RecursionError):
        return None
    return settings if isinstance(settings, dict) else None


def env_of(settings: Settings) -> Settings:
    return table(settings, "env")
