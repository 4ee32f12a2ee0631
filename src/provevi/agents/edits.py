"""Read what a tool call does to files from its arguments."""

from collections.abc import Callable

import msgspec

from provevi.agents import registry
from provevi.model.edits import Action, Edit


def actions(agent: str, tool: str, text: str) -> list[Action]:
    """`text` is the call's `input`. A call that can't be understood has none."""
    adapter = registry.get(agent)
    try:
        return adapter.edits(tool, msgspec.json.decode(text)) if adapter else []
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return []


def of_call(agent: str, tool: str, text: str) -> list[Edit]:
    """Return the edits that the call is for, without what its commands or scripts also write."""
    found = actions(agent, tool, text)
    return [edit for edit in found if isinstance(edit, Edit) and edit.via == "tool"]


def failed_inside(agent: str, output: Callable[[], str]) -> bool:
    """Whether an edit failed in a command or script, which may have gone on and ended well."""
    adapter = registry.get(agent)
    return bool(adapter and any(phrase in output() for phrase in adapter.failed_edits))
