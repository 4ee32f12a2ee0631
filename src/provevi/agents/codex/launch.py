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

from msgspec.structs import replace

from provevi.agents.codex import settings_files, settings_hooks, settings_otel
from provevi.agents.codex.settings_daemon import BUNDLES
from provevi.agents.codex.settings_files import CONFIG
from provevi.agents.codex.settings_otel import EXPORTER, OTEL
from provevi.model.launches import TOKEN_HEADER, Launch, Run, Start
from provevi.model.plans import Seen, Settings, table

Table = dict[str, Any]

PROGRAM = "codex"
FLAGS_SOURCE = "/<session-flags>/config.toml"  # Codex's name for where such hooks come from.
HEADERS = "OTEL_EXPORTER_OTLP_LOGS_HEADERS"
# These only reach a server, or start one that lasts. It must inherit nothing of the run.
SERVER_COMMANDS = ("agents", "queue", "remote-control", "app-server daemon", "app-server proxy")
SERVER_OPTIONS = ("--remote", "--cloud")
# These run no session, and a `-c` among their words may be another program's.
CARRYING_COMMANDS = ("mcp", "sandbox", "debug")
VALUE_OPTIONS = (
    *("-c", "--config", "-p", "--profile", "-m", "--model", "-C", "--cd", "-s", "--sandbox"),
    *("-a", "--ask-for-approval", "--enable", "--disable", "--add-dir", "--local-provider"),
)


def prepare(run: Run) -> Launch:
    launch = Launch(program=PROGRAM, start=partial(_start, run))
    if BUNDLES in os.environ and not Path(os.environ[BUNDLES]).is_relative_to(run.store):
        note = f"{BUNDLES} is yours, so Codex's bodies aren't recorded."
        return replace(launch, notes=[note] if run.recorded else [])
    return replace(launch, variables={BUNDLES: str(run.wiring.inbox) if run.recorded else None})


def _start(run: Run, arguments: Sequence[str]) -> Start | None:
    words = arguments[: [*arguments, "--"].index("--")]
    names = _names(words)
    if names.intersection(CARRYING_COMMANDS):
        return Start(arguments)
    if names.intersection((*SERVER_COMMANDS, *SERVER_OPTIONS)):
        return None
    given = list(_values(words, "-c", "--config"))
    overrides = _table([text for _, text in given])
    if run.wiring.hook_mark in str(overrides.get("hooks")):
        return Start(arguments)  # One stand-in has led to another.
    otel, variables, notes = _telemetry(run, words, overrides)
    wanted = {"hooks": _hooks(run, table(overrides, "hooks"))} | otel
    flags = [word for key, value in wanted.items() for word in ("-c", f"{key}={_toml(value)}")]
    at = given[-1][0] + 1 if given else 0  # The last override wins, and ours holds the others'.
    return Start([*arguments[:at], *flags, *arguments[at:]], variables, notes)


def _telemetry(
    run: Run, words: Sequence[str], overrides: Table
) -> tuple[Table, dict[str, str], list[str]]:
    """Ask for what `setup` would write. Return overrides, variables and notes."""
    home = settings_files.home()
    profiles = [home / f"{name}.{CONFIG}" for _, name in _values(words, "-p", "--profile")]
    paths = [settings_files.SYSTEM_FOLDER / CONFIG, settings_files.enforced_config(), *profiles]
    others = {path: _load(path) for path in paths} | {Path(FLAGS_SOURCE): overrides}
    seen = Seen(settings=_load(home / CONFIG), committed=False, overridden=(), hook_files={})
    review = settings_otel.review(run.wiring, seen, others)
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
    for event in settings_hooks.EVENTS if run.recorded else ("SessionStart", "SubagentStart"):
        handler = settings_hooks.handler(event, run.wiring.hook_command)
        if isinstance(groups := given.get(event, []), list):
            hooks[event] = [*groups, {"hooks": [handler]}]
            key = settings_hooks.trust_key(FLAGS_SOURCE, event, len(groups))
            hooks["state"][key] = {"trusted_hash": settings_hooks.trust_hash(event, handler)}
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
            place[last] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            place[last] = text.strip().strip("\"'")
    return top


def _load(path: Path) -> Table:
    """Only to read, and several times faster than the parser that `setup` edits with."""
    with suppress(OSError, ValueError):
        return tomllib.loads(path.read_text("utf-8-sig"))
    return {}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
