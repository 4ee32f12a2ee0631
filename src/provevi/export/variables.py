"""The standard `OTEL_EXPORTER_OTLP_*` variables, as the OpenTelemetry specification has them."""

import os

from provevi.config import MOST_TIMEOUT_SECONDS, TIMEOUT_SECONDS, Link, Protocol
from provevi.errors import WrongCall
from provevi.export import resources, urls
from provevi.export.endpoints import Signal, checked_headers

PREFIX = "OTEL_EXPORTER_OTLP_"
PROTOCOLS: dict[str, Protocol] = {"http/protobuf": "protobuf", "http/json": "json"}


class Variables:
    """One signal's. Its own variable replaces the general one, and an empty one isn't set."""

    def __init__(self, signal: Signal) -> None:
        self._word = "LOGS" if signal == "logs" else "TRACES"

    def name(self, option: str) -> str:
        own = f"{PREFIX}{self._word}_{option}"
        return own if _value(own) else PREFIX + option

    def value(self, option: str) -> str:
        return _value(self.name(option))

    def is_off(self) -> bool:
        exporters = _value(f"OTEL_{self._word}_EXPORTER").lower().replace(",", " ").split()
        disabled = _value("OTEL_SDK_DISABLED").lower() == "true"
        return disabled or (bool(exporters) and "otlp" not in exporters)

    def url(self) -> str | None:
        """There is no default: nothing is sent unless the user has said where."""
        name = self.name("ENDPOINT")
        if not _value(name):
            return None
        url = urls.check(_value(name), name)
        is_base = name == PREFIX + "ENDPOINT"
        return urls.with_path(url, f"/v1/{self._word.lower()}") if is_base else url

    def link(self, url: str, protocol: Protocol | None, notes: list[str]) -> Link:
        return Link(
            url=url,
            exact_url=True,
            protocol=protocol or self._protocol(),
            gzip=self._gzip(notes),
            timeout_seconds=self._timeout_seconds(notes),
            headers=checked_headers(resources.pairs(self.name("HEADERS")), self.name("HEADERS")),
            insecure=self.value("INSECURE").lower() == "true",
            certificate=self._path("CERTIFICATE"),
            client_certificate=self._path("CLIENT_CERTIFICATE"),
            client_key=self._path("CLIENT_KEY"),
        )

    def _protocol(self) -> Protocol:
        value = self.value("PROTOCOL").lower() or "http/protobuf"
        if value not in PROTOCOLS:
            what = "is grpc, and provevi sends over HTTP" if value == "grpc" else "isn't known"
            raise WrongCall(
                f"{self.name('PROTOCOL')} {what}. Set it to http/protobuf or http/json, "
                "and the endpoint to the backend's HTTP port (often 4318)."
            )
        return PROTOCOLS[value]

    def _gzip(self, notes: list[str]) -> bool:
        value = self.value("COMPRESSION").lower()
        if value not in ("", "gzip", "none"):
            notes.append(f"{self.name('COMPRESSION')} is neither gzip nor none, so gzip is used.")
        return value != "none"

    def _timeout_seconds(self, notes: list[str]) -> float:
        value = self.value("TIMEOUT")
        if value.isdecimal():
            return min(float(value) / 1000 or MOST_TIMEOUT_SECONDS, MOST_TIMEOUT_SECONDS)
        if value:
            notes.append(f"{self.name('TIMEOUT')} isn't a number of milliseconds. It is ignored.")
        return TIMEOUT_SECONDS

    def _path(self, option: str) -> str | None:
        return os.path.abspath(value) if (value := self.value(option)) else None


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()
