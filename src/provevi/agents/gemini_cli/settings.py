"""What Gemini CLI's settings need for it to be recorded, and what in them prevents it."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from provevi.agents import planning
from provevi.agents.gemini_cli import files, keys
from provevi.agents.planning import SIGNATURE, endpoint_digest
from provevi.errors import WrongCall
from provevi.model import commented_json
from provevi.model.plans import (
    Hooks,
    Obstacle,
    Plan,
    Review,
    Scope,
    Seen,
    Settings,
    Telemetry,
    Wiring,
    table,
)

GUARDED_EVENTS = ("BeforeAgent", "BeforeTool")
EVENTS = ("SessionStart", *GUARDED_EVENTS, "AfterTool", "Notification", "AfterAgent", "SessionEnd")
# These fire for each model call or each of its chunks, most with the whole history.
OPTIONAL_EVENTS = ("PreCompress", "BeforeModel", "BeforeToolSelection", "AfterModel")
HOOK_NAME, HOOK_TIMEOUT_MS = "provevi", 10_000

TELEMETRY = "telemetry"
# Files hold the content. With it, each request's log would repeat the whole history.
SWITCHES = {"enabled": True, "target": "local", "otlpProtocol": "http", "logPrompts": False}
DESTINATIONS = ("enabled", "target", "otlpProtocol", "otlpEndpoint", "otlpHeaders", "outfile")
VARIABLES = (
    "GEMINI_TELEMETRY_ENABLED",
    "GEMINI_TELEMETRY_TARGET",
    "GEMINI_TELEMETRY_OTLP_PROTOCOL",
    "GEMINI_TELEMETRY_OTLP_ENDPOINT",
    "GEMINI_TELEMETRY_OUTFILE",
)
GENERAL_ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"  # It beats the settings.

RETENTION = ("general", "sessionRetention")
DEFAULT_AGE = "30d"
DAYS_IN = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}

MANAGED_FOLDER = Path(
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
)


def is_present() -> bool:
    """Other programs keep things in its folder too."""
    own = (files.config_folder() / name for name in ("settings.json", "tmp"))
    return any(map(os.path.exists, own)) or shutil.which("gemini") is not None


def settings_file(scope: Scope, project: Path) -> Path:
    if scope == "user":
        return files.config_folder() / "settings.json"
    if scope == "managed":
        return planning.under(project, MANAGED_FOLDER) / "settings.json"
    return project.absolute() / ".gemini/settings.json"


def layers(project: Path) -> dict[Path, Settings | None]:
    """The files that the agent merges, lowest precedence first. None is one that it refuses."""
    system = Path(os.getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or MANAGED_FOLDER / "settings.json")
    defaults = (
        os.getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.parent / "system-defaults.json"
    )
    own = settings_file("user", project), settings_file("project", project)
    return {path: commented_json.load(path) for path in (Path(defaults), *own, system)}


def plans(
    wiring: Wiring,
    scope: Scope,
    project: Path,
    events: Sequence[str] = (),
    keep_days: int | None = None,
) -> list[Plan]:
    if keep_days is not None and keep_days < 1:
        raise WrongCall(f"History is kept for 1 day or more, not {keep_days}.")
    path = settings_file(scope, project)
    wider = [] if scope == "managed" else [settings_file("managed", Path("/"))]

    def review(seen: Seen) -> Review:
        if scope == "user":
            return planning.combine(_telemetry(wiring, seen, path), _retention(seen, keep_days))
        note = "Only hooks are registered. User scope adds the router and compression calls."
        return Review(notes=(note,))

    # Any text from a hook that fails would make the agent drop the prompt. This one has none.
    command = planning.giving_way(wiring, wider)
    handler = {"name": HOOK_NAME, "type": "command", "command": command, "timeout": HOOK_TIMEOUT_MS}
    variants = {}
    if strict := next(iter(planning.strict_handlers(wiring, scope).values()), None):
        guarding = handler | {"command": strict["command"], "timeout": strict["timeout"] * 1000}
        variants = dict.fromkeys(GUARDED_EVENTS, guarding)
    plan = Plan(
        agent=keys.AGENT,
        scope=scope,
        path=path,
        hooks=Hooks(
            at=("hooks",),
            events=planning.choose_events("Gemini CLI", events, EVENTS + OPTIONAL_EVENTS) or EVENTS,
            handler=handler,
            variants=variants,
            guarded=GUARDED_EVENTS,
            group="hooks",
            mark=wiring.hook_mark,
        ),
        review=review,
        secrets=(wiring.otlp_token,),
        folders=(path.parent,) if scope == "managed" else (),
    )
    return [plan]


def obstacles(project: Path) -> list[Obstacle]:
    found = layers(project)
    broken = "Gemini CLI can't load this file.", "Make it valid JSON. It may have comments."
    loaded = {path: settings for path, settings in found.items() if settings}
    listed = [Obstacle(str(path), *broken) for path in found if found[path] is None]
    listed += _silencers(loaded)
    if written(loaded.get(settings_file("user", project), {})):
        for place, name in own_telemetry(loaded, (*VARIABLES, GENERAL_ENDPOINT)):
            problem = f"{name} is set as well as provevi's telemetry, and may override it."
            listed.append(Obstacle(place, problem, f"Remove {name}.", route="otlp"))
    return listed


def own_telemetry(
    found: Mapping[Path, Settings | None], variables: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Each place and setting by which someone other than `setup` has decided about telemetry."""
    for path, settings in found.items():
        theirs = table(settings, TELEMETRY).keys() - written(settings or {})
        yield from ((str(path), f"{TELEMETRY}.{name}") for name in DESTINATIONS if name in theirs)
    yield from (("the environment", name) for name in variables if os.environ.get(name))


def written(settings: Settings) -> list[str]:
    """The names in the telemetry table that `setup` wrote and nobody changed."""
    found = table(settings, TELEMETRY)
    signature = str(table(found, "otlpHeaders").get(SIGNATURE)).split()
    if endpoint_digest(found.get("otlpEndpoint")) not in signature:
        return []
    switches = (
        name for name in SWITCHES if name in signature and found.get(name) == SWITCHES[name]
    )
    return [*switches, "otlpEndpoint", "otlpHeaders"]


def _silencers(loaded: Mapping[Path, Settings]) -> Iterator[Obstacle]:
    configs = {str(path): table(settings, "hooksConfig") for path, settings in loaded.items()}
    for path in [path for path in configs if "enabled" in configs[path]][-1:]:
        if configs[path]["enabled"] is False:
            problem = "hooksConfig.enabled is false, so provevi's hooks don't run."
            yield Obstacle(path, problem, "Remove hooksConfig.enabled.")
    for path, config in configs.items():
        if isinstance(names := config.get("disabled"), list) and HOOK_NAME in names:
            problem = "hooksConfig.disabled names provevi's hooks, so they don't run."
            yield Obstacle(path, problem, f'Remove "{HOOK_NAME}" from hooksConfig.disabled.')


def _telemetry(wiring: Wiring, seen: Seen, path: Path) -> Review:
    found, ours = table(seen.settings, TELEMETRY), written(seen.settings)
    merged = layers(path.parent.parent) | {path: seen.settings}  # No project's has a say here.
    offer: dict[str, Any] = {}
    notes: tuple[str, ...] = ()
    state: Telemetry
    if conflict := next(own_telemetry(merged, (*VARIABLES, GENERAL_ENDPOINT)), None):
        state = "foreign"
        notes = (
            f"Your own telemetry settings stay as they are ({conflict[1]} in {conflict[0]}). Hooks "
            "and session files are still recorded, but they lack the router and compression calls.",
        )
    elif seen.committed:
        state, notes = "unavailable", (planning.COMMITTED,)
    else:
        offer = {name: SWITCHES[name] for name in SWITCHES if name in ours or name not in found}
        headers = {"Authorization": f"Bearer {wiring.otlp_token}"}
        headers[SIGNATURE] = " ".join([endpoint_digest(wiring.otlp_endpoint), *offer])
        state = "absent"
        offer |= {"otlpEndpoint": wiring.otlp_endpoint, "otlpHeaders": headers}
    if ours:
        state = "current" if offer == {name: found[name] for name in ours} else "stale"
    return Review(
        ours=tuple((TELEMETRY, name) for name in ours),
        wanted={(TELEMETRY, name): value for name, value in offer.items()},
        telemetry=state,
        notes=notes,
    )


def _retention(seen: Seen, keep_days: int | None) -> Review:
    policy = table(seen.settings, *RETENTION)
    age = re.fullmatch(r"(\d{1,9})([hdwm])", str(policy.get("maxAge", DEFAULT_AGE)))
    if policy.get("enabled") is False or not age:
        return Review()
    days = int(age[1]) * DAYS_IN[age[2]]
    if keep_days is None:
        note = (
            f"Gemini CLI deletes its session files after {days:g} days. What provevi has recorded "
            "stays; `provevi setup --keep-history DAYS` keeps the files longer too."
        )
        return Review(notes=(note,) if days <= 30 else ())
    if keep_days <= days:
        return Review(notes=(f"Gemini CLI already keeps its session files for {days:g} days.",))
    return Review(overrides={(*RETENTION, "maxAge"): f"{keep_days}d"})
