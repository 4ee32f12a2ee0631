"""The tools that read and change files: patches, commands, and the cells that call both."""

import re
from collections.abc import Iterator

from msgspec import structs

from provevi.agents import patches, shell
from provevi.agents.arguments import Tool, items, member, reads, runs, text
from provevi.agents.shell_syntax import unescaped
from provevi.model.edits import Action, Edit, Rewrite

_COMMAND = runs(("cmd", "command"), "workdir", "cwd")
_LITERAL = r"""(?:"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?)"""
_STRINGS = rf"""(?s)//[^\n]*|(?:["']?\b(cmd|command|workdir)["']?\s*:\s*|(\.raw))?({_LITERAL})"""


def _patch(arguments: object) -> Iterator[Action]:
    """The model sends a patch. Of a call in a cell, most routes have only the changes it made."""
    patch = (
        arguments if isinstance(arguments, str) else text(arguments, "command", "input", "patch")
    )
    if patch is not None:
        yield from patches.edits(patch)
    elif listed := arguments if isinstance(arguments, list) else items(arguments, "changes"):
        for change in listed:
            yield from _change(text(change, "path"), change)
    elif isinstance(arguments, dict):
        for path, change in arguments.items():
            yield from _change(path, change)


def _change(path: str | None, change: object) -> Iterator[Action]:
    if not path or not isinstance(change, dict):
        return
    kind = text(change, "type", "kind") or text(member(change, "kind"), "type")
    body = text(change, "unified_diff", "content", "diff")
    if kind == "delete":
        yield Edit(path, body, None)
    elif body is None:
        yield Rewrite(path)
    elif kind == "add":
        yield Edit(path, None, body)
    else:
        moved_to = text(change, "move_path") or text(member(change, "kind"), "move_path")
        yield from patches.hunks(path, body.split("\n"), moved_to)


def _cell(arguments: object) -> Iterator[Action]:
    """Read the patches and commands that a cell's JavaScript spells out."""
    source = arguments if isinstance(arguments, str) else text(arguments, "input", "code") or ""
    commands: list[list[str]] = []
    for name, raw, literal in re.findall(_STRINGS, source):
        if name == "workdir" and commands:
            commands[-1][1] = unescaped(literal[1:-1])
        elif name in ("cmd", "command"):
            commands.append([unescaped(literal[1:-1]), ""])
        elif patches.BEGIN in literal:
            yield from _scripted(patches.edits(literal[1:-1] if raw else unescaped(literal[1:-1])))
    for command, folder in commands:
        yield from _scripted(shell.actions(command, folder))


def _scripted(actions: Iterator[Action]) -> Iterator[Action]:
    for action in actions:
        yield structs.replace(action, via="script") if isinstance(action, Edit) else action


TOOLS: dict[str, Tool] = {
    "apply_patch": _patch,
    "exec": _cell,
    "view_image": reads("path"),
    "read_file": reads("file_path"),
    **dict.fromkeys(
        ("exec_command", "shell", "shell_command", "local_shell", "container.exec", "Bash"),
        _COMMAND,
    ),
}
