"""The shapes that file tools have in common. A model can send anything, so nothing is assumed."""

from collections.abc import Callable, Iterator

from provevi.agents import shell
from provevi.model.edits import Action, Edit, Read, Rewrite

Tool = Callable[[object], Iterator[Action]]


def member(arguments: object, *names: str) -> object:
    if isinstance(arguments, dict):
        for name in names:
            if (value := arguments.get(name)) is not None:
                return value
    return None


def text(arguments: object, *names: str) -> str | None:
    value = member(arguments, *names)
    return value if isinstance(value, str) else None


def items(arguments: object, *names: str) -> list[object]:
    value = member(arguments, *names)
    return value if isinstance(value, list) else []


def reads(*path: str) -> Tool:
    def tool(arguments: object) -> Iterator[Action]:
        if file := text(arguments, *path):
            yield Read(file)

    return tool


def writes(path: tuple[str, ...], *content: str) -> Tool:
    def tool(arguments: object) -> Iterator[Action]:
        if file := text(arguments, *path):
            new = text(arguments, *content)
            yield Rewrite(file) if new is None else Edit(file, None, new)

    return tool


def replaces(path: tuple[str, ...], old: str, new: str, several: str = "") -> Tool:
    def tool(arguments: object) -> Iterator[Action]:
        if file := text(arguments, *path):
            for each in items(arguments, several) or [arguments]:
                before, after = text(each, old), text(each, new)
                if after is None:
                    yield Rewrite(file)
                else:
                    yield Edit(file, before or "", after, fragment=bool(before))

    return tool


def runs(command: tuple[str, ...], *folder: str) -> Tool:
    def tool(arguments: object) -> Iterator[Action]:
        return shell.actions(member(arguments, *command), text(arguments, *folder) or "")

    return tool
