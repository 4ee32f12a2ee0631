"""Add, list and remove destinations. Nothing that is returned here holds a credential."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provevi import config
from provevi.capture import daemon
from provevi.config import Backend, Link, Setting
from provevi.errors import ProveviError, WrongCall
from provevi.export import credentials, destinations, network, resources, urls
from provevi.export.choices import Choice, Options
from provevi.export.credentials import Credentials
from provevi.export.destinations import Destination, Signal
from provevi.export.endpoints import HEADER_NAME, Endpoint, is_plain
from provevi.export.presets import PRESETS, Ask
from provevi.home import Home
from provevi.install import own_config
from provevi.model.delivery import Progress

CHECK_SECONDS = 5.0

L = TypeVar("L", bound=Link)


class Addition(Struct, frozen=True, kw_only=True):
    """What only the adding of a destination can be told."""

    target: str | None = None  # A preset or an address. None is the environment's endpoint.
    name: str | None = None
    url: str | None = None
    project: str | None = None
    exact_url: bool = False
    logs_url: str | None = None
    certificate: str | None = None
    history: bool = False
    replace: bool = False


class Route(Struct):
    url: str
    protocol: str
    gzip: bool
    headers: list[str]  # Only their names.
    proxy: str | None


class View(Struct, kw_only=True):
    name: str
    fault: str | None = None  # Why nothing is sent to it. The rest is then unknown.
    project: str | None = None
    content: str | None = None
    endpoints: dict[Signal, Route] = {}
    resource: dict[str, str] = {}
    progress: list[Progress] = []


class Added(Struct, kw_only=True):
    destination: View
    is_new: bool
    credentials_file: str | None
    recorder_running: bool
    warnings: list[str]
    reached: bool | None = None  # None if it wasn't tried.


def add(
    home: Home,
    addition: Addition,
    options: Options,
    ask: Ask = destinations.unset,
    check: bool = True,
) -> Added:
    from provevi.api import delivery

    choice = Choice(home, options)
    backend = _for_the_recorder(_chosen(choice, addition, ask), addition)
    name = addition.name or destinations.name_for(backend)
    if not destinations.NAME.fullmatch(name):
        raise WrongCall("A destination's name has letters, digits, dots, dashes and underscores.")
    new = destinations.build(home, name, backend, choice.notes)
    public, private = credentials.split(backend)
    with own_config.locked(home):
        is_new = _make_way(home, new, _table(public), private, addition.replace)
        delivery.forget_removed(home)  # It may have been taken out of the file by hand.
        with credentials.saving(home, name, private):
            own_config.set_table(home, "destinations", name, _table(public))
        delivery.forget_removed(home)
    delivery.register(home, new, addition.history)
    problems = _check(new) if check else []
    return Added(
        destination=_view(new),
        is_new=is_new,
        credentials_file=str(credentials.path(home)) if private else None,
        recorder_running=daemon.find(home) is not None,
        warnings=[*new.notes, *_cautions(home, new), *problems],
        reached=not problems if check else None,
    )


def remove(home: Home, name: str) -> None:
    from provevi.api import delivery

    with own_config.locked(home):
        if name not in (tables := config.load_sending(home.config).destinations):
            raise destinations.unknown(name, list(tables))
        own_config.set_table(home, "destinations", name, {})
        credentials.forget(home, name)
        delivery.forget_removed(home)


def views(home: Home) -> list[View]:
    from provevi.api import delivery

    return [
        replace(_view(found), progress=delivery.progress(home, found))
        if isinstance(found, Destination)
        else View(name=name, fault=found)
        for name, found in destinations.survey(home).items()
    ]


def settings(home: Home) -> list[Setting]:
    """Return every setting, less any credential that was written into the file by hand."""
    return [
        replace(setting, value=_veiled(setting.name.rpartition(".")[2], setting.value))
        if setting.name.startswith(("export.", "destinations."))
        else setting
        for setting in config.explain(home.config)
    ]


def _veiled(key: str, value: Any) -> Any:
    if key in ("url", "proxy"):
        return value and urls.shown(value)
    if key == "headers":
        names = (name if HEADER_NAME.fullmatch(name) else "(not a name)" for name in value)
        return {name: value[name] if is_plain(name) else urls.HIDDEN for name in names}
    if key == "resource":
        found = config.attributes(value).items()
        return {name: urls.HIDDEN if resources.looks_secret(name, v) else v for name, v in found}
    if isinstance(value, dict):
        return {inner: _veiled(inner, item) for inner, item in value.items()}
    return urls.HIDDEN if isinstance(value, str) and resources.looks_secret("", value) else value


def _chosen(choice: Choice, addition: Addition, ask: Ask) -> Backend:
    target = addition.target
    if target in PRESETS:
        if addition.exact_url:
            raise WrongCall("A preset knows its path. For --exact-url, give the address instead.")
        backend = choice.preset(target, addition.url, addition.project, ask)
    elif addition.url:
        raise WrongCall("--url moves a preset. Any other backend is added by its address alone.")
    elif target and "://" in target:
        backend = replace(choice.address(target, addition.exact_url), project=addition.project)
    elif not target and (found := choice.environment()):
        backend = replace(found, project=addition.project)
    else:
        presets = ", ".join(PRESETS)
        raise WrongCall(f"Give an address such as http://localhost:4318, or one of: {presets}.")
    if not addition.logs_url:
        return backend
    url = urls.with_path(urls.check(addition.logs_url, "--logs-url"), urls.LOGS)
    headers = backend.headers if urls.same_origin(url, backend.url) else {}
    logs = Link(url, protocol=backend.protocol, headers=headers, insecure=backend.insecure)
    return replace(backend, logs=logs)


def _for_the_recorder(backend: Backend, addition: Addition) -> Backend:
    """It has a clean environment, so write down the proxy and the authorities of this one."""

    def pinned(link: L) -> L:
        is_tls = urls.origin(link.url)[0] == "https"
        bundle = addition.certificate or link.certificate or network.bundle_in_environment()
        certificate = os.path.abspath(bundle) if bundle and is_tls else None
        return replace(link, proxy=network.proxy_for(link.url, None), certificate=certificate)

    logs = pinned(backend.logs) if isinstance(backend.logs, Link) else backend.logs
    return replace(pinned(backend), logs=logs)


def _table(backend: Backend) -> dict[str, Any]:
    table = {key: value for key, value in msgspec.to_builtins(backend).items() if value != {}}
    return table | {"content": backend.content}  # Even the default: it is what a reader looks for.


def _make_way(
    home: Home, new: Destination, table: dict[str, Any], private: Credentials, may_replace: bool
) -> bool:
    """Return whether its name is new."""
    before = config.load_sending(home.config).destinations.get(new.name)
    is_same = before == table and credentials.read(home).get(new.name, {}) == private
    if before is not None and not is_same and not may_replace:
        raise WrongCall(
            f"There is a destination {new.name} already. Pass --replace, or another --name."
        )
    others = (each for each in destinations.configured(home) if each.name != new.name)
    if twin := next((each for each in others if each.id == new.id), None):
        raise destinations.twice(twin.name)
    return before is None


def _check(destination: Destination) -> list[str]:
    from provevi.export.client import Client, NotSent

    problems = []
    for endpoint in destination.endpoints.values():
        with Client(endpoint) as client:
            try:
                client.check(CHECK_SECONDS)
            except NotSent as error:
                problems.append(str(error))
    return problems


def _cautions(home: Home, destination: Destination) -> Iterator[str]:
    with suppress(ProveviError):
        if destination.content == "raw" and config.load_privacy(home.config).redact:
            yield "Secrets are removed as they are recorded, so `raw` sends the same as `redact`."
    for endpoint in destination.endpoints.values():
        if destination.content in ("redact", "raw") and urls.is_exposed(endpoint.url):
            yield f"Prompts and outputs go to {endpoint.shown} unencrypted."


def _view(destination: Destination) -> View:
    return View(
        name=destination.name,
        project=destination.project,
        content=destination.content,
        endpoints={signal: _route(each) for signal, each in destination.endpoints.items()},
        resource=destination.resource,
    )


def _route(endpoint: Endpoint) -> Route:
    proxy = urls.shown(endpoint.proxy) if endpoint.proxy else None
    return Route(endpoint.shown, endpoint.protocol, endpoint.gzip, sorted(endpoint.headers), proxy)
