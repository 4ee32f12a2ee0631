"""What an agent's settings must hold for it to be recorded. Adapters plan, `install` applies.

A registration is a list of plans, one for each file. They are applied together or not at all.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from provevi.model.records import Route

# A scope's plans are made for a folder: the project, or for `managed` the root of the file system.
Scope = Literal["user", "project", "managed"]

STRICT_FLAG = "--strict"  # The client's last argument, in every version of a strict hook.

Settings = Mapping[str, Any]
Key = tuple[str | int, ...]  # The names and positions that lead from the top of a file to a value.

Telemetry = Literal[
    "current",  # Points at this store.
    "stale",  # Written by `setup`, but not what it would write now.
    "foreign",  # The user's own, which is never taken over.
    "unavailable",  # Can't be turned on in this file.
    "absent",
]


class Wiring(Struct, frozen=True, kw_only=True):
    """How an agent reaches this store."""

    hook_command: str  # A shell line. Every version of it contains `hook_mark`.
    hook_mark: str
    otlp_endpoint: str
    otlp_token: str
    inbox: Path
    # Set in strict mode: a command that prints "1" once the payload is on disk, and only then.
    strict_command: str | None = None


class Handler(NamedTuple):
    event: str
    position: tuple[int, ...]  # In the event's list, and then in its group if there are groups.
    key: Key
    fields: Any
    ours: bool

    @property
    def is_strict(self) -> bool:
        return self.ours and _is_strict(self.fields)


class Hooks(Struct, frozen=True, kw_only=True):
    """One handler, to be added to a list for each event. Any other of provevi's is removed."""

    at: Key  # The table from an event's name to its list.
    events: tuple[str, ...]
    handler: Settings
    variants: Mapping[str, Settings] = {}  # For the events whose handler is another.
    guarded: tuple[str, ...] = ()  # The events that strict mode holds up, whether or not it is on.
    group: str | None  # If set, a list holds groups, and this field of a group holds handlers.
    matchers: Mapping[str, str] = {}  # If any, only these events have groups, with this `matcher`.
    mark: str  # A handler is provevi's if, and only if, its `command` contains this.

    @property
    def handlers(self) -> dict[str, Settings]:
        return {event: self.handler_for(event) for event in self.events}

    @property
    def is_strict(self) -> bool:
        return any(_is_strict(self.handler_for(event)) for event in self.guarded)

    def handler_for(self, event: str) -> Settings:
        return self.variants.get(event, self.handler)

    def group_for(self, event: str) -> str | None:
        return None if self.matchers and event not in self.matchers else self.group

    def entry_for(self, event: str, handler: Settings) -> Settings:
        """What is added to the event's list."""
        matcher = {"matcher": self.matchers[event]} if event in self.matchers else {}
        return {**matcher, group: [handler]} if (group := self.group_for(event)) else handler

    def find(self, settings: Settings) -> Iterator[Handler]:
        """Yield every handler in a file, whoever's it is, in order."""
        for event, entries in table(settings, *self.at).items():
            for number, entry in enumerate(_listed(entries)):
                key = (*self.at, event, number)
                if (group := self.group_for(event)) is None:
                    yield Handler(event, (number,), key, entry, self._is_ours(entry))
                    continue
                for inner, fields in enumerate(_listed(table(entry).get(group))):
                    place = (*key, group, inner)
                    yield Handler(event, (number, inner), place, fields, self._is_ours(fields))

    def events_in(self, *files: Settings) -> set[str]:
        """The events that have a handler of provevi's."""
        return {found.event for file in files for found in self.find(file) if found.ours}

    def _is_ours(self, handler: object) -> bool:
        command = table(handler).get("command")
        return isinstance(command, str) and self.mark in command


class Revision(NamedTuple):
    """A file, before and after the edit to its hooks."""

    before: Settings
    after: Settings


class Seen(Struct, frozen=True, kw_only=True):
    """What an adapter is shown of a file."""

    settings: Settings
    committed: bool  # Whether git would commit it.
    overridden: tuple[Key, ...]  # The overrides that the receipt knows to be in force.
    hook_files: Mapping[Path, Revision]  # Of the registration's plans so far, those with hooks.


class Obstacle(Struct, frozen=True):
    """Something in an agent's settings that silences a route, or misdirects it."""

    path: str
    problem: str
    fix: str
    bypassed: bool = False  # Whether provevi records in another way.
    route: Route = "hook"


class Daemon(Struct, frozen=True, kw_only=True):
    """A running process of the agent's that outlives sessions."""

    identity: str  # Changes when it restarts.
    reads_once: Key  # The settings that it doesn't read again.
    restart: str  # A command.


class Review(Struct, frozen=True, kw_only=True):
    """What an adapter wants besides hooks, once it has seen what the file holds."""

    # Values in the file that `setup` wrote and nobody changed. A list's last item comes first.
    ours: tuple[Key, ...] = ()
    wanted: Mapping[Key, Any] = {}  # Values to write. Afterwards they are known as `ours`.
    leading: Mapping[Key, Sequence[Any]] = {}  # The same, for items that go in front of a list.
    # Values that can't be told from the user's. Each goes into the store's receipt with the one
    # it displaces, so neither may be a secret.
    overrides: Mapping[Key, Any] = {}
    # The user's own values that must follow an edit to the hooks, also at removal. None removes.
    carried: Mapping[Key, Any] = {}
    telemetry: Telemetry = "unavailable"
    daemon: Daemon | None = None
    notes: tuple[str, ...] = ()  # For `setup`.
    obstacles: tuple[Obstacle, ...] = ()  # For `doctor`.


class Plan(Struct, frozen=True, kw_only=True):
    """One file's part in the registration with one agent."""

    agent: str
    scope: Scope
    path: Path  # JSON, or TOML if its name says so.
    hooks: Hooks
    holds_hooks: bool = True  # If not, the file's own hooks are another registration's business.
    review: Callable[[Seen], Review] = lambda _: Review()  # Called again under the lock.
    trust_at: Key | None = None  # The table in which the file says which hooks are trusted.
    secrets: tuple[str, ...] = ()  # Never shown.
    folders: tuple[Path, ...] = ()  # Removed once they are empty, with no receipt to say so.
    chosen: bool = False  # The user has named the file, in place of the usual one.


def table(value: object, *names: str | int) -> Settings:
    """Return the table at a key, or an empty one if something else is there, or nothing."""
    for name in names:
        value = value.get(name) if isinstance(value, Mapping) else None
    return value if isinstance(value, Mapping) else {}


def _is_strict(handler: Settings) -> bool:
    return f" {STRICT_FLAG})" in handler["command"]


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
