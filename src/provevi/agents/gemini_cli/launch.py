"""Turn telemetry on for one command. It names the sessions, and so leads to their files.

Hooks come only from settings files, and those that a variable can name must belong to root.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from provevi.agents.gemini_cli import settings
from provevi.model.launches import TOKEN_HEADER, Launch, Run
from provevi.model.plans import Settings, table

PROGRAM = "gemini"
ENDPOINT, HEADERS = "GEMINI_TELEMETRY_OTLP_ENDPOINT", "GEMINI_TELEMETRY_OTLP_HEADERS"
DEFAULT_ENDPOINT = "http://localhost:4317"
NO_HOOKS = "Gemini CLI takes hooks only from its settings, and `provevi setup` hasn't added any"


def prepare(run: Run) -> Launch:
    layers = settings.layers(Path())
    variables, notes = {}, []
    in_a_run = TOKEN_HEADER in os.environ.get(HEADERS, "")
    conflict = next(settings.own_telemetry(layers, () if in_a_run else settings.VARIABLES), None)
    if run.recorded and conflict:
        notes.append(f"{conflict[1]} is yours, so Gemini CLI's telemetry isn't recorded.")
        variables = {ENDPOINT: _own_endpoint(layers.values())}
    elif run.recorded:
        variables = {
            "GEMINI_TELEMETRY_ENABLED": "true",
            "GEMINI_TELEMETRY_TARGET": "local",
            "GEMINI_TELEMETRY_OTLP_PROTOCOL": "http",
            ENDPOINT: run.wiring.otlp_endpoint,
            "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
            HEADERS: f"{TOKEN_HEADER}={run.wiring.otlp_token}",
        }
    if not run.command or Path(run.command[0]).name != PROGRAM:
        return Launch(program=PROGRAM, variables=variables)
    if run.wiring.hook_mark not in json.dumps(list(layers.values())):
        if not run.recorded:
            notes.append(f"{NO_HOOKS}, so its session may be recorded from its file.")
        elif conflict:
            notes.append(f"{NO_HOOKS}, so only `provevi import` will find its session.")
        else:
            notes.append(f"{NO_HOOKS}. If you exclude any folder, this run needs them.")
    silencer = "Taking them only from its settings (see `provevi setup --strict`)"
    return Launch(program=PROGRAM, variables=variables, notes=notes, silencer=silencer)


def _own_endpoint(layers: Iterable[Settings | None]) -> str:
    """A run sets the general endpoint for other agents, and that would beat the user's settings."""
    named = [table(layer, settings.TELEMETRY).get("otlpEndpoint") for layer in layers]
    named += map(os.environ.get, (settings.GENERAL_ENDPOINT, ENDPOINT))
    return os.path.expandvars(str(next(filter(None, reversed(named)), DEFAULT_ENDPOINT)))
