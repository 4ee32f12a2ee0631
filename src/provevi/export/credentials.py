"""Destinations' credentials, in a private file of their own, so that settings can be shared."""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provevi.config import Backend, ConfigError, Link
from provevi.export import urls
from provevi.export.endpoints import Signal, is_plain
from provevi.home import Home, write_private

L = TypeVar("L", bound=Link)


class Private(Struct, frozen=True, omit_defaults=True):
    """What is kept of a link. `url` also says which endpoint the credentials are for."""

    url: str
    headers: dict[str, str] = {}
    proxy: str | None = None

    def __repr__(self) -> str:
        return "Private(…)"


Credentials = dict[Signal, Private]


def path(home: Home) -> Path:
    return home.path / "credentials.json"


def read(home: Home) -> dict[str, Credentials]:
    try:
        return msgspec.json.decode(path(home).read_bytes(), type=dict[str, Credentials])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        raise ConfigError(
            f"{path(home)} can't be read. Restore it, or delete it and add its destinations again."
        ) from None


def write(home: Home, kept: dict[str, Credentials]) -> None:
    if kept := {name: credentials for name, credentials in kept.items() if credentials}:
        write_private(path(home), msgspec.json.format(msgspec.json.encode(kept)) + b"\n")
    else:
        path(home).unlink(missing_ok=True)


def split(backend: Backend) -> tuple[Backend, Credentials]:
    """Return the settings that anyone may see, and the rest."""
    public, spans = _split(backend)
    logs = None
    if isinstance(backend.logs, Link):
        link, logs = _split(backend.logs)
        public = replace(public, logs=link)
    parts: dict[Signal, Private | None] = {"spans": spans, "logs": logs}
    return public, {signal: private for signal, private in parts.items() if private}


def join(home: Home, name: str, backend: Backend) -> Backend:
    if isinstance(backend.logs, Link):
        backend = replace(backend, logs=_join(home, name, "logs", backend.logs))
    return _join(home, name, "spans", backend)


def _split(link: L) -> tuple[L, Private | None]:
    plain = {name: value for name, value in link.headers.items() if is_plain(name)}
    proxy = link.proxy and urls.shown(link.proxy)
    public = replace(link, url=urls.shown(link.url), headers=plain, proxy=proxy)
    if public == link:
        return link, None
    hidden = {name: value for name, value in link.headers.items() if name not in plain}
    return replace(public, credentials=True), Private(link.url, hidden, link.proxy)


def _join(home: Home, name: str, signal: Signal, link: L) -> L:
    if not link.credentials:
        return link
    fix = "Give them with `provevi destination add --replace`."
    if not (private := read(home).get(name, {}).get(signal)):
        raise ConfigError(f"{path(home)} has no credentials for {name}. {fix}")
    if link.url != urls.shown(private.url):
        raise ConfigError(f"The credentials of {name} were given for another address. {fix}")
    same_proxy = private.proxy and link.proxy == urls.shown(private.proxy)
    return replace(
        link,
        url=private.url,
        headers=private.headers | link.headers,
        proxy=private.proxy if same_proxy else link.proxy,
        credentials=False,
    )
