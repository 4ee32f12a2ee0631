"""The tools that change files."""

from provevi.model.edits import Edit


def of(tool: str, arguments: object) -> list[Edit]:
    return []
