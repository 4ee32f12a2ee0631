"""Turn Codex's routes on for one start. Only bundles have a variable; the rest takes `-c`.

An override also keeps the terminal UI out of the shared daemon, which would outlive the run.
"""

import json
import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from provevi.agents.codex import settings, settings_hooks, settings_otel
from provevi.model.launches import TOKEN_HEADER, Launch, Run, Start

Table = dict[str, Any]

PROGRAM = "codex"
FLAGS_SOURCE = "/<session-flags>/config.toml"  # Codex's name for where such hooks come from.
HEADERS = "OTEL_EXPORTER_OTLP_LOGS_HEADERS"
# These only reach a server, or start one that lasts. It must inherit nothing of the run.
SERVER_COMMANDS = ("agents", "queue", "remote-control", "app-server daemon", "app-server proxy")
SERVER_OPTIONS = ("--remote", "--cloud")
VALUE_OPTIONS = (
    *("-c", "--config", "-p", "--profile", "-m", "--model", "-C", "--cd", "-s", "--sandbox"),
    *("-a", "--ask-for-approval", "--enable", "--disable", "--add-dir", "--local-provider"),
)


def prepare(run: Run) -> Launch:
    variable = "CODEX_ROLLOUT_TRACE_ROOT"
    inbox = str(run.wiring.inbox)
    theirs = run.recorded and os.environ.get(variable, inbox) != inbox
    return Launch(
        program=PROGRAM,
        variables={variable: inbox} if run.recorded and not theirs else {},
        notes=[f"{variable} is yours, so Codex's bodies aren't recorded."] if theirs else [],
        start=partial(_start, run),
    )


def _start(run: Run, arguments: Sequence[str]) -> Start | None:
    words = arguments[: [*arguments, "--"].index("--")]
    if _is_for_server(words):
        return None
    given = list(_values(words, "-c", "--config"))
    overrides = _table([text for _, text in given])
    if run.wiring.hook_mark in str(overrides.get("hooks")):
        return Start(arguments)  # One stand-in has led to another.
    wanted: Table = {"hooks": _hooks(run, _below(overrides, "hooks"))}
    variables, notes = {}, []
    layers = [overrides, *_settings(words)]
    if any(_is_foreign(_below(layer, "otel")) for layer in layers):
        notes = ["[otel] is yours, so Codex's telemetry isn't recorded."] if run.recorded else []
    elif run.recorded:
        otel = settings_otel.values(run.wiring)
        del otel["exporter"]["otlp-http"]["headers"]  # Other users can read a command line.
        wanted |= {f"otel.{name}": value for name, value in otel.items()}
        others = os.environ.get(HEADERS) or os.environ.get("OTEL_EXPORTER_OTLP_HEADERS")
        token = f"{TOKEN_HEADER}={run.wiring.otlp_token}"
        variables[HEADERS] = ",".join(filter(None, (others, token)))
    elif any("exporter" in _below(layer, "otel") for layer in layers):
        wanted["otel.exporter"] = "none"
    flags = [word for key, value in wanted.items() for word in ("-c", f"{key}={_toml(value)}")]
    at = given[-1][0] + 1 if given else 0  # The last override wins, and ours holds the others'.
    return Start([*arguments[:at], *flags, *arguments[at:]], variables, notes)


def _hooks(run: Run, given: Table) -> Table:
    """Add a group after those that the caller gave, and trust that one alone."""
    hooks = given | {"state": dict(_below(given, "state"))}
    for event in settings_hooks.EVENTS if run.recorded else ("SessionStart", "SubagentStart"):
        handler = settings_hooks.handler(event, run.wiring.hook_command)
        if isinstance(groups := given.get(event, []), list):
            hooks[event] = [*groups, {"hooks": [handler]}]
            key = settings_hooks.trust_key(FLAGS_SOURCE, event, len(groups))
            hooks["state"][key] = {"trusted_hash": settings_hooks.trust_hash(event, handler)}
    return hooks


def _is_foreign(otel: Table) -> bool:
    return "exporter" in otel and "Bearer" not in str(otel)


def _is_for_server(words: Sequence[str]) -> bool:
    pairs = zip(("", *words), words, strict=False)
    plain = [word for before, word in pairs if before not in VALUE_OPTIONS and word[:1] != "-"]
    commands = {" ".join(plain[:1]), " ".join(plain[:2])}
    options = {word.partition("=")[0] for word in words}
    return not (commands.isdisjoint(SERVER_COMMANDS) and options.isdisjoint(SERVER_OPTIONS))


def _values(words: Sequence[str], short: str, long: str) -> Iterator[tuple[int, str]]:
    """Yield each value of an option, after the position of the word that holds it."""
    for at, word in enumerate(words):
        if at and words[at - 1] in (short, long):
            yield at, word
        elif word.startswith(f"{long}="):
            yield at, word.removeprefix(f"{long}=")
        elif word.startswith(short) and word != short:
            yield at, word.removeprefix(short).removeprefix("=")


def _table(overrides: list[str]) -> Table:
    """Read overrides as Codex does: a path with dots, and TOML or else plain text."""
    top: Table = {}
    for override in overrides:
        key, _, text = override.partition("=")
        *path, last = key.strip().split(".")
        table = top
        for name in path:
            table[name] = _below(table, name)
            table = table[name]
        try:
            table[last] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            table[last] = text.strip().strip("\"'")
    return top


def _settings(words: Sequence[str]) -> Iterator[Table]:
    profiles = [f"{name}.config.toml" for _, name in _values(words, "-p", "--profile")]
    own = [settings.home() / name for name in ("config.toml", *profiles)]
    for path in (*own, *map(Path("/etc/codex").joinpath, ("config.toml", "managed_config.toml"))):
        with suppress(OSError, ValueError):
            yield tomllib.loads(path.read_text("utf-8-sig"))


def _below(table: Table, name: str) -> Table:
    found = table.get(name)
    return found if isinstance(found, dict) else {}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
