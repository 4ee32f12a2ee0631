"""Read what a tool call does to files from its arguments."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from provevi.agents.antigravity import edits as antigravity
from provevi.agents.claude_code import edits as claude_code
from provevi.agents.codex import edits as codex
from provevi.agents.cursor import edits as cursor
from provevi.agents.gemini_cli import edits as gemini_cli
from provevi.model.edits import Action, Edit

_TOOLS: dict[str, Mapping[str, Callable[[Any], Iterable[Action]]]] = {
    "antigravity": antigravity.TOOLS,
    "claude-code": claude_code.TOOLS,
    "codex": codex.TOOLS,
    "cursor": cursor.TOOLS,
    "gemini-cli": gemini_cli.TOOLS,
}
_FAILURES = {"codex": codex.FAILURE}


def actions(agent: str, tool: str, text: str) -> list[Action]:
    """`text` is the call's `input`. A call that can't be understood has none."""
    if read := _TOOLS.get(agent, {}).get(tool):
        try:
            return list(read(msgspec.json.decode(text)))
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            pass
    return []


def of_call(agent: str, tool: str, text: str) -> list[Edit]:
    """Return the edits that the call is for, without what its commands or scripts also write."""
    found = actions(agent, tool, text)
    return [edit for edit in found if isinstance(edit, Edit) and edit.via == "tool"]


def failed_inside(agent: str, output: Callable[[], str]) -> bool:
    """Whether an edit failed in a command or script, which may have gone on and ended well."""
    return agent in _FAILURES and bool(_FAILURES[agent].search(output()))
