"""Read edits from a tool call's arguments."""

from provevi.model.edits import Edit


def of_call(agent: str, tool: str, text: str) -> list[Edit]:
    """`text` is the call's `input`. A call that edits nothing, or can't be understood, has none."""
    return []
