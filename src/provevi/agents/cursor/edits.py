"""The tools that read and change files. Hooks and transcripts name the arguments differently."""

from collections.abc import Iterator

from provevi.agents import patches
from provevi.agents.arguments import Tool, reads, replaces, runs, text, writes
from provevi.model.edits import Action, Edit

_PATH = ("file_path", "path")
_REPLACES = replaces(_PATH, "old_string", "new_string", "edits")
_WRITES = writes(_PATH, "content", "contents")


def _write(arguments: object) -> Iterator[Action]:
    """Hooks call every edit a `Write`."""
    return (_WRITES if text(arguments, "new_string") is None else _REPLACES)(arguments)


def _delete(arguments: object) -> Iterator[Action]:
    if path := text(arguments, *_PATH):
        yield Edit(path, None, None)


def _patch(arguments: object) -> Iterator[Action]:
    patch = arguments if isinstance(arguments, str) else text(arguments, "patch", "input")
    return patches.edits(patch or "")


TOOLS: dict[str, Tool] = {
    "Read": reads(*_PATH),
    "ReadFile": reads(*_PATH),
    "Write": _write,
    "Edit": _REPLACES,
    "StrReplace": _REPLACES,
    "MultiStrReplace": _REPLACES,
    "EditNotebook": replaces(("target_notebook",), "old_string", "new_string"),
    "ApplyPatch": _patch,
    "Delete": _delete,
    "Shell": runs(("command",), "cwd", "working_directory"),
}
