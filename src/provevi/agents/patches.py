"""Read patches as edits: the `*** Begin Patch` format of OpenAI's models, and unified diffs."""

import re
from collections.abc import Iterator, Sequence

from provevi.model import paths
from provevi.model.edits import Edit

BEGIN = "*** Begin Patch"
_MOVE = "*** Move to: "


def edits(patch: str, folder: str = "") -> Iterator[Edit]:
    def placed(path: str) -> str:
        return paths.joined(folder, path.strip()) if folder else path.strip()

    parts = re.split(r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)\n?", patch)
    for verb, path, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        lines = body.partition("\n*** End Patch")[0].split("\n")
        if verb == "Delete":
            yield Edit(placed(path), None, None)
        elif verb == "Add":
            yield Edit(placed(path), None, _text([line[1:] for line in lines if line[:1] == "+"]))
        else:
            moved_to = placed(lines[0][len(_MOVE) :]) if lines[0].startswith(_MOVE) else None
            yield from hunks(placed(path), lines, moved_to)


def unified(diff: str, folder: str = "") -> Iterator[Edit]:
    parts = re.split(r"(?m)^--- .+\n\+\+\+ (?:b/)?([^\t\n]++).*\n(?=@@)", diff)
    for path, body in zip(parts[1::2], parts[2::2], strict=True):
        if path != "/dev/null":
            yield from hunks(paths.joined(folder, path), body.split("\n"))


def hunks(path: str, lines: Sequence[str], moved_to: str | None = None) -> Iterator[Edit]:
    """Yield an edit for each hunk, or an empty one for a file that only moves."""
    sides: list[tuple[list[str], list[str]]] = [([], [])]
    last = next((at for at in reversed(range(len(lines))) if lines[at][:1] in ("+", "-", " ")), -1)
    for line in lines[: last + 1]:
        mark = line[:1]
        if mark in "- ":  # An empty line is on both sides.
            sides[-1][0].append(line[1:])
        if mark in "+ ":
            sides[-1][1].append(line[1:])
        elif line[:2] == "@@":
            sides.append(([], []))
    for old, new in [(old, new) for old, new in sides if old != new] or [([], [])]:
        yield Edit(path, _text(old), _text(new), moved_to)


def _text(lines: list[str]) -> str:
    return "\n".join([*lines, ""])
