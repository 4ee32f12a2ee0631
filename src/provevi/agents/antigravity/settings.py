"""Antigravity's hooks file. Gemini CLI has the same home folder, but none of these files."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from provevi.agents import planning
from provevi.agents.antigravity import keys
from provevi.model.plans import Hooks, Obstacle, Plan, Review, Scope, Seen, Wiring, table

# Never `PreToolUse`: each of its answers is a decision, and an empty one denies the call.
EVENTS = ("PreInvocation", "PostInvocation", "PostToolUse", "Stop")
ANSWER = "{}"
BLOCK = "provevi"  # The top level of the file is made of blocks with names of one's choosing.
TIMEOUT_SECONDS = 10


def data_folders() -> list[Path]:
    """Those of the CLI, the app and the IDE."""
    return [_home() / name for name in ("antigravity-cli", "antigravity", "antigravity-ide")]


def is_present() -> bool:
    programs = map(shutil.which, ("agy", "antigravity"))
    return any(map(os.path.isdir, data_folders())) or any(programs)


def plans(
    wiring: Wiring,
    scope: Scope,
    project: Path,
    events: Sequence[str] = (),
    keep_days: int | None = None,
) -> list[Plan]:
    chosen = planning.choose_events("Antigravity", events, EVENTS) or EVENTS
    if scope == "managed":
        return []
    path = _file(scope, project)
    hooks = Hooks(
        at=(BLOCK,),
        events=chosen,
        handler=_handler(wiring, "Stop"),
        variants={event: _handler(wiring, event) for event in EVENTS},
        group="hooks",
        matchers={"PostToolUse": "*"},
        mark=wiring.hook_mark,
    )
    return [Plan(agent=keys.AGENT, scope=scope, path=path, hooks=hooks, review=_review)]


def _review(seen: Seen) -> Review:
    if table(seen.settings, BLOCK).get("enabled") is not False:
        return Review()
    problem, fix = f'The "{BLOCK}" block is switched off.', 'Remove its `"enabled": false`.'
    obstacles = tuple(Obstacle(str(path), problem, fix) for path in seen.hook_files)
    return Review(notes=(f"{problem} {fix}",), obstacles=obstacles)


def _handler(wiring: Wiring, event: str) -> dict[str, object]:
    command = planning.answering(ANSWER, planning.naming(wiring, event).hook_command)
    return {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}


def _file(scope: Scope, project: Path) -> Path:
    folder = _home() / "config" if scope == "user" else project.absolute() / ".agents"
    return folder / "hooks.json"


def _home() -> Path:
    return Path.home() / ".gemini"
