"""Turn telemetry on for one command. It names the sessions, and so leads to their files.

Hooks come only from settings files, and those that a variable can name must belong to root.
"""

import json
import os
from pathlib import Path

from provevi.agents.gemini_cli import settings
from provevi.model.launches import TOKEN_HEADER, Launch, Run

PROGRAM = "gemini"
HEADERS = "GEMINI_TELEMETRY_OTLP_HEADERS"
NO_HOOKS = "Gemini CLI takes hooks only from its settings, and `provevi setup` hasn't added any"


def prepare(run: Run) -> Launch:
    layers = settings.layers(Path())
    variables, notes = {}, []
    in_a_run = TOKEN_HEADER in os.environ.get(HEADERS, "")
    conflict = next(settings.own_telemetry(layers, () if in_a_run else settings.VARIABLES), None)
    if run.recorded and conflict:
        notes.append(f"{conflict[1]} is yours, so Gemini CLI's telemetry isn't recorded.")
    elif run.recorded:
        variables = {
            "GEMINI_TELEMETRY_ENABLED": "true",
            "GEMINI_TELEMETRY_TARGET": "local",
            "GEMINI_TELEMETRY_OTLP_PROTOCOL": "http",
            "GEMINI_TELEMETRY_OTLP_ENDPOINT": run.wiring.otlp_endpoint,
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
