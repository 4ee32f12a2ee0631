"""Codex's hooks: the events, provevi's handler for each, and how Codex comes to trust one."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreModelRequest",
    "PostModelRequest",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PreCompact",
    "PostCompact",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "Interrupt",
    "SessionEnd",
)
# Codex caps the timeout of these, and warns on every start about a longer one.
CLOSING_EVENTS = ("Interrupt", "SessionEnd")
CLOSING_TIMEOUT_SECONDS = 3
TIMEOUT_SECONDS = 10
# Codex ignores a matcher on these.
UNMATCHED_EVENTS = ("UserPromptSubmit", "PreModelRequest", "PostModelRequest", "Stop", "Interrupt")


def handler(event: str, command: str) -> dict[str, Any]:
    """A synchronous one, since Codex drops a hook that is still running when it exits."""
    timeout = CLOSING_TIMEOUT_SECONDS if event in CLOSING_EVENTS else TIMEOUT_SECONDS
    return {"type": "command", "command": command, "timeout": timeout}


def trust_key(source: Path | str, event: str, group: int, position: int = 0) -> str:
    """The name of a handler's table under `hooks.state`. It says only where the handler is."""
    return f"{source}:{_snake_case(event)}:{group}:{position}"


def trust_hash(event: str, handler: Mapping[str, Any], matcher: object = None) -> str:
    """The `trusted_hash` of a handler that states its timeout."""
    identity = {"event_name": _snake_case(event), "hooks": [{"async": False, **handler}]}
    if isinstance(matcher, str) and event not in UNMATCHED_EVENTS:
        identity["matcher"] = matcher
    text = json.dumps(
        identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str
    )
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _snake_case(event: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
