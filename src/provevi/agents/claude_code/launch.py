"""Turn Claude Code's routes on through the environment, which reaches it however it is started."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from provevi.agents import planning
from provevi.agents.claude_code import settings
from provevi.agents.claude_code.settings import BODIES, ENABLE, Settings
from provevi.model.launches import TOKEN_HEADER, Item, Launch, Run

PROGRAM = "claude"
NO_HOOKS = ("--bare", "--safe-mode")
SIGNALS = ("logs", "traces", "metrics")


def prepare(run: Run) -> Launch:
    is_command = bool(run.command) and Path(run.command[0]).name == PROGRAM
    flags = run.command[1:] if is_command else ()
    managed = [settings.load(path) or {} for path in settings.managed_files()]
    files = [*managed, *_own_settings(flags)]
    variables, notes = _telemetry(run, files, is_command) if run.recorded else ({}, [])
    # With this policy, Claude Code refuses to start if it is given a plugin.
    refused = any(found.get("disableSideloadFlags") is True for found in managed)
    if silencer := "disableSideloadFlags" if refused else _silencer(flags, files):
        result = "so they are missing" if run.recorded else "so its session may be recorded"
        notes.append(f"{silencer} keeps Claude Code from running this run's hooks, {result}.")
    return Launch(
        program=PROGRAM,
        variables=variables,
        items=[] if refused else [Item("CLAUDE_CODE_PLUGIN_DIRS", str(run.folder), os.pathsep)],
        files=_plugin(run),
        notes=notes,
        silencer=silencer,
    )


def _plugin(run: Run) -> dict[Path, bytes]:
    hooks = settings.plans(run.wiring, "user", Path())[0].hooks
    events = hooks.events if run.recorded else ("SessionStart", "UserPromptSubmit")
    handlers = dict.fromkeys(events, hooks.handler) | planning.strict_handlers(run.wiring, None)
    contents = {
        ".claude-plugin/plugin.json": {"name": "provevi", "description": "Hooks for one run"},
        "hooks/hooks.json": {"hooks": {event: [{"hooks": [handlers[event]]}] for event in events}},
    }
    return {run.folder / name: json.dumps(content).encode() for name, content in contents.items()}


def _telemetry(
    run: Run, files: list[Settings], is_command: bool
) -> tuple[dict[str, str | None], list[str]]:
    # Bodies go to files, and an exporter learns only their paths.
    bodies: dict[str, str | None] = (
        {} if BODIES in os.environ else {BODIES: f"file:{run.wiring.inbox}"}
    )
    environment, unused = dict(os.environ), _meant_for_the_run(files) if is_command else []
    for name in unused:
        del environment[name]
    if conflict := next(
        filter(None, (settings.own_telemetry(f, environment) for f in files)), None
    ):
        name = conflict.split()[0]
        return bodies, [f"{name} is yours, so Claude Code's telemetry isn't recorded."]
    endpoint, header = run.wiring.otlp_endpoint, f"{TOKEN_HEADER}={run.wiring.otlp_token}"
    written = (settings.written(settings.env_of(found)) for found in (*files, {"env": environment}))
    if any("OTEL_EXPORTER_OTLP_ENDPOINT" in names for names in written):
        # What `setup` wrote beats the environment, but one signal's address beats the general one.
        for signal in SIGNALS:
            bodies[f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT"] = f"{endpoint}/v1/{signal}"
            bodies[f"OTEL_EXPORTER_OTLP_{signal.upper()}_HEADERS"] = header
    # No content is switched on: a script may yet name an endpoint of its own, which then wins.
    general = settings.telemetry_variables(run.wiring) | {"OTEL_EXPORTER_OTLP_HEADERS": header}
    return dict.fromkeys(unused) | bodies | {
        name: value
        for name, value in general.items()
        if not name.startswith("OTEL_LOG_") and name not in environment
    }, []


def _meant_for_the_run(files: list[Settings]) -> list[str]:
    """If the user hasn't turned the agent's telemetry on, an endpoint is where the run is to go."""
    envs = [settings.env_of(found) for found in (*files, {"env": os.environ})]
    if any(ENABLE in env and ENABLE not in settings.written(env) for env in envs):
        return []
    ours = settings.written(os.environ)
    return [
        name for name in os.environ if settings.DESTINATION.fullmatch(name) and name not in ours
    ]


def _own_settings(flags: Sequence[str]) -> Iterator[Settings]:
    local = settings.settings_file("project", Path())
    for path in (settings.settings_file("user", Path()), local.with_name("settings.json"), local):
        yield settings.load(path) or {}
    for before, word in zip(("", *flags), flags, strict=False):
        if before == "--settings" or word.startswith("--settings="):
            value = word.removeprefix("--settings=")
            with suppress(ValueError, TypeError):
                inline = value.lstrip().startswith("{")
                yield dict(json.loads(value)) if inline else settings.load(Path(value)) or {}


def _silencer(flags: Sequence[str], files: list[Settings]) -> str | None:
    switches = ("disableAllHooks", "allowManagedHooksOnly")
    found = [name for name in switches if any(each.get(name) is True for each in files)]
    return next(iter([*found, *(flag for flag in NO_HOOKS if flag in flags)]), None)
