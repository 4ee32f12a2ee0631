"""Destinations: the backends to which spans and logs are sent."""

import hashlib
import os
import re
from typing import NoReturn
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provevi import config
from provevi.config import Backend, ConfigError, Link
from provevi.errors import ProveviError, WrongCall
from provevi.export import credentials, loops, presets, resources, urls
from provevi.export.choices import Choice
from provevi.export.choices import Options as Options
from provevi.export.content import ContentMode
from provevi.export.endpoints import Endpoint as Endpoint
from provevi.export.endpoints import Signal as Signal
from provevi.export.endpoints import checked_headers, names_project
from provevi.export.presets import PRESETS, Preset
from provevi.home import Home

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}")
NO_FLAGS = Options()


class Destination(Struct, frozen=True):
    name: str
    id: str  # Keys its progress. It follows the backend and project, and nothing else.
    endpoints: dict[Signal, Endpoint]
    content: ContentMode = "omit"
    resource: dict[str, str] = {}  # To lay over each session's own.
    old_cache_name_only: bool = False
    most_text_bytes: int | None = None  # The backend's limit on one attribute.
    project: str | None = None
    openinference: bool = False
    notes: tuple[str, ...] = ()  # Warnings for whoever ran the command.


def configured(home: Home, options: Options = NO_FLAGS) -> list[Destination]:
    """Return those in `config.toml` that can be used. It doesn't raise: `faults` tells the rest."""
    return [found for found in survey(home, options).values() if isinstance(found, Destination)]


def faults(home: Home) -> dict[str, str]:
    """Return why each of the others can't be used, by its name."""
    return {name: found for name, found in survey(home).items() if isinstance(found, str)}


def survey(home: Home, options: Options = NO_FLAGS) -> dict[str, Destination | str]:
    """Return each configured destination, or its fault. That of the whole file has its name."""
    try:
        tables = config.load_sending(home.config).destinations
    except ConfigError as error:
        return {home.config.name: str(error)}
    found: dict[str, Destination | str] = {}
    names: dict[str, str] = {}
    for name, table in tables.items():
        try:
            found[name] = destination = _configured(home, name, table, options)
            if (first := names.setdefault(destination.id, name)) != name:
                raise twice(first)
        except ProveviError as error:
            found[name] = str(error)
    return found


def from_environment(home: Home, options: Options) -> Destination | None:
    """Raises `WrongCall` for a variable that can't be used."""
    choice = Choice(home, options)
    backend = choice.environment()
    return build(home, name_for(backend), backend, choice.notes) if backend else None


def resolve(home: Home, name_or_url: str, options: Options) -> Destination:
    """A preset that hasn't been added is read from its product's own variables."""
    choice = Choice(home, options)
    if "://" in name_or_url:
        backend = choice.address(name_or_url)
    elif name_or_url in (tables := config.load_sending(home.config).destinations):
        return _configured(home, name_or_url, tables[name_or_url], options)
    elif name_or_url in PRESETS:
        backend = choice.preset(name_or_url, None, None, unset)
    else:
        error = unknown(name_or_url, list(tables | PRESETS))
        raise WrongCall(f"{error} An address starts with http:// or https://.")
    return build(home, name_for(backend), backend, choice.notes)


def resource_for(home: Home, options: Options, notes: list[str]) -> dict[str, str]:
    """Return the user's resource attributes for spans that go to no destination."""
    return (
        resources.written(config.load_sending(home.config).export)
        | resources.from_environment(notes)
        | resources.checked(options.resource, options.service_name, "the flags")
    )


def build(home: Home, name: str, backend: Backend, notes: list[str]) -> Destination:
    preset = presets.named(backend.preset)
    url = urls.check(backend.url or preset.url, f"The `url` of {name}")
    url = url if backend.exact_url else preset.spans_url(url)
    quirks = preset if backend.preset else presets.recognised(url)
    if backend.protocol == "json" and not preset.takes_json:
        raise WrongCall(f"{preset.title} takes only protobuf.")
    spans = _endpoint(home, backend, url, quirks.headers(backend.project))
    endpoints: dict[Signal, Endpoint] = {"spans": spans}
    if backend.logs:
        endpoints["logs"] = _logs_endpoint(home, backend.logs, spans, quirks)
    resource = (
        resources.written(config.load_sending(home.config).export)
        | resources.written(backend)
        | preset.resource(backend.project)
    )
    projects = _projects(spans, resource, backend.project)
    return Destination(
        name=name,
        id=hashlib.sha256(msgspec.json.encode([urls.place(url)[:-1], projects])).hexdigest()[:16],
        endpoints=endpoints,
        content=backend.content,
        resource=resource,
        old_cache_name_only=quirks.old_cache_name_only,
        most_text_bytes=backend.most_text_bytes or quirks.most_text_bytes,
        project=backend.project or "/".join(projects) or None,
        openinference=quirks.openinference,
        notes=tuple(notes),
    )


def name_for(backend: Backend) -> str:
    host, port = urls.origin(backend.url)[1], urlsplit(backend.url).port
    address = re.sub(r"[^A-Za-z0-9.]+", "-", f"{host[:70]}-{port or ''}").strip("-.")
    return backend.preset or address or "otlp"


def unset(variable: str) -> NoReturn:
    raise WrongCall(f"Set {variable}, or add the destination on a terminal, which asks for it.")


def unknown(name: str, known: list[str]) -> WrongCall:
    what = f"There is no destination {name}." if NAME.fullmatch(name) else "That is no destination."
    return WrongCall(f"{what} The names are: {', '.join(known)}." if known else what)


def twice(first: str) -> WrongCall:
    return WrongCall(
        f"The destination {first} already sends to that backend. If this one's key leads to "
        "another project, name that with --project (in config.toml, `project`)."
    )


def _configured(home: Home, name: str, table: object, options: Options) -> Destination:
    backend = credentials.join(home, name, config.backend(name, table, home.config))
    choice = Choice(home, options)
    return build(home, name, choice.configured(backend), choice.notes)


def _endpoint(home: Home, link: Link, url: str, usual_headers: dict[str, str]) -> Endpoint:
    certificate, client_certificate, client_key = (
        path and os.path.join(home.path, os.path.expanduser(path))
        for path in (link.certificate, link.client_certificate, link.client_key)
    )
    endpoint = Endpoint(
        url=url,
        headers=checked_headers(usual_headers, "the project's name") | link.headers,
        protocol=link.protocol,
        gzip=link.gzip,
        timeout_seconds=link.timeout_seconds,
        proxy=link.proxy and urls.check(link.proxy, "The `proxy`"),
        certificate=certificate,
        client_certificate=client_certificate,
        client_key=client_key,
    )
    if loops.is_own_receiver(home, url):
        raise WrongCall(f"{endpoint.shown} is this store's own receiver, so it would be a loop.")
    if urls.is_exposed(url) and endpoint.secrets() and not link.insecure:
        raise WrongCall(
            f"Credentials for {endpoint.shown} would cross the network unencrypted. "
            "Use https://, or allow it with --insecure (in config.toml, `insecure = true`)."
        )
    return endpoint


def _logs_endpoint(home: Home, logs: Link | bool, spans: Endpoint, preset: Preset) -> Endpoint:
    if isinstance(logs, Link):
        url = urls.check(logs.url, "The `url` for logs")
        return _endpoint(home, logs, url if logs.exact_url else urls.with_path(url, urls.LOGS), {})
    fix = "Turn logs off, or give them an address of their own."
    if not preset.takes_logs:
        raise WrongCall(f"{preset.title} takes no logs. {fix}")
    if not urlsplit(spans.url).path.endswith(urls.TRACES):
        raise WrongCall(f"{spans.shown} doesn't say where logs go. {fix}")
    return replace(spans, url=urls.with_path(spans.url, urls.LOGS))


def _projects(spans: Endpoint, resource: dict[str, str], project: str | None) -> list[str]:
    """Return the names that pick a project, whichever way they are passed."""
    names = [value for name, value in sorted(spans.named_values()) if names_project(name)]
    in_resource = "/".join(filter(None, map(resource.get, resources.PROJECT_KEYS)))
    return list(dict.fromkeys(filter(None, (project, *names, in_resource))))
