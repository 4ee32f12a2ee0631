"""From a preset's name, an address or the environment to a backend's settings, under the flags."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from provevi.config import Backend, Link, Protocol
from provevi.errors import WrongCall
from provevi.export import loops, presets, resources, urls
from provevi.export.content import ContentMode
from provevi.export.endpoints import Signal, checked_headers
from provevi.export.presets import PRESETS, Ask
from provevi.export.variables import Variables
from provevi.home import Home

L = TypeVar("L", bound=Link)


class Options(Struct, frozen=True):
    """What a command's flags say. None leaves a value to the file and the environment."""

    content: ContentMode | None = None
    protocol: Protocol | None = None
    headers: dict[str, str] = {}
    logs: bool | None = None
    service_name: str | None = None
    resource: dict[str, str] = {}
    insecure: bool = False

    def __repr__(self) -> str:
        return "Options(…)"


class Choice:
    """Works out one destination's settings, and collects what the user should know of that."""

    def __init__(self, home: Home, options: Options) -> None:
        self._home, self._options = home, options
        self.notes: list[str] = []

    def configured(self, backend: Backend) -> Backend:
        found = resources.from_environment(self.notes)
        # One that is configured stays with its project, whoever's shell this is.
        kept = {key: value for key, value in found.items() if key not in resources.PROJECT_KEYS}
        return self._under_flags(backend, kept)

    def environment(self) -> Backend | None:
        if Variables("spans").is_off() or not (url := self._environment_url("spans")):
            return None
        logs: Link | bool = False
        if self._options.logs and (logs_url := self._environment_url("logs")):
            logs = self._environment_link("logs", logs_url)
        return self._new(Backend(**asdict(self._environment_link("spans", url)), logs=logs))

    def address(self, url: str, exact: bool = False) -> Backend:
        """The environment's headers go with it only if it is the environment's endpoint."""
        urls.check(url, "The destination")
        full = url if exact else urls.with_path(url, urls.TRACES)
        if self._is_environment(url, full) and (backend := self.environment()):
            return backend
        if loops.without_own_tokens(self._home, {"": Variables("spans").value("HEADERS")}).get(""):
            self.notes.append(
                f"{Variables('spans').name('HEADERS')} goes only to the environment's own endpoint."
            )
        return self._new(Backend(full, exact_url=exact))

    def preset(self, name: str, url: str | None, project: str | None, ask: Ask) -> Backend:
        preset = PRESETS[name]
        found = preset.settings(url, project)
        given = {header.lower() for header in self._options.headers} & set(preset.key_headers)
        headers = {} if given else checked_headers(preset.key(found.url, ask), "the key")
        url = preset.spans_url(found.url)
        return self._new(replace(found, preset=name, url=url, headers=headers))

    def _is_environment(self, *spellings: str) -> bool:
        try:
            url = self._environment_url("spans")
        except WrongCall:
            return False
        return url is not None and urls.place(url) in map(urls.place, spellings)

    def _environment_url(self, signal: Signal) -> str | None:
        url = Variables(signal).url()
        return None if url and loops.is_own_receiver(self._home, url) else url

    def _environment_link(self, signal: Signal, url: str) -> Link:
        link = Variables(signal).link(url, self._options.protocol, self.notes)
        usual = urls.with_path(url, urls.LOGS if signal == "logs" else urls.TRACES)
        headers = loops.without_own_tokens(self._home, link.headers)
        return replace(link, headers=headers, exact_url=url != usual)

    def _new(self, backend: Backend) -> Backend:
        return self._under_flags(backend, resources.from_environment(self.notes))

    def _under_flags(self, backend: Backend, environment: dict[str, str]) -> Backend:
        options, logs = self._options, backend.logs
        flags = resources.checked(options.resource, options.service_name, "the flags")
        headers = checked_headers(options.headers, "the flags")
        if options.logs is not None and not (options.logs and logs):
            logs = options.logs
        if isinstance(logs, Link):
            base = backend.url or presets.named(backend.preset).url
            logs = self._link_under_flags(logs, headers if urls.same_origin(logs.url, base) else {})
        resource = resources.written(backend) | environment | flags
        return replace(
            self._link_under_flags(backend, headers),
            content=options.content or backend.content,
            logs=logs,
            service_name=resource.pop(resources.SERVICE_NAME, None),
            resource=resource,
        )

    def _link_under_flags(self, link: L, headers: dict[str, str]) -> L:
        return replace(
            link,
            protocol=self._options.protocol or link.protocol,
            headers=checked_headers(link.headers, "config.toml") | headers,
            insecure=self._options.insecure or link.insecure,
        )
