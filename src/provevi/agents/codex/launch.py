"""Turn Codex's routes on for one start. Only bundles have a variable; the rest takes `-c`.

An override also keeps the terminal UI out of the shared daemon, which would outlive the run.
"""

import json
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from provevi.agents import planning
from provevi.agents.codex.settings import handlers, otel_table, places
from provevi.agents.codex.settings.daemon import BUNDLES
from provevi.agents.codex.settings.otel_table import EXPORTER, OTEL
from provevi.agents.codex.settings.places import CONFIG
from provevi.model.launches import TOKEN_HEADER, Launch, Run, Start
from provevi.model.plans import Seen, Settings, table

Table = dict[str, Any]
Layers = dict[Path, Settings | None]  # None for a file that can't be read.

PROGRAM = "codex"
FLAGS_SOURCE = "/<session-flags>/config.toml"  # Codex's name for where such hooks come from.
HEADERS = "OTEL_EXPORTER_OTLP_LOGS_HEADERS"
# These only reach a server, or start one that lasts. It must inherit nothing of the run.
SERVER_COMMANDS = ("agents", "queue", "remote-control", "app-server daemon", "app-server proxy")
SERVER_OPTIONS = ("--remote", "--cloud")
CLIENTS = ("agents", "queue", "app-server proxy", "--remote")  # Those that send one prompts.
# These run no session, and a `-c` among their words may be another program's.
CARRYING_COMMANDS = ("mcp", "sandbox", "debug")
SESSIONLESS = (
    *("help", "login", "logout", "plugin", "completion", "update", "doctor", "features"),
    *("archive", "unarchive", "delete", "-h", "--help", "-V", "--version"),
)
HOOK_FEATURES = ("hooks", "codex_hooks")
VALUE_OPTIONS = (
    *("-c", "--config", "-p", "--profile", "-m", "--model", "-C", "--cd", "-s", "--sandbox"),
    *("-a", "--ask-for-approval", "--enable", "--disable", "--add-dir", "--local-provider"),
)


def prepare(run: Run) -> Launch:
    launch = Launch(program=PROGRAM, start=partial(_start, run), silencer=_strict_silencer(run))
    if BUNDLES in os.environ and not Path(os.environ[BUNDLES]).is_relative_to(run.store):
        note = f"{BUNDLES} is yours, so Codex's bodies aren't recorded."
        return replace(launch, notes=[note] if run.recorded else [])
    return replace(launch, variables={BUNDLES: str(run.wiring.inbox) if run.recorded else None})


def _strict_silencer(run: Run) -> str | None:
    """Only a strict run spends the time to look before Codex starts."""
    if not run.wiring.strict_command:
        return None
    words = run.command[1:] if run.command and Path(run.command[0]).name == PROGRAM else ()
    overrides = _table([text for _, text in _values(words, "-c", "--config")])
    elsewhere = next((word for word in words if word.partition("=")[0] in SERVER_OPTIONS), None)
    return _silencer(run, words, _layers(words), overrides) or elsewhere


def _start(run: Run, arguments: Sequence[str]) -> Start | None:
    words = arguments[: [*arguments, "--"].index("--")]
    names = _names(words)
    if names.intersection(CARRYING_COMMANDS):
        return Start(arguments)
    if not run.recorded and (client := min(names.intersection(CLIENTS), default=None)):
        return Start(arguments, refusal=f"With `{client}`, a server outside this run does the work")
    if names.intersection((*SERVER_COMMANDS, *SERVER_OPTIONS)):
        return None
    given = list(_values(words, "-c", "--config"))
    overrides = _table([text for _, text in given])
    if run.wiring.hook_mark in str(overrides.get("hooks")):
        return Start(arguments)  # One stand-in has led to another.
    layers = _layers(words)
    otel, variables, notes = _telemetry(run, layers, overrides)
    refusal = None
    if not names.intersection(SESSIONLESS) and (cause := _silencer(run, words, layers, overrides)):
        if run.recorded:
            notes.append(f"{cause} keeps Codex from running this run's hooks, so they are missing.")
        elif "--ephemeral" not in names:  # Only a hook can keep the session's file out.
            refusal = f"{cause} keeps its hooks from running. Change that, or pass --ephemeral"
    wanted = {"hooks": _hooks(run, table(overrides, "hooks"))} | otel
    flags = [word for key, value in wanted.items() for word in ("-c", f"{key}={_toml(value)}")]
    at = given[-1][0] + 1 if given else 0  # The last override wins, and ours holds the others'.
    return Start([*arguments[:at], *flags, *arguments[at:]], variables, notes, refusal)


def _layers(words: Sequence[str]) -> Layers:
    home = places.home()
    profiles = [home / f"{name}.{CONFIG}" for _, name in _values(words, "-p", "--profile")]
    system, enforced = places.SYSTEM_FOLDER / CONFIG, places.enforced_config()
    paths = system, home / CONFIG, *profiles, enforced
    return {path: places.read(path) for path in paths}


def _silencer(run: Run, words: Sequence[str], layers: Layers, overrides: Table) -> str | None:
    """Name what keeps hooks from telling of a session's start."""
    required, enforced = places.requirements(), places.enforced_config()
    if places.allows_only_managed_hooks():
        managed = table(places.load(required), "hooks").get("SessionStart")
        if run.recorded or run.wiring.hook_mark not in str(managed):
            return f"allow_managed_hooks_only in {required}"
    folder = Path(next((value for _, value in _values(words, "-C", "--cd")), ""))
    path = places.hooks_switched_off(folder.absolute())
    switches = [(f"features.hooks in {path}", False)] if path else []
    if path not in (required, enforced):
        chosen = {str(at): found for at, found in layers.items() if at.name.endswith(f".{CONFIG}")}
        for place, found in (chosen | {"the arguments": overrides}).items():
            values = map(table(found, "features").get, HOOK_FEATURES)
            switches += [(f"features.hooks in {place}", on) for on in values if on is not None]
        for option in ("--enable", "--disable"):
            named = (name for _, name in _values(words, option, option) if name in HOOK_FEATURES)
            switches += [(f"{option} {name}", option == "--enable") for name in named]
    return switches[-1][0] if switches and not switches[-1][1] else None


def _telemetry(
    run: Run, layers: Layers, overrides: Table
) -> tuple[Table, dict[str, str], list[str]]:
    """Ask for what `setup` would write. Return overrides, variables and notes."""
    if unread := next((path for path, found in layers.items() if found is None), None):
        return {}, {}, [f"{unread} can't be read, so Codex's telemetry is left as it is."]
    others = {path: found or {} for path, found in layers.items()} | {Path(FLAGS_SOURCE): overrides}
    own = others.pop(places.home() / CONFIG)
    seen = Seen(settings=own, committed=False, overridden=(), hook_files={})
    review = otel_table.review(run.wiring, seen, others)
    exporter = review.wanted.get((OTEL, EXPORTER))
    if not run.recorded:
        is_setups = exporter and (OTEL, EXPORTER) in review.ours
        return {f"{OTEL}.{EXPORTER}": "none"} if is_setups else {}, {}, []
    if not exporter:
        return {}, {}, ["otel.exporter is yours, so Codex's telemetry isn't recorded."]
    del exporter["otlp-http"]["headers"]  # Other users can read a command line.
    theirs = os.environ.get(HEADERS) or os.environ.get("OTEL_EXPORTER_OTLP_HEADERS")
    headers = ",".join(filter(None, (theirs, f"{TOKEN_HEADER}={run.wiring.otlp_token}")))
    wanted = {
        f"{OTEL}.{key[1]}": value for key, value in {**review.wanted, **review.overrides}.items()
    }
    return wanted, {HEADERS: headers}, []


def _hooks(run: Run, given: Settings) -> Table:
    """Add a group after those that the caller gave, and trust that one alone."""
    hooks = {**given, "state": dict(table(given, "state"))}
    strict = planning.strict_handlers(run.wiring, None)
    for event in handlers.EVENTS if run.recorded else ("SessionStart", "SubagentStart"):
        handler = strict.get(event) or handlers.handler(event, run.wiring.hook_command)
        if isinstance(groups := given.get(event, []), list):
            hooks[event] = [*groups, {"hooks": [handler]}]
            key = handlers.trust_key(FLAGS_SOURCE, event, len(groups))
            hooks["state"][key] = {"trusted_hash": handlers.trust_hash(event, handler)}
    return hooks


def _names(words: Sequence[str]) -> set[str]:
    """Return the options, and the command with and without its subcommand."""
    pairs = zip(("", *words), words, strict=False)
    plain = [word for before, word in pairs if before not in VALUE_OPTIONS and word[:1] != "-"]
    options = {word.partition("=")[0] for word in words if word[:1] == "-"}
    return {" ".join(plain[:1]), " ".join(plain[:2]), *options}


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
        place = top
        for name in path:
            place[name] = dict(table(place, name))
            place = place[name]
        try:
            place[last] = places.parse_toml(f"value = {text}")["value"]
        except ValueError:
            place[last] = text.strip().strip("\"'")
    return top


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
