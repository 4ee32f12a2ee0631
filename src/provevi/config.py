"""Settings: defaults, then `config.toml` in the store, then the environment."""

import os
import re
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from msgspec import Meta, Struct

from provevi.errors import ProveviError
from provevi.limits import CONFIG_DEPTH
from provevi.model import json_size

Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Protocol = Literal["protobuf", "json"]
T = TypeVar("T")

TIMEOUT_SECONDS = 10.0
MOST_TIMEOUT_SECONDS = 600.0
ANCHOR_SECONDS = 600.0

VARIABLES = {
    "recorder.port": "PROVEVI_PORT",
    "recorder.debug": "PROVEVI_DEBUG",
    "usage.timezone": "PROVEVI_TIMEZONE",
}
_SENDING = ("export", "destinations", "recorder")
_PRIVACY_WORDS = re.compile("privacy|exclude|pattern", re.IGNORECASE)
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""


class ConfigError(ProveviError):
    pass


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Privacy(Section, frozen=True):
    redact: bool = True
    patterns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for folder in self.exclude:
            if not os.path.isabs(os.path.expanduser(folder)):
                raise ValueError(f"the excluded folder {folder!r} must start with / or ~")


class Recorder(Section, frozen=True):
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    debug: bool = False


class Usage(Section, frozen=True):
    timezone: str | None = None

    def zone(self) -> tzinfo | None:
        """Return the zone in which days are cut. None is the machine's own."""
        if not self.timezone:
            return None
        import zoneinfo

        try:
            return zoneinfo.ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ConfigError(
                f"`usage.timezone` is {self.timezone!r}, and no zone such as Europe/Paris or UTC."
            ) from None


class Retention(Section, frozen=True):
    days: Annotated[int, Meta(ge=1, le=36_500)] | None = None


class Price(Section, frozen=True):
    """US dollars for a million tokens, and for a thousand web searches."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    web_searches: Dollars | None = None


class Export(Section, frozen=True):
    """What holds for every destination."""

    service_name: str | None = None
    resource: dict[str, Any] = {}

    def __post_init__(self) -> None:
        attributes(self.resource)


class Link(Section, frozen=True, omit_defaults=True):
    """How to reach one OTLP endpoint."""

    url: str = ""
    exact_url: bool = False
    protocol: Protocol = "protobuf"
    gzip: bool = True
    timeout_seconds: Annotated[float, Meta(gt=0, le=MOST_TIMEOUT_SECONDS)] = TIMEOUT_SECONDS
    headers: dict[str, str] = {}
    credentials: bool = False  # Whether the private file has the rest.
    insecure: bool = False
    proxy: str | None = None
    certificate: str | None = None
    client_certificate: str | None = None
    client_key: str | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"  # The addresses and headers may hold credentials.


class Backend(Link, frozen=True):
    """A table under `[destinations]`."""

    preset: str | None = None
    project: str | None = None
    content: Literal["omit", "mask", "redact", "raw"] = "omit"
    most_text_bytes: Annotated[int, Meta(ge=256)] | None = None
    service_name: str | None = None
    resource: dict[str, Any] = {}
    logs: bool | Link = False

    def __post_init__(self) -> None:
        attributes(self.resource)


class _Anchor(Section, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    every_seconds: Annotated[float, Meta(ge=1, le=30 * 86_400)] = ANCHOR_SECONDS


class RemoteAnchor(_Anchor, frozen=True, kw_only=True):
    url: str
    timeout_seconds: Annotated[float, Meta(gt=0, le=60)] = TIMEOUT_SECONDS
    credentials: bool = False  # Whether the private file has the whole `url` and `proxy`.
    proxy: str | None = None
    certificate: str | None = None


class WitnessAnchor(RemoteAnchor, frozen=True, kw_only=True, tag="witness"):
    key: str


class TimestampAnchor(RemoteAnchor, frozen=True, kw_only=True, tag="timestamp"):
    root: str  # A PEM file. A relative path starts at the store.


class FolderAnchor(_Anchor, frozen=True, kw_only=True, tag="folder"):
    path: str


AnchorTable = WitnessAnchor | TimestampAnchor | FolderAnchor


class Config(Section, frozen=True):
    privacy: Privacy = Privacy()
    recorder: Recorder = Recorder()
    usage: Usage = Usage()
    retention: Retention = Retention()
    prices: dict[str, Price] = {}
    export: Export = msgspec.field(default_factory=Export)
    destinations: dict[str, Any] = {}  # Each is checked alone, so that a fault stops no other.
    anchors: dict[str, Any] = {}  # Likewise.


class Setting(Struct, frozen=True):
    name: str
    value: Any
    source: str  # "default", the file's path, or a variable's name.


def load(path: Path) -> Config:
    values = _read(path)
    config = _check(values, str(path))
    for name, variable in VARIABLES.items():
        if value := os.environ.get(variable):
            section, key = name.split(".")
            values.setdefault(section, {})[key] = value
            config = _check(values, variable)
    return config


def load_privacy(path: Path) -> Privacy:
    """Return the privacy rules even from a broken file, if the fault can't be in them."""
    try:
        values = _read(path)
    except ConfigError:
        if not path.is_file() or _PRIVACY_WORDS.search(path.read_text("latin-1").replace("\0", "")):
            raise
        return Privacy()
    rules = {"privacy": values.pop("privacy", {})}
    destinations = values.pop("destinations", {})
    # Perhaps they are in the wrong section.
    if _PRIVACY_WORDS.search(repr(values)):
        _check(values, str(path))
    for name, table in _table(destinations).items():
        if not isinstance(table, dict):
            table = {name: table}
        if _PRIVACY_WORDS.search(" ".join(key for key, _ in _leaves(table))):
            backend(name, table, path)
    return _check(rules, str(path)).privacy


def load_sending(path: Path) -> Config:
    """Return `export`, `destinations` and `recorder`, whatever is wrong in the other sections."""
    values = _read(path)
    return _check({name: values[name] for name in _SENDING if name in values}, str(path))


def backend(name: str, table: object, path: Path) -> Backend:
    return _convert(table, Backend, f"{path} has a wrong setting for the destination {name}")


def load_anchors(path: Path) -> dict[str, Any]:
    return _check({"anchors": _read(path).get("anchors", {})}, str(path)).anchors


def anchor(name: str, table: object, path: Path) -> AnchorTable:
    kinds = cast(type[AnchorTable], AnchorTable)
    return _convert(table, kinds, f"{path} has a wrong setting for the anchor {name}")


def attributes(table: dict[str, Any]) -> dict[str, str]:
    """Return resource attributes as text. TOML reads `a.b = 1` as a table in a table."""
    found = {}
    for key, value in _leaves(table):
        if not isinstance(value, str | int | float):
            raise ValueError(f"the resource attribute {key} must be a text or a number")
        found[key] = str(value).lower() if isinstance(value, bool) else str(value)
    return found


def explain(path: Path) -> Iterator[Setting]:
    """Yield each setting with where its value came from. Destinations' may hold credentials."""
    written, config = _read(path), msgspec.to_builtins(load(path))
    destinations = config.pop("destinations")
    config["anchors"] = {  # Less the addresses, which may hold a password.
        f"{name}.{key}": value
        for name, table in config["anchors"].items()
        for key, value in _table(table).items()
        if key not in ("url", "proxy")
    }
    written["anchors"] = config["anchors"]
    for section, values in config.items():
        for key, value in values.items():
            name = f"{section}.{key}"
            source = str(path) if key in written.get(section, {}) else "default"
            if name in VARIABLES and os.environ.get(VARIABLES[name]):
                source = VARIABLES[name]
            yield Setting(name, value, source)
    for name, table in destinations.items():
        found = backend(name, table, path)
        for key, value in (table | {"content": found.content}).items():
            source = str(path) if key in table else "default"
            yield Setting(f"destinations.{name}.{key}", value, source)


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _leaves(table: dict[str, Any], lead: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{lead}{key}.")
        else:
            yield lead + key, value


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    import tomllib

    try:
        text = path.read_text("utf-8-sig")
        # The parser's memory grows with the square of a dotted key's length.
        if not re.search(f"(?:{_KEY_PART}){{{CONFIG_DEPTH}}}", text):
            values = tomllib.loads(text)
            if not json_size.nests_over(msgspec.json.encode(values), CONFIG_DEPTH):
                return values
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path} can't be read as UTF-8 TOML: {error}") from error
    except RecursionError:
        pass
    raise ConfigError(f"{path} is nested more than {CONFIG_DEPTH} deep.")


def _check(values: dict[str, Any], source: str) -> Config:
    for model, price in _table(values.get("prices")).items():
        # msgspec's own message doesn't name a table's key.
        _convert(price, Price, f"{source} has a wrong price for {model}")
    return _convert(values, Config, f"{source} has a wrong setting")


def _convert(value: object, kind: type[T], complaint: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{complaint}: {error}") from error
