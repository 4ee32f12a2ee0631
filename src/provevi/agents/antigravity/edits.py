"""The tools that read and change files."""

from collections.abc import Iterator
from contextlib import suppress

from provevi.agents.arguments import Tool, reads, replaces, runs, text, writes
from provevi.errors import Unreadable
from provevi.model.edits import Action
from provevi.model.records import ANY, parse

_PATH = ("TargetFile",)
_CHUNKS = "ReplacementChunks"
_REPLACES = replaces(_PATH, "TargetContent", "ReplacementContent", _CHUNKS)


def _unwrapping(tool: Tool) -> Tool:
    """The short transcript has JSON in each value. A model may send its chunks that way too."""

    def read(arguments: object) -> Iterator[Action]:
        if isinstance(arguments, dict):
            wrapped = (text(arguments, *_PATH, "AbsolutePath", "Cwd") or "").startswith('"')
            for name, value in arguments.items():
                if isinstance(value, str) and (wrapped or name == _CHUNKS):
                    with suppress(Unreadable):
                        arguments[name] = parse(ANY, value.encode())
        return tool(arguments)

    return read


TOOLS: dict[str, Tool] = {
    "view_file": _unwrapping(reads("AbsolutePath")),
    "write_to_file": _unwrapping(writes(_PATH, "CodeContent")),
    "replace_file_content": _unwrapping(_REPLACES),
    "multi_replace_file_content": _unwrapping(_REPLACES),
    "run_command": _unwrapping(runs(("CommandLine",), "Cwd")),
}
