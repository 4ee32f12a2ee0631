"""What Cursor's `hooks.json` needs for it to be recorded."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from provevi.agents import planning
from provevi.agents.cursor import keys
from provevi.model.plans import Hooks, Key, Obstacle, Plan, Review, Scope, Seen, Wiring, table

EVENTS = (
    "sessionStart",
    "sessionEnd",
    "beforeSubmitPrompt",
    "postToolUse",
    "postToolUseFailure",
    "afterAgentResponse",
    "afterAgentThought",
    "subagentStop",
    "preCompact",
    "stop",
)
# These have no answer that means "no opinion", so they are never registered or answered.
PERMISSION_EVENTS = (
    "preToolUse",
    "beforeShellExecution",
    "beforeMCPExecution",
    "beforeReadFile",
    "beforeTabFileRead",
    "subagentStart",
)
HOOK_TIMEOUT_SECONDS = 10
VERSION: Key = ("version",)
MANAGED_FOLDER = Path(
    "/Library/Application Support/Cursor" if sys.platform == "darwin" else "/etc/cursor"
)


def config_folder() -> Path:
    return Path.home() / ".cursor"


def is_present() -> bool:
    return os.path.isdir(config_folder()) or any(map(shutil.which, ("cursor", "cursor-agent")))


def answer(event: str) -> str:
    """An event that isn't known may be a permission hook."""
    if event == "beforeSubmitPrompt":
        return '{"continue": true}'
    return "{}" if event in EVENTS or event.startswith("after") else ""


def hooks_file(scope: Scope, project: Path) -> Path:
    if scope == "managed":
        return planning.under(project, MANAGED_FOLDER) / "hooks.json"
    return (config_folder() if scope == "user" else project.absolute() / ".cursor") / "hooks.json"


def plans(
    wiring: Wiring,
    scope: Scope,
    project: Path,
    events: Sequence[str] = (),
    keep_days: int | None = None,
) -> list[Plan]:
    """No registration gives way to another, since a payload that comes twice is recorded once."""
    path = hooks_file(scope, project)
    handlers = {
        event: {
            "command": planning.answering(answer(event), wiring.hook_command),
            "timeout": HOOK_TIMEOUT_SECONDS,
        }
        for event in EVENTS
    }
    hooks = Hooks(
        at=("hooks",),
        events=planning.choose_events("Cursor", events, EVENTS) or EVENTS,
        handler=handlers["stop"],
        variants=handlers,
        group=None,
        mark=wiring.hook_mark,
    )
    plan = Plan(
        agent=keys.AGENT,
        scope=scope,
        path=path,
        hooks=hooks,
        review=lambda seen: _version(seen, hooks, scope),
        folders=(path.parent,) if scope == "managed" else (),
    )
    return [plan]


def _version(seen: Seen, hooks: Hooks, scope: Scope) -> Review:
    """A file needs its version for as long as it has anybody's hooks."""
    ((path, (before, after)),) = seen.hook_files.items()
    shared = any(not found.ours for found in hooks.find(before))
    has_version, ours_stay = "version" in before, bool(hooks.events_in(after))
    if shared and not has_version:
        problem, fix = 'It has no "version", so Cursor may not load it.', 'Add "version": 1.'
        return Review(notes=(f"{problem} {fix}",), obstacles=(Obstacle(str(path), problem, fix),))
    if scope == "managed":  # No receipt says who wrote the version.
        is_ours = hooks.events_in(before) and not table(after, "hooks") and has_version
        wanted = {VERSION: 1} if ours_stay and not has_version else {}
        return Review(wanted=wanted, ours=(VERSION,) if is_ours else ())
    if has_version and VERSION not in seen.overridden:
        return Review()
    return Review(overrides={VERSION: 1}, carried={VERSION: 1} if shared and not ours_stay else {})
