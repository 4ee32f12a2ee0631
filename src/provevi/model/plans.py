"""What an agent's settings must hold for it to be recorded. Adapters plan, `install` applies."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

Scope = Literal["user", "project"]

Key = tuple[str, ...]  # The names that lead from the top of a settings file to one value.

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


class Hooks(Struct, frozen=True, kw_only=True):
    """One handler, to be added to a list for each event."""

    at: Key  # The table from an event's name to its list.
    events: tuple[str, ...]
    handler: Mapping[str, Any]
    group: str | None  # If set, a list holds groups, and this field of a group holds handlers.
    mark: str  # A handler is provevi's if, and only if, its `command` contains this.


class Review(Struct, frozen=True, kw_only=True):
    """What an adapter wants besides hooks, once it has seen what the file holds."""

    ours: tuple[Key, ...] = ()  # Values in the file that `setup` wrote and nobody changed.
    wanted: Mapping[Key, Any] = {}  # Values to write. Afterwards they are known as `ours`.
    # Values that can't be told from the user's. Each goes into the store's receipt with the one
    # it displaces, so neither may be a secret.
    overrides: Mapping[Key, Any] = {}
    telemetry: Telemetry = "unavailable"
    notes: tuple[str, ...] = ()


class Plan(Struct, frozen=True, kw_only=True):
    """The registration with one agent, in one file."""

    agent: str
    scope: Scope
    path: Path
    hooks: Hooks
    # Takes the parsed file, and whether git would commit it. Called again under the lock.
    review: Callable[[Mapping[str, Any], bool], Review]
    secrets: tuple[str, ...] = ()  # Never shown.
    reads_comments: bool = False  # Whether the agent loads a file that has comments.


class Obstacle(Struct, frozen=True):
    """Something in an agent's settings that silences a route, or misdirects it."""

    path: str
    problem: str
    fix: str
