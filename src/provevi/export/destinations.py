"""Destinations: the backends to which spans and logs are sent."""

from msgspec import Struct

from provevi.export.content import ContentMode
from provevi.export.endpoints import Endpoint as Endpoint
from provevi.export.endpoints import Protocol
from provevi.export.endpoints import Signal as Signal
from provevi.home import Home


class Options(Struct, frozen=True):
    """What a command's flags say. None leaves a value to the file and the environment."""

    content: ContentMode | None = None
    protocol: Protocol | None = None
    headers: dict[str, str] = {}
    logs: bool | None = None
    service_name: str | None = None
    resource: dict[str, str] = {}
    insecure: bool = False


class Destination(Struct, frozen=True):
    name: str
    id: str  # Keys its progress. It follows the backend and project, and nothing else.
    endpoints: dict[Signal, Endpoint]
    content: ContentMode = "omit"
    resource: dict[str, str] = {}  # To lay over each session's own.
    old_cache_name_only: bool = False
    most_text_bytes: int | None = None  # The backend's limit on one attribute.
    notes: tuple[str, ...] = ()  # Warnings for whoever ran the command.


def configured(home: Home) -> list[Destination]:
    """Return those in `config.toml` that can be used. It doesn't raise: `faults` tells the rest."""
    raise NotImplementedError


def faults(home: Home) -> dict[str, str]:
    """Return why each of the others can't be used, by its name."""
    raise NotImplementedError


def from_environment(home: Home, options: Options) -> Destination | None:
    """Raises `WrongCall` for a variable that can't be used."""
    raise NotImplementedError


def resolve(home: Home, name_or_url: str, options: Options) -> Destination:
    raise NotImplementedError
