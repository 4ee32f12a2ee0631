"""What provevi's own adapters share. Every command loads them, so their parts load on first use."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from provevi.agents.adapter import Adapter, Reader, UnknownFormat
from provevi.model.edits import Action


class BuiltIn(Adapter):
    """A place, such as "settings:plans", names a module of the adapter's package and its member."""

    readers: Mapping[str, str]  # The place of each format's reader.

    def reader(self, format: str) -> type[Reader]:
        return self.part(self.readers[format]) if format in self.readers else UnknownFormat

    def edits(self, tool: str, arguments: object) -> list[Action]:
        tools = self.part("edits:TOOLS")
        return list(tools[tool](arguments)) if tool in tools else []

    def part(self, place: str) -> Any:
        package = type(self).__module__.rpartition(".")[0]
        module, name = place.split(":")
        return getattr(import_module(f"{package}.{module}"), name)


class _Part:
    def __init__(self, place: str) -> None:
        self._place = place

    def __get__(self, adapter: BuiltIn | None, owner: type) -> Any:
        return adapter.part(self._place) if adapter else self


def lazy(place: str) -> Any:
    """Stand for a member of `Adapter`. A test holds a function to that method's signature."""
    return _Part(place)
