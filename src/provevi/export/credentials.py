"""Destinations' and anchors' credentials, in a private file, so that settings can be shared."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provevi import saved
from provevi.config import Backend, ConfigError, Link, RemoteAnchor
from provevi.export import urls
from provevi.export.endpoints import is_plain
from provevi.home import Home, write_private

L = TypeVar("L", bound=Link | RemoteAnchor)
Use = Literal["spans", "logs", "checkpoints"]


class Private(Struct, frozen=True, omit_defaults=True):
    """What is kept of a link. `url` also says which endpoint the credentials are for."""

    url: str
    headers: dict[str, str] = {}
    proxy: str | None = None

    def __repr__(self) -> str:
        return "Private(…)"


Credentials = dict[Use, Private]


def path(home: Home) -> Path:
    return home.path / "credentials.json"


def read(home: Home) -> dict[str, Credentials]:
    fix = "Restore it, or delete it and give the credentials again."
    return saved.load(path(home), dict[str, Credentials], fix) or {}


def write(home: Home, kept: dict[str, Credentials]) -> None:
    if kept := {name: credentials for name, credentials in kept.items() if credentials}:
        write_private(path(home), msgspec.json.format(msgspec.json.encode(kept)) + b"\n")
    else:
        path(home).unlink(missing_ok=True)


@contextmanager
def saving(home: Home, name: str, private: Credentials) -> Iterator[None]:
    """The recorder looks again when the settings change, so they are written within this."""
    kept = read(home)
    write(home, kept | {name: private})
    try:
        yield
    except BaseException:
        write(home, kept)
        raise


def forget(home: Home, name: str) -> None:
    with suppress(saved.Damaged):  # A damaged file is no reason to go on sending.
        write(home, read(home) | {name: {}})


def split(backend: Backend) -> tuple[Backend, Credentials]:
    """Return the settings that anyone may see, and the rest."""
    public, private = split_link(backend, "spans")
    if isinstance(backend.logs, Link):
        link, logs = split_link(backend.logs, "logs")
        return replace(public, logs=link), private | logs
    return public, private


def join(home: Home, name: str, backend: Backend) -> Backend:
    if isinstance(backend.logs, Link):
        backend = replace(backend, logs=join_link(home, name, "logs", backend.logs))
    return join_link(home, name, "spans", backend)


def split_link(link: L, use: Use) -> tuple[L, Credentials]:
    public = replace(link, url=urls.shown(link.url), proxy=link.proxy and urls.shown(link.proxy))
    hidden = {}
    if isinstance(link, Link):
        plain = {name: value for name, value in link.headers.items() if is_plain(name)}
        hidden = {name: value for name, value in link.headers.items() if name not in plain}
        public = replace(public, headers=plain)
    if public == link:
        return public, {}
    return replace(public, credentials=True), {use: Private(link.url, hidden, link.proxy)}


def join_link(home: Home, name: str, use: Use, link: L) -> L:
    if not link.credentials:
        return link
    command = "anchor" if use == "checkpoints" else "destination"
    fix = f"Give them with `provevi {command} add --replace`."
    if not (private := read(home).get(name, {}).get(use)):
        raise ConfigError(f"{path(home)} has no credentials for {name}. {fix}")
    if link.url != urls.shown(private.url):
        raise ConfigError(f"The credentials of {name} were given for another address. {fix}")
    same_proxy = private.proxy and link.proxy == urls.shown(private.proxy)
    proxy = private.proxy if same_proxy else link.proxy
    whole = replace(link, url=private.url, proxy=proxy, credentials=False)
    if isinstance(link, Link):
        return replace(whole, headers=private.headers | link.headers)
    return whole
